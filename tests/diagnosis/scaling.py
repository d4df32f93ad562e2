"""Clusters that have scaled. Times are seconds before NOW."""

from datetime import timedelta

from decisions.cluster.names import ZONE
from tests.builders import NOW, ago, autoscaler, full, manifest, node, pod, status

BALANCED = "--balance-similar-node-groups"
ZONES = {letter: f"eu-west-1{letter}" for letter in "abc"}
WORKERS = [f"workers-{letter}" for letter in ZONES]


def when(seconds):
    return NOW - timedelta(seconds=seconds)


def worker(name, group, seconds=36000, **more):
    more.setdefault("zone", ZONES.get(group[-1], ZONES["a"]))
    return node(name, group, age=seconds / 60, **more)


def pool(group, count, seconds=36000, **more):
    """Nodes with no room left."""
    return [full(worker(f"{group}-{seconds}-{number}", group, seconds, **more)) for number in range(count)]


def waiting(app, count, seconds, *args, **more):
    return [pod(f"{app}-{seconds}x{number}", *args, app=app, age=seconds / 60, **more) for number in range(count)]


def bound(made, to, seconds):
    made = made | {"spec": made["spec"] | {"nodeName": to}}
    condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": ago(seconds=seconds)}
    return made | {"status": {"phase": "Running", "conditions": [condition]}}


def plan_text(plan, most=100):
    return "[" + " ".join(f"{{{group} {old}->{new} (max: {most})}}" for group, (old, new) in plan.items()) + "]"


def said(seconds, reason, message, kind="ConfigMap", name="cluster-autoscaler-status", first=None):
    return manifest(
        "Event",
        f"{name}.{reason}.{seconds}.{message}",
        "shop",
        involvedObject={"kind": kind, "namespace": "shop", "name": name},
        reason=reason,
        message=message,
        count=1 if first is None else 2,
        firstTimestamp=ago(seconds=first or seconds),
        lastTimestamp=ago(seconds=seconds),
    )


def triggered(made_pods, seconds, plan, most=100, first=None):
    message = f"pod triggered scale-up: {plan_text(plan, most)}"
    return [said(seconds, "TriggeredScaleUp", message, "Pod", one["metadata"]["name"], first) for one in made_pods]


def removed(seconds, name):
    return said(seconds, "ScaleDownEmpty", f"Scale-down: removing empty node {name}")


def log(*lines):
    return "".join(f"I{when(seconds):%m%d %H:%M:%S}.000000       1 x.go:1] {text}\n" for seconds, text in lines)


def planned(seconds, plan):
    return seconds, f"Final scale-up plan: {plan_text(plan)}"


def running(sizes, *flags, version="1.30.5", most=100):
    """`sizes` has each group's nodes, or its (ready, target)."""
    pairs = {group: size if isinstance(size, tuple) else (size, size) for group, size in sizes.items()}
    return [
        autoscaler(version, "--v=4", *flags),
        status({group: (*pair[:2], 0, most, *pair[2:]) for group, pair in pairs.items()}),
    ]


def soft_spread(app):
    selector = {"matchLabels": {"app": app}}
    return [{"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector}]


def found(analysis, cause):
    return [finding for finding in analysis.findings if finding.cause == cause]


def causes(analysis):
    return {finding.cause for finding in analysis.findings} - {"version-skew"}


def counts(scale_up):
    return scale_up.requested, scale_up.rerun, scale_up.needed
