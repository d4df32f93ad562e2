"""Karpenter's evidence gives the same answer from a capture, a snapshot, an anonymised capture and loose files."""

import json
import re
from collections import Counter
from datetime import timedelta
from functools import cache

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from dashboard.cli.evidence import configured_prices
from decisions.cluster.encode import to_manifest
from decisions.cluster.errors import InputError
from decisions.cluster.events import Event
from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.prices import PriceList
from decisions.cluster.settings import Lease
from decisions.cluster.state import ClusterState
from decisions.cluster.wire import Metadata
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.replay import replay
from decisions.karpenter.messages import read_karpenter_log
from decisions.karpenter.metrics import HEADER, metrics_in_use
from decisions.queries.reports import declared_prices
from decisions.reports.prices import PriceTable
from decisions.services.configuration import apply_configuration
from decisions.sources.capture.karpenter import KarpenterWords
from decisions.sources.capture.pseudonyms import Pseudonyms
from decisions.sources.capture.write import write_frame
from decisions.sources.files import read_frames
from decisions.sources.kubernetes.mirror import without_old_claims
from decisions.sources.live import frame_from_snapshot, snapshot_of
from decisions.sources.table import Table
from tests.cases.scoring import CASES
from tests.factories import START
from tests.sources.capture.test_anonymize import KEPT_NAMES, SALT, anonymized, cluster_of, names_in, text_in
from tests.sources.recorded import contents

FOLDER = CASES / "karpenter/recordings"
EACH_RECORDING = pytest.mark.parametrize("recording", sorted(path.name for path in FOLDER.iterdir() if path.is_dir()))
OFFERING = (
    "karpenter_cloudprovider_instance_type_offering_available"
    '{capacity_type="spot",instance_type="m5.large",zone="us-west-2a"} 0\n'
)
SECRET_CLASS = {
    "apiVersion": "karpenter.k8s.aws/v1",
    "kind": "EC2NodeClass",
    "metadata": {
        "name": "acme",
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": '{"userData": "hunter2"}'},
    },
    "spec": {"userData": "TOKEN=hunter2", "role": "AcmeRole", "amiSelectorTerms": [{"id": "ami-0123456789abcdef0"}]},
    "status": {"subnets": [{"id": "subnet-0aaaaaaaaaaaaaaaa", "zone": "us-west-2a", "zoneID": "usw2-az1"}]},
}


@cache
def frames_of(recording):
    return list(read_frames([FOLDER / recording]))


def answer(frames):
    return msgspec.to_builtins(replay(frames, Options()))


def causes(frames, name=str):
    analysis = replay(frames, Options())
    return (
        {(name(w.name), w.cause, w.also, w.certainty, tuple(f.verified for f in w.fixes)) for w in analysis.workloads},
        Counter((finding.cause, finding.certainty) for finding in analysis.findings),
        {name(node.name): node.stays for node in analysis.nodes},
        {name(group.name): group.estimate for group in analysis.groups},
    )


@EACH_RECORDING
def test_a_capture_gives_the_same_answer(recording, tmp_path):
    for frame in frames_of(recording):
        write_frame(tmp_path, frame)
    assert answer(read_frames([tmp_path])) == answer(frames_of(recording))


@EACH_RECORDING
def test_an_anonymised_capture_loses_its_names_and_keeps_its_causes(recording, tmp_path):
    before = frames_of(recording)
    after = anonymized(before, tmp_path)

    assert names_in(before) & names_in(after) <= {*KEPT_NAMES, "karpenter", "karpenter-leader-election"}
    text = text_in(tmp_path)
    assert [name for name in names_in(before) - names_in(after) if "-" in name and name in text] == []
    assert not re.search(r"\bshop\b|111122223333|\b10[.-]\d+[.-]\d+[.-]\d+\b|compute\.internal|public\.ecr", text)
    assert causes(after) == causes(before, Pseudonyms(SALT).name)


