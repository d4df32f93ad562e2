"""Each risk under Cluster Autoscaler, with its near misses."""

import pytest

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.risks import Acceptance, RiskCode, find_risks
from decisions.sources.capture.anonymize import Anonymizer
from tests.builders import (
    ZONE,
    asg,
    autoscaler,
    avoids,
    controller,
    frame,
    manifest,
    node,
    pod,
    pods,
    spread,
    status,
    taint,
)

LABEL_TAG = "k8s.io/cluster-autoscaler/node-template/label/"


def deployment(name, on, cpu="1", strategy=None, accepts=None, replicas=None, **spec):
    """With one pod on each node of `on`."""
    made = controller("Deployment", name, cpu, replicas=len(on) if replicas is None else replicas, **spec)
    made["spec"] |= {"strategy": strategy} if strategy else {}
    made["metadata"]["annotations"] = accepts or {}
    return [made, *(pod(f"{name}-{number}", cpu, on=where, **spec) for number, where in enumerate(on))]


def hpa(name, most, kind="Deployment"):
    target = {"kind": kind, "name": name}
    return manifest("HorizontalPodAutoscaler", name, "shop", spec={"scaleTargetRef": target, "maxReplicas": most})


def scaled_object(name, most, annotations=None):
    spec = {"scaleTargetRef": {"name": name}, "maxReplicaCount": most}
    return manifest("ScaledObject", name, "shop", annotations=annotations, spec=spec)


def pdb(app, allowed=0, name=None, **spec):
    selector = {"selector": {"matchLabels": {"app": app}}}
    return manifest(
        "PodDisruptionBudget", name or app, "shop", spec=selector | spec, status={"disruptionsAllowed": allowed}
    )


def one_zone(most=1, state="NoActivity"):
    return [node("a"), status({"general": (1, 1, 1, most, state)})]


def three_zones(most=10):
    nodes = [node(zone, f"general-{zone}", f"eu-west-1{zone}") for zone in "abc"]
    return [nodes, status({f"general-{zone}": (1, 1, 1, most) for zone in "abc"})]


def check(*items, accepted=(), **fields):
    return find_risks(frame(autoscaler(), *items, **fields), Memory(), Options(), accepted)


def raised(report):
    return [(risk.risk, risk.subject.removeprefix("shop/"), risk.cause) for risk in report.risks]


def only(report, code, name, cause):
    assert raised(report) == [(code, name, cause)]
    assert report.risks[0].fixes[0].verified
    return report.risks[0]


def test_an_hpa_says_how_far_it_gets_and_the_fix_ends_the_risk():
    web = [deployment("web", "a"), hpa("web", 20)]
    report = check(one_zone(3), web)
    risk = only(report, "hpa-exceeds-capacity", "web", "max-size-reached")
    assert ("reach 12 of 20" in risk.summary, risk.pods, "general to 6" in risk.fixes[0].summary) == (True, 8, True)
    assert [(one.more_nodes, one.more_cpu, one.needed_nodes) for one in report.headroom] == [(2, 8000, 2)]
    assert raised(check(one_zone(6), web)) == raised(check(one_zone(3), deployment("web", "a"), hpa("web", 12))) == []


def test_hpas_that_fit_only_one_at_a_time_are_a_figure_and_no_risk():
    report = check(one_zone(3), deployment("web", "a"), deployment("api", "a"), hpa("web", 10), hpa("api", 10))
    together = report.all_at_maximum
    assert (raised(report), together.pods, together.cpu, together.nodes, together.stuck) == ([], 18, 18000, 2, 8)


def test_a_workload_at_zero_counts_under_keda_alone():
    idle = deployment("web", "", replicas=0)
    only(
        check(one_zone(2), pod("x", on="a", owner=None), idle, scaled_object("web", 20)),
        "hpa-exceeds-capacity",
        "web",
        "max-size-reached",
    )
    paused = scaled_object("web", 20, {"autoscaling.keda.sh/paused-replicas": "0"})
    for scaler in (hpa("web", 20), paused):
        assert raised(check(one_zone(2), idle, scaler)) == []


