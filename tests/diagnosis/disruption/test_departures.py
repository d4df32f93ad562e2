"""The nodes that went, and the findings about them."""

import msgspec
import pytest

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.builders import explain_all, pod
from tests.diagnosis.disruption.clusters import (
    NO_DISRUPT,
    condition,
    drifted,
    explain,
    frame,
    logged,
    node,
    pdb,
    pool,
    said,
)

REST = [pool(), node("rest")]
GRACE = {"terminationGracePeriod": "1h", "expireAfter": "590m"}
FORCED = "Deleting the pod to accommodate the terminationTime. This bypasses the PDB of the pod."
A = {"Node": {"name": "a"}, "NodeClaim": {"name": "apps-a"}}


def terminating(name, reason, age=1):
    return [
        said(name, "DisruptionTerminating", f"Disrupting Node: {reason}", age),
        said(f"apps-{name}", "DisruptionTerminating", f"Disrupting NodeClaim: {reason}", age, "NodeClaim"),
    ]


def removals(analysis):
    return [(one.node, one.group, one.reason) for one in analysis.scale_downs]


def findings(analysis):
    return {one.cause: one for one in analysis.findings}


def test_one_removal_keeps_its_id_through_every_source():
    event = terminating("a", "Underutilized", -1)
    analyses = explain_all(
        [
            frame(REST, node("a")),
            frame(REST, node("a", deleted=-1), event, later=2),
            frame(REST, node("a", deleted=-1), later=170),
            frame(REST, later=171, log=[logged("deleted node", -171, **A)]),
            frame(REST, later=400),
        ]
    )
    assert [[one.id for one in analysis.scale_downs] for analysis in analyses[:4]] == [
        [],
        *[["20261102T120100Z-a"]] * 3,
    ]
    assert removals(analyses[3]) == [("a", "apps", "Underutilized")]


@pytest.mark.parametrize(
    ("items", "log", "reason"),
    [
        (terminating("a", "Empty"), None, "Empty"),
        ([node("a", deleted=1, conditions=[condition("DisruptionReason", reason="Drifted")])], None, "Drifted"),
        ([node("a", deleted=10, spec=GRACE)], None, "Expired"),
        ([node("a", deleted=10)], None, None),
        (
            [node("a", deleted=1), said("a", "SpotInterrupted", "Spot interruption warning was triggered")],
            None,
            "Interrupted",
        ),
        (
            [],
            [
                logged("disrupting node(s)", 3, command="Empty/1: delete", **{"disrupted-nodes": [A]}),
                logged("deleted node", 1, **A),
            ],
            "Empty",
        ),
        (
            [],
            [
                logged(
                    "disrupting nodeclaim(s) via delete, terminating 1 nodes (2 pods) a/m5.large/spot",
                    3,
                    reason="drifted",
                ),
                logged("deleted node", 1, **A),
            ],
            "Drifted",
        ),
    ],
)
def test_the_reason(items, log, reason):
    assert removals(explain(REST, items, log=log)) == [("a", "apps", reason)]


@pytest.mark.parametrize("listed", [[A], 7, [7, {"Node": 7}]])
def test_a_decision_alone_removes_nothing(listed):
    log = [logged("disrupting node(s)", 3, command="Drifted/1: replace", **{"disrupted-nodes": listed})]
    assert not explain(REST, node("a"), log=log).scale_downs


@pytest.mark.parametrize(("life", "reason"), [("601m", "Expired"), ("Never", None)])
def test_a_vanished_node(life, reason):
    _, after = explain_all([frame(REST, node("a", spec={"expireAfter": life})), frame(REST, later=2)])
    assert removals(after) == [("a", "apps", reason)]


def test_unread_nodes_have_not_vanished():
    assert not explain_all([frame(REST, node("a")), frame(pool(), later=1)])[1].scale_downs


