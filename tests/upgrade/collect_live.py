"""Collects the cluster named live until its workload's alert fires, and prints what is open as JSON.

Every release since the first runs this file, so it uses only what all of them have.
"""

import json

from dashboard.cli.store import open_store
from tests.live.processes import wait_until


def collect_live():
    from decisions.models import Cluster
    from decisions.services.collect import collect
    from decisions.services.configuration import apply_configuration

    apply_configuration()
    live = Cluster.objects.get(name="live")

    def is_firing():
        assert collect(Cluster.objects.get(pk=live.pk)), Cluster.objects.get(pk=live.pk).last_error
        return live.alerts.filter(state="firing").exists()

    wait_until(is_firing, "the alert to fire")
    assert is_firing()
    return {
        "decisions": list(live.decisions.order_by("pk").values_list("pk", "cause", "end")),
        "pods": list(live.pod_waits.order_by("pk").values_list("pk", "name", "end")),
        "groups": list(live.groups.values_list("pk", "name")),
        "alerts": list(live.alerts.order_by("pk").values_list("uid", "key", "state", "sequence")),
    }


if __name__ == "__main__":
    with open_store():
        print(json.dumps(collect_live(), default=str))
