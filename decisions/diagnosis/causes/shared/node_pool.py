"""What Karpenter's causes have in common: a NodePool's name, and a change to it in words."""

from collections.abc import Iterable, Iterator
from shlex import join

from decisions.cluster.karpenter import CAPACITY_TYPE, NodePool
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.changes.actions import PatchPool, PoolAction, ResizeDisk
from decisions.diagnosis.detection import Advice, check
from decisions.diagnosis.words import listed
from decisions.karpenter.requirements import requirement_set
from decisions.providers.base import When

_DISK_FIELDS = {"AKSNodeClass": "osDiskSizeGB", "NodeClass": "ephemeralStorage.size"}
_SIDE_EFFECTS = {
    "kubernetes.io/arch": "Pods that select no architecture may then run there too, so their images must support it.",
    "kubernetes.io/os": "Pods that select no operating system may then be placed there too.",
}


def the_pool(name: str) -> str:
    return "a NodePool" if name in ("", UNNAMED) else f"the NodePool {name}"


def pool_check(name: str, summary: str = "See the NodePool's requirements, limits and conditions.") -> Advice:
    named = () if name in ("", UNNAMED) else (name,)
    return check(summary, join(("kubectl", "get", "nodepool", *named, "-o", "yaml")))


def claim_check(claim: str | None, summary: str = "Read the NodeClaim's conditions and events.") -> Advice:
    return check(summary, join(("kubectl", "describe", "nodeclaim", *filter(None, [claim]))))


def pool_advice(changes: Iterable[PoolAction], otherwise: str = "", when: When = "lasting") -> Iterator[Advice]:
    """Each change in words, or without one the general advice."""
    worded = [Advice(_in_words(change), when, change) for change in changes]
    yield from worded or ([Advice(otherwise, when)] if otherwise else [])


def _in_words(change: PoolAction) -> str:
    if isinstance(change, ResizeDisk):
        kind, name = change.node_class.kind, change.node_class.name
        field = _DISK_FIELDS.get(kind, "the volumeSize in blockDeviceMappings")
        return f"In the {kind} {name}, set {field} to {change.gibibytes}Gi."
    steps, notes = listed(list(_steps(change.before, change.after)), 9), "".join(_side_effects(change))
    if change.is_new:
        return f"Create the NodePool {change.after.name} as a copy of {change.before.name}, and in it {steps}.{notes}"
    return f"In the NodePool {change.before.name}, {steps}.{notes}"


def _steps(before: NodePool, after: NodePool) -> Iterator[str]:
    old, new = before.spec.template, after.spec.template
    for rule in (rule for rule in new.spec.requirements if rule not in old.spec.requirements):
        was = next((one for one in old.spec.requirements if (one.key, one.operator) == (rule.key, rule.operator)), None)
        if was and was.values == rule.values:
            yield f"lower minValues of {rule.key} from {was.min_values} to {rule.min_values}"
        elif was and rule.operator == "In" and set(was.values) < set(rule.values):
            yield f"also allow {listed([value for value in rule.values if value not in was.values], 6)} for {rule.key}"
        else:
            yield f"require {rule}"
    kept = {(rule.key, rule.operator) for rule in new.spec.requirements}
    yield from (f"drop the requirement {r}" for r in old.spec.requirements if (r.key, r.operator) not in kept)
    labels = new.metadata.labels.items()
    yield from (f"set the label {key}={value}" for key, value in labels if old.metadata.labels.get(key) != value)
    yield from (f"add the taint {taint}" for taint in new.spec.taints if taint not in old.spec.taints)
    added = (taint for taint in new.spec.startup_taints if taint not in old.spec.startup_taints)
    yield from (f"add {taint} to startupTaints" for taint in added)
    for name, limit in after.spec.limits.items():
        if limit != before.spec.limits.get(name):
            yield f"raise limits.{name} from {before.spec.limits.get(name)} to {limit}"


def _side_effects(change: PatchPool) -> Iterator[str]:
    if change.after.spec.template.spec.taints != change.before.spec.template.spec.taints:
        yield " Give the pod a toleration for it." if change.pod_patch else ""
        yield " The taint keeps other pods off those nodes, and also any DaemonSet that does not tolerate it."
        return
    old, new = (requirement_set(pool.spec.template.spec.requirements) for pool in (change.before, change.after))
    yield from (f" {note}" for key, note in _SIDE_EFFECTS.items() if old.allowed(key) != new.allowed(key))
    if "spot" in new.allowed(CAPACITY_TYPE) and "spot" not in old.allowed(CAPACITY_TYPE):
        how = "may then run on its spot nodes too" if change.is_new else "then get spot nodes, which Karpenter prefers"
        yield f" Pods that select no capacity type {how}."
