from random import Random

import pytest

from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.scale_up import fitting_batches
from tests.builders import autoscaler as installed
from tests.builders import avoids, container, context, explain, full, node, pod, pods, spread, status
from tests.simulator.random_clusters import APPS, random_node, random_pods

VERSIONS = ["1.21.1", "1.28.7", "1.29.5", "1.30.5", "1.33.1"]


def pack(version, *items, limit=None, **options):
    simulation = context(*items, version=version).simulation
    template = simulation.groups["general"].template
    fitting = fitting_batches(template, batches_of(simulation.cluster.unbound_pods), simulation.snapshot)
    found = estimate(simulation.snapshot, template, fitting, limit, **options)
    return found.nodes, found.pods


def two_zones():
    return [*full(node("a1")), *full(node("b1", "other", "eu-west-1b"))]


def state_of(snapshot):
    node_infos = {name: (h.cpu, h.memory, h.slots, dict(h.residents)) for name, h in snapshot.node_infos.items()}
    return node_infos, {pod_info: dict(places) for pod_info, places in snapshot.topology.nodes_of.items() if places}


@pytest.mark.parametrize("seed", range(150))
def test_bulk_placement_equals_pod_by_pod_and_leaves_no_trace(seed):
    rng = Random(seed)
    nodes = [random_node(rng, f"n{number}") for number in range(4)]
    running = [random_pods(rng, app, 1, on=f"n{rng.randrange(4)}", prefix="old-") for app in APPS[:2]]
    pending = [random_pods(rng, app, rng.choice([1, 5, 40]), chance=0.15) for app in APPS]
    simulation = context(nodes, running, pending, version=rng.choice(VERSIONS)).simulation
    snapshot, template = simulation.snapshot, simulation.groups["general"].template
    fitting = fitting_batches(template, batches_of(simulation.cluster.unbound_pods), snapshot)
    limit, before = rng.choice([None, None, 3, 12]), state_of(snapshot)
    in_bulk = estimate(snapshot, template, fitting, limit, seed=seed)
    assert in_bulk == estimate(snapshot, template, fitting, limit, seed=seed, bulk=False)
    assert in_bulk == estimate(snapshot, template, fitting, limit, seed=seed)
    assert state_of(snapshot) == before


@pytest.mark.parametrize("version", VERSIONS)
def test_upstreams_benchmark_takes_2595_nodes(version):
    simulation = context(
        node("n", cpu="1", memory="5000Mi", resources={"pods": "100"}),
        pod("a-0", "50m", "0"),
        pod("b-0", "95m", "0"),
        version=version,
    ).simulation
    small, large = (item.pod_template for item in simulation.cluster.unbound_pods)
    found = estimate(
        simulation.snapshot, simulation.groups["general"].template, [Batch(small, 50_000), Batch(large, 1000)], 3000
    )
    assert (found.nodes, found.pods) == (2595, 51_000)


@pytest.mark.parametrize(("version", "answer"), [("1.24.0", (10, 10)), ("1.24.1", (1, 1)), ("1.30.5", (1, 1))])
def test_only_the_oldest_form_buys_a_node_for_each_pod_that_spread_rules_out(version, answer):
    assert pack(version, two_zones(), pods("web", 10, "100m", topologySpreadConstraints=spread("web"))) == answer


@pytest.mark.parametrize(("version", "nodes"), [("1.28.7", 2), ("1.30.5", 3), ("1.33.0", 3), ("1.33.1", 2)])
def test_from_1_30_only_the_last_node_is_tried_until_the_hostname_spread_retry(version, nodes):
    # The one full node holds two, so the emptiest domain rises as the new nodes fill, and the first reopens.
    constraint = spread("web", HOSTNAME, minDomains=3)
    running = [pod(f"old-{n}", "2", app="web", on="a1") for n in range(2)]
    assert pack(version, node("a1"), running, pods("web", 4, "100m", topologySpreadConstraints=constraint)) == (
        nodes,
        4,
    )


def test_a_statefulsets_pods_are_packed_one_by_one_in_any_version():
    running = [pod(f"old-{n}", "2", app="web", on="a1") for n in range(2)]
    waiting = pods(
        "web", 4, "100m", owner="StatefulSet", topologySpreadConstraints=spread("web", HOSTNAME, minDomains=3)
    )
    assert pack("1.30.5", node("a1"), running, waiting) == (2, 4)


@pytest.mark.parametrize(
    ("version", "answer"), [("1.21.1", (5, 8)), ("1.28.7", (2, 2)), ("1.29.5", (2, 2)), ("1.30.5", (2, 5))]
)
def test_a_refusal_ends_the_estimate_until_1_30_where_later_pods_still_fill_the_nodes(version, answer):
    assert pack(version, full(node("a1")), pods("big", 5, "3"), pods("small", 3, "100m"), limit=2) == answer


@pytest.mark.parametrize(("version", "answer"), [("1.28.7", (1, 1)), ("1.29.5", (3, 4))])
def test_before_1_29_a_skipped_pod_uses_up_the_limit(version, answer):
    lonely = pods("big", 6, "3", affinity=avoids("big", ZONE))
    assert pack(version, two_zones(), lonely, pods("small", 3, "2"), limit=4) == answer


@pytest.mark.parametrize(("version", "nodes"), [("1.32.0", 2), ("1.33.0", 1)])
def test_from_1_33_the_order_counts_init_containers(version, nodes):
    heavy = pods("heavy", 1, "100m", initContainers=[container("3900m", name="init")])
    assert pack(version, full(node("a1")), heavy, pods("plain", 2, "2"), limit=1) == (1, nodes)


@pytest.mark.parametrize(
    ("version", "flags", "most", "nodes"),
    [
        ("1.27.3", [], 3, 10),
        ("1.28.7", [], 3, 2),
        ("1.28.7", ["--max-nodes-total=5"], 50, 4),
        ("1.24.0", ["--max-nodes-per-scaleup=6"], 50, 10),
        ("1.24.1", ["--max-nodes-per-scaleup=6"], 50, 6),
    ],
)
def test_the_smallest_limit_of_the_version_caps_the_estimate(version, flags, most, nodes):
    cluster = full(node("a1")), pods("web", 10, "3"), installed(version, "--v=1", *flags)
    assert explain(cluster, status({"general": (1, 1, 0, most)})).groups[0].estimate.nodes == nodes
