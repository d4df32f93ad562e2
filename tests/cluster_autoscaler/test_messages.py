import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster_autoscaler.log import LogRecord, read_log
from decisions.cluster_autoscaler.messages.match import understand
from decisions.cluster_autoscaler.messages.parse import (
    Block,
    Increase,
    Kind,
    Skip,
    from_events,
    from_log,
    is_recognised,
)
from decisions.cluster_autoscaler.messages.patterns import PATTERNS
from decisions.cluster_autoscaler.messages.reasons import counted_reasons, plugin_of
from tests.cluster_autoscaler.builders import START, at, cluster_of, event, go_time, line

QUICK = settings(derandomize=True, max_examples=150, deadline=None)
TEMPLATE = "template-node-for-web-1-2601875075396596000"
MIG = "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/gke-a-grp"
REFUSAL = "can't be scheduled on web, predicate checking error:"
SAMPLES = {
    **dict.fromkeys(("count", "limit", "minimum", "before", "value", "percent"), "3"),
    **dict.fromkeys(("since", "until"), go_time(0)),
    "duration": "1m2s",
    "version": "1.30.5",
    "pair": "a and b",
    "template": TEMPLATE,
    "...": " ",
    "tags": "k:v",
    "plan": "[{a 1->2 (max: 3)}]",
    "reasons": ": 1 Insufficient cpu",
    "pod": "shop/api",
    "dotted": "shop.api",
}


def said(*messages):
    return from_log(read_log("\n".join(line(0, message) for message in messages), START))


def example(pattern):
    return re.sub(r"\{(\w*|\.\.\.)\}", lambda match: SAMPLES.get(match[1], "word"), pattern.replace(" {...} ", " x "))


def test_no_pattern_is_hidden_by_an_earlier_one():
    for kind, pattern, *code in PATTERNS:
        parsed = understand(example(pattern))
        assert parsed, pattern
        assert (parsed.kind, [parsed.code] if code else []) == (kind, code), pattern


