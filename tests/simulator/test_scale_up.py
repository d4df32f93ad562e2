"""The expanders, similar groups and the split."""

import pytest

from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.scale_up import decide
from tests.builders import autoscaler, context, full, manifest, node, pods, status

BALANCE = "--balance-similar-node-groups"


def decision(*items):
    simulation = context(*items).simulation
    return decide(simulation, batches_of(simulation.cluster.unbound_pods))


def sizes():
    """Four pods of 3 CPU waste least on `snug`, and take the fewest nodes on `big`, the only one for the fifth."""
    groups = {"big": ("32", "128Gi"), "snug": ("3", "2Gi"), "loose": ("5", "16Gi")}
    nodes = [full(node(name, name, cpu=cpu, memory=memory)) for name, (cpu, memory) in groups.items()]
    return [nodes, pods("web", 4, "3"), pods("huge", 1, "10")]


def priorities(text):
    return manifest("ConfigMap", "cluster-autoscaler-priority-expander", "kube-system", data={"priorities": text})


@pytest.mark.parametrize(
    ("version", "expander", "tied"),
    [
        ("1.30.5", "least-waste", ["snug"]),
        ("1.30.5", "most-pods", ["big"]),
        ("1.30.5", "least-nodes", ["big"]),
        ("1.32.0", None, ["big", "loose", "snug"]),
        ("1.33.0", None, ["snug"]),
        ("1.30.5", "priority", ["loose", "snug"]),
        ("1.30.5", "priority,least-waste", ["snug"]),
    ],
)
def test_each_expander_keeps_its_best_options(version, expander, tied):
    flags = [f"--expander={expander}"] if expander else ["--v=1"]
    made = decision(sizes(), autoscaler(version, *flags), priorities("10: ['.*']\n50: [oos, ^sn]"))
    assert [option.group.name for option in made.choice.tied] == tied


@pytest.mark.parametrize(
    "text", ["", "[", "10: ['(?=x)']", "10: big", "10: [nothing]", "-5: [big]", "a: &a [x]\n1: *a"]
)
def test_a_priority_list_that_is_broken_or_matches_nothing_filters_nothing(text):
    assert len(decision(sizes(), autoscaler("1.30.5", "--expander=priority"), priorities(text)).choice.tied) == 3


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    nodes = [full(node("n1", "a" * 60 + "!")), full(node("n2", "aa"))]
    made = decision(nodes, pods("web", 1), autoscaler("1.30.5", "--expander=priority"), priorities("9: ['^(a+)+$']"))
    assert made.plan == {"aa": 1}


def test_an_expander_that_cannot_be_rerun_says_so():
    assert "cannot be re-run" in decision(sizes(), autoscaler("1.30.5", "--expander=grpc")).choice.why


def siblings(**odd):
    made = [node("a", "a", "eu-west-1a"), node("b", "b", "eu-west-1b"), node("c", "c", "eu-west-1c", **odd)]
    return [[full(one) for one in made], pods("web", 6, "3")]


def test_nodes_go_one_at_a_time_to_the_smallest_group_below_its_maximum():
    limits = status({"a": (1, 1, 0, 9), "b": (1, 1, 0, 2), "c": (1, 1, 0, 9)})
    assert decision(siblings(), limits, autoscaler("1.30.5", BALANCE)).plan == {"a": 3, "b": 1, "c": 2}
    assert decision(siblings(), limits, autoscaler("1.30.5", "--v=1")).plan == {"a": 6}


@pytest.mark.parametrize(
    ("odd", "flags", "reason"),
    [
        ({"memory": "16200Mi"}, [], None),
        ({"memory": "15Gi"}, [], "capacity memory is 16Gi on one and 15Gi on the other"),
        ({"labels": {"subnet": "x"}}, [], "label subnet is absent on one and x on the other"),
        ({"labels": {"subnet": "x"}}, ["--balancing-ignore-label=subnet"], None),
        ({"labels": {"lifecycle": "spot"}}, [], None),
        (
            {"labels": {"topology.k8s.aws/zone-id": "x"}},
            [],
            "label topology.k8s.aws/zone-id is absent on one and x on the other",
        ),
    ],
)
def test_a_group_is_left_out_for_the_difference_that_it_has(odd, flags, reason):
    assert decision(siblings(**odd), autoscaler("1.30.5", BALANCE, *flags)).left_out().get("c") == (reason and [reason])


@pytest.mark.parametrize(
    ("flag", "nodes"), [("--max-nodes-total=5", 2), ("--cores-total=0:24", 3), ("--memory-total=0:64", 1)]
)
def test_cluster_limits_cap_the_plan(flag, nodes):
    assert sum(decision(siblings(), autoscaler("1.21.1", flag)).plan.values()) == nodes
