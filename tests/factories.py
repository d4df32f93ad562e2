"""Small builders of analyses. Each takes any field of its struct as a keyword.

record(cluster, analysis(at(0), workloads=[workload(pods=3)], groups=[group()]))
"""

from datetime import UTC, datetime, timedelta

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster.wire import Condition
from decisions.diagnosis import analysis as structs
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.cost_figures import Cost, Holder, Saving
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.risks import Risk, RiskCode, RiskReport
from decisions.diagnosis.verdict import Evidence, Fix

START = datetime(2026, 11, 2, 8, 0, tzinfo=UTC)
GIB = 2**30


def at(seconds=0, **more):
    return START + timedelta(seconds=seconds, **more)


def _build(struct, defaults, fields):
    return struct(**{name: tuple(v) if isinstance(v, list) else v for name, v in (defaults | fields).items()})


def cluster(name="prod", **fields):
    from decisions.models import Cluster

    return Cluster.objects.create(name=name, **{"created_at": START, "due_at": START, "risks_due_at": START} | fields)


def analysis(when=START, **fields):
    return _build(structs.Analysis, {"at": when, "autoscaler": autoscaler()}, fields)


def autoscaler(**fields):
    defaults = {
        "version": "1.30.5",
        "modelled_as": "1.30.5",
        "state": "running",
        "summary": "The autoscaler is running.",
        "pod": "kube-system/cluster-autoscaler-0",
        "flags": {"expander": "least-waste"},
    }
    return _build(structs.Autoscaler, defaults, fields)


def workload(name="encoder", cause=Cause.DAEMONSET_OVERHEAD, pods=1, since=START, **fields):
    """`pods` is a count or a list of names. A pod's uid is `uid-` and its name."""
    names = [f"{name}-{number}" for number in range(pods)] if isinstance(pods, int) else list(pods)
    failure = structs.FilterFailure(
        plugin="NodeResourcesFit", detail="cpu: asks 3000m, 2820m free", resource="cpu", requested=3000, available=2820
    )
    daemonsets = (structs.Share(name="kube-system/logs", amount=1100),)
    said = "pod didn't trigger scale-up: 1 Insufficient cpu"
    defaults = {
        "namespace": "shop",
        "kind": "Deployment",
        "name": name,
        "cause": Cause(cause),
        "certainty": Certainty.CONFIRMED,
        "summary": "It asks for 3000m CPU; a new node has 2820m left after 1 DaemonSet.",
        "pods": names,
        "pending": [structs.PendingPod(name=pod, uid=f"uid-{pod}", since=since) for pod in names],
        "since": since,
        "evidence": [Evidence(source="event", text=said, at=since)],
        "fixes": [
            Fix(summary="Request at most 2820m CPU.", verified=True, nodes=1, command="kubectl -n shop get pods")
        ],
        "groups": [structs.GroupFit(name="general-1", fits=False, failures=(failure,), said="Insufficient cpu")],
        "nearest_group": "general-1",
        "room": [
            structs.Room(resource="cpu", capacity=4000, reserved=80, daemonsets=daemonsets, free=2820, requested=3000)
        ],
        "said": said,
        "rerun": "No group's new node has room for it.",
        "log": [structs.LogLine(text=f"Pod shop/{name}-0 is unschedulable", about=True)],
    }
    return _build(structs.Workload, defaults, fields)


def finding(cause=Cause.ZONE_IMBALANCE, subject="general", **fields):
    defaults = {
        "cause": Cause(cause),
        "subject": subject,
        "certainty": Certainty.LIKELY,
        "summary": "us-west-2a has 6 nodes and us-west-2b has 1.",
        "fixes": [Fix(summary="Set --balance-similar-node-groups.")],
    }
    return _build(structs.Finding, defaults, fields)


def group(name="general-1", size=2, **fields):
    defaults = {"name": name, "zones": ["us-west-2a"], "instance_type": "m5.xlarge", "managed": True, "healthy": True}
    sizes = {"ready": size, "registered": size, "target": size, "upcoming": 0, "min": 0, "max": 10}
    return _build(structs.Group, defaults | sizes, fields)


def scale_up(id="up-1", when=START, plan=None, **fields):
    plan = plan or {"general-1": 2}
    nodes = sum(plan.values())
    defaults = {
        "id": id,
        "at": when,
        "plan": plan,
        "burst": id,
        "workloads": ["shop/encoder"],
        "outcome": "in-progress",
    }
    counts = dict.fromkeys(("requested", "rerun", "needed", "burst_requested", "burst_needed"), nodes)
    return _build(structs.ScaleUp, defaults | counts | {"summary": f"Added {nodes} nodes."}, fields)


def scale_down(node="node-1", when=START, **fields):
    defaults = {"id": f"down-{node}", "at": when, "node": node, "group": "general-1", "summary": "It was empty."}
    return _build(structs.ScaleDown, defaults, fields)


def node(name="node-1", stays=Cause.UTILIZATION_HIGH, **fields):
    defaults = {
        "name": name,
        "group": "general-1",
        "stays": stays,
        "certainty": Certainty.LIKELY,
        "summary": "Its pods request 75% of its CPU, over the 50% threshold.",
        "zone": "us-west-2a",
        "instance_type": "m5.xlarge",
        "created": at(days=-1),
        "ready": True,
    }
    sizes = {"cpu": 4000, "memory": 16 * GIB, "idle_cpu": 1000, "idle_memory": 4 * GIB}
    return _build(structs.NodeReport, defaults | sizes, fields)