@pytest.mark.parametrize(
    ("message", "kind", "fields"),
    [
        (
            f"Pod api {REFUSAL} Insufficient cpu, Too many pods; predicateName=NodeResourcesFit; reasons: "
            "Insufficient cpu, Too many pods; debugInfo=",
            Kind.REFUSED,
            {"namespace": None, "pod": "api", "group": "web", "plugin": "NodeResourcesFit"},
        ),
        (
            f"Pod shop/api {REFUSAL} can't schedule pod shop/api: predicate \"NodeAffinity\" didn't pass "
            f"(predicateReasons=[node(s) didn't match Pod's node affinity/selector]; "
            f'debugInfo=nodeName: "{TEMPLATE}")',
            Kind.REFUSED,
            {"namespace": "shop", "plugin": "NodeAffinity"},
        ),
        (
            f'Pod api {REFUSAL} persistentvolumeclaim "d" not found; predicateName=; reasons: '
            'persistentvolumeclaim "d" not found; debugInfo=',
            Kind.REFUSED,
            {"plugin": "VolumeBinding"},
        ),
        (
            f"Scale-up predicate failed: GeneralPredicates predicate mismatch, cannot put shop/api on {TEMPLATE}, "
            "reason: Insufficient cpu",
            Kind.REFUSED,
            {"pod": "api", "group": "web-1", "plugin": "NodeResourcesFit"},
        ),
        (
            f"Pod shop.api.v2 marked as unschedulable can be scheduled on node {TEMPLATE}-0. Ignoring in scale up.",
            Kind.FITS_UPCOMING,
            {"namespace": "shop", "pod": "api.v2", "group": "web-1"},
        ),
        (f"Skipping node group {MIG} - max size reached", Kind.SKIPPED, {"group": MIG, "code": Skip.MAX_SIZE}),
        (
            'Skipping node group web; "cluster-wide" quota exceeded, resources: [cpu]',
            Kind.SKIPPED,
            {"code": Skip.CLUSTER_LIMIT, "detail": "[cpu]"},
        ),
        (
            "Final scale-up plan: [{a 1->3 (max: 10)} {b 0->2 (max: 5)}]",
            Kind.PLAN,
            {"plan": (Increase("a", 2, 1, 3, 10), Increase("b", 2, 0, 2, 5))},
        ),
        (
            f"Disabling scale-up for node group web until {go_time(300)} m=+3.1; errorClass=Other; errorCode=timeout",
            Kind.BACKOFF,
            {"until": at(300), "code": "timeout"},
        ),
        (
            f'nodes "{TEMPLATE}" and "template-node-for-b-1893460637684879730" are not similar, labels do not match',
            Kind.NOT_SIMILAR,
            {"groups": ("web-1", "b")},
        ),
        ("Node n.a - cpu requested is 28.5% of allocatable", Kind.UTILIZATION, {"node": "n.a", "value": 0.285}),
        ("Node n.a - memory utilization 0.285000", Kind.UTILIZATION, {"resource": "memory", "value": 0.285}),
        (
            "Fast evaluation: node n cannot be removed: non-daemonset, non-mirrored, non-pdb-assigned kube-system pod "
            "present: dns",
            Kind.BLOCKED_BY_POD,
            {"namespace": "kube-system", "pod": "dns", "code": Block.KUBE_SYSTEM},
        ),
        (
            "Node n cannot be removed: job for shop/a is not available: err: gone",
            Kind.BLOCKED_BY_POD,
            {"pod": "a", "code": Block.CONTROLLER_MISSING},
        ),
        ('Scale-down: couldn\'t delete node "n" with drain, failed', Kind.SCALE_DOWN_FAILED, {"node": "n"}),
        (
            r'"Failed to watch" err="failed to list *v1.X: xs.resource.k8s.io is forbidden: User \"system:a\" cannot '
            r'list resource \"xs\" in API group \"resource.k8s.io\" at the cluster scope"',
            Kind.FORBIDDEN,
            {"resource": "xs.resource.k8s.io", "code": "list", "detail": "system:a"},
        ),
    ],
)
def test_fields(message, kind, fields):
    (parsed,) = said(message)
    assert (parsed.kind, parsed.text) == (kind, message)
    assert {name: getattr(parsed, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("before", "after", "target", "kind", "node"),
    [
        (["Filtering out schedulables"], [], "n2", Kind.FITS_EXISTING, "n2"),
        ([], ["1 pods marked as unschedulable can be scheduled."], "n2", Kind.FITS_EXISTING, "n2"),
        (["Filtering out schedulables", "Simulating node n1 removal"], [], "n2", Kind.MOVABLE, "n1"),
        ([], ["node n1 may be removed"], "n2", Kind.MOVABLE, "n1"),
        ([], [], "n2", Kind.MOVABLE, None),
        ([], [], f"{TEMPLATE}-upcoming-0", Kind.FITS_UPCOMING, f"{TEMPLATE}-upcoming-0"),
    ],
)
def test_the_two_meanings_of_can_be_moved_to(before, after, target, kind, node):
    parsed = said(*before, f"Pod shop/api can be moved to {target}", *after)[len(before)]
    assert (parsed.kind, parsed.node) == (kind, node)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (
            "2 max cluster cpu, memory limit reached, 1 node(s) had taint {a: b}, that the pod didn't tolerate",
            [(2, Skip.CLUSTER_LIMIT), (1, "TaintToleration")],
        ),
        (
            "10 Too many pods, 2 odd words. preemption: 0/12 nodes are available: 12 No",
            [(10, "NodeResourcesFit"), (2, None)],
        ),
        ("pod has unbound immediate PersistentVolumeClaims. preemption: x..", [(None, "VolumeBinding")]),
        ("Insufficient cpu (3), MatchInterPodAffinity (1).", [(3, "NodeResourcesFit"), (1, "InterPodAffinity")]),
        ("max total nodes in cluster reached", [(None, Skip.CLUSTER_LIMIT)]),
    ],
)
def test_lists_of_reasons(text, expected):
    assert [(item.count, item.skip or item.plugin) for item in counted_reasons(text)] == expected


def test_reasons_that_share_words_have_their_own_plugins():
    assert plugin_of("node(s) didn't match PersistentVolume's node affinity") == "VolumeBinding"
    assert plugin_of("node(s) had volume node affinity conflict") == "VolumeBinding"
    assert plugin_of("node(s) didn't satisfy existing pods anti-affinity rules") == "InterPodAffinity"
    assert plugin_of("pod affinity terms conflict") == "NodeAffinity"
    assert plugin_of(
        "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
    ) == ("VolumeRestrictions")


