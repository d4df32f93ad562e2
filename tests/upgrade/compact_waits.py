"""Stores waits as release 0.2.0 did, in the empty database that the environment names, and upgrades it.

It fails if a wait, one of its verdicts or their order is lost.
"""

from datetime import timedelta

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from dashboard.bootstrap import setup_django
from tests.factories import at

BEFORE = ("decisions", "0013_verdict_autoscaler")
UUID = "0c3f6a1e-52b7-4d0a-9f11-00a1b2c3d400"
UIDS = (UUID, UUID.upper(), UUID.replace("-", ""), "", "sixteen-letters!", "é" * 8, "fifteen\\letters")
START, END = at(0) + timedelta(microseconds=999_999), at(60) + timedelta(microseconds=1)
HISTORIES = (
    # The latest decision, and each that the pod was given, with the time. Release 0.1.0 stored no time.
    (1, [(1, at(15))]),
    (1, [(1, None)]),
    (1, [(2, at(15)), (1, at(30))]),
    (2, [(2, None), (1, None), (3, at(45))]),
)


def store(apps):
    clusters, decisions, waits, links = (
        apps.get_model("decisions", name).objects for name in ("Cluster", "Decision", "PodWait", "WaitVerdict")
    )
    cluster, stored = clusters.create(name="prod"), {}
    for pk in (1, 2, 3):
        decisions.create(pk=pk, cluster=cluster, start=START, pods=1, peak_pods=1)
    ended = {"end": END, "end_recorded_at": at(75), "outcome": "scheduled", "node": "node-1", "workload": "job"}
    for uid in UIDS:
        for latest, given in HISTORIES:
            for ending in (ended, {"end": None, "end_recorded_at": None, "outcome": ""}):
                row = {"id": 100 + 2 * len(stored), "cluster_id": cluster.pk, "decision_id": latest, "start": START}
                row |= {"uid": uid, "namespace": "shop", "name": f"pod-{len(stored)}"} | ending
                wait = waits.create(**row)
                for decision, moment in given:
                    links.create(podwait=wait, decision_id=decision, recorded_at=moment)
                stored[wait.pk] = row, [(decision, moment or START) for decision, moment in given]
    return stored


def check(stored):
    from decisions.models import PodWait, WaitVerdict

    assert PodWait.objects.count() == len(stored)
    for pk, (row, given) in stored.items():
        wait = PodWait.objects.filter(pk=pk, uid=row["uid"])
        assert wait.values(*row).get() == row
        assert list(wait.each_verdict().order_by("verdicts__pk").values_list("verdict", "given_at")) == given
        assert wait.get().verdicts.exists() == (len(given) > 1)
        assert wait.current().exists() == (row["end"] is None)
    new = PodWait.objects.create(cluster_id=row["cluster_id"], decision_id=1, start=END)
    link = WaitVerdict.objects.create(podwait=new, decision_id=1, recorded_at=END)
    assert (new, link) == (PodWait.objects.latest("pk"), WaitVerdict.objects.latest("pk"))


if __name__ == "__main__":
    setup_django()
    call_command("migrate", *BEFORE, verbosity=0)
    waits = store(MigrationLoader(connection).project_state(BEFORE).apps)
    call_command("migrate", verbosity=0)
    check(waits)
