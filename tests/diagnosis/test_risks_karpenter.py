"""Each risk under Karpenter, on a recorded cluster with other workloads and an edited NodePool."""

import pytest
from msgspec.structs import replace

from dashboard.cli.check import describe
from decisions.cluster.encode import to_manifest
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.risks import find_risks
from decisions.providers.aws.replies import AwsReplies
from tests.builders import ZONE, avoids, objects, spread, taint
from tests.cases.scoring import CASES, frames_of
from tests.diagnosis.test_risks import database, deployment, hpa, only, pdb, raised

RECORDED = frames_of(CASES / "karpenter/recordings/healthy-cycle")[-1]
"""The NodePool `default` has nodes of 8, 8 and 4 CPUs in three zones. Karpenter runs on a managed node."""
A, B, C = (
    node.name for node in sorted(RECORDED.cluster.nodes.values(), key=lambda node: node.zone) if node.is_karpenter
)
RECREATE = {"type": "Recreate"}


def check(*items, cpu=None, rules=(), taints=(), without=(), **fields):
    pool = to_manifest(RECORDED.cluster.node_pools["default"])
    claim = pool["spec"]["template"]["spec"]
    claim |= {"requirements": [*claim["requirements"], *rules], "taints": list(taints)}
    pool["spec"]["limits"] = {"cpu": str(cpu)} if cpu else {}
    kept = [one for one in (*RECORDED.cluster.objects(), *objects(pool)) if one.namespace != "shop"]
    cluster = ClusterState(one for one in (*kept, *objects(items)) if type(one).__name__ not in without)
    return find_risks(replace(RECORDED, cluster=cluster, **fields), Memory(), Options())


def allowing(key, *values):
    return [{"key": key, "operator": "In", "values": list(values)}]


def test_an_hpa_meets_a_limit_and_never_a_pool_without_one():
    web = [deployment("web", [C]), hpa("web", 80)]
    report = check(web, cpu=40)
    assert "limits.cpu" in only(report, "hpa-exceeds-capacity", "web", "max-size-reached").fixes[0].summary
    assert "NodePool at its limit [max-size-reached]" in "\n".join(describe(report))
    assert [(one.kind, one.more_cpu, one.unlimited) for one in report.headroom] == [("NodePool", 20_000, False)]
    assert raised(check(web, cpu=200)) == raised(check(web)) == []
    assert check(web).headroom[0].unlimited


def test_a_pod_that_its_node_pool_no_longer_has_a_type_for():
    small = allowing("karpenter.k8s.aws/instance-cpu", "4")
    web = deployment("web", [A, B], "6", RECREATE)
    assert ("cannot-be-replaced", "web", "pod-too-large") in raised(check(web, rules=small))
    assert raised(check(web)) == raised(check(deployment("web", [A, B], "3", RECREATE), rules=small)) == []


def test_a_pod_that_its_node_pool_now_repels():
    web = deployment("web", [A, B, C], strategy=RECREATE)
    only(check(web, taints=[taint("team", "data")]), "cannot-be-replaced", "web", "untolerated-taint")


def test_a_limit_that_was_lowered_below_what_runs():
    report = check(deployment("web", [A], "6", RECREATE), deployment("api", [B], "6", RECREATE), cpu=12)
    assert ("cannot-be-replaced", "web", "max-size-reached") in raised(report)


def test_a_pool_at_its_limit_blocks_a_surge_and_still_replaces_a_node():
    def codes(cpu, strategy=None):
        return [risk.risk for risk in check(deployment("web", [A, B], "6", strategy), cpu=cpu).risks]

    assert (codes(20), codes(20, RECREATE), codes(28)) == (["rollout-blocked", "zone-loss"], ["zone-loss"], [])


@pytest.mark.parametrize(
    ("spec", "rules", "cause"),
    [
        ({"topologySpreadConstraints": spread("web")}, (), "topology-spread-unmet"),
        ({"affinity": avoids("web", ZONE)}, (), "anti-affinity-unmet"),
    ],
)
def test_a_pods_own_rule_needs_the_lost_zone(spec, rules, cause):
    only(check(deployment("web", [A, B, C], strategy=RECREATE, **spec), rules=rules), "zone-loss", "web", cause)


def test_a_pod_or_a_pool_in_one_zone():
    only(check(deployment("web", [A], nodeSelector={ZONE: "us-west-2a"})), "zone-loss", "web", "no-matching-group")
    report = check(deployment("web", [A, B], "6", RECREATE), rules=allowing(ZONE, "us-west-2a"))
    assert "us-west-2b" in only(report, "zone-loss", "web", "no-matching-group").fixes[0].summary


def test_a_well_run_cluster_gets_an_empty_list():
    soft = spread("web", whenUnsatisfiable="ScheduleAnyway")
    web = [deployment("web", [A, B, C], topologySpreadConstraints=soft, affinity=avoids("web")), hpa("web", 30)]
    report = check(web, pdb("web", 1, maxUnavailable=1), deployment("tool", [A]), database(A, ["us-west-2a"]), cpu=400)
    assert (raised(report), report.unchecked) == ([], ())


def test_a_budget_that_never_allows_an_eviction():
    db = deployment("db", [A, B], "6")
    only(check(db, pdb("db", minAvailable=2)), "drain-blocked", "db", "pod-disruption-budget")
    assert raised(check(db, pdb("db", minAvailable=1))) == []


def test_unknown_instance_types_or_node_pools_are_a_gap_and_no_risk():
    web = deployment("web", [A, B], "6", RECREATE)
    unknown = check(web, rules=allowing("karpenter.k8s.aws/instance-cpu", "4", "64"), replies=AwsReplies())
    assert (raised(unknown), "instance_types" in {gap.code for gap in unknown.gap_details}) == ([], True)
    unread = check(web, without=["NodePool"])
    assert (raised(unread), "cannot-be-replaced" in unread.unchecked) == ([], True)
