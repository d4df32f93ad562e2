"""A change to a NodePool or a node class: the changed object, the command, and whether nodes would drift."""

import json
from shlex import join
from typing import Any

import msgspec
from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClass, NodePool
from decisions.cluster.nodes import Taint
from decisions.cluster.wire import Metadata
from decisions.diagnosis.changes.actions import PatchPool, PoolAction, ResizeDisk
from decisions.karpenter.installation import is_auto_mode
from decisions.karpenter.requirements import is_well_known, requirement_set
from decisions.providers import of_node_classes
from decisions.providers.base import DiskChange

_AUTO_MODE_POOLS = ("general-purpose", "system")
_CLASS_RESOURCES = {"NodeClass": "nodeclasses.eks.amazonaws.com"}


def is_built_in(pool: NodePool) -> bool:
    """EKS Auto Mode's own NodePools cannot be edited."""
    return pool.name in _AUTO_MODE_POOLS and is_auto_mode(pool)


def is_editable(action: PoolAction) -> bool:
    if isinstance(action, ResizeDisk):
        return (action.node_class.kind, action.node_class.name) != ("NodeClass", "default")
    return action.is_new or not is_built_in(action.before)


def class_resource(kind: str) -> str:
    """As kubectl takes it."""
    return _CLASS_RESOURCES.get(kind, kind.lower() or "ec2nodeclass")


def with_spec(pool: NodePool, **fields: object) -> NodePool:
    return replace(pool, spec=replace(pool.spec, **fields))


def with_claim_spec(pool: NodePool, **fields: object) -> NodePool:
    """With these fields of spec.template.spec."""
    template = pool.spec.template
    return with_spec(pool, template=replace(template, spec=replace(template.spec, **fields)))


def declaring(pool: NodePool | None, taint: Taint | None) -> tuple[PatchPool, ...]:
    """The change that makes the taint a startup taint, where one can be made."""
    if pool is None or taint is None or is_built_in(pool):
        return ()
    declared = pool.spec.template.spec.startup_taints
    after = with_claim_spec(pool, startup_taints=(*declared, Taint(taint.key, taint.value, taint.effect)))
    return () if any(one.key == taint.key for one in declared) else (PatchPool(pool, after),)


def copy_of(pool: NodePool, workload: str) -> NodePool:
    """Without weight and with a name early in the alphabet, so that Karpenter tries it after the others."""
    name = f"additional-{workload}"[:57].rstrip("-.")
    return NodePool(Metadata(name), replace(pool.spec, weight=0))


def resized(action: ResizeDisk) -> NodeClass:
    return replace(action.node_class, spec=_disk_change(action).spec)


def _disk_change(action: ResizeDisk) -> DiskChange:
    return of_node_classes(action.node_class.kind).resize_disk(action.node_class, action.gibibytes)


def drifts(action: PoolAction) -> bool:
    """Whether Karpenter may replace the existing nodes. Limits, weight, disruption and wider requirements do not."""
    if isinstance(action, ResizeDisk):
        return True
    old, new = action.before.spec.template, action.after.spec.template
    if action.is_new:
        return False
    if replace(new, spec=replace(new.spec, requirements=old.spec.requirements)) != old:
        return True
    before, after = requirement_set(old.spec.requirements), requirement_set(new.spec.requirements)
    if any(key not in before and not is_well_known(key) for key in after):
        return True
    pairs = ((replace(before.allowed(key), min_values=None), replace(after[key], min_values=None)) for key in after)
    return any(was & now != was for was, now in pairs)


def pool_command(action: PoolAction) -> str:
    if isinstance(action, ResizeDisk):
        _, patch, kind = _disk_change(action)
        return _patch(class_resource(action.node_class.kind), action.node_class.name, kind, patch)
    if not action.is_new:
        change = _merge_patch(_as_json(action.before), _as_json(action.after))
        return _patch("nodepool", action.before.name, "merge", {"spec": change})
    spec = _as_json(action.after)
    made = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": action.after.name}, "spec": spec}
    return f"{join(('echo', json.dumps(made, separators=(',', ':'))))} | kubectl create -f -"


def _patch(resource: str, name: str, kind: str, patch: object) -> str:
    return join(("kubectl", "patch", resource, name, f"--type={kind}", "-p", json.dumps(patch, separators=(",", ":"))))


def _as_json(pool: NodePool) -> dict[str, Any]:
    """With the defaults that the API server requires to be written."""
    spec: dict[str, Any] = json.loads(msgspec.json.encode(pool.spec))
    claim = spec.setdefault("template", {}).setdefault("spec", {})
    claim["requirements"] = [{"key": "", "operator": "In"} | one for one in claim.get("requirements", ())]
    own = pool.spec.disruption
    disruption = spec.setdefault("disruption", {})
    disruption |= {"consolidationPolicy": own.consolidation_policy, "consolidateAfter": own.consolidate_after}
    disruption["budgets"] = [{"nodes": str(one.nodes)} | msgspec.to_builtins(one) for one in own.budgets]
    return spec


def _merge_patch(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    changed = ((key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key))
    return {
        key: _merge_patch(before, after) if isinstance(before, dict) and isinstance(after, dict) else after
        for key, before, after in changed
    }