def test_a_snapshot_holds_what_what_if_needs():
    frame = frames_of("many-causes")[-1]
    restored = frame_from_snapshot(snapshot_of(replace(frame, karpenter_metrics=frame.karpenter_metrics + OFFERING)))
    assert contents(restored) == contents(frame)
    assert (len(restored.cluster.karpenter_pods), restored.cluster.autoscaler_pods) == (1, [])
    assert (restored.prices, restored.replies) == (frame.prices, frame.replies)
    assert restored.karpenter_metrics.endswith(OFFERING)


def test_a_snapshot_without_a_catalogue_or_prices_still_opens():
    stored = msgspec.msgpack.decode(snapshot_of(frames_of("many-causes")[-1]))
    del stored["catalogue"], stored["prices"]
    restored = frame_from_snapshot(msgspec.msgpack.encode(stored))
    assert (restored.prices, restored.karpenter_metrics, bool(restored.cluster.nodes)) == (None, None, True)


@pytest.mark.parametrize("kind", ["EC2NodeClass", "AKSNodeClass", "NodeClass"])
def test_user_data_is_never_kept(kind, tmp_path):
    frame = Frame(START, cluster_of(SECRET_CLASS | {"kind": kind}))
    write_frame(tmp_path, frame_from_snapshot(snapshot_of(frame)))
    assert "usw2-az1" in text_in(tmp_path)
    assert "hunter2" not in text_in(tmp_path) + repr(list(frame.cluster.objects()))


def test_roles_subnets_and_images_do_not_survive_anonymising(tmp_path):
    private = ["210987654321", "AcmeRole", "acme", "0aaaaaaaaaaaaaaaa", "0123456789abcdef0", "hunter2"]
    error = "arn:aws:iam::210987654321:role/AcmeRole in subnet-0aaaaaaaaaaaaaaaa with ami-0123456789abcdef0"
    line = {"level": "ERROR", "time": "2026-11-02T08:00:00.000Z", "logger": "controller.acme", "message": "failed"}
    line |= {"error": error, "acme": {"account": 210987654321, "acme": ["acme"]}}
    status = {"conditions": [{"type": "Ready", "status": "False", "reason": "SubnetsNotFound", "message": error}]}
    variables = [{"name": "INTERRUPTION_QUEUE", "value": "acme"}, {"name": "TOKEN", "value": "hunter2"}]
    container = {"name": "acme", "image": "acme.example/karpenter/controller:1.13.0-acme", "env": variables}
    pod = {"kind": "Pod", "metadata": {"name": "acme"}, "spec": {"containers": [container]}}
    frame = Frame(
        START,
        cluster_of(SECRET_CLASS | {"status": status}, pod),
        karpenter_log=tuple(read_karpenter_log(f"{json.dumps(line)}\npanic: hunter2")),
        karpenter_metrics='karpenter_build_info{version="1.13.0",commit="acme"} 1\nacme_total 1\n',
    )

    [after] = anonymized([frame], tmp_path)

    assert [secret for secret in private if secret in text_in(tmp_path)] == []
    assert len(after.karpenter_log) == 2
    assert after.cluster.karpenter_pods[0].process.image == "karpenter/controller:1.13.0"


@pytest.mark.parametrize(
    "text",
    [
        "all available instance types exceed limits for nodepool (NodePool={0})",
        'incompatible with nodepool "{0}", daemonset overhead={{"cpu":"150m"}}, did not tolerate {0}={0}:NoSchedule',
        "incompatible requirements, key {0}, {0} In [{0}] not in {0} In [c m {0} and 3 others]",
        'label "{0}" does not have known values; did not tolerate taint (taint={0}:NoSchedule)',
        "Pod should schedule on: nodeclaim/{0}-1, node/{0}-2",
        'StartupTaint "{0}={0}:NoSchedule" still exists',
    ],
)
def test_a_name_that_is_also_a_word_is_renamed_as_in_the_objects(text):
    pseudonyms = Pseudonyms(SALT)
    assert KarpenterWords(pseudonyms).message(text.format("gpu")) == text.format(pseudonyms.name("gpu"))


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_a_listing_of_its_kinds_is_read_as_a_loose_file(dump, tmp_path):
    cluster = frames_of("never-joins")[1].cluster
    own = [*cluster.node_pools.values(), *cluster.node_claims.values(), *cluster.node_classes.values()]
    items = json.loads(msgspec.json.encode([to_manifest(item) for item in own]))
    (tmp_path / "karpenter.txt").write_text(dump({"apiVersion": "v1", "items": items, "kind": "List"}))
    [frame] = read_frames([tmp_path / "karpenter.txt"])
    assert cluster.node_claims
    assert list(frame.cluster.objects()) == own


