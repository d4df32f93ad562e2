import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.needed import needed
from tests.builders import avoids, context, full, joins, node, pods, spread


def placed(*waiting, zones="abc", free=()):
    one = context([full(node(zone, f"group-{zone}", zone)) for zone in zones], free, waiting)
    templates = [group.template for group in one.simulation.groups.values()]
    node_infos = list(one.simulation.snapshot.node_infos.values())
    placement = needed(one.simulation.snapshot, templates, batches_of(one.cluster.unbound_pods), node_infos)
    assert set(one.simulation.snapshot.node_infos.values()) == set(node_infos)
    return placement.nodes, placement.unplaced


@settings(derandomize=True, max_examples=60, deadline=None)
@given(count=st.integers(1, 45), each=st.sampled_from([1, 2, 3, 4, 5, 8]), skew=st.integers(1, 5))
def test_a_zone_spread_takes_the_fewest_nodes_that_it_can(count, each, skew):
    splits = ((a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a))
    fewest = min(sum(math.ceil(share / each) for share in split) for split in splits if max(split) - min(split) <= skew)
    web = pods("web", count, f"{4000 // each}m", topologySpreadConstraints=spread("web", skew=skew))
    assert placed(web) == (fewest, 0)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, (2, 0)),
        ({"affinity": avoids("web")}, (8, 0)),
        ({"affinity": avoids("web", ZONE)}, (3, 5)),
        ({"topologySpreadConstraints": spread("web", HOSTNAME, skew=2)}, (4, 0)),
        ({"nodeSelector": {"disk": "ssd"}}, (0, 8)),
    ],
)
def test_every_rule_is_honoured(rule, expected):
    assert placed(pods("web", 8, **rule)) == expected


def test_free_room_is_used_first():
    assert placed(pods("web", 8), free=node("spare", "group-a", "a")) == (1, 0)


def test_a_pod_finds_the_smaller_pod_that_it_must_be_beside():
    assert placed(pods("web", 1, "2", affinity=joins("cache")), pods("cache", 1, "1")) == (1, 0)


def test_pods_that_complement_each_other_share_nodes():
    # Largest first would take 4 nodes for the first kind and 4 more for the second.
    assert placed(pods("cpu", 20, "800m", "256Mi"), pods("memory", 20, "50m", "3Gi"), zones="a") == (5, 0)