@pytest.mark.parametrize(("priority", "policy", "is_risk"), [(-1, None, False), (0, None, True), (-1, "Never", True)])
def test_room_that_placeholders_keep_counts_if_they_can_be_preempted(priority, policy, is_risk):
    web = deployment("web", "a", strategy={"type": "Recreate"}, **({"preemptionPolicy": policy} if policy else {}))
    report = check(one_zone(), web, hpa("web", 4), pods("overprovisioning", 3, on="a", priority=priority))
    assert (("hpa-exceeds-capacity", "web", "max-size-reached") in raised(report)) is is_risk
    assert any("preempting" in note for note in report.notes) is not is_risk


def test_a_maximum_beyond_a_forecast_is_still_judged():
    report = check(one_zone(2), deployment("web", "a"), hpa("web", 10**9))
    assert "reach 8 of 1,000,000,000" in report.risks[0].summary
    assert not any(fix.verified for fix in report.risks[0].fixes)
    assert report.all_at_maximum.nodes is None


def test_what_is_stuck_or_in_backoff_now_is_no_risk():
    stuck = [controller("Deployment", "huge", "9", replicas=1), pod("huge-0", "9"), hpa("huge", 5)]
    report = check(one_zone(9, "Backoff"), deployment("web", "a", "3"), hpa("web", 5), stuck)
    assert raised(report) == []
    assert [note.split()[0] for note in report.notes[1:3]] == ["Left", "general"]


def batch(low=0, tags=None, kind="m5.xlarge"):
    nodes = [node("a"), node("b", "batch", labels={"work": "batch", "node.kubernetes.io/instance-type": "m5.xlarge"})]
    group = asg("batch", (low, 1, 5), nodes=["b"], labels={"work": "batch"}, tags=tags, kind=kind)
    sizes = status({"general": (1, 1, 1, 1), "batch": (1, 1, low, 5)})
    return [nodes, sizes], [asg("general", (1, 1, 1), nodes=["a"]), group]


ETL = deployment("etl", "b", "3", nodeSelector={"work": "batch"})


def test_a_group_that_may_reach_zero_must_declare_the_label():
    items, cloud = batch()
    risk = only(check(items, ETL, cloud=cloud), "cannot-scale-from-zero", "etl", "template-missing-label")
    assert all("desired-capacity" not in (fix.command or "") for fix in risk.fixes)
    assert raised(check(items, deployment("etl", "b", "3"), cloud=cloud)) == []
    for items, cloud in (batch(low=1), batch(tags={LABEL_TAG + "work": "batch"})):
        assert raised(check(items, ETL, cloud=cloud)) == []


def test_without_the_cloud_a_group_that_may_reach_zero_is_a_gap():
    report = check(batch()[0], ETL)
    assert (raised(report), "cannot-scale-from-zero" in report.unchecked) == ([], True)
    assert any("batch may shrink to zero" in gap for gap in report.gaps)


def test_a_taint_added_since_keeps_a_new_pod_out():
    cluster = [node("a", taints=[taint("dedicated", "db")]), status({"general": (1, 1, 1, 1)})]
    recreate = {"type": "Recreate"}
    only(check(cluster, deployment("web", "a", strategy=recreate)), "cannot-be-replaced", "web", "untolerated-taint")
    tolerant = deployment("web", "a", "4", strategy=recreate, tolerations=[{"operator": "Exists"}])
    assert raised(check(cluster, tolerant)) == [], "a full group at its maximum still has the node's own place"


def test_a_group_that_now_launches_smaller_nodes():
    items, cloud = batch(low=1, kind="m5.large")
    cloud[1]["InstanceTypes"][0]["VCpuInfo"]["DefaultVCpus"] = 2
    assert raised(check(items, ETL, cloud=cloud)) == [("cannot-be-replaced", "etl", "pod-too-large")]
    assert raised(check(items, deployment("etl", "b", "1", nodeSelector={"work": "batch"}), cloud=cloud)) == []


def test_a_label_that_was_put_on_one_node_by_hand():
    def report(*others):
        nodes = [node("a", labels={"disk": "fast"}), node("b"), node("c", labels=dict(others))]
        return check(nodes, status({"general": (3, 3, 1, 9)}), deployment("db", "a", nodeSelector={"disk": "fast"}))

    only(report(), "cannot-be-replaced", "db", "no-matching-group")
    assert raised(report(("disk", "fast"))) == []


