"""The default rules on a cluster that Karpenter scales. Times are in minutes."""

import pytest
from msgspec.structs import replace

from decisions.alerts.rules import RuleSpec
from decisions.diagnosis.analysis import Autoscaler, Group
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.services.alerts import save_rule
from tests.factories import autoscaler, finding, workload
from tests.sources.recorded import frames_of


@pytest.fixture(autouse=True)
def ops(channel):
    return channel()


def pool(cores):
    return Group(name="default", kind="NodePool", target=2, limits={"cpu": 100_000}, usage={"cpu": cores * 1000})


@pytest.mark.parametrize(
    ("recording", "causes"),
    [
        ("limit-reached", ["max-size-reached"]),
        ("access-denied", ["cloud-access-denied"]),
        ("no-capacity", ["cloud-capacity"]),
        ("never-joins", ["nodes-not-joining"]),
        ("startup-taint", ["node-not-initialized"]),
        ("node-class-not-ready", ["node-class-not-ready"]),
        ("no-node-pool", ["no-node-groups"]),
        ("down", ["autoscaler-down"]),
        ("pool-too-narrow", ["no-matching-group", "no-matching-group", "pod-too-large"]),
        ("healthy-cycle", []),
    ],
)
def test_each_root_cause_pages_once(see, recording, causes):
    found = replay(frames_of(f"karpenter-{recording}"), Options())
    parts = {name: getattr(found, name) for name in ("autoscaler", "autoscalers", "findings", "groups")}
    workloads = [replace(one, since=None, pending=()) for one in found.workloads]
    fired = {one.data.id: one.data for one in see(0, 5, 11, 20, workloads=workloads, **parts)}.values()
    assert sorted((one.cause, one.severity) for one in fired) == [(cause, "page") for cause in causes]
    assert not [one for one in fired if "group" in f"{one.title} {one.summary}".lower().replace("security group", "")]


@pytest.mark.parametrize(
    "cause", [Cause.CONSOLIDATION_CHURN, Cause.FORCED_DISRUPTION, Cause.MASS_DRIFT, Cause.CAPACITY_FALLBACK]
)
@pytest.mark.parametrize("other_findings", [False, True])
def test_a_finding_is_one_ticket_whatever_rule_was_stored_before(see, cause, other_findings):
    save_rule(RuleSpec(name="other-findings", enabled=other_findings))
    [fired] = see(0, 1, 20, 40, findings=[finding(cause, "default")])
    assert (fired.data.cause, fired.data.severity) == (cause, "ticket")


def test_a_claim_that_halts_karpenter_is_one_page(see):
    workloads = [workload(name, Cause.AUTOSCALER_NOT_SYNCED, subject="autoscaler") for name in "ab"]
    [fired] = see(0, 2, 4, 12, workloads=workloads, findings=[finding(Cause.AUTOSCALER_NOT_SYNCED, "autoscaler")])
    assert (fired.data.rule, fired.data.severity) == ("autoscaler-down", "page")


def test_a_pool_near_its_limit_is_a_ticket_until_it_has_room(see):
    assert see(0, 20, groups=[pool(80)]) == []
    [fired] = see(21, 40, groups=[pool(96)])
    assert (fired.data.title, fired.data.severity) == ("default is near its limit", "ticket")
    [resolved] = see(41, 60, groups=[pool(40)])
    assert "CPU 40 of 100 cores" in resolved.data.resolution


def test_cluster_autoscaler_running_does_not_end_karpenters_alert(see):
    def both(state):
        return {"autoscalers": (autoscaler(), Autoscaler(kind="karpenter", state=state))}

    assert len(see(0, 4, findings=[finding(Cause.AUTOSCALER_DOWN, "Karpenter")], **both("down"))) == 1
    assert "alert.resolved" not in [one.type for one in see(5, 10, **both("unknown"))]
    assert [one.type for one in see(11, 15, **both("running"))] == ["alert.resolved"]


def test_two_autoscalers_that_are_down_have_an_alert_each(see):
    theirs, ours = (finding(Cause.AUTOSCALER_DOWN, subject) for subject in ("autoscaler", "Karpenter"))
    assert len({one.data.id for one in see(0, 4, findings=[theirs, ours])}) == 2
    states = (autoscaler(), Autoscaler(kind="karpenter", state="down"))
    assert [one.type for one in see(5, 10, 15, findings=[ours], autoscalers=states)] == ["alert.resolved"]
