"""Records further collections, with every sentence reworded, into the database that the environment names.

It fails if anything that was open is doubled or sent again.
"""

from datetime import timedelta
from unittest import mock

from msgspec.structs import replace

from dashboard.cli.store import open_store
from decisions.diagnosis.verdict import Fix, Waiting
from tests import factories as make

NEW = "The same fact in other words."


def reworded(verdict):
    return replace(verdict, summary=NEW, fixes=(Fix(summary=NEW),), waiting=Waiting(summary=NEW))


def identities(cluster):
    from decisions.models import Delivery

    return {
        "decisions": list(cluster.decisions.values_list("pk", "end")),
        "pods": list(cluster.pod_waits.values_list("pk", "end")),
        "findings": list(cluster.findings.values_list("pk", "end")),
        "alerts": list(cluster.alerts.order_by("pk").values_list("uid", "key", "state", "sequence")),
        "autoscaler": list(cluster.autoscaler_states.values_list("pk", "end")),
        "changes": list(cluster.changes.values_list("pk")),
        "deliveries": list(Delivery.objects.order_by("pk").values_list("pk")),
    }


def collect_again():
    from decisions.alerts.evaluate import evaluate_records
    from decisions.models import Cluster
    from decisions.services.record import record

    prod = Cluster.objects.get(name="prod")
    before, old_gap = identities(prod), prod.gaps.current().get()
    assert all(before.values())
    assert prod.alerts.filter(state="firing").exists()
    start = prod.observed_at
    # Ten minutes is longer than an update is held back.
    for step in range(1, 21):
        now = start + timedelta(seconds=30 * step)
        analysis = make.full_analysis(
            now,
            autoscaler=make.autoscaler(summary=NEW),
            workloads=[reworded(make.workload(pods=2))],
            findings=[reworded(make.finding())],
            daemonsets=[make.daemonset()],
            gaps=[NEW],
        )
        with mock.patch("django.utils.timezone.now", return_value=now):
            assert record(prod, analysis)
            evaluate_records(prod, now)
        assert identities(prod) == before
        assert [gap.text for gap in prod.gaps.at(now)] == [NEW]
    assert prod.decisions.current().get().summary == prod.findings.current().get().summary == NEW
    assert list(prod.gaps.exclude(end=None).values_list("pk", "end")) == [(old_gap.pk, start + timedelta(seconds=30))]


if __name__ == "__main__":
    with open_store():
        collect_again()