def test_a_label_that_the_launch_template_no_longer_gives():
    items, cloud = batch(low=1)
    cloud[1] = asg("batch", (1, 1, 5), nodes=["b"], labels={"work": "jobs"})
    assert raised(check(items, ETL, cloud=cloud)) == [("cannot-be-replaced", "etl", "no-matching-group")]


def test_a_zonal_volume_in_a_group_over_several_zones_is_no_risk():
    nodes = [node(zone, zone=f"eu-west-1{zone}") for zone in "abc"]
    assert raised(check(nodes, status({"general": (3, 3, 1, 9)}), database("b", ["eu-west-1b"]))) == []


def rolling(surge, unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(("on", "cpu", "strategy"), [("aa", "2", None), ("aaaa", "1", rolling(1, 0))])
def test_a_rollout_that_must_surge_in_a_full_group(on, cpu, strategy):
    web = deployment("web", on, cpu, strategy)
    risk = only(check(one_zone(), web), "rollout-blocked", "web", "max-size-reached")
    assert (risk.fixes[-1].verified, '"maxUnavailable":1' in risk.fixes[-1].command) == (True, True)
    assert raised(check(one_zone(2), web)) == []


@pytest.mark.parametrize(
    ("on", "cpu", "strategy"), [("aaaa", "1", None), ("aa", "2", rolling(0, 1)), ("aa", "2", {"type": "Recreate"})]
)
def test_a_rollout_that_may_stop_a_pod_needs_no_room(on, cpu, strategy):
    assert raised(check(one_zone(), deployment("web", on, cpu, strategy))) == []


def test_one_pod_in_each_zone_leaves_a_surge_pod_none_unless_revisions_are_apart():
    assert ("rollout-blocked", "web", "anti-affinity-unmet") in raised(
        check(three_zones(), deployment("web", "abc", affinity=avoids("web", ZONE)))
    )
    rule = avoids("web", ZONE)
    next(iter(rule["podAntiAffinity"].values()))[0]["matchLabelKeys"] = ["pod-template-hash"]
    items = [autoscaler("1.33.0"), three_zones(), deployment("web", "abc", affinity=rule)]
    assert [risk.risk for risk in find_risks(frame(items), Memory(), Options()).risks] == ["zone-loss"]


def test_a_hard_spread_still_counts_a_lost_zone():
    def web(**fields):
        return deployment("web", "abc", topologySpreadConstraints=spread("web", **fields))

    only(check(three_zones(), web()), "zone-loss", "web", "topology-spread-unmet")
    for looser in ({"whenUnsatisfiable": "ScheduleAnyway"}, {"nodeTaintsPolicy": "Honor"}, {"skew": 2}):
        assert raised(check(three_zones(), web(**looser))) == []


def test_the_other_zones_must_have_room_and_one_root_cause_is_counted_once():
    apps = [deployment(name, "abc", "2", {"type": "Recreate"}) for name in ("web", "api")]
    report = check(three_zones(1), apps)
    assert raised(report) == [("zone-loss", name, "max-size-reached") for name in ("api", "web")]
    assert report.summary.startswith("2 risks with 1 root cause.")
    assert raised(check(three_zones(2), apps)) == []


def database(on="a", zones=("eu-west-1a",), key=ZONE):
    reach = {
        "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": zones}]}]}
    }
    mount = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    return [
        manifest("PersistentVolume", "pv", spec={"nodeAffinity": reach}),
        manifest("PersistentVolumeClaim", "data-db-0", "shop", spec={"volumeName": "pv"}, status={"phase": "Bound"}),
        pod("db-0", on=on, owner="StatefulSet", volumes=mount),
    ]


@pytest.mark.parametrize("volume", [{}, {"key": "kubernetes.io/hostname", "zones": ["a"]}])
def test_a_pod_on_a_zonal_or_local_volume_is_listed_apart(volume):
    report = check(three_zones(), database(**volume))
    assert (raised(report), [(one.subject, one.pods) for one in report.zonal]) == ([], [("shop/db", {"eu-west-1a": 1})])


