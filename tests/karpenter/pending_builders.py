"""Small clusters with Karpenter, as JSON."""

import json
from datetime import UTC, datetime, timedelta

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.sources.files import read_uploads
from tests.cases.scoring import CASES

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
ZONE, ARCH, POOL = "topology.kubernetes.io/zone", "kubernetes.io/arch", "karpenter.sh/nodepool"
CPU, FAMILY, CATEGORY = (f"karpenter.k8s.aws/instance-{key}" for key in ("cpu", "family", "category"))
ZONES = ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
TYPES = ("instance-types.json", (CASES / "karpenter" / "instance-types.json").read_bytes())


def ago(minutes):
    return f"{NOW - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def condition(kind, status="True", reason="", message="", minutes=60):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": ago(minutes)}


def item(kind, name, spec, status=None, version="karpenter.sh/v1", **metadata):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
        "status": status or {},
    }


def rule(key, *values, operator="In", **more):
    return {"key": key, "operator": operator, "values": list(values), **more}


def pool(name, *rules, taint=None, labels=None, conditions=(), group="karpenter.k8s.aws", metadata=None, **spec):
    reference = {"group": group, "kind": "EC2NodeClass", "name": "main"}
    taints = [{"key": taint, "effect": "NoSchedule"}] if taint else []
    claim = {"requirements": list(rules), "nodeClassRef": reference, "taints": taints}
    template = {"metadata": {"labels": labels or {}}, "spec": claim}
    status = {"conditions": list(conditions) or [condition("Ready")]}
    return item("NodePool", name, {"template": template, **spec}, status, **(metadata or {}))


def node_class(zones=ZONES, conditions=(), **spec):
    status = {"subnets": [{"zone": zone} for zone in zones], "conditions": list(conditions)}
    return item("EC2NodeClass", "main", spec, status, "karpenter.k8s.aws/v1")


def pods(app, count=1, minutes=20, requests=None, ports=(), on=None, **spec):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-abc", "controller": True}
    container = {"name": "app", "resources": {"requests": requests or {"cpu": "1"}}, "ports": list(ports)}
    waiting = {"phase": "Pending", "conditions": [condition("PodScheduled", "False", "Unschedulable", minutes=minutes)]}
    return [
        item(
            "Pod",
            f"{app}-abc-{on or ''}{number}",
            {"containers": [container], "nodeName": on or "", **spec},
            {"phase": "Running"} if on else waiting,
            "v1",
            namespace="shop",
            creationTimestamp=ago(minutes),
            labels={"app": app, "pod-template-hash": "abc"},
            ownerReferences=[owner],
        )
        for number in range(count)
    ]


def daemonset(name, cpu="100m", ports=()):
    container = {"name": name, "resources": {"requests": {"cpu": cpu}}, "ports": list(ports)}
    template = {"spec": {"containers": [container], "tolerations": [{"operator": "Exists"}]}}
    return item("DaemonSet", name, {"template": template}, version="apps/v1", namespace="kube-system")


def node(name, labels=None, cpu="4", minutes=60, taints=()):
    size = {"cpu": cpu, "memory": "8Gi", "pods": "20"}
    status = {"capacity": size, "allocatable": size, "conditions": [condition("Ready", minutes=minutes)]}
    spec = {"providerID": f"aws:///eu-west-1a/i-{name}", "taints": list(taints)}
    return item(
        "Node", name, spec, status, "v1", labels={ZONE: ZONES[0], **(labels or {})}, creationTimestamp=ago(minutes)
    )


def claim(name, minutes, *conditions, launched=True, cpu="4", registered=False):
    size, labels = {"cpu": cpu, "memory": "8Gi", "pods": "20"}, {POOL: name.rpartition("-")[0], ZONE: ZONES[0]}
    status = {"conditions": list(conditions), "nodeName": name if registered else ""}
    if launched:
        status |= {"providerID": f"aws:///eu-west-1a/i-{name}", "capacity": size, "allocatable": size}
    return item("NodeClaim", name, {}, status, labels=labels, creationTimestamp=ago(minutes))


def event(kind, name, reason, message, minutes=0):
    return {
        **item("Event", f"{name}.{reason}.{minutes}", {}, version="v1", namespace="shop"),
        "involvedObject": {"kind": kind, "name": name, "namespace": "shop"},
        "reason": reason,
        "message": message,
        "lastTimestamp": ago(minutes),
        "source": {"component": "karpenter"},
    }


def refused(app, error):
    return event("Pod", f"{app}-abc-0", "FailedScheduling", f"Failed to schedule pod, {error}")


def spread(app, **more):
    own = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **more}
    return {"topologySpreadConstraints": [own | {"labelSelector": {"matchLabels": {"app": app}}}]}


def affinity(kind, app, key=ZONE):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def flat(parts):
    return [one for part in parts for one in (part if isinstance(part, list) else [part])]


def explain(*parts, catalogue=True):
    """Beside a full node that is not Karpenter's. A later node class takes the place of the default one."""
    system = [node("system", cpu="100m"), *pods("dns", on="system", requests={"cpu": "100m"})]
    clock = item("Namespace", "shop", {}, version="v1", creationTimestamp=ago(0))
    listing = {"apiVersion": "v1", "kind": "List", "items": flat([system, clock, node_class(), *parts])}
    files = [("cluster.json", json.dumps(listing).encode()), *([TYPES] if catalogue else [])]
    return analyse(read_uploads(files), Memory(), Options())[0]
