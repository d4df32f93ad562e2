"""Karpenter clusters with real instance types and prices."""

import json
from datetime import timedelta

from msgspec.structs import replace

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.karpenter.messages import read_karpenter_log
from decisions.sources.files import read_uploads
from tests import builders
from tests.builders import NOW, ago, container, manifest
from tests.cases.scoring import CASES

ZONES = ("us-west-2a", "us-west-2b")
TYPE, CAPACITY = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
NO_DISRUPT = {"karpenter.sh/do-not-disrupt": "true"}
_SIZES = {"large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16}
_FILES = [(name, (CASES / "karpenter" / name).read_bytes()) for name in ("instance-types.json", "prices.json")]
_KNOWN = read_uploads([("node.json", json.dumps(builders.node("n")).encode()), *_FILES])
_CLASS = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}


def ours(made):
    return made | {"apiVersion": "karpenter.sh/v1"}


def condition(kind, status="True", reason=None, message="", age=60):
    return {
        "type": kind,
        "status": status,
        "reason": reason or kind,
        "message": message,
        "lastTransitionTime": ago(age),
    }


def need(key, *values, **more):
    return {"key": key, "operator": "In", "values": list(values), **more}


def pool(name="apps", *requirements, capacity="on-demand", spec=None, conditions=(), **disruption):
    template = {"nodeClassRef": _CLASS, "requirements": [need(CAPACITY, capacity), *requirements]}
    disruption = {"consolidateAfter": "1m", "budgets": [{"nodes": "100%"}]} | disruption
    spec = {"template": {"spec": template}, "disruption": disruption} | (spec or {})
    return ours(manifest("NodePool", name, spec=spec, status={"conditions": conditions or [condition("Ready")]}))


def node_class(zones=ZONES, conditions=()):
    status = {"subnets": [{"zone": zone} for zone in zones], "conditions": list(conditions)}
    made = manifest("EC2NodeClass", "default", spec={"amiSelectorTerms": [{"alias": "al2023@latest"}]}, status=status)
    return made | {"apiVersion": "karpenter.k8s.aws/v1"}


def node(name, kind="m5.xlarge", pool="apps", zone=ZONES[0], capacity="on-demand", age=600, **more):
    """With its NodeClaim. `more`: conditions, spec, deleted, last_pod, initialized, and those of `builders.node`."""
    cpu = _SIZES[kind.partition(".")[2]]
    labels = {"karpenter.sh/nodepool": pool, TYPE: kind, CAPACITY: capacity, "kubernetes.io/arch": "amd64"}
    labels["karpenter.sh/initialized"] = str(more.get("initialized", True)).lower()
    made = builders.node(name, None, zone, str(cpu), f"{4 * cpu}Gi", labels=labels, age=age, **more)
    status = {
        "providerID": made["spec"]["providerID"],
        "lastPodEventTime": ago(more.get("last_pod", age)),
        "conditions": more.get("conditions") or [condition("Initialized", age=age)],
    }
    claim = manifest("NodeClaim", f"{pool}-{name}", labels=labels, age=age, spec=more.get("spec", {}), status=status)
    if "deleted" in more:
        claim["metadata"]["deletionTimestamp"] = ago(more["deleted"])
    return [made, ours(claim)]


def drifted(reason="AMIDrift"):
    return [condition("Initialized"), condition("Drifted", reason=reason)]


def controller(version="1.13.0", **variables):
    main = container("0", "0", "controller", env=[{"name": key, "value": value} for key, value in variables.items()])
    main["image"] = f"public.ecr.aws/karpenter/controller:{version}"
    labels = {"app.kubernetes.io/name": "karpenter"}
    return builders.pod("karpenter-0", on="system", namespace="kube-system", labels=labels, containers=[main])


def pdb(app, allowed=0, name=None, status=None, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    return manifest(
        "PodDisruptionBudget", name or app, "shop", spec=spec, status={"disruptionsAllowed": allowed, **(status or {})}
    )


def said(name, reason, message, age=1, kind="Node"):
    namespace = "shop" if kind == "Pod" else ""
    return manifest(
        "Event",
        f"{name}.{reason}.{age}",
        namespace or "default",
        involvedObject={"kind": kind, "name": name, "namespace": namespace},
        reason=reason,
        message=message,
        source={"component": "karpenter"},
        firstTimestamp=ago(age),
        lastTimestamp=ago(age),
    )


def logged(message, age, **keys):
    return json.dumps({"level": "INFO", "time": ago(age), "logger": "controller", "message": message, **keys})


def frame(*items, later=0, log=None, types=True, prices=True, **fields):
    system = builders.pod("dns-0", "0", "0", on="system", namespace="kube-system")
    made = builders.frame(node_class(), system, *items, at=NOW + timedelta(minutes=later), **fields)
    return replace(
        made,
        replies=_KNOWN.replies if types else made.replies,
        prices=_KNOWN.prices if prices else None,
        karpenter_log=tuple(read_karpenter_log("\n".join(log))) if log else None,
    )


def explain(*items, **fields):
    return analyse(frame(*items, **fields), Memory(), Options())[0]


def report(analysis, name="a"):
    return next(one for one in analysis.nodes if one.name == name)


def stay(*items, **fields):
    return report(explain(*items, **fields))