def blocker(cause=Cause.POD_LOCAL_STORAGE, nodes=1, **fields):
    defaults = {"cause": Cause(cause), "nodes": nodes, "idle_cpu": 3000 * nodes, "idle_memory": 12 * GIB * nodes}
    return _build(structs.Blocker, defaults, fields)


def cost(*held_by, monthly=146.0):
    savings = (
        Saving(
            holders=(Holder(cause=Cause.POD_DISRUPTION_BUDGET, kind="PodDisruptionBudget", name=name),),
            summary=f"PodDisruptionBudget {name} holds 1 node.",
            nodes=1,
            monthly=monthly,
            examples=(name,),
        )
        for name in held_by
    )
    return Cost(currency="USD", monthly=10 * monthly, savings=tuple(savings))


def zone(name="us-west-2a", nodes=2, **fields):
    defaults = {"name": name, "nodes": nodes, "cpu": 4000 * nodes, "memory": 16 * GIB * nodes, "pending_pods": 0}
    return _build(structs.Zone, defaults | {"requested_cpu": 3000 * nodes, "requested_memory": GIB * nodes}, fields)


def workload_zones(name="web", pods=None, **fields):
    pods = pods or {"us-west-2a": 3, "us-west-2b": 1}
    defaults = {"namespace": "shop", "kind": "Deployment", "name": name, "pods": pods}
    return _build(structs.WorkloadZones, defaults | {"skew": max(pods.values()) - min(pods.values())}, fields)


def daemonset(name="kube-system/logs", cpu=1100, memory=GIB):
    return structs.DaemonSetRequests(name=name, cpu=cpu, memory=memory)


def full_analysis(when=START, **fields):
    """One of everything."""
    parts = {
        "workloads": [workload(pods=2, since=when)],
        "groups": [group()],
        "scale_ups": [scale_up(when=when)],
        "scale_downs": [scale_down("node-0", when)],
        "findings": [finding()],
        "nodes": [node(), node("node-2", Cause.POD_LOCAL_STORAGE, pod="shop/cache-0", idle_cpu=3000)],
        "blockers": [blocker()],
        "cost": cost("shop/web"),
        "zones": [zone()],
        "workload_zones": [workload_zones()],
        "daemonsets": [daemonset()],
        "gaps": ["No cloud access: install the aws extra."],
    }
    return analysis(when, **parts | fields)


def hostile_analysis(text, when=START):
    """One of everything, with this text wherever a cluster chooses the text, and numbers too large for a column."""
    names, huge = {"namespace": text, "kind": text, "name": text}, 10**30
    return analysis(
        when,
        autoscaler=autoscaler(version=text, pod=text, summary=text, flags={text: text}),
        workloads=[workload(**names, pods=[text], subject=text, summary=text, nearest_group=text)],
        groups=[group(text, aliases=[text + "2"], zones=[text], instance_type=text, max=huge)],
        scale_ups=[scale_up(text, plan={text: 1}, workloads=[text], summary=text)],
        scale_downs=[scale_down(text, group=text, summary=text)],
        findings=[finding(subject=text, summary=text)],
        nodes=[node(text, group=text, zone=text, pod=text, summary=text, fix=text, memory=huge)],
        zones=[zone(text, requested_memory=huge)],
        workload_zones=[workload_zones(**names, pods={text: 2})],
        daemonsets=[daemonset(text, memory=huge)],
        cost=cost(text),
        gaps=[text],
    )


def pod(name, node="", scheduled_at=None, **fields):
    """A pod of `workload()` for a frame: pending, or bound to a node."""
    condition = Condition(type="PodScheduled", status=str(bool(node)), last_transition_time=scheduled_at)
    defaults = {
        "name": name,
        "pod_template": PodTemplate(namespace="shop"),
        "uid": f"uid-{name}",
        "scheduled": condition,
    }
    return Pod(**defaults | {"node_name": node} | fields)


def frame(when=START, pods=(), listed=("Pod", "Node", "Event", "ConfigMap", "DaemonSet"), **fields):
    """What `record` needs to tell a scheduled pod from a deleted one, and an absent thing from an unseen one."""
    return Frame(at=when, cluster=ClusterState(pods, listed), **{"log": ()} | fields)


def risk(subject="shop/web", code=RiskCode.HPA_EXCEEDS_CAPACITY, **fields):
    defaults = {
        "risk": code,
        "subject": subject,
        "kind": "Deployment",
        "cause": Cause.MAX_SIZE_REACHED,
        "certainty": Certainty.LIKELY,
        "summary": f"{subject} can reach 18 of 40 replicas.",
        "pods": 22,
        "fixes": [Fix(summary="Raise the maximum of general-1 to 14.", verified=True, command="kubectl get hpa")],
    }
    return _build(Risk, defaults, fields)


def checked(cluster, *risks, when=START, **fields):
    """Stores a check that found these risks."""
    from decisions.services.record.risks import record_risks

    record_risks(cluster, RiskReport(at=when, risks=risks, **fields), when)
    cluster.risks_checked_at = when
    cluster.save(update_fields=["risks_checked_at"])