def test_a_well_run_cluster_gets_an_empty_list():
    pinned = {"nodeSelector": {ZONE: "eu-west-1a"}}
    report = check(
        three_zones(),
        node("system", "system", labels={"role": "system"}),
        deployment("dns", ["system"], nodeSelector={"role": "system"}),
        deployment("tool", "a", "100m"),
        [deployment("web", "abc", affinity=avoids("web")), hpa("web", 20), pdb("web", 1, minAvailable=2)],
        [pod(f"agent-{zone}", "100m", on=zone, owner="DaemonSet") for zone in "abc"],
        [pod("report-0", on="a", owner="Job", **pinned), pdb("report", maxUnavailable=0)],
        pod("debug", "100m", on="a", owner=None, **pinned),
        pods("overprovisioning", 1, on="a", priority=-1, **pinned),
        pdb("gone", minAvailable=1),
    )
    assert (raised(report), report.gaps, report.summary) == ([], (), "No risk found.")


@pytest.mark.parametrize(
    "setting", [{"minAvailable": 2}, {"minAvailable": "51%"}, {"maxUnavailable": 0}, {"maxUnavailable": "0%"}]
)
def test_a_budget_that_never_allows_an_eviction(setting):
    only(
        check(one_zone(3), deployment("db", "aa"), pdb("db", **setting)), "drain-blocked", "db", "pod-disruption-budget"
    )


@pytest.mark.parametrize("setting", [{"minAvailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": "1%"}])
def test_a_budget_that_is_at_zero_only_for_now(setting):
    assert raised(check(one_zone(3), deployment("db", "a", replicas=2), pod("db-1"), pdb("db", **setting))) == []


def test_a_budget_counts_every_workload_that_it_selects_and_two_budgets_block():
    both = pdb("db", minAvailable=1, selector={})
    assert raised(check(one_zone(3), deployment("db", "a"), deployment("web", "a"), both)) == []
    twice = [pdb("db", 1, name, maxUnavailable=1) for name in ("one", "two")]
    assert "more than one" in check(one_zone(3), deployment("db", "aa"), twice).risks[0].summary


def test_what_was_not_read_is_said():
    report = check(node("a"), pod("web-0", on="a"), hpa("other", 5))
    assert {gap.code for gap in report.gap_details} == {"budgets", "controllers", "maxima"}
    assert (raised(report), "Not checked in full" in report.summary) == ([], True)
    assert "scalers" in {gap.code for gap in check(one_zone(3), deployment("web", "a")).gap_details}
    with pytest.raises(InputError, match="nodes and running pods"):
        check(pod("web-0"))


def test_a_risk_is_accepted_only_with_a_reason():
    def report(accepts=None, accepted=()):
        return check(one_zone(3), deployment("db", "a", accepts=accepts), pdb("db", minAvailable=1), accepted=accepted)

    accepted = report({"whyscale/accept-drain-blocked": "We drain it by hand"})
    assert (accepted.open_risks, accepted.risks[0].accepted.source) == ([], "annotation")
    for annotation in ({"whyscale/accept-drain-blocked": "true"}, {"whyscale/accept-drain": "By hand"}):
        ignored = report(annotation)
        assert (len(ignored.open_risks), any("ignored" in note for note in ignored.notes)) == (1, True)
    assert report(accepted=[Acceptance(RiskCode.DRAIN_BLOCKED, "shop/*", "By hand")]).open_risks == []
    assert report(accepted=[Acceptance(RiskCode.ZONE_LOSS, "shop/db", "By hand")]).open_risks != []
    with pytest.raises(InputError, match="reason"):
        Acceptance(RiskCode.ZONE_LOSS, "shop/db", " ")


def test_an_anonymised_capture_has_the_same_risks():
    apps = [deployment("web", "a", "2"), deployment("api", "a", strategy={"type": "Recreate"})]
    apps += [deployment("db", "a", strategy=rolling("50%", "100%")), pdb("db", minAvailable="100%"), hpa("web", 9)]
    plain = frame(autoscaler(), one_zone(), apps)
    found = [find_risks(one, Memory(), Options()).risks for one in (plain, Anonymizer().frame(plain))]
    assert [[risk.risk for risk in risks] for risks in found] == 2 * [
        ["hpa-exceeds-capacity", "rollout-blocked", "drain-blocked"]
    ]
