import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from decisions.cluster.encode import to_manifest
from decisions.cluster.errors import InputError
from decisions.sources.files import (
    load_yaml_documents,
    read_file_text,
    read_frames,
    read_manifests,
    read_text,
    read_uploads,
)
from decisions.sources.files.content import unpacked

RECORDINGS = Path(__file__).parents[3] / "dashboard/recordings"
LOG = "I0301 10:00:01.000000       1 static_autoscaler.go:306] Starting main loop\n"


def pod(name, cpu="1", **fields):
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "creationTimestamp": "2025-03-01T09:00:00Z"},
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}], **fields},
        "status": {"phase": "Pending"},
    }


def node(name):
    return {"metadata": {"name": name}, "status": {"allocatable": {"cpu": "4"}}}


def listing(*items, kind="List"):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": kind}, indent=2)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_time_named_folders_are_frames_oldest_first(tmp_path):
    write(tmp_path, {"20250301T100100Z/a": listing(pod("late")), "20250301T100000Z/a": listing(pod("early"))})
    frames = list(read_frames([tmp_path]))
    assert [(frame.at.minute, frame.timed, *frame.cluster.pods) for frame in frames] == [
        (0, True, ("shop", "early")),
        (1, True, ("shop", "late")),
    ]
    (alone,) = read_frames([tmp_path / "20250301T100000Z"])
    assert (alone.at, alone.timed) == (datetime(2025, 3, 1, 10, tzinfo=UTC), True)


def test_loose_files_are_one_frame_at_their_newest_time(tmp_path):
    write(tmp_path, {"one": listing(pod("a")), "two": LOG})
    (frame,) = read_frames([tmp_path])
    assert (frame.at, frame.timed, frame.is_partial) == (datetime(2025, 3, 1, 10, 0, 1, tzinfo=UTC), False, False)


def test_a_captures_notes_and_managed_groups_are_read(tmp_path):
    notes = {"listed": ["Pod"], "server_version": "v1.30.1", "gaps": [{"source": "log", "text": "No log."}]}
    write(tmp_path, {"frame.json": json.dumps(notes), "b": '{"nodegroup": {"nodegroupName": "gpu"}}'})
    (frame,) = read_frames([tmp_path])
    assert (frame.cluster.listed, frame.server_version, frame.gaps[0].source) == ({"Pod"}, "v1.30.1", "log")
    assert frame.cloud.pools[0].name == "gpu"


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
        lambda text: gzip.compress(text.encode()) + bytes(512),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
        lambda text: f"$ kubectl get pods -A -o json\n{text}\nAny ideas?".encode(),
    ],
)
def test_a_listing_is_read_however_it_was_saved(encode):
    assert list(read_uploads([("pods", encode(listing(pod("a"))))]).cluster.pods) == [("shop", "a")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("lines_before", [0, 5000])
def test_text_keeps_its_characters(tmp_path, encoding, lines_before):
    text = "# a line\n" * lines_before + "note: “café”\xa05 €\n"
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_file_text(tmp_path / "file") == text


def test_a_gzipped_log_that_is_cut_short_keeps_its_start():
    log = "".join(f"I0301 10:00:01.{n:06}       1 static_autoscaler.go:1] Starting main loop\n" for n in range(9000))
    content, is_whole = unpacked(gzip.compress(log.encode())[:-100])
    assert not is_whole
    assert len(content) > 0.9 * len(log) and log.encode().startswith(content)


def test_a_large_listing_is_mapped_and_read_whole(tmp_path):
    write(tmp_path, {"big": listing(*(pod(f"p{number}") for number in range(3000)))})
    assert (tmp_path / "big").stat().st_size > 2**20
    assert len(next(read_frames([tmp_path / "big"])).cluster.pods) == 3000


def test_one_malformed_item_is_a_gap():
    frame = read_text(listing(pod("good"), pod("bad", cpu="lots")))
    assert list(frame.cluster.pods) == [("shop", "good")]
    assert "'bad'" in frame.gaps[0].text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listing(pod("a"), pod("b"))[:-90].encode(), "cut short"),
        (b"Dear team, nothing scales. We run EKS 1.29.", "found nothing"),
        (b"I0301 10:00:01.000000       1 proxier.go:826] syncing rules\n", "found nothing"),
        (b"", "found nothing"),
        (bytes(range(256)) + bytes(50), "not text"),
        (b"PK\x03\x04rest", "archive"),
        (b"\x1f\x8bnot gzip at all", "gzip data is damaged"),
    ],
)
def test_unusable_input_names_its_fault(content, message):
    with pytest.raises(InputError, match=message):
        read_uploads([("input", content)])


