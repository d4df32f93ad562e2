"""A change to a pod's spec, as a strategic merge patch for its workload."""

import json
from shlex import join
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from decisions.cluster.definitions import Definition
from decisions.cluster.names import UNREACHABLE_TAINT
from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds, SpreadConstraint
from decisions.cluster.quantity import parse_amount
from decisions.scheduler.requests import container_requests

# The API server merges these lists by a key, and replaces any other list whole.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}
_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "CronJob")
_ADDED_ON_ADMISSION = ("node.kubernetes.io/not-ready", UNREACHABLE_TAINT)
_ADMISSION_SECONDS = 300


def patch_for(kind: str, old: PodSpec, new: PodSpec, definition: Definition) -> dict[str, Any] | None:
    """`old` and `new` are a pod's. None for a custom resource, which takes no strategic merge patch."""
    specs = None if definition.custom_owner else on_template(old, new, definition)
    change = _difference(*map(_as_json, specs)) if specs else None
    if not change:
        return None
    patch = {"spec": change}
    if kind != "Pod":
        patch = {"spec": {"template": patch}}
    return {"spec": {"jobTemplate": patch}} if kind == "CronJob" else patch


def patch_command(kind: str, namespace: str, name: str, patch: dict[str, Any]) -> str | None:
    """None for a kind that must be created anew, or that an operator owns."""
    if kind not in _PATCHABLE:
        return None
    return join(
        ["kubectl", "-n", namespace, "patch", kind.lower(), name, "-p", json.dumps(patch, separators=(",", ":"))]
    )


def as_yaml(patch: dict[str, Any]) -> str:
    import yaml

    return yaml.safe_dump(patch, sort_keys=False)


def on_template(old: PodSpec, new: PodSpec, definition: Definition) -> tuple[PodSpec, PodSpec] | None:
    """The controller's template before and after a pod's change. None when what changes is not in the template."""
    old, new = _as_written(old), _as_written(new)
    written = _as_written(definition.spec) if definition.spec else old
    fields: dict[str, object] = {}
    for name, after in asdict(new).items():
        before, own = getattr(old, name), getattr(written, name)
        if before == after:
            continue
        if name in ("containers", "init_containers"):
            fields[name] = _changed_containers(before, after, own, definition.injected)
        elif name == "tolerations":
            fields[name] = (*(one for one in own if one in after), *(one for one in after if one not in before))
        elif name == "node_selector":
            fields[name] = _changed_entries(before, after, own)
        elif name == "affinity":
            parts = _changed_entries(asdict(before), asdict(after), asdict(own))
            fields[name] = None if parts is None else replace(own, **parts)
        elif name == "topology_spread_constraints":
            fields[name] = _valid_spreads(after) if own == before else None
        else:
            fields[name] = after if own == before else None
    return None if None in fields.values() else (written, replace(written, **fields))


def _changed_entries(old: dict[str, Any], new: dict[str, Any], own: dict[str, Any]) -> dict[str, Any] | None:
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    if any(own.get(key) != old.get(key) for key in keys):
        return None
    return {key: value for key, value in own.items() if key not in keys} | {key: new[key] for key in keys if key in new}


def _changed_containers(
    old: tuple[Container, ...], new: tuple[Container, ...], own: tuple[Container, ...], injected: tuple[str, ...]
) -> tuple[Container, ...] | None:
    changed, result = {one.name: one for one in new}, {one.name: one for one in own}
    for before in old:
        after, written = changed.get(before.name), result.get(before.name)
        if after == before:
            continue
        if after is None or written is None or before.name in injected:
            return None
        needs = _changed_needs(before, after, written)
        if needs is None or before.ports not in (after.ports, written.ports):
            return None
        ports = written.ports if before.ports == after.ports else after.ports
        result[before.name] = replace(written, resources=needs, ports=ports)
    return tuple(result.values())


def _changed_needs(old: Container, new: Container, own: Container) -> ResourceNeeds | None:
    """None where admission overwrites the template's request, as a VerticalPodAutoscaler does."""
    asked, written, limits = container_requests(old), container_requests(own), own.resources.limits
    requests = {
        name: amount for name, amount in new.resources.requests.items() if parse_amount(name, amount) != asked.get(name)
    }
    if any(written.get(name, asked.get(name)) != asked.get(name) for name in requests):
        return None
    # The API server refuses a request above its limit.
    raised = {
        name: amount
        for name, amount in requests.items()
        if name in limits and parse_amount(name, amount) > parse_amount(name, limits[name])
    }
    return ResourceNeeds(own.resources.requests | requests, limits | raised)


def _valid_spreads(constraints: tuple[SpreadConstraint, ...]) -> tuple[SpreadConstraint, ...]:
    """The API server takes one for each topologyKey and whenUnsatisfiable, and minDomains only on a hard one."""
    kept: dict[tuple[str, bool], SpreadConstraint] = {}
    for rule in constraints:
        key = rule.topology_key, rule.is_hard
        if key not in kept or rule.max_skew < kept[key].max_skew:
            kept[key] = rule if rule.is_hard else replace(rule, min_domains=None)
    return tuple(kept.values())


def _as_written(spec: PodSpec) -> PodSpec:
    """Without what the API server itself adds to a pod."""
    own = tuple(
        toleration
        for toleration in spec.tolerations
        if toleration.key not in _ADDED_ON_ADMISSION or toleration.toleration_seconds != _ADMISSION_SECONDS
    )
    written = _as_json(replace(spec, tolerations=own))
    _drop_merged_keys([written.get("affinity"), written.get("topologySpreadConstraints")])
    return msgspec.convert(written, PodSpec)


def _as_json(spec: PodSpec) -> dict[str, Any]:
    written: dict[str, Any] = json.loads(msgspec.json.encode(spec))
    for constraint in written.get("topologySpreadConstraints", ()):
        # The API server has no default for it.
        constraint.setdefault("maxSkew", 1)
    return written


def _drop_merged_keys(value: object) -> None:
    """The API server copies a term's matchLabelKeys into a pod's selector, and refuses a template with both."""
    if isinstance(value, dict):
        keys = {*value.get("matchLabelKeys", ()), *value.get("mismatchLabelKeys", ())}
        if keys and (selector := value.get("labelSelector")) and (entries := selector.get("matchExpressions")):
            selector["matchExpressions"] = [entry for entry in entries if entry.get("key") not in keys]
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        _drop_merged_keys(child)


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    change: dict[str, Any] = {}
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if isinstance(after if before is None else before, dict) and not key.endswith("Execution"):
            # Null for the whole would also drop fields that we never read.
            after = _difference(before or {}, after or {})
        elif key in _MERGE_KEYS and before and after:
            after = _list_difference(before, after, _MERGE_KEYS[key])
        if after != {}:
            change[key] = after
    return change


def _list_difference(old: list[dict[str, Any]], new: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    before, after = ({entry.get(key): entry for entry in entries} for entries in (old, new))
    if before.keys() != after.keys() or len(before) < len(old) or len(after) < len(new):
        return [*new, {"$patch": "replace"}]
    return [{key: name} | _difference(before[name], entry) for name, entry in after.items() if entry != before[name]]
