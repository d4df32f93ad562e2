from random import Random

import pytest
import yaml
from msgspec.structs import replace

from decisions.cluster.encode import to_manifest
from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.diagnosis.codes import EXPECTED_WAITS
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import last_frame, replay
from decisions.diagnosis.whatif import Baseline, parse_changes, what_if
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files import read_manifests
from tests.builders import ZONE, autoscaler, avoids, controller, full, node, objects, spread, status
from tests.cases.scoring import CASES, expected, frames_of
from tests.diagnosis.test_what_if import grown, stuck

BEFORE = CASES / "forecasts/karpenter-2/before"
"""`general` has types of 4 and 8 CPUs in three zones, and a limit of 260 CPUs."""


def ask(*manifests, path=BEFORE, edit=lambda frame: frame, **changes):
    frame, memory = last_frame(frames_of(path), Options())
    given = read_manifests(yaml.safe_dump_all(manifests)) if manifests else None
    return what_if(edit(frame), memory, Options(), parse_changes(manifests=given, **changes))


def general():
    made = to_manifest(frames_of(BEFORE)[-1].cluster.node_pools["general"])
    return yaml.safe_load(yaml.safe_dump({"kind": "NodePool", "metadata": {"name": "general"}, "spec": made["spec"]}))


def big(replicas, cpu="7", **spec):
    return controller("Deployment", "big", cpu, replicas=replicas, **spec)


def test_a_limit_stops_the_runs_where_real_nodes_reach_it():
    pools = [
        one
        for one in frames_of(BEFORE)[-1].cluster.nodes.values()
        if one.labels.get("karpenter.sh/nodepool") == "general"
    ]
    used = sum(int(one.status.capacity["cpu"]) for one in pools)
    forecast = ask(big(9), limits=[f"general=cpu={used + 24}"])
    assert (grown(forecast), [one.cause for one in forecast.stuck]) == ({"general": 3}, ["max-size-reached"])
    assert forecast.groups[0].instance_types == {"c6a.2xlarge": 3}
    assert ask(big(9)).stuck == ()


def test_nodes_count_against_a_limit_when_their_pods_were_not_read():
    def without_pods(frame):
        kept = (one for one in frame.cluster.objects() if not isinstance(one, Pod))
        return replace(frame, cluster=ClusterState(kept, frame.cluster.listed))

    nodes = frames_of(BEFORE)[-1].cluster.nodes.values()
    used = sum(int(one.status.capacity["cpu"]) for one in nodes if one.labels.get("karpenter.sh/nodepool") == "general")
    forecast = ask(big(9), limits=[f"general=cpu={used + 24}"], edit=without_pods)
    assert (grown(forecast), forecast.placed, forecast.outcome) == ({"general": 3}, 3, "worse")
    assert [(one.cause, len(one.pods)) for one in forecast.stuck] == [("max-size-reached", 6)]


def test_zonal_anti_affinity_takes_one_run_for_each_zone():
    forecast = ask(big(4, affinity=avoids("big", ZONE)))
    assert (forecast.placed, stuck(forecast)) == (3, [("big", "anti-affinity-unmet", 1)])
    assert forecast.loops == forecast.nodes > 1


def test_a_lost_zone_gets_no_node_and_still_counts_for_a_spread():
    assert "big" not in [one.name for one in ask(big(6), lost_zones=["us-west-2c"]).stuck]
    for spec, left in (({"nodeSelector": {ZONE: "us-west-2c"}}, 6), ({"topologySpreadConstraints": spread("big")}, 4)):
        forecast = ask(big(6, **spec), lost_zones=["us-west-2c"])
        assert sum(len(one.pods) for one in forecast.stuck if one.name == "big") == left


def test_a_node_pool_manifest_replaces_or_adds():
    assert ask(big(1, "12")).outcome == "worse"
    wider = general()
    wider["spec"]["template"]["spec"]["requirements"][0]["values"] = ["4", "8", "16"]
    assert grown(ask(big(1, "12"), wider)) == {"general": 1}
    assert grown(ask(big(1, "12"), wider | {"metadata": {"name": "wide"}})) == {"wide": 1}