def test_a_stray_file_in_a_folder_costs_only_itself(tmp_path):
    write(tmp_path, {"pods": listing(pod("a")), "picture": "\0" * 100})
    (frame,) = read_frames([tmp_path])
    assert frame.cluster.pods
    assert "picture" in frame.gaps[0].text


def test_a_dump_gives_its_objects_and_the_autoscalers_log_alone():
    def logs(name, text):
        mark = f"logs for container {name} of pod kube-system/{name}-x ===="
        return f"==== START {mark}\n{text}==== END {mark}\n"

    other = "F0301 10:00:02.000000       1 server.go:1] kube-proxy gave up\n"
    dump = f"{listing(node('n1'), kind='NodeList')}\n{listing(pod('a'), kind='PodList')}\n"
    frame = read_text(dump + logs("cluster-autoscaler", LOG) + logs("kube-proxy", other))
    assert (list(frame.cluster.nodes), len(frame.cluster.pods)) == (["n1"], 1)
    assert [record.message for record in frame.log] == ["Starting main loop"]
    assert not frame.unrecognised


def test_a_snapshot_gives_templates_and_leaves_out_upcoming_nodes():
    upcoming = {"Node": node("template-node-for-gpu-1-upcoming-0"), "Pods": None}
    snapshot = {
        "NodeList": [{"Node": node("n1"), "Pods": [pod("a", nodeName="n1")]}, upcoming],
        "TemplateNodes": {"gpu": {"Node": node("template-node-for-gpu-1"), "Pods": [pod("agent")]}},
        "UnscheduledPodsCanBeScheduled": None,
    }
    frame = read_text(json.dumps(snapshot))
    assert list(frame.cluster.nodes) == ["n1"]
    assert [pod.name for pod in frame.templates["gpu"][1]] == ["agent"]


def test_yaml_keeps_times_and_keys_as_text_and_merges_aliases():
    text = "base: &base {on: yes, at: 2025-03-01T09:00:00Z}\nown: {<<: *base, size: 2, id: '3'}\n---\n"
    (document,) = load_yaml_documents(text)
    assert document["own"] == {"on": True, "at": "2025-03-01T09:00:00Z", "size": 2, "id": "3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\na: 2", "line 2.*twice"), ("a: [1", "not valid YAML"), ("a: 1", "needs a `kind`"), ("", "no manifest")],
)
def test_a_faulty_manifest_is_an_error(text, message):
    with pytest.raises(InputError, match=message):
        read_manifests(text)


def test_manifests_leave_out_kinds_that_do_not_schedule():
    text = "kind: Service\nmetadata: {name: web}\n---\nkind: Deployment\nmetadata: {name: web}\n"
    text += "spec: {replicas: 3, template: {spec: {containers: [{name: web}]}}}"
    assert [(item.kind, item.spec.replicas) for item in read_manifests(text).objects] == [("Deployment", 3)]


def test_a_yaml_listing_gives_the_same_objects_as_json():
    text = gzip.decompress(max(RECORDINGS.glob("many-causes/*/cluster.json.gz")).read_bytes()).decode()
    as_yaml = yaml.safe_dump(json.loads(text))
    expected = [to_manifest(item) for item in read_text(text).cluster.objects()]
    for variant in (as_yaml, f"$ kubectl get all -A -o yaml\n{as_yaml}"):
        assert [to_manifest(item) for item in read_text(variant).cluster.objects()] == expected


def test_an_upload_has_no_limit_of_its_own_beside_the_web_servers():
    padded = listing(node("a"), kind="NodeList").encode()[:-1] + b" " * 65 * 2**20 + b"}"
    assert list(read_uploads([("nodes.json", padded)]).cluster.nodes) == ["a"]
