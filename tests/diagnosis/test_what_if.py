import json

import pytest
import yaml

from dashboard.cli.main import main
from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.cluster.names import HOSTNAME
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import last_frame
from decisions.diagnosis.whatif import MOST_PODS, parse_changes, what_if
from tests.builders import (
    REQUIRED,
    asg,
    autoscaler,
    controller,
    frame,
    manifest,
    node,
    objects,
    pod,
    spread,
    status,
    term,
)
from tests.cases.scoring import RECORDINGS, frames_of

BEFORE_THE_BURST = RECORDINGS / "spread-overshoot" / "20261225T110247Z"


def three_zones(**web):
    """One pod of 3 CPU on a 4 CPU node in each zone, in groups of at most three."""
    nodes = [node(zone, zone, f"eu-west-1{zone}") for zone in "abc"]
    running = [pod(f"web-{zone}", "3", on=zone, **web) for zone in "abc"]
    return [
        nodes,
        running,
        status(dict.fromkeys("abc", (1, 1, 0, 3))),
        autoscaler("1.30.5", "--balance-similar-node-groups"),
    ]


def ask(*items, manifests=(), cloud=(), **changes):
    made = parse_changes(manifests=Manifests(tuple(objects(manifests))), **changes)
    return what_if(frame(*(items or three_zones()), cloud=cloud), Memory(), Options(), made)


def grown(forecast):
    return {group.name: group.added for group in forecast.groups}


def stuck(forecast):
    return [(entry.name, entry.cause, len(entry.pods)) for entry in forecast.stuck]


def test_more_replicas_grow_the_groups_up_to_their_maxima():
    forecast = ask(replicas=["shop/web=11"])
    assert (grown(forecast), stuck(forecast)) == ({"a": 2, "b": 2, "c": 2}, [("web", "max-size-reached", 2)])
    assert stuck(ask(replicas=["web=11"], maxima=["a=5"])) == []


def test_a_fix_names_no_node_that_only_the_forecast_adds():
    beside = {"podAffinity": {REQUIRED: [term("web", HOSTNAME)]}}
    made = controller("Deployment", "cache", "2", affinity=beside)
    [entry] = ask(manifests=[made], replicas=["shop/web=5"]).stuck
    assert entry.cause == "pod-affinity-unmet"
    assert [fix.summary for fix in entry.fixes if "Move" in fix.summary] == [
        "Move other pods off a, b and c to make room."
    ]


def test_fewer_replicas_need_nothing():
    assert ask(replicas=["web=1"]).summary == "No pod would need a node."


@pytest.mark.parametrize(
    ("kind", "spec", "count"),
    [("Deployment", {"replicas": 4}, 4), ("StatefulSet", {}, 1), ("Job", {"parallelism": 5, "completions": 2}, 2)],
)
def test_a_manifest_adds_its_pods(kind, spec, count):
    made = controller(kind, "new", "2500m")
    made["spec"] |= spec
    forecast = ask(manifests=[made])
    assert (forecast.pods, forecast.nodes, forecast.stuck) == (count, count, ())


def test_a_manifest_replaces_the_workload_of_its_name():
    forecast = ask(manifests=[controller("Deployment", "web", "2", replicas=6)])
    assert (forecast.placed, forecast.nodes) == (6, 0)


def test_a_bare_pod_that_fits_no_group_is_explained():
    assert stuck(ask(manifests=[pod("big", "9", owner=None)])) == [("big", "pod-too-large", 1)]


def test_a_daemonset_takes_room_on_old_and_new_nodes():
    forecast = ask(manifests=[controller("DaemonSet", "agent", "1500m")], replicas=["web=4"])
    assert stuck(forecast) == [("agent", "daemonset-pod", 3), ("web", "daemonset-overhead", 1)]


def test_new_requests_replace_every_pod():
    assert stuck(ask(requests=["web=cpu=5"])) == [("web", "pod-too-large", 3)]
    assert grown(ask(requests=["web=CPU=5, memory=2Gi"], groups=["big=like=a,cpu=16"])) == {"big": 1}


def test_a_new_group_has_its_labels_and_taints():
    picky = [controller("Deployment", "ml", nodeSelector={"pool": "ml"})]
    assert grown(ask(manifests=picky, groups=["ml=cpu=8,memory=32Gi,label=pool=ml"])) == {"ml": 1}
    assert stuck(ask(manifests=picky, groups=["ml=like=a,label=pool=ml,taint=ml:NoSchedule"])) == [
        ("ml", "untolerated-taint", 1)
    ]