def test_a_node_class_manifest_resizes_new_nodes():
    made = big(2, "7")
    made["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"] = "300Gi"
    disk = [{"deviceName": "/dev/xvda", "rootVolume": True, "ebs": {"volumeSize": "500Gi"}}]
    node_class = {"kind": "EC2NodeClass", "metadata": {"name": "default"}, "spec": {"blockDeviceMappings": disk}}
    assert (ask(made).placed, ask(made, node_class).placed) == (0, 2)


def test_a_new_daemonset_takes_room_on_new_nodes():
    forecast = ask(big(2), controller("DaemonSet", "agent", "1"))
    assert ("big", "daemonset-overhead", 2) in stuck(forecast)


def test_a_partial_catalogue_is_named_and_proves_no_pod_too_large():
    wide = general()
    del wide["spec"]["template"]["spec"]["requirements"]
    forecast = ask(big(1, "150"), wide, edit=lambda frame: replace(frame, replies=AwsReplies()))
    assert forecast.outcome == "cannot-tell"
    assert any("is partial" in note for note in forecast.notes)


def test_in_a_mixed_cluster_a_pod_is_stuck_only_if_neither_serves_it():
    def mixed(frame):
        large = full(node("large", "large", "us-west-2a", "32", "128Gi", labels={"size": "large"}))
        added = objects(large, status({"large": (1, 1, 0, 3)}, frame.at), autoscaler()[0])
        return replace(frame, cluster=ClusterState([*frame.cluster.objects(), *added], frame.cluster.listed))

    small = controller("Deployment", "small", "7", replicas=4, nodeSelector={"karpenter.sh/nodepool": "general"})
    forecast = ask(big(3, "30"), small, edit=mixed)
    assert (grown(forecast)["large"], stuck(forecast)) == (2, [("big", "max-size-reached", 1)])
    assert "general" in grown(forecast)


def test_no_answer_of_a_shared_baseline_affects_the_next():
    rng, made = Random(0), last_frame(frames_of(BEFORE), Options())
    shared = Baseline(build_context(*made, Options()))
    names = sorted(key[2] for key in shared.workloads.pods if key[:2] == ("shop", "Deployment"))
    rebuilds = read_manifests("kind: Namespace\nmetadata: {name: other}")
    for _ in range(12):
        change = {
            "replicas": [f"{rng.choice(names)}={rng.randint(0, 150)}"],
            "limits": [f"general=cpu={rng.randint(40, 120)}"],
        }
        fresh, again = (
            what_if(*made, Options(), parse_changes(manifests=rebuilds, **change)),
            shared.forecast(parse_changes(**change)),
        )
        assert (again.summary, again.groups, stuck(again)) == (fresh.summary, fresh.groups, stuck(fresh))
        assert again.placed + sum(len(one.pods) for one in again.stuck) == again.pods


TRUTH = expected("karpenter/recordings/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_an_unrelated_change_does_not_wish_a_present_fault_away(name):
    path = CASES / "karpenter/recordings" / name
    now = replay(frames_of(path), Options()).workloads
    forecast = ask({"kind": "ConfigMap", "metadata": {"name": "x"}}, path=path)
    assert {(one.name, one.cause) for one in forecast.stuck} == {
        (one.name, one.cause) for one in now if one.cause not in EXPECTED_WAITS
    }


@pytest.mark.parametrize("name", ["access-denied", "never-joins", "startup-taint", "node-class-not-ready", "down"])
def test_new_pods_get_no_node_from_a_pool_that_fails_now(name):
    path = CASES / "karpenter/recordings" / name
    [now, *_] = replay(frames_of(path), Options()).workloads
    forecast = ask(path=path, replicas=[f"{now.namespace}/{now.name}=40"])
    assert (forecast.nodes, forecast.outcome) == (0, "worse")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"maxima": ["general=3"]}, "is a NodePool"),
        ({"limits": ["nope=cpu=3"]}, "no NodePool nope"),
        ({"limits": ["general=3"]}, "not of the form cpu=200"),
        ({"version": "1.30"}, "does not run here"),
    ],
)
def test_a_change_for_the_other_autoscaler_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ask(**changes)
