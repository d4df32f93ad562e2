"""Each of Karpenter's disruption checks. The node in question is `a`."""

import random

import pytest
from msgspec.structs import replace

from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.karpenter.disruption.review import disruptions_of
from decisions.diagnosis.detect.karpenter.disruption.stays import NodeStays
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.karpenter.disruption_checks import Check, Disruptable
from decisions.karpenter.simulator.nodes import existing_nodes
from decisions.karpenter.simulator.removals import Removals
from tests import builders
from tests.builders import avoids, explain_all, joins, pod, spread, taint, term
from tests.diagnosis.disruption.clusters import (
    NO_DISRUPT,
    TYPE,
    ZONES,
    condition,
    controller,
    drifted,
    frame,
    need,
    node,
    node_class,
    pdb,
    pool,
    report,
    said,
    stay,
)

WEB = pod("web-0", on="a")
BUSY = [node("a"), pod("web-0", "3", on="a")]
M5 = need("karpenter.k8s.aws/instance-family", "m5")
NO_CHEAPER = said("a", "Unconsolidatable", "Can't replace with a cheaper node")
SPOT = [node("a", "m5.4xlarge", capacity="spot"), WEB]
GATE = controller(FEATURE_GATES="SpotToSpotConsolidation=true")
PREFERS = {
    "podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term("web")}]
    }
}
APART = [
    node("a", "m5.large"),
    node("b"),
    pod("web-0", on="a", affinity=PREFERS),
    pod("web-1", on="b", affinity=PREFERS),
]
TIMED = {"karpenter.sh/do-not-disrupt": "30m"}
ALWAYS = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
GRACE = {"terminationGracePeriod": "1h"}
STARTUP = [condition("Initialized", "Unknown", "StartupTaintsExist", 'StartupTaint "cni:NoSchedule" still exists')]
OFFICE = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}
CROWDED = [
    node("a"),
    *builders.pods("web", 20, "50m", "100Mi", on="a"),
    node("b", "m5.4xlarge"),
    pod("big-0", "16", on="b"),
]
GOES = "scale-down-pending"


def in_zone(name, zone):
    return pod(name, on="a", nodeSelector={"topology.kubernetes.io/zone": zone})


