import random

import pytest

from dashboard.cli.cost_text import describe_cost
from decisions.cluster.prices import PriceList
from decisions.diagnosis.detect.cluster_autoscaler.scale_down import savings
from decisions.providers import PROVIDERS, shape_of
from decisions.sources.capture.pseudonyms import Pseudonyms
from tests.builders import asg, autoscaler, explain, node, pod, status
from tests.diagnosis.disruption import clusters as karpenter
from tests.diagnosis.disruption.clusters import NO_DISRUPT, TYPE, pdb

PRICES = PriceList(hourly={"m5.xlarge": 0.2, "c5.xlarge": 0.17, "r5.large": 0.13}, spot={"m5.xlarge": 0.07})
UNSAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
MONTH = 146.0


def machine(name, labels=None, **fields):
    return node(name, labels={TYPE: "m5.xlarge", **(labels or {})}, **fields)


def cluster(count, *items, room=7, low=0, flags=("--v=4",)):
    """n0 and so on, beside a busy node with `room` CPUs free."""
    busy = [machine("busy", cpu="64"), pod("busy-0", str(64 - room), on="busy")]
    sizes = status({"general": (count + 1, count + 1, low, 99)})
    return [busy, [machine(f"n{at}") for at in range(count)], sizes, autoscaler("1.30.5", *flags), *items]


def on(app, *places, **fields):
    return [pod(f"{app}-{at}", on=f"n{at}", **fields) for at in places]


def saved(analysis):
    return [([holder.name for holder in one.holders], one.nodes, one.monthly) for one in analysis.cost.savings]


def test_savings_are_ranked_by_what_holds_the_nodes():
    items = on("web", 0, 1, 2), pdb("web"), on("cache", 3, annotations=UNSAFE)
    analysis = explain(cluster(4, *items), prices=PRICES)
    assert saved(analysis) == [(["shop/web"], 3, 3 * MONTH), (["shop/cache"], 1, MONTH)]
    assert next(describe_cost(analysis.cost)) == "- 438.00 USD a month: PodDisruptionBudget shop/web holds 3 nodes."
    assert saved(explain(cluster(4, *items))) == [(["shop/web"], 3, None), (["shop/cache"], 1, None)]


def test_a_node_held_twice_is_promised_to_neither_alone():
    items = on("web", 0, 1, cpu="500m"), pdb("web"), on("cache", 1, cpu="500m", annotations=UNSAFE)
    assert saved(explain(cluster(2, *items), prices=PRICES)) == [
        (["shop/web"], 1, MONTH),
        (["shop/cache", "shop/web"], 1, MONTH),
    ]


def test_two_rules_that_one_pod_breaks_both_count():
    (saving,) = explain(cluster(1, on("web", 0, annotations=UNSAFE), pdb("web"))).cost.savings
    assert {holder.cause for holder in saving.holders} == {"pod-not-safe-to-evict", "pod-disruption-budget"}


def test_a_node_that_goes_anyway_takes_its_room_first():
    held = on("web", 1, annotations=UNSAFE, cpu="1900m")
    assert saved(explain(cluster(2, on("free", 0, cpu="1900m"), held, room=2))) == []
    assert saved(explain(cluster(2, on("free", 0, cpu="1900m"), held, room=4))) == [(["shop/web"], 1, None)]


def test_the_minimum_is_respected_and_is_a_holder_too():
    assert saved(explain(cluster(3, on("web", 0, 1, 2), pdb("web"), low=3))) == [
        (["shop/web"], 1, None),
        (["general", "shop/web"], 2, None),
    ]
    assert saved(explain(cluster(2, low=3))) == [(["general"], 2, None)]


def test_a_budget_that_only_sets_the_pace_holds_nothing():
    assert saved(explain(cluster(3, on("web", 0, 1, 2), pdb("web", allowed=1)))) == []


def test_a_flag_holds_the_underused_nodes():
    analysis = explain(cluster(2, on("web", 0, cpu="3"), flags=["--scale-down-enabled=false"]))
    assert [one.summary for one in analysis.cost.savings] == [
        "Cluster Autoscaler (--scale-down-enabled=false) holds 1 node."
    ]


def test_what_was_not_checked_is_said(monkeypatch):
    monkeypatch.setattr(savings, "MOST_PODS", 4)
    cost = explain(cluster(5, on("web", *range(5)), pdb("web"))).cost
    assert (cost.savings[0].nodes, cost.unchecked_nodes) == (2, 3)
    assert "3 held nodes unchecked" in cost.notes[-1]


@pytest.mark.parametrize("seed", range(25))
def test_the_nodes_that_are_left_can_hold_every_pod(seed):
    chance = random.Random(seed)
    count, room, low = chance.randint(2, 9), chance.randint(0, 5), chance.randint(0, 4)
    apps = [(chance.choice("abc"), at, chance.randint(1, 9) * 100) for at in range(count) for _ in range(2)]
    pods = [pod(f"{app}-{key}", f"{cpu}m", on=f"n{at}") for key, (app, at, cpu) in enumerate(apps)]
    analysis = explain(cluster(count, pods, pdb("a"), pdb("b"), room=room, low=low))
    going = sum(one.stays == "scale-down-pending" for one in analysis.nodes)
    every = analysis.cost.savings
    assert (count - going - sum(one.nodes for one in every)) * 4000 + room * 1000 >= sum(cpu for *_, cpu in apps)
    within_minimum = sum(one.nodes for one in every if all(holder.kind != "NodeGroup" for holder in one.holders))
    assert count + 1 - going - within_minimum >= min(low, count + 1)


