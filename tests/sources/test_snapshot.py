import msgspec
import pytest

from decisions.cluster.cloud import CloudState
from decisions.cluster.decode import RESOURCE_TYPES
from decisions.cluster.errors import InputError
from decisions.sources.live import frame_from_snapshot, snapshot_of
from decisions.sources.snapshot import Cursors, SnapshotCache, StoredSnapshot
from decisions.sources.table import Table, packed_type
from tests.sources.recorded import contents, frames_of


@pytest.mark.parametrize("recording", ["many-causes", "volume-zone", "scale-down-blocked", "no-capacity"])
def test_a_snapshot_gives_back_the_cluster_and_the_cloud(recording):
    frame = frames_of(recording)[-1]
    restored = frame_from_snapshot(snapshot_of(frame))
    assert contents(restored) == contents(frame)
    assert (restored.at, restored.replies, restored.cluster.listed) == (frame.at, frame.replies, frame.cluster.listed)
    pod_templates = [len({pod.pod_template for pod in each.cluster.pods.values()}) for each in (frame, restored)]
    assert pod_templates[0] == pod_templates[1]


def test_damage_is_one_clear_line():
    snapshot = snapshot_of(frames_of("max-size")[-1])
    for damaged in (b"", b"text", snapshot[:-1], snapshot[:-40] + bytes(40), snapshot.replace(b"Node", b"N\xffde")):
        assert Cursors.read(damaged) == Cursors()
        with pytest.raises(InputError, match="next collection rebuilds it"):
            frame_from_snapshot(damaged)


def test_a_later_format_is_not_guessed_at():
    stored = msgspec.msgpack.decode(snapshot_of(frames_of("max-size")[-1]))
    assert StoredSnapshot.read(msgspec.msgpack.encode(stored)) is not None
    assert StoredSnapshot.read(msgspec.msgpack.encode(stored | {"format": stored["format"] + 1})) is None


def test_the_cache_holds_one_snapshot_a_cluster_and_has_a_size():
    cache, large = SnapshotCache(), StoredSnapshot({"Pod": Table(dict.fromkeys(range(140_000)))})
    for cluster, name in (("a", "1"), ("b", "1"), ("a", "2"), ("c", "1")):
        cache.put(cluster, name, large)
    assert [cache.get(*key) is large for key in (("a", "1"), ("a", "2"), ("b", "1"), ("c", "1"))] == [0, 1, 0, 1]


def test_a_new_field_cannot_make_an_old_snapshot_unreadable():
    """An old snapshot lacks each later field. So fields are stored by name, and a new one needs a default."""
    stored = [CloudState, Cursors, *map(packed_type, ("Pod", *RESOURCE_TYPES))]
    _, structs = msgspec.json.schema_components(stored)
    assert [name for name, struct in structs.items() if struct.get("type") == "array"] == []
    required = {name: struct["required"] for name, struct in structs.items() if struct.get("required")}
    assert required == {
        "_PodRow": ["name"],
        "DeclaredGroup": ["name"],
        "Manager": ["tool"],
        "Gap": ["source", "text"],
        "CloudActivity": ["group", "kind", "outcome"],
        "CloudInstance": ["id"],
    }