def test_a_captured_log_may_start_with_any_line(tmp_path):
    log = tuple(read_karpenter_log('panic: nil map\n{"level":"INFO","time":"2026-11-02T08:00:00Z","message":"up"}'))
    write_frame(tmp_path, Frame(START, cluster_of(SECRET_CLASS), karpenter_log=log))
    [frame] = read_frames([tmp_path])
    assert (frame.karpenter_log, frame.log) == (log, None)


def test_only_the_metrics_in_use_are_kept():
    others = 'go_goroutines 9\nkarpenter_pods_state{name="web"} 1\nkarpenter_build_info_other 1\n'
    assert metrics_in_use(OFFERING + others) == HEADER + OFFERING
    assert metrics_in_use(others) is None


def test_claims_that_are_gone_are_kept_apart_and_not_for_ever():
    def claim(name, minutes, is_gone=True):
        return NodeClaim(Metadata(name, creation_timestamp=START - timedelta(minutes=minutes)), is_gone=is_gone)

    table = Table.of([claim("live", 60, is_gone=False), claim("old", 21), claim("new", 19)], {})
    kept = without_old_claims(table, START)
    cluster = ClusterState(kept.objects.values())
    assert (list(cluster.node_claims), list(cluster.gone_claims)) == (["live"], ["new"])
    assert without_old_claims(kept, START) is kept
    assert len(without_old_claims(Table.of((claim(str(n), 1) for n in range(500)), {}), START).objects) == 200


def test_the_failure_of_a_claim_that_is_gone_explains_the_pod():
    frame = frames_of("access-denied")[-1]
    failed = [claim for claim in frame.cluster.node_claims.values() if not claim.status.provider_id]
    rest = [item for item in frame.cluster.objects() if item not in failed and not isinstance(item, Event)]
    gone = [replace(claim, is_gone=True) for claim in failed]

    def cause(objects):
        # Three minutes on, the lease would look lapsed.
        kept = ClusterState(item for item in objects if not isinstance(item, Lease))
        return answer([Frame(frame.at + timedelta(minutes=3), kept, replies=frame.replies)])["workloads"][0]["cause"]

    assert cause(rest) != cause(rest + gone) == "cloud-access-denied"


def test_a_malformed_quantity_costs_only_its_object():
    with pytest.raises(InputError, match="malformed NodePool 'general'"):
        cluster_of({"kind": "NodePool", "metadata": {"name": "general"}, "spec": {"limits": {"cpu": "lots"}}})


def test_the_configuration_file_gives_prices_to_commands_and_to_collections(tmp_path, monkeypatch, settings, db):
    path = tmp_path / "whyscale.yaml"
    path.write_text("clusters:\nprices:\n  hourly: {m5.large: 0.1}\n  spot: {m5.large: 0.04, c5.large: 0.03}\n")
    monkeypatch.setenv("WHYSCALE_CONFIG", str(path))
    settings.CONFIG_FILE = str(path)
    apply_configuration()
    prices = PriceList(hourly={"m5.large": 0.1}, spot={"m5.large": 0.04, "c5.large": 0.03})
    frame = frames_of("limit-reached")[-1]
    for source in (configured_prices, declared_prices):
        assert replace(frame, prices=None).priced(source).prices == prices
        assert frame.priced(source).prices == frame.prices != prices
    assert PriceTable.stored().hourly == prices.hourly