@pytest.mark.parametrize(
    "labels",
    [
        {"eks.amazonaws.com/capacityType": "SPOT"},
        {"karpenter.sh/capacity-type": "spot"},
        {"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-nodepool": "general"},
        {"cloud.google.com/gke-preemptible": "true"},
        {"kubernetes.azure.com/scalesetpriority": "spot", "kubernetes.azure.com/agentpool": "general"},
        {"cluster.x-k8s.io/interruptible": ""},
        {"machine.openshift.io/interruptible-instance": ""},
    ],
)
def test_a_spot_node_never_gets_the_on_demand_price(labels):
    assert explain(machine("a", labels), prices=PRICES).nodes[0].hourly == 0.07
    cost = explain(machine("a", labels), machine("b"), prices=PriceList(hourly=PRICES.hourly)).cost
    assert (cost.monthly, cost.unpriced_nodes, cost.unpriced) == (MONTH, 1, ("spot m5.xlarge",))
    assert cost.notes[1:] == (
        "Costs leave out 1 node with no price: spot m5.xlarge.",
        "The on-demand price is assumed for 1 node with no spot label.",
    )


@pytest.mark.parametrize(("share", "hourly"), [(0, 0.07), (50, None), (100, 0.2)])
def test_an_auto_scaling_group_tells_spot_where_no_label_does(share, hourly):
    group = asg("general", (0, 1, 9), nodes=["a"])
    shares = {"InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": share}}
    group["AutoScalingGroups"][0]["MixedInstancesPolicy"] = shares
    assert explain(machine("a"), cloud=[group], prices=PRICES).nodes[0].hourly == hourly


def test_aws_prices_come_after_the_list_and_only_in_dollars():
    cloud = [{"Ec2Prices": [{"InstanceType": "m5.xlarge", "Hourly": 0.192}]}]
    assert explain(machine("a"), cloud=cloud).cost.sources == {"aws": 1}
    assert explain(machine("a"), cloud=cloud, prices=PRICES).cost.sources == {"file": 1}
    assert explain(machine("a"), cloud=cloud, prices=PriceList(currency="EUR")).cost.monthly is None
    assert explain(machine("a", {"kubernetes.io/os": "windows"}), cloud=cloud).cost.monthly is None


@pytest.mark.parametrize(
    ("cpu", "memory", "expected"),
    [
        ("4", "4Gi", [("memory", 12 * 2**30, "c5.xlarge", 21.9)]),
        ("1", "16Gi", [("cpu", 3000, "r5.large", 51.1)]),
        ("4", "10Gi", [("memory", 6 * 2**30, None, None)]),
        ("4", "13Gi", []),
        ("2", "1Gi", []),
    ],
)
def test_stranded_capacity(cpu, memory, expected):
    stranded = explain(machine("a"), pod("web-0", cpu, memory, on="a"), prices=PRICES).cost.stranded
    assert [(one.resource, one.amount, one.better_type, one.monthly) for one in stranded] == expected


def test_shapes_by_name():
    assert (
        shape_of("n2-highmem-8")[1:]
        == shape_of("Standard_E8s_v5")[1:]
        == shape_of("r6i.2xlarge")[1:]
        == (8, 64, "amd64")
    )
    assert shape_of("c6g.large").series != shape_of("m6i.large").series
    assert shape_of("t3.large") is shape_of("g5.xlarge") is None


def under_karpenter(*items, **pool):
    busy = node("busy", None, "us-west-2a", "16", "64Gi"), pod("busy-0", "13", "50Gi", on="busy")
    return karpenter.explain(karpenter.pool(**pool), karpenter.controller(), busy, *items)


def test_karpenter_savings_name_every_holder():
    nodes = [karpenter.node(f"n{at}") for at in range(3)]
    items = on("web", 0, 1, 2, cpu="500m"), pdb("web"), on("job", 2, cpu="500m", annotations=NO_DISRUPT)
    assert saved(under_karpenter(nodes, *items)) == [(["shop/web"], 2, 280.32), (["shop/job", "shop/web"], 1, 140.16)]


def test_karpenter_saves_only_the_difference_on_a_replaced_node():
    (saving,) = under_karpenter(karpenter.node("n0", "m5.4xlarge"), on("web", 0, cpu="5"), pdb("web")).cost.savings
    assert (saving.nodes, saving.replaced, saving.cpu) == (1, 1, 0)
    assert 0 < saving.monthly < 0.768 * 730


@pytest.mark.parametrize(
    ("pool", "settings"),
    [
        ({"consolidationPolicy": "WhenEmpty"}, ["consolidationPolicy: WhenEmpty"]),
        ({"budgets": [{"nodes": "0"}]}, ["disruption budget of 0"]),
        ({"budgets": [{"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"}]}, []),
        ({}, []),
    ],
)
def test_a_node_pools_setting_is_a_holder_unless_it_ends_by_itself(pool, settings):
    analysis = under_karpenter(karpenter.node("n0"), on("web", 0), **pool)
    assert [holder.setting for one in analysis.cost.savings for holder in one.holders] == settings


def test_an_anonymised_capture_still_tells_spot():
    keys = {key for provider in PROVIDERS for (key, _), kind in provider.capacity_labels.items() if kind == "spot"}
    assert [key for key in sorted(keys) if Pseudonyms().name(key) != key] == []