def test_events_bring_their_subject_and_others_are_left_out():
    old = "pod didn't trigger scale-up (it wouldn't fit if a new node is added): 1 Insufficient cpu"
    events = cluster_of(
        event(0, "NotTriggerScaleUp", old, "Pod", "api", count=7),
        event(0, "ScaleDownFailed", "something new", "Node", "n1"),
        event(0, "DisruptionBlocked", "failed to drain node", "Node", "n2"),
        event(0, "ScaleDownEmpty", "(combined from similar events): Scale-down: empty node n3 removed", count=13),
    ).events
    assert [(item.kind, item.pod or item.node, item.repeats) for item in from_events(events)] == [
        (Kind.NOT_TRIGGERED, "api", 7),
        (Kind.SCALE_DOWN_FAILED, "n1", 1),
        (Kind.REMOVED, "n3", 1),
    ]


def visibility(payload):
    message = json.dumps({"jsonPayload": payload, "timestamp": START.isoformat()})
    return from_log([LogRecord(None, "", message, message)])


def test_visibility_refusals_add_up_like_an_event():
    def entry(group, *parameters):
        return {"mig": {"name": group}, "reason": {"messageId": "no.scale.up.mig", "parameters": parameters}}

    rejected = [entry("b", "NodeResourcesFit", "Insufficient cpu"), entry("c", "Insufficient cpu")]
    pods = {"podGroup": {"samplePod": {"name": "api", "namespace": "shop"}}, "rejectedMigs": rejected}
    refusal = {"skippedMigs": [entry("a", "max node group size reached")], "unhandledPodGroups": [pods]}
    skipped, *refused, total = visibility({"noDecisionStatus": {"measureTime": "1793606460", "noScaleUp": refusal}})
    assert (skipped.group, skipped.code, skipped.at) == ("a", Skip.MAX_SIZE, at(60))
    assert [(item.group, item.plugin) for item in refused] == [("b", "NodeResourcesFit"), ("c", "NodeResourcesFit")]
    assert (total.pod, total.text) == ("api", "noScaleUp: 1 max node group size reached, 2 Insufficient cpu")


def test_visibility_decisions_results_and_blockers():
    (plan,) = visibility({"decision": {"scaleUp": {"increasedMigs": [{"mig": {"name": "a"}, "requestedNodes": 2}]}}})
    assert (plan.plan, plan.at) == ((Increase("a", 2),), START)
    error = {"messageId": "scale.up.error.quota.exceeded", "parameters": [MIG]}
    (failure,) = visibility({"resultInfo": {"results": [{"eventId": "fine"}, {"errorMsg": error}]}})
    assert (failure.kind, failure.group) == (Kind.SCALE_UP_FAILED, "gke-a-grp")
    why = {"messageId": "no.scale.down.node.pod.has.local.storage", "parameters": ["api"]}
    (blocked,) = visibility({"noDecisionStatus": {"noScaleDown": {"nodes": [{"node": {"name": "n"}, "reason": why}]}}})
    assert (blocked.node, blocked.pod, blocked.code) == ("n", "api", Block.LOCAL_STORAGE)


@pytest.mark.parametrize(
    "prose", ["Pod is stuck", "Group web, as I said", "Cluster Autoscaler is broken", "{}", "{", ""]
)
def test_prose_is_not_recognised(prose):
    assert not is_recognised(prose)


@QUICK
@given(st.sampled_from(PATTERNS), st.integers(0, 120), st.text(max_size=8) | st.just("9" * 5000))
def test_a_damaged_line_is_unknown_or_kept_verbatim(pattern, place, noise):
    text = example(pattern[1])
    damaged = text[:place] + noise + text[place:]
    parsed = understand(damaged)
    assert parsed is None or damaged.startswith(parsed.text)


KEYS = st.sampled_from(["jsonPayload", "decision", "scaleUp", "increasedMigs", "mig", "decideTime", "timestamp"])
JSON = st.recursive(st.none() | st.integers() | st.text(max_size=3), lambda v: st.lists(v) | st.dictionaries(KEYS, v))


@settings(QUICK, max_examples=50)
@given(JSON)
def test_json_of_another_structure_makes_no_nodes_appear(payload):
    assert not any(step.added for parsed in visibility(payload) for step in parsed.plan)