CASES = {
    "not Karpenter's": ([pool(), builders.node("a")], "not-autoscaled", "likely", "did not launch"),
    "a label and no claim": ([pool(), node("a")[0], node("b")], "not-autoscaled", "likely", "no NodeClaim"),
    "starting": ([pool(), node("a", age=2, initialized=False)], None, "likely", "starting"),
    "never initialised": (
        [pool(), node("a", initialized=False, conditions=STARTUP)],
        "node-not-initialized",
        "confirmed",
        "cni:NoSchedule",
    ),
    "draining": ([pool(), node("a", deleted=2), WEB, pdb("web")], None, "confirmed", "being removed"),
    "awaits its replacement": (
        [pool(), node("a", taints=[taint("karpenter.sh/disrupted")])],
        None,
        "confirmed",
        "being removed",
    ),
    "stuck drain": (
        [pool(), node("a", deleted=40), WEB, pdb("web")],
        "scale-down-failed",
        "confirmed",
        "shop/web-0 is protected",
    ),
    "nominated": (
        [pool("apps", M5), BUSY, said("a", "DisruptionBlocked", "Node is nominated for a pending pod", 0)],
        GOES,
        "likely",
        "just nominated",
    ),
    "nominated long ago": (
        [pool("apps", M5), BUSY, said("a", "DisruptionBlocked", "Node is nominated for a pending pod")],
        "no-cheaper-node",
        "likely",
        "m5.xlarge",
    ),
    "node annotation": (
        [pool(), node("a", annotations=NO_DISRUPT), WEB, pdb("web")],
        "scale-down-disabled",
        "confirmed",
        "do-not-disrupt",
    ),
    "class missing": (
        [pool(conditions=[condition("NodeClassReady", "False", "NodeClassNotFound")]), node("a")],
        "node-class-not-ready",
        "likely",
        "does not exist",
    ),
    "no subnets": (
        [pool(), node_class((), [condition("SubnetsReady", "False")]), node("a")],
        "node-class-not-ready",
        "likely",
        "SubnetsReady",
    ),
    "no image": ([pool(), node_class(ZONES, [condition("AMIsReady", "False")]), node("a")], GOES, "likely", "empty"),
    "pool missing": ([pool("other"), node("a")], "unknown", "possible", "cannot find"),
    "DaemonSet annotation": (
        [pool(), node("a"), pod("log-0", on="a", owner="DaemonSet", annotations=NO_DISRUPT)],
        "pod-not-safe-to-evict",
        "confirmed",
        "shop/log-0",
    ),
    "duration runs": (
        [pool(), node("a"), pod("web-0", on="a", annotations=TIMED)],
        "pod-not-safe-to-evict",
        "confirmed",
        "12:20:00",
    ),
    "duration ended": ([pool(), node("a"), pod("web-0", on="a", annotations=TIMED, age=31)], GOES, "likely", "cheaper"),
    "duration before 1.12": (
        [pool(), controller("1.11.0"), node("a"), pod("web-0", on="a", annotations=TIMED)],
        GOES,
        "likely",
        "cheaper",
    ),
    "pdb": ([pool(), node("a"), WEB, pdb("web")], "pod-disruption-budget", "confirmed", "PodDisruptionBudget web"),
    "pdb with room": ([pool(), node("a"), WEB, pdb("web", 1)], GOES, "likely", "cheaper"),
    "two pdbs": (
        [pool(), node("a"), WEB, pdb("web", 1), pdb("web", 1, "all")],
        "pod-disruption-budget",
        "confirmed",
        "all and web",
    ),
    "two pdbs before 1.7": (
        [pool(), controller("1.6.0"), node("a"), WEB, pdb("web", 1), pdb("web", 1, "all")],
        GOES,
        "likely",
        "cheaper",
    ),
    "tolerates the drain": (
        [pool(), node("a"), pod("web-0", on="a", tolerations=[{"operator": "Exists"}]), pdb("web")],
        GOES,
        "likely",
        "cheaper",
    ),
    "unready may go": (
        [pool(), node("a"), WEB, pdb("web", status={"currentHealthy": 0}, **ALWAYS)],
        GOES,
        "likely",
        "cheaper",
    ),
    "perhaps unready": (
        [pool(), node("a"), WEB, pdb("web", status={"currentHealthy": 1, "expectedPods": 2}, **ALWAYS)],
        "pod-disruption-budget",
        "possible",
        "assuming",
    ),
    "bare kube-system pod": (
        [pool(), node("a"), pod("x", on="a", owner=None, namespace="kube-system")],
        GOES,
        "likely",
        "cheaper",
    ),
    "static": ([pool(spec={"replicas": 1}), node("a")], "min-size-reached", "confirmed", "replicas: 1"),
    "no zone": ([pool(), node("a", zone=None), WEB], "unknown", "possible", "topology.kubernetes.io/zone"),
    "never": ([pool(consolidateAfter="Never"), node("a")], "scale-down-disabled", "confirmed", "Never"),
    "when empty": (
        [pool(consolidationPolicy="WhenEmpty"), node("a"), WEB],
        "scale-down-disabled",
        "confirmed",
        "shop/web-0",
    ),
    "only DaemonSets": (
        [pool(consolidationPolicy="WhenEmpty"), node("a"), pod("log-0", on="a", owner="DaemonSet")],
        GOES,
        "likely",
        "empty",
    ),
    "timer": ([pool(consolidateAfter="10m"), node("a", last_pod=4)], GOES, "confirmed", "12:06:00"),
    "budget of 0": ([pool(budgets=[{"nodes": "0"}]), node("a")], "node-disruption-budget", "confirmed", "as Empty"),
    "another reason's budget": (
        [pool(budgets=[{"nodes": "0", "reasons": ["Drifted"]}]), node("a")],
        GOES,
        "likely",
        "empty",
    ),
    "percentages round up": ([pool(budgets=[{"nodes": "1%"}]), node("a")], GOES, "likely", "empty"),
    "used by an unready node": (
        [pool(budgets=[{"nodes": "10%"}]), node("a"), node("b", ready=False)],
        "node-disruption-budget",
        "confirmed",
        "up: b",
    ),
    "in its window": ([pool(budgets=[OFFICE]), node("a")], "node-disruption-budget", "confirmed", "17:00:00"),
    "its window has just ended": ([pool(budgets=[OFFICE | {"duration": "3h"}]), node("a")], GOES, "likely", "empty"),
    "bad schedule": (
        [pool(budgets=[OFFICE | {"schedule": "0 25 * * *"}]), node("a")],
        "node-disruption-budget",
        "confirmed",
        "cannot be parsed",
    ),
    "no place": (
        [pool(), node("a"), pod("web-0", on="a", nodeSelector={"team": "x"})],
        "no-room-elsewhere",
        "likely",
        "shop/web-0",
    ),
    "onto a starting node": (
        [pool(), node("a"), WEB, node("b", age=1, initialized=False)],
        "no-room-elsewhere",
        "likely",
        "b, which is not initialized",
    ),
    "two new nodes": (
        [pool(), node("a"), in_zone("x-0", ZONES[0]), in_zone("y-0", ZONES[1])],
        "no-room-elsewhere",
        "likely",
        "2 new nodes",
    ),
    "its own limit is freed": ([pool(spec={"limits": {"cpu": "4"}}), node("a"), WEB], GOES, "likely", "cheaper"),
    "spot gate": ([pool(capacity="spot"), controller(), SPOT], "spot-to-spot-blocked", "likely", "gate is off."),
    "spot gate unread": ([pool(capacity="spot"), SPOT], "spot-to-spot-blocked", "possible", "by default"),
    "spot gate would not do": (
        [pool("apps", M5, capacity="spot"), controller(), SPOT],
        "spot-to-spot-blocked",
        "likely",
        "alone would not",
    ),
    "few spot types": ([pool("apps", M5, capacity="spot"), GATE, SPOT], "spot-to-spot-blocked", "likely", "and has 3"),
    "many spot types": ([pool(capacity="spot"), GATE, SPOT], GOES, "likely", "cheaper"),
    "spot is deleted without the gate": (
        [pool(capacity="spot"), SPOT, node("b")],
        GOES,
        "likely",
        "fit on other nodes",
    ),
    "both sources": ([pool("apps", M5), BUSY, NO_CHEAPER], "no-cheaper-node", "confirmed", "0.192 USD an hour"),
    "minValues": (
        [pool("apps", need(TYPE, "m5.large", "m5.xlarge", minValues=2)), node("a"), WEB],
        "no-cheaper-node",
        "likely",
        "minValues",
    ),
    "preference": ([pool("apps", M5), APART, NO_CHEAPER], "pod-preference", "likely", "shop/web-0"),
    "preferences ignored": (
        [pool("apps", M5), APART, controller(PREFERENCE_POLICY="Ignore")],
        GOES,
        "likely",
        "fit on other nodes",
    ),
    "balanced refuses": (
        [pool("apps", M5, consolidationPolicy="Balanced"), CROWDED],
        "saving-too-small",
        "likely",
        "scores 0.18",
    ),
    "balanced allows": (
        [pool("apps", M5, consolidationPolicy="Balanced"), node("a", "m5.4xlarge"), WEB],
        GOES,
        "likely",
        "0.672 USD an hour",
    ),
    "1.14 shields a waiting node": (
        [pool("apps", M5), controller("1.14.0"), BUSY, node("b", last_pod=0)],
        "no-cheaper-node",
        "likely",
        "m5.xlarge",
    ),
    "1.13 does not": (
        [pool("apps", M5), controller(), BUSY, node("b", last_pod=0)],
        GOES,
        "likely",
        "fit on other nodes",
    ),
    "rejected": (
        [
            pool(),
            node("a"),
            WEB,
            said("a", "ConsolidationRejected", "Consolidation rejected: delete: [a], reason: churn"),
        ],
        "scale-down-starved",
        "likely",
        "15 seconds",
    ),
    "chosen with others": (
        [pool("apps", M5), BUSY, said("a", "ConsolidationCandidate", "Consolidation candidate: delete: [a, b]")],
        GOES,
        "likely",
        "event of 11:59",
    ),
    "drift ignores Never": (
        [pool(consolidateAfter="Never"), node("a", conditions=drifted()), WEB],
        GOES,
        "likely",
        "drifted",
    ),
    "drift is held": (
        [pool(), node("a", conditions=drifted()), WEB, pdb("web")],
        "pod-disruption-budget",
        "confirmed",
        "stops its replacement",
    ),
    "a grace period waives": (
        [pool(), node("a", conditions=drifted(), spec=GRACE), WEB, pdb("web")],
        GOES,
        "likely",
        "drifted",
    ),
    "the event outranks the re-run": ([pool(), BUSY, NO_CHEAPER], "no-cheaper-node", "likely", "another cause"),
    "an old event": (
        [pool(), BUSY, said("a", "Unconsolidatable", "Can't replace with a cheaper node", 40)],
        GOES,
        "likely",
        "cheaper",
    ),
    "an event before the last pod": (
        [pool(consolidateAfter="0s"), node("a", last_pod=0), WEB, NO_CHEAPER],
        GOES,
        "likely",
        "cheaper",
    ),
    "a pdb that has room again": (
        [
            pool(),
            node("a"),
            WEB,
            pdb("web", 1),
            said("a", "DisruptionBlocked", 'Pdb "shop/web" prevents pod evictions'),
        ],
        GOES,
        "likely",
        "cheaper",
    ),
    "pdbs unread": (
        [
            pool(),
            node("a"),
            WEB,
            said("a", "DisruptionBlocked", 'Cannot disrupt Node: pdb "shop/web" prevents pod evictions'),
        ],
        "pod-disruption-budget",
        "likely",
        "shop/web",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_why_a_node_stays(name):
    items, cause, certainty, words = CASES[name]
    found = stay(*items)
    assert (found.stays, found.certainty) == (cause, certainty), found.summary
    assert words in found.summary
    assert "None" not in f"{found.summary} {found.fix or ''}"


def test_a_report_names_the_pool_the_pod_and_a_fix():
    found = stay(pool(), node("a"), WEB, pdb("web"))
    assert (found.group, found.pod, found.idle_cpu) == ("apps", "shop/web-0", 3000)
    assert "replica" in found.fix


@pytest.mark.parametrize("lacking", [{"prices": False}, {"prices": False, "types": False}])
def test_without_prices_only_the_event_supports_no_cheaper_node(lacking):
    alone, told = stay(pool("apps", M5), BUSY, **lacking), stay(pool("apps", M5), BUSY, NO_CHEAPER, **lacking)
    assert (alone.stays, alone.certainty) == ("no-cheaper-node", "possible")
    assert "assumes" in alone.summary
    assert (told.stays, told.certainty) == ("no-cheaper-node", "likely")
    assert stay(pool(), BUSY, node("b"), **lacking).stays == GOES


def test_cluster_autoscalers_node_keeps_its_report():
    own = [
        builders.autoscaler(),
        builders.status({"general": (1, 1, 0, 5)}),
        builders.node("a"),
        pod("web-0", "3", on="a"),
    ]
    assert stay(pool(), node("b"), own).stays == "utilization-high"


def test_a_paste_of_events_alone():
    found = stay(said("a", "Unconsolidatable", "Can't remove without creating 3 candidates", 90), is_partial=True)
    assert (found.stays, found.certainty) == ("no-room-elsewhere", "likely")


@pytest.mark.parametrize(("cpu", "cause"), [("1", "scale-down-starved"), ("3", GOES)])
def test_a_renewed_wait_starves_only_a_node_that_could_go(cpu, cause):
    rest = pool("apps", M5, consolidateAfter="10m"), pod("web-0", cpu, on="a")
    analyses = explain_all(frame(rest, node("a", last_pod=1 - later), later=later) for later in (0, 30, 60))
    assert [report(one).stays for one in analyses] == [GOES, GOES, cause]


def test_a_node_that_should_long_have_gone_is_unknown():
    analyses = explain_all(frame(pool(), node("a"), WEB, later=later) for later in (0, 60))
    assert [report(one).stays for one in analyses] == [GOES, "unknown"]


def context_of(*items):
    return karpenter_context(build_context(frame(*items), Memory(), Options()))


def test_the_emptiest_nodes_are_rerun_and_the_rest_say_so():
    context = context_of(
        pool("apps", M5),
        BUSY,
        node("b"),
        builders.pods("api", 4, on="b"),
        node("c"),
        builders.pods("db", 4, on="c"),
        said("c", "Unconsolidatable", "Can't replace with a cheaper node"),
    )
    found = {
        one.name: one.found for one in NodeStays(context, replace(disruptions_of(context), work=20), None).review()
    }
    assert [found[name].cause for name in "abc"] == ["no-cheaper-node", "unknown", "no-cheaper-node"]
    assert "not re-run" in found["b"].summary(context.wording)


def test_without_a_budget_two_nodes_do_not_count_on_each_others_room():
    nodes = [[node(name, "m5.large"), pod(f"web-{name}", "900m", on=name)] for name in "abcd"]
    disruptions = disruptions_of(context_of(pool("apps", M5, budgets=[{"nodes": "0"}]), nodes))
    assert not any(isinstance(one, Disruptable) for one in disruptions.would_go(dict.fromkeys("abcd", ())).values())
    moves = {
        name: one.saving
        for name, one in disruptions.would_go(dict.fromkeys("abcd", (Check.BUDGET,))).items()
        if isinstance(one, Disruptable)
    }
    assert moves == {"a": 0.096, "b": 0.096}


@pytest.mark.parametrize("seed", range(25))
def test_a_shared_run_equals_a_fresh_scheduler(seed):
    pick = random.Random(seed).choice
    rules = [
        {},
        {"affinity": avoids("w1")},
        {"affinity": joins("w0", "topology.kubernetes.io/zone")},
        {"topologySpreadConstraints": spread("w3")},
        {"affinity": avoids("w0")},
    ]
    nodes = [node(name, zone=pick(ZONES)) for name in "abcdef"]
    pods = [
        pod(f"w{app}-{n}", pick(["300m", "1"]), on=pick("abcdef"), **rule)
        for app, rule in enumerate(rules)
        for n in range(pick([1, 3, 5]))
    ]
    context = context_of(pool(spec={"limits": {"cpu": pick(["24", "99"])}}), nodes, pods)
    shared = Removals(
        context.cluster, context.pools.values(), context.catalogue_of, context.karpenter.settings, (), 10**6
    )
    for name in "abcdef":
        moving = context.cluster.pods_by_node[name]
        left = existing_nodes(context.cluster)
        going = next(one for one in left if one.name == name)
        going.pods, going.is_deleting = [], True
        plans = shared.without(name, moving), context.scheduler(moving, left).run()
        ours, fresh = (
            ({key: at.name for key, at in p.on_existing.items()}, set(p.refused), [c.types for c in p.claims])
            for p in plans
        )
        assert ours == fresh
