from itertools import islice

import pytest
from django.core import serializers
from msgspec.structs import replace

from dashboard.cli.demo import RECORDINGS
from decisions.cluster.errors import InputError
from decisions.models import Cluster
from decisions.models.text import to_json
from decisions.queries.base import coverage_gaps, now_of
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_frames
from decisions.sources.live import frame_from_snapshot
from tests import factories as make
from tests.factories import at


def frames():
    return read_frames([RECORDINGS / "access-denied"])


def history(cluster):
    kinds = [relation.get_accessor_name() for relation in Cluster._meta.related_objects if relation.one_to_many]
    rows = {kind: serializers.serialize("python", getattr(cluster, kind).order_by("pk")) for kind in kinds}
    keys = ("cluster", "group", "decision", "decisions", "node", "order")
    return {kind: [{k: v for k, v in row["fields"].items() if k not in keys} for row in rows[kind]] for kind in kinds}


def test_importing_again_doubles_nothing(db):
    cluster, *counts = import_frames("incident", frames())
    first = history(cluster)
    assert counts == [3, 0]
    assert first["coverage"]
    assert import_frames("incident", frames())[1:] == (0, 3)
    assert history(cluster) == first


def test_an_interrupted_import_resumes_to_the_same_history(db):
    whole = import_frames("whole", frames()).cluster
    import_frames("resumed", islice(frames(), 2), with_risks=False)
    resumed, *counts = import_frames("resumed", frames())
    assert counts == [1, 2]
    assert history(resumed) == history(whole)
    assert resumed.checkpoint.memory.history.messages
    assert to_json(resumed.checkpoint.memory) == to_json(whole.checkpoint.memory)


def test_its_last_frame_is_its_now_and_its_snapshot(db):
    cluster, last = import_frames("incident", frames()).cluster, [*frames()][-1]
    assert (now_of(cluster), cluster.watched) == (last.at, False)
    assert frame_from_snapshot(bytes(cluster.checkpoint.snapshot)).cluster.pods.keys() == last.cluster.pods.keys()


def test_a_pause_in_the_capture_is_a_gap(db):
    cluster = import_frames("slow", (make.frame(at(seconds)) for seconds in (0, 60, 120, 900, 960))).cluster
    assert coverage_gaps(cluster, at(0), at(960)) == [(at(120), at(900))]


def test_a_pause_between_two_imports_is_a_gap(db):
    for times in ((0, 10, 20), (285, 297)):
        cluster = import_frames("twice", (make.frame(at(seconds)) for seconds in times)).cluster
    assert coverage_gaps(cluster, at(0), at(297)) == [(at(20), at(285))]


def test_another_clusters_frames_do_not_extend_a_history(db):
    before = history(import_frames("one", read_frames([RECORDINGS / "wrong-region"])).cluster)
    with pytest.raises(InputError, match="not of one cluster"):
        import_frames("one", frames())
    assert history(Cluster.objects.get()) == before


@pytest.mark.parametrize(
    ("name", "when", "words"),
    [("prod", at(0), "is a live cluster"), ("a/b", at(0), "cannot name"), ("new", None, "time")],
)
def test_a_refused_import_stores_nothing(cluster, name, when, words):
    with pytest.raises(InputError, match=words):
        import_frames(name, [replace(make.frame(), at=when)])
    assert list(Cluster.objects.values_list("name", "observed_at")) == [("prod", None)]
