import pytest

from decisions.diagnosis.codes import Cause
from decisions.models import Cluster
from decisions.models.base import Interval
from decisions.services.clusters import remove_cluster
from decisions.services.prune import delete_history, prune
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def history(cluster):
    """The number of rows of each kind that has any."""
    names = (relation.get_accessor_name() for relation in Cluster._meta.related_objects if relation.one_to_many)
    return {name: count for name in names if (count := getattr(cluster, name).count())}


def incident_that_ended(cluster):
    record(cluster, make.full_analysis())
    cluster.pending_by_group.create(start=at(0), pods={})
    record(cluster, make.analysis(at(15), autoscaler=make.autoscaler(version="1.31.0")))
    make.checked(cluster, make.risk())
    make.checked(cluster, when=at(15))


def test_history_goes_after_thirty_days(cluster, clock, monkeypatch):
    monkeypatch.setattr("decisions.services.prune._BATCH", 1)
    monkeypatch.setattr("decisions.services.prune._PAUSE_SECONDS", 0)
    incident_that_ended(cluster)
    before = history(cluster)
    clock.now = at(days=30)
    assert (prune(), history(cluster)) == (0, before)
    clock.now = at(16, days=30)
    prune()
    assert history(cluster) == {"autoscaler_states": 1, "risk_checks": 1}
    assert Cluster.objects.get().first_observed_at == at(16)


def test_the_test_above_has_a_row_of_every_interval(cluster):
    incident_that_ended(cluster)
    intervals = {r.get_accessor_name() for r in Cluster._meta.related_objects if issubclass(r.related_model, Interval)}
    assert intervals <= history(cluster).keys()


def test_an_open_incident_stays_whole(cluster, clock):
    record(cluster, make.analysis(at(0), workloads=[make.workload(cause=Cause.TOO_NEW)]))
    record(cluster, make.analysis(at(15), workloads=[make.workload(pods=2)]))
    record(cluster, make.analysis(at(30), workloads=[make.workload(pods=1)]))
    clock.advance(days=90)
    prune()
    assert history(cluster) == {"decisions": 2, "pod_counts": 3, "pod_waits": 2, "autoscaler_states": 1}


@pytest.mark.parametrize("kind", ["imported", "demo"])
def test_an_imported_cluster_is_never_pruned(db, clock, kind):
    incident_that_ended(make.cluster(kind=kind))
    clock.advance(days=900)
    assert prune() == 0


def test_deleting_one_cluster_leaves_the_others(cluster, clock):
    other = make.cluster("other")
    for each in (cluster, other):
        record(each, make.full_analysis())
    before = history(other)
    delete_history(cluster)
    assert (list(Cluster.objects.all()), history(other)) == ([other], before)


def test_a_cluster_that_is_no_longer_watched_goes_with_its_last_data(cluster, clock):
    record(cluster, make.full_analysis())
    remove_cluster("prod", purge=False)
    for days, kept in ((29, 1), (2, 0)):
        clock.advance(days=days)
        prune()
        assert cluster.decisions.count() == kept