def test_a_statefulsets_new_claims_follow_their_class():
    only_b = [{"matchLabelExpressions": [{"key": "topology.kubernetes.io/zone", "values": ["eu-west-1b"]}]}]
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    disks = manifest(
        "StorageClass",
        "disk",
        annotations=default,
        provisioner="x",
        volumeBindingMode="WaitForFirstConsumer",
        allowedTopologies=only_b,
    )
    made = controller("StatefulSet", "db", "3", replicas=2)
    made["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    assert grown(ask(three_zones(), disks, manifests=[made])) == {"b": 2}


def test_a_lost_zone_moves_pods_unless_they_must_spread():
    forecast = ask(lost_zones=["eu-west-1a"])
    assert (forecast.nodes, "a" in grown(forecast), forecast.stuck) == (1, False, ())
    spreading = three_zones(topologySpreadConstraints=spread("web"))
    assert stuck(ask(spreading, lost_zones=["eu-west-1a"])) == [("web", "topology-spread-unmet", 1)]


def test_losing_most_nodes_halts_the_autoscaler():
    crowded = [node(f"a{n}", "a") for n in range(4)]
    assert stuck(ask(three_zones(), crowded, lost_zones=["eu-west-1a"])) == [("web", "cluster-unhealthy", 1)]


def test_a_template_that_is_too_generous_is_no_pass():
    twin = node("n1", labels={"node.kubernetes.io/instance-type": "m5.xlarge"}, memory="14Gi")
    cloud = [asg("general", (0, 1, 1), nodes=["n1"]), asg("empty")]
    forecast = ask(twin, pod("old-0", on="n1"), cloud=cloud, manifests=[controller("Deployment", "big", memory="15Gi")])
    assert stuck(forecast) == [("big", "template-too-generous", 1)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "name a change"),
        ({"replicas": ["web"]}, "not of the form shop/web=20"),
        ({"replicas": ["web=-1"]}, "not a count"),
        ({"replicas": ["nope=1"]}, "no workload nope. There are .*shop/web"),
        ({"replicas": [f"web={MOST_PODS * 1000}"]}, "the most that what-if places"),
        ({"requests": ["web=cpu=lots"]}, "not a Kubernetes quantity"),
        ({"requests": ["web=memory=4"]}, "only 4 bytes"),
        ({"requests": ["web=ram=1Gi"]}, "not a resource"),
        ({"maxima": ["z=3"]}, "no group z"),
        ({"groups": ["x=cpu=4"]}, "needs like=GROUP"),
        ({"lost_zones": ["mars"]}, "no zone mars"),
        ({"version": "latest"}, "not an autoscaler version"),
    ],
)
def test_bad_changes_are_refused_with_their_reason(changes, message):
    with pytest.raises(InputError, match=message):
        ask(**changes)


@pytest.mark.parametrize(("more", "nodes", "loops"), [([], 41, 1), (["--to-version", "1.30.5"], 15, 15)])
def test_it_foretells_the_recorded_overshoot_and_the_crawl(capsys, more, nodes, loops):
    assert (
        main(["what-if", str(BEFORE_THE_BURST), "--replicas", "checkout=50", "--format", "json", "--check", *more]) == 0
    )
    forecast = json.loads(capsys.readouterr().out)
    assert (forecast["nodes"], forecast["loops"]) == (nodes, loops)


def test_check_fails_when_something_would_stay_stuck(tmp_path, capsys):
    path = tmp_path / "big.yaml"
    path.write_text(yaml.safe_dump(controller("Deployment", "big", "64")))
    assert main(["what-if", str(BEFORE_THE_BURST), "--apply", str(path)]) == 0
    assert main(["what-if", str(BEFORE_THE_BURST), "--apply", str(path), "--check"]) == 1
    assert "pod-too-large" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("weighted-instances", "weighted-capacity"),
        ("declined-though-it-fits", "autoscaler-disagrees"),
        ("no-capacity", "cloud-capacity"),
        ("never-joins", "nodes-not-joining"),
        ("autoscaler-down", "autoscaler-down"),
        ("template-too-generous", "pod-too-large"),
    ],
)
def test_an_unrelated_change_does_not_wish_a_present_fault_away(name, cause):
    changes = parse_changes(manifests=Manifests(tuple(objects(pod("tiny", "10m", "1Mi", owner=None)))))
    forecast = what_if(*last_frame(frames_of(RECORDINGS / name), Options()), Options(), changes)
    assert {entry.cause for entry in forecast.stuck} == {cause}
