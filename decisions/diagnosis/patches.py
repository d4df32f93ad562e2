"""A change to a pod's spec, as a strategic merge patch for its workload."""

import json
from shlex import join
from typing import Any

import msgspec

from decisions.cluster.podspec import PodSpec

# The API server merges these lists by a key, and replaces any other list whole.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}
_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "CronJob")
_ADDED_ON_ADMISSION = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_ADMISSION_SECONDS = 300


def patch_for(kind: str, old: PodSpec, new: PodSpec) -> dict[str, Any] | None:
    change = _difference(_as_written(old), _as_written(new))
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


def _as_written(spec: PodSpec) -> dict[str, Any]:
    own = tuple(
        toleration
        for toleration in spec.tolerations
        if toleration.key not in _ADDED_ON_ADMISSION or toleration.toleration_seconds != _ADMISSION_SECONDS
    )
    written: dict[str, Any] = json.loads(msgspec.json.encode(msgspec.structs.replace(spec, tolerations=own)))
    _drop_merged_keys(written.get("affinity"))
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
    if before.keys() != after.keys() or len(before) < len(old):
        return [*new, {"$patch": "replace"}]
    return [{key: name} | _difference(before[name], entry) for name, entry in after.items() if entry != before[name]]
