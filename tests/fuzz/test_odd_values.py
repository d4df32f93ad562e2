"""The right answer for each kind of odd value."""

import json
from datetime import timedelta

import msgspec
import pytest

from decisions.cluster.decode import RESOURCE_TYPES, WirePod
from decisions.cluster.errors import InputError
from decisions.cluster.quantity import LARGEST, parse_amount, parse_number
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.karpenter.metrics import read_karpenter_metrics
from decisions.models import Decision
from decisions.providers.aws.replies import AwsReplies
from decisions.services.configuration import load_configuration
from decisions.services.record.rows import fit
from decisions.sources.files import read_manifests, read_text, read_uploads
from decisions.sources.live import frame_from_snapshot, snapshot_of
from decisions.sources.odd_values import without_odd_values
from tests import builders as b
from tests.fuzz import samples

FULL = [b.full(b.node("a")), b.pod("web-0"), b.autoscaler(), b.status({"general": (1, 1, 0, 1)})]
FULL += [b.declined("web-0", "1 max node group size reached")]


def listing(*items):
    return json.dumps({"kind": "List", "items": b.flatten(items)})


def explained(*items):
    return replay([read_text(listing(*items))], Options())


def causes(analysis):
    return {one.name: one.cause for one in analysis.workloads}


def dated(time, *fields):
    return b.event("other-0", "Pulled", "done") | dict.fromkeys(fields or ("firstTimestamp", "lastTimestamp"), time)


@pytest.mark.parametrize(
    ("quantity", "amount"),
    [("1e99", LARGEST), (1e99, LARGEST), ("1e999999999", LARGEST), ("9" * 60, LARGEST), ("1e-999999999", 1)],
)
def test_an_amount_is_capped(quantity, amount):
    assert parse_amount("cpu", quantity) == amount


@pytest.mark.parametrize("text", ["NaN", "+Inf", "-inf", "1e308", "", "x"])
def test_what_is_no_usable_number(text):
    assert parse_number(text) is None


def test_a_huge_request_is_too_large_and_is_said():
    analysis = explained(FULL, b.pod("huge-0", cpu="1e99"))
    assert causes(analysis) == {"web": Cause.MAX_SIZE_REACHED, "huge": Cause.POD_TOO_LARGE}
    assert any("1e99 in Pod shop/huge-0 counts as" in gap for gap in analysis.gaps)


@pytest.mark.parametrize(
    "odd",
    [
        b.pod("odd-0", priority=2**64),
        b.pod("odd-0", cpu=10**30),
        b.pod("odd-0", cpu="-1"),
        b.pod("odd-0", topologySpreadConstraints=[b.spread("odd", skew=-1)]),
        b.controller("Deployment", "odd-0", replicas=2**31),
        b.manifest("EC2NodeClass", "odd-0", spec={"kubelet": {"evictionHard": {"memory.available": "NaN%"}}}),
    ],
)
def test_an_object_that_is_out_of_range_is_named_and_costs_only_itself(odd):
    analysis = explained(FULL, odd)
    assert causes(analysis) == {"web": Cause.MAX_SIZE_REACHED}
    assert any(gap.startswith("Left out: malformed") and "'odd-0'" in gap for gap in analysis.gaps)


def test_every_decoded_integer_has_a_range():
    _, types = msgspec.json.schema_components([WirePod, AwsReplies, *RESOURCE_TYPES.values()])
    assert [name for name, schema in types.items() if '"type": "integer"' in json.dumps(_without_ranges(schema))] == []


def _without_ranges(schema):
    if isinstance(schema, dict):
        return None if "maximum" in schema else {key: _without_ranges(part) for key, part in schema.items()}
    return [_without_ranges(part) for part in schema] if isinstance(schema, list) else schema


def test_a_manifest_with_too_many_replicas_is_refused():
    with pytest.raises(InputError, match="odd"):
        read_manifests(json.dumps(b.controller("Deployment", "odd", replicas=2**64)))


