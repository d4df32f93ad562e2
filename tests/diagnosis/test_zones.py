from decisions.cluster.names import EBS_ZONE, ZONE
from tests.builders import explain, manifest, node, pod, pods, spread

A, B, C = (f"eu-west-1{letter}" for letter in "abc")
NODES = [node("a1", zone=A), node("a2", zone=A, labels={"disk": "ssd"}), node("b1", zone=B)]


def test_totals_by_zone():
    zones = explain(NODES, pods("web", 3, "500m", on="a1")).zones
    assert [(zone.name, zone.nodes, zone.cpu, zone.requested_cpu, zone.requested_memory) for zone in zones] == [
        (A, 2, 8000, 1500, 3 * 2**30),
        (B, 1, 4000, 0, 0),
    ]


def test_a_pending_pod_counts_only_in_the_one_zone_open_to_it():
    term = {"matchExpressions": [{"key": EBS_ZONE, "operator": "In", "values": [C]}]}
    analysis = explain(
        *(NODES, pod("web-0", on="a1"), pods("anywhere", 5, "9"), pods("fast", 2, "9", nodeSelector={"disk": "ssd"})),
        pod("pinned-0", "9", nodeSelector={ZONE: B}),
        pod("db-0", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
        manifest("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"}),
        manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
    )
    assert [(zone.name, zone.nodes, zone.pending_pods) for zone in analysis.zones] == [(A, 2, 2), (B, 1, 1), (C, 0, 1)]


def test_skew_counts_the_zones_that_have_a_node_for_the_workload():
    analysis = explain(
        NODES,
        pods("web", 3, on="a1", topologySpreadConstraints=spread("web", skew=2)),
        pods("fast", 2, on="a2", nodeSelector={"disk": "ssd"}),
        pods("agent", 2, on="b1", owner="DaemonSet"),
        pod("single-0", on="b1"),
    )
    assert [(one.name, one.pods, one.skew, one.max_skew) for one in analysis.workload_zones] == [
        ("fast", {A: 2}, 0, None),
        ("web", {A: 3, B: 0}, 3, 2),
    ]


def test_without_the_running_pods_nothing_is_shown_as_empty():
    assert explain(NODES, pod("web-0")).zones == ()
