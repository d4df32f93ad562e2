import pytest

from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.cluster.prices import PriceList
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.whatif import parse_changes, what_if
from tests.builders import autoscaler, controller, frame, objects, pod, status
from tests.diagnosis.disruption import clusters as karpenter
from tests.diagnosis.test_cost import MONTH, machine, on

PRICES = PriceList(hourly={"m5.xlarge": 0.2, "c5.xlarge": 0.17, "m5.4xlarge": 0.8})


def ask(*items, cpu="3", low=0, nodes=4, prices=PRICES, manifests=(), **changes):
    """Nodes of 4 CPUs, the first four with one pod of web each."""
    made = [machine(f"n{at}") for at in range(nodes)], status({"general": (nodes, nodes, low, 9)}), autoscaler()
    cluster = frame(*made, on("web", 0, 1, 2, 3, cpu=cpu), *items, prices=prices)
    return what_if(
        cluster, Memory(), Options(), parse_changes(manifests=Manifests(tuple(objects(manifests))), **changes)
    )


@pytest.mark.parametrize(
    ("given", "nodes"),
    [
        ({"replicas": ["web=6"]}, 2),
        ({"replicas": ["web=1"]}, -3),
        ({"replicas": ["web=1"], "low": 3}, -1),
        ({"replicas": ["web=3"], "nodes": 6}, -1),
        ({"requests": ["web=cpu=1"]}, -3),
        ({"manifests": [controller("Deployment", "web", "1", replicas=4)]}, -3),
        # Two would fit on a node, but each node stays at the threshold.
        ({"requests": ["web=cpu=2"]}, 0),
        ({"cpu": "2", "threshold": "0.6"}, -2),
        ({"cpu": "3", "threshold": "0.9"}, 0),
        ({"cpu": "1", "low": 4, "minima": ["general=2"]}, -2),
        ({"minima": ["general=6"]}, 2),
    ],
)
def test_the_change_in_nodes_and_cost(given, nodes):
    cost = ask(**given).cost
    assert (cost.nodes, cost.monthly) == (nodes, nodes * MONTH)


def test_a_held_node_stays():
    assert ask(pod("bare", "100m", on="n3", owner=None), replicas=["web=1"]).cost.nodes == -2


@pytest.mark.parametrize(
    ("kind", "nodes", "monthly"),
    [("c5.xlarge", 0, -87.6), ("m5.4xlarge", -3, 0), ("own-1,cpu=6,memory=8Gi", -2, None)],
)
def test_another_instance_type(kind, nodes, monthly):
    forecast = ask(instance_types=[f"general={kind}"])
    assert (forecast.cost.nodes, forecast.cost.monthly, forecast.stuck) == (nodes, monthly, ())


def test_a_type_that_is_too_small_leaves_pods_stuck_and_promises_no_saving():
    forecast = ask(instance_types=["general=m5.large"])
    assert ([one.cause for one in forecast.stuck], forecast.outcome) == (["pod-too-large"], "worse")
    assert forecast.cost is None


def test_without_prices_the_cost_is_unknown():
    cost = ask(replicas=["web=1"], prices=None).cost
    assert (cost.nodes, cost.monthly, cost.unpriced_nodes) == (-3, None, 3)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"threshold": "70"}, "from 0 to 1"),
        ({"threshold": "nan"}, "from 0 to 1"),
        ({"minima": ["general=10"]}, "above the maximum"),
        ({"instance_types": ["general=own-1"]}, "size of own-1 is unknown"),
        ({"instance_types": ["other=m5.large"]}, "no group other"),
    ],
)
def test_a_bad_change_is_named(given, words):
    with pytest.raises(InputError, match=words):
        ask(**given)


def ask_karpenter(*items, **changes):
    made = karpenter.pool(), karpenter.controller(), [karpenter.node(f"n{at}") for at in range(4)]
    cluster = karpenter.frame(*made, on("web", 0, 1, 2, 3, cpu="3", memory="12Gi"), *items)
    return what_if(cluster, Memory(), Options(), parse_changes(**changes)).cost


def test_karpenter_consolidates_after_the_change():
    fewer = ask_karpenter(replicas=["web=1"])
    # Left alone, Karpenter would replace each node with a type at 0.154 an hour.
    assert (fewer.nodes, fewer.monthly) == (-3, round(-3 * 0.154 * 730, 2))
    smaller = ask_karpenter(requests=["web=cpu=250m,memory=1Gi"])
    assert (smaller.nodes, smaller.monthly) == (-3, round((0.192 - 4 * 0.154) * 730, 2))
    assert ask_karpenter(karpenter.pdb("web"), requests=["web=cpu=250m,memory=1Gi"]).nodes == 0


def test_a_node_pool_takes_an_instance_type_and_no_minimum():
    cost = ask_karpenter(instance_types=["apps=m5.4xlarge"])
    assert (cost.nodes, cost.monthly) == (-3, round((0.768 - 4 * 0.154) * 730, 2))
    with pytest.raises(InputError, match="Karpenter has no minimum"):
        ask_karpenter(minima=["apps=1"])