def test_memory_is_bounded_and_a_forgotten_removal_does_not_return():
    events = [terminating(f"n{number}", "Empty", 50 - number // 20) for number in range(600)]
    first, memory = analyse(frame(REST, events), Memory(), Options())
    memory = msgspec.json.decode(msgspec.json.encode(memory), type=Memory)
    second, memory = analyse(frame(REST, events, later=1), memory, Options())
    assert (len(first.scale_downs), len(memory.karpenter.departures.departures)) == (600, 500)
    assert {one.id for one in second.scale_downs} < {one.id for one in first.scale_downs}
    assert not analyse(frame(REST, later=200), memory, Options())[1].karpenter.departures.departures


def short_lived(ages, life=6, reason="Underutilized"):
    born = [said(f"apps-n{place}", "Launched", "", age + life, "NodeClaim") for place, age in enumerate(ages)]
    return [born, [terminating(f"n{place}", reason, age) for place, age in enumerate(ages)]]


def test_churn():
    found = findings(explain(REST, short_lived([40, 30, 20, 10])))["consolidation-churn"]
    assert "launched 4 nodes" in found.summary
    assert (
        found.fixes[0].command
        == """kubectl patch nodepool apps --type=merge -p '{"spec":{"disruption":{"consolidateAfter":"15m"}}}'"""
    )


@pytest.mark.parametrize(
    "events",
    [
        short_lived([30, 20, 10]),
        short_lived([9, 7, 5, 3], life=2),
        short_lived([40, 30, 20, 10], life=50),
        short_lived([40, 30, 20, 10], reason="Empty"),
    ],
    ids=["three rounds", "one scale-in in steps", "one burst that ebbs", "jobs that end"],
)
def test_no_churn(events):
    assert not explain(REST, events).findings


def drifting(count, others=0):
    return [[node(f"d{n}", conditions=drifted()) for n in range(count)], [node(f"o{n}") for n in range(others)]]


def test_mass_drift():
    found = findings(explain(pool(budgets=[{"nodes": "10%"}]), drifting(6), terminating("x", "Drifted")))["mass-drift"]
    assert found.summary.startswith("7 nodes of the NodePool apps have drifted, because their node class selects a new")
    assert '[{"nodes":"10%"},{"nodes":"0","reasons":["Drifted"]}]' in found.fixes[0].command
    assert "al2023@latest" in found.fixes[1].summary


@pytest.mark.parametrize(
    "items", [drifting(8), [drifting(3), terminating("x", "Drifted")], [drifting(5, 30), terminating("x", "Drifted")]]
)
def test_no_mass_drift_when_it_is_held_or_small(items):
    assert not explain(pool(), items).findings


def test_forced_disruption_is_announced_and_then_confirmed():
    before, after = explain_all(
        [
            frame(REST, node("a", deleted=10, spec=GRACE), pod("job-0", on="a", annotations=NO_DISRUPT)),
            frame(REST, said("job-0", "Disrupted", FORCED, -50, "Pod"), later=52),
        ]
    )
    assert "an expired node, and will delete shop/job-0 by 12:50:00" in findings(before)["forced-disruption"].summary
    (found,) = after.findings
    assert (found.subject, found.certainty) == ("apps", "confirmed")
    assert "deleted shop/job-0" in found.summary


def test_forced_disruption_from_the_event_alone():
    assert (
        findings(explain(REST, said("job-0", "Disrupted", FORCED, kind="Pod")))["forced-disruption"].certainty
        == "likely"
    )


@pytest.mark.parametrize(
    "items",
    [
        [node("a", deleted=2, spec=GRACE), pod("web-0", on="a"), pdb("web")],
        [node("a", deleted=10), pod("job-0", on="a", annotations=NO_DISRUPT)],
        [node("a", deleted=10, spec=GRACE), pod("job-0", on="a", annotations={"karpenter.sh/do-not-disrupt": "20m"})],
        [node("a", deleted=10, spec=GRACE), pod("web-0", on="a"), said("web-0", "Disrupted", FORCED, kind="Pod")],
    ],
    ids=["an ordinary drain", "no grace period", "protection that ends in time", "no protection"],
)
def test_no_forced_disruption(items):
    assert not explain(REST, items).findings


def test_an_interruption():
    log = [logged("initiating delete from interruption message", 2, messageKind="spot_interrupted", **A)]
    (found,) = explain(REST, said("job-0", "Disrupted", FORCED, kind="Pod"), log=log).findings
    assert (found.cause, found.subject) == ("cloud-terminated-node", "apps")
    assert "spot interruption" in found.summary


def test_no_interruption_for_a_rebalance_notice_or_karpenters_own_termination():
    notices = (
        said("rest", "SpotRebalanceRecommendation", ""),
        said("a", "InstanceTerminating", "Instance is terminating"),
    )
    analysis = explain(REST, terminating("a", "Empty", 2), notices)
    assert (removals(analysis), analysis.findings) == ([("a", "apps", "Empty")], ())