@pytest.mark.parametrize(
    "time", ["9999-12-31T23:59:59Z", "2999-01-01T00:00:00Z", "1970-01-01T00:00:00Z", b.ago(-50_000)]
)
@pytest.mark.parametrize("fields", [(), ("lastTimestamp",)])
def test_one_event_does_not_move_the_time_of_loose_files(time, fields):
    clean, analysis = explained(FULL), explained(FULL, dated(time, *fields))
    assert (analysis.at, analysis.workloads, analysis.findings) == (b.NOW, clean.workloads, clean.findings)
    [gap] = set(analysis.gaps) - set(clean.gaps)
    assert f"{time[:10]} in Event shop/other-0.Pulled" in gap


def test_a_recent_event_beside_old_objects_is_believed():
    frame = read_text(listing(b.node("a", age=2_000_000), b.pod("web-0", age=1_000_000), dated(b.ago())))
    assert (frame.at, frame.gaps) == (b.NOW, ())


def test_a_collection_and_its_snapshot_lose_a_time_from_the_future():
    raw = b.frame(FULL, dated(b.ago(-3000)))
    for frame in (without_odd_values(raw), frame_from_snapshot(snapshot_of(raw))):
        assert frame.cluster.newest_time() == b.NOW
        assert len(frame.cluster.events) == 2
        assert len(frame.gaps) == 1


def test_a_pod_with_an_endless_grace_period_is_still_being_deleted():
    pod = b.pod("web-0", on="a")
    pod["metadata"]["deletionTimestamp"] = "9999-12-31T23:59:59Z"
    frame = read_text(listing(b.node("a"), pod))
    assert frame.cluster.pod("shop/web-0").deleted + timedelta(days=36500) > b.NOW
    assert frame.gaps == ()


def test_one_log_record_does_not_move_the_time():
    line = '{{"level":"INFO","time":"{}","logger":"controller","message":"started"}}\n'
    frame = read_text("".join(map(line.format, [b.ago(1), b.ago(), "2999-01-01T00:00:00Z"])))
    assert frame.at == b.NOW
    assert "2999-01-01 in a line of the log" in frame.gaps[0].text


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_karpenters_metrics_with_other_line_ends(end):
    text = samples.CATALOGUE
    frame = read_uploads([("metrics.txt", text.replace("\n", end).encode())])
    assert read_karpenter_metrics(frame.karpenter_metrics) == read_karpenter_metrics(text)
    assert read_karpenter_metrics(text).cpus == {"m5.xlarge": 4}


def test_karpenters_log_with_no_break_spaces():
    line = '{"level":"INFO","time":"2026-01-01T00:00:00Z","logger":"controller","message":"a\xa0b","error":null}\n'
    assert [(one.reason, one.text) for one in read_text(line * 2).karpenter_log] == [("a b", "")] * 2


@pytest.mark.parametrize("pools", samples.NODE_POOLS[1:3])
@pytest.mark.parametrize("damage", [(": 5", ": NaN"), ("\n  }", ",\n  }")])
def test_a_damaged_listing_of_node_pools_is_said(pools, damage):
    text = json.dumps(pools, indent=2)
    assert (len(read_text(text).cluster.declared_groups), read_text(text).gaps) == (1, ())
    assert "not valid JSON or YAML" in read_text(text.replace(*damage)).gaps[0].text


def test_a_taint_with_a_null_value_has_none():
    group = {"name": "a", "taints": [{"key": "gpu", "value": None, "effect": "NoSchedule"}]}
    frame = read_text(json.dumps({"kind": "ClusterConfig", "managedNodeGroups": [group]}))
    assert frame.cluster.declared_groups[0].taints == ("gpu=:NoSchedule",)


def test_a_nul_in_the_configuration_is_refused(settings, tmp_path):
    settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
    (tmp_path / "whyscale.yaml").write_text('alerts: {channels: [{name: a, kind: slack, url_env: "A\\0"}]}')
    with pytest.raises(InputError, match="holds a NUL"):
        load_configuration()


def test_a_number_fits_its_column():
    assert fit(Decision, {"pods": 2**40}) == {"pods": 2**31 - 1}
