"""Node groups from an eksctl file, `gcloud container node-pools list`, `az aks nodepool list` or `node_groups`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from decisions.cluster import names
from decisions.cluster.declared import DeclaredGroup, NodeGroupDeclaration
from decisions.cluster.errors import InputError
from decisions.cluster.quantity import Quantity, exact_quantities
from decisions.cluster.wire import Metadata
from decisions.providers import azure, gce
from decisions.providers.aws.convert import declaration_in
from decisions.providers.aws.templates import EFFECTS
from decisions.providers.instance_names import nominal_size

Document = Mapping[str, Any]

_DISK = "ephemeral-storage"
_ARM = re.compile(r"[a-z]+\dg[a-z]*\..+|(?:t2a|[cn]4a)-.+|Standard_[A-Z]+\d+p.+")


def is_node_pools(keys: Mapping[str, object]) -> bool:
    is_eksctl = "kind" in keys and not {"nodeGroups", "managedNodeGroups"}.isdisjoint(keys)
    return is_eksctl or any(key in keys for key in ("node_groups", "instanceGroupUrls", "vmSize"))


def read_node_pools(document: Document) -> list[NodeGroupDeclaration]:
    try:
        groups = [sized(group) for group in _groups(document)]
    except KeyError as error:
        raise InputError(f"a node group has no {error}") from error
    except (msgspec.ValidationError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"a node group cannot be read: {error}") from error
    return [NodeGroupDeclaration(Metadata(group.name), group) for group in groups]


def sized(group: DeclaredGroup) -> DeclaredGroup:
    """With the CPU, memory and architecture that the name of its instance type tells."""
    labels = {"kubernetes.io/arch": "arm64"} if _ARM.fullmatch(group.instance_type) else {}
    capacity = exact_quantities(nominal_size(group.instance_type)) | group.capacity
    return msgspec.structs.replace(group, capacity=capacity, labels=labels | group.labels)


def _groups(document: Document) -> Iterator[DeclaredGroup]:
    if "node_groups" in document:
        yield from msgspec.convert(document["node_groups"], list[DeclaredGroup])
        return
    if "instanceGroupUrls" in document:
        entries = [_gke_group(document, url) for url in document["instanceGroupUrls"]]
    elif "vmSize" in document:
        entries = [_aks_group(document)]
    else:
        entries = [_eksctl_group(entry, document, True) for entry in document.get("managedNodeGroups") or ()]
        entries += [_eksctl_group(entry, document, False) for entry in document.get("nodeGroups") or ()]
    for entry in entries:
        yield msgspec.convert(
            {key: value for key, value in entry.items() if value is not None}, DeclaredGroup, strict=False
        )


def _gke_group(pool: Document, url: str) -> Document:
    config, limits = pool["config"], pool.get("autoscaling") or {}
    labels = {gce.POOL_LABEL: pool["name"], **(config.get("labels") or {})}
    labels |= {f"cloud.google.com/gke-{kind}": "true" for kind in ("spot", "preemptible") if config.get(kind)}
    labels["cloud.google.com/machine-family"] = config["machineType"].partition("-")[0]
    capacity: dict[str, Quantity] = {_DISK: f"{config.get('diskSizeGb') or 100}Gi"}
    taints = _taints(config.get("taints"))
    for accelerator in config.get("accelerators") or ():
        labels[gce.Gce.gpu_label] = accelerator["acceleratorType"]
        capacity[names.GPU] = str(accelerator["acceleratorCount"])
    return {
        "name": gce.Gce.short_name(url),
        "instance_type": config["machineType"],
        "capacity": capacity,
        "labels": labels,
        "taints": taints,
        "zones": list(filter(None, [gce.Gce().zone_in_name(url)])),
        "min": limits.get("minNodeCount"),
        "max": limits.get("maxNodeCount"),
        # gcloud leaves out what is false. A listing has no present size: `initialNodeCount` is the first one.
        "autoscaled": limits.get("enabled", False) if "autoscaling" in pool or "selfLink" in pool else None,
    }


def _aks_group(pool: Document) -> Document:
    labels = dict.fromkeys(azure.Azure.group_labels, pool["name"]) | (pool.get("nodeLabels") or {})
    labels["kubernetes.io/os"] = (pool.get("osType") or "linux").lower()
    if mode := pool.get("mode"):
        labels["kubernetes.azure.com/mode"] = mode.lower()
    return {
        "name": pool["name"],
        "instance_type": pool["vmSize"],
        "capacity": {_DISK: f"{pool.get('osDiskSizeGb') or 128}Gi", "pods": str(pool.get("maxPods") or 110)},
        "labels": labels,
        "taints": pool.get("nodeTaints"),
        "zones": pool.get("availabilityZones"),
        "min": pool.get("minCount"),
        "max": pool.get("maxCount"),
        "size": pool.get("count"),
        "autoscaled": bool(pool["enableAutoScaling"]) if "enableAutoScaling" in pool else None,
    }


def _eksctl_group(entry: Document, config: Document, is_managed: bool) -> Document:
    """The autoscaler sees a managed group's labels and taints. Of another group it sees only what tags repeat."""
    tagged = declaration_in(_texts(entry.get("tags")))
    labels = {"alpha.eksctl.io/nodegroup-name": entry["name"], **_texts(entry.get("labels"))}
    taints = _taints(entry.get("taints"))
    if is_managed:
        labels["eks.amazonaws.com/nodegroup"] = entry["name"]
        labels["eks.amazonaws.com/capacityType"] = "SPOT" if entry.get("spot") else "ON_DEMAND"
    is_seen = is_managed or entry.get("propagateASGTags")
    types = entry.get("instanceTypes") or (entry.get("instancesDistribution") or {}).get("instanceTypes")
    return {
        "name": entry["name"],
        "instance_type": types[0] if types else entry.get("instanceType"),
        "capacity": tagged.resources,
        "labels": {**(labels if is_seen else {}), **tagged.labels},
        "taints": list(dict.fromkeys([*(taints if is_seen else ()), *map(str, tagged.taints)])),
        "zones": entry.get("availabilityZones") or config.get("availabilityZones"),
        "min": entry.get("minSize"),
        "max": entry.get("maxSize"),
        "undeclared_labels": labels,
        "undeclared_taints": taints,
        "disk_gib": entry.get("volumeSize", 80),
    }


def _texts(values: Document | None) -> dict[str, str]:
    """YAML reads an unquoted `true` or `1` as something other than text."""
    given = ((key, value) for key, value in (values or {}).items() if value is not None)
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in given}


def _taints(entries: Document | list[Document] | None) -> list[str]:
    if isinstance(entries, Mapping):
        return [f"{key}={text}" if ":" in text else f"{key}:{text}" for key, text in entries.items()]
    taints = map(_texts, entries or ())
    return [f"{one['key']}={one.get('value', '')}:{EFFECTS.get(one['effect'], one['effect'])}" for one in taints]
