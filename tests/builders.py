"""Small clusters for tests, written as the manifests that a real one would hold."""

import json
from datetime import UTC, datetime, timedelta

from decisions.cluster.decode import ObjectDecoder, decode_as, plain_json
from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import read_log
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.providers.aws.replies import AwsReplies
from decisions.providers.aws.userdata import user_data_for

NOW = datetime(2026, 11, 2, 12, tzinfo=UTC)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GROUP_LABEL = "alpha.eksctl.io/nodegroup-name"


def ago(minutes=0, seconds=0):
    return (NOW - timedelta(minutes=minutes, seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def manifest(kind, name, namespace=None, labels=None, annotations=None, age=60, **body):
    metadata = {"name": name, "uid": f"uid-{name}", "creationTimestamp": ago(age), "labels": labels or {}}
    metadata |= {"annotations": annotations or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}


def node(name, group="general", zone="eu-west-1a", cpu="4", memory="16Gi", *, labels=None, taints=(), age=60, **more):
    """`more`: ready, resources, annotations, provider_id, unschedulable."""
    room = {"cpu": cpu, "memory": memory, "pods": "110", **more.get("resources", {})}
    own = {HOSTNAME: name} | ({ZONE: zone} if zone else {}) | ({GROUP_LABEL: group} if group else {})
    ready = {"type": "Ready", "status": str(more.get("ready", True)), "lastTransitionTime": ago(age)}
    spec = {"providerID": more.get("provider_id", f"aws:///{zone}/i-{name}"), "taints": list(taints)}
    return manifest(
        "Node",
        name,
        labels=own | (labels or {}),
        annotations=more.get("annotations"),
        age=age,
        spec=spec | {"unschedulable": more.get("unschedulable", False)},
        status={"capacity": room, "allocatable": room, "conditions": [ready]},
    )


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def container(cpu="1", memory="1Gi", name="main", requests=None, **fields):
    asked = {"cpu": cpu, "memory": memory, **(requests or {})}
    return {"name": name, "image": "example.com/app:1", "resources": {"requests": asked}, **fields}


def pod(name, cpu="1", memory="1Gi", *, on=None, app=None, owner="Deployment", namespace="shop", age=10, **spec):
    """Unschedulable unless it is `on` a node. Other keywords go into its spec, except labels and annotations."""
    app = app or name.rpartition("-")[0] or name
    labels = {"app": app} | spec.pop("labels", {}) | ({"pod-template-hash": "h"} if owner == "Deployment" else {})
    if owner == "StatefulSet":
        labels["statefulset.kubernetes.io/pod-name"] = name
    condition = {"type": "PodScheduled", "status": str(bool(on)), "lastTransitionTime": ago(age)}
    made = manifest(
        "Pod",
        name,
        namespace,
        labels,
        spec.pop("annotations", None),
        age,
        spec={"containers": [container(cpu, memory, requests=spec.pop("requests", None))], "nodeName": on, **spec},
        status={
            "phase": "Running" if on else "Pending",
            "conditions": [condition | {"reason": "" if on else "Unschedulable"}],
        },
    )
    if owner:
        kind, parent = ("ReplicaSet", f"{app}-h") if owner == "Deployment" else (owner, app)
        made["metadata"]["ownerReferences"] = [
            {"kind": kind, "name": parent, "uid": f"uid-{parent}", "controller": True}
        ]
    return made


def pods(app, count, *args, **kwargs):
    return [pod(f"{app}-{number}", *args, **kwargs) for number in range(count)]


def full(made_node):
    """The node, with a pod that takes all its CPU."""
    name, cpu = made_node["metadata"]["name"], made_node["status"]["allocatable"]["cpu"]
    return [made_node, pod(f"filler-{name}", cpu, "0", on=name, app="filler", tolerations=[{"operator": "Exists"}])]


def controller(kind, name, cpu="1", memory="1Gi", replicas=None, namespace="shop", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container(cpu, memory)], **spec}}
    return manifest(kind, name, namespace, spec={"replicas": replicas, "template": template})


def term(app, key=HOSTNAME):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def avoids(app, key=HOSTNAME):
    return {"podAntiAffinity": {REQUIRED: [term(app, key)]}}


def joins(app, key=HOSTNAME):
    return {"podAffinity": {REQUIRED: [term(app, key)]}}


def spread(app, key=ZONE, skew=1, **fields):
    return [term(app, key) | {"maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **fields}]


def autoscaler(version="1.30.5", *flags):
    """Its pod, on a node of its own that is not listed, and its lease."""
    main = container("0", "0", "cluster-autoscaler", command=["./cluster-autoscaler", *flags])
    main["image"] = f"registry.k8s.io/autoscaling/cluster-autoscaler:v{version}"
    lease = {"holderIdentity": "cluster-autoscaler-0", "acquireTime": ago(600), "renewTime": ago()}
    return [
        pod("cluster-autoscaler-0", on="control-plane", namespace="kube-system", age=600, containers=[main]),
        manifest("Lease", "cluster-autoscaler", "kube-system", spec=lease | {"leaseDurationSeconds": 15}),
    ]


def status(groups, at=NOW):
    """`groups` maps each name to (ready, target, min, max), and optionally its scale-up state."""

    def section(ready, health="", state="NoActivity"):
        counts = f"ready={ready} unready=0 notStarted=0 longNotStarted=0 registered={ready} longUnregistered=0"
        return f"  Health: Healthy ({counts}{health})\n  ScaleUp: {state}\n  ScaleDown: NoCandidates (candidates=0)\n"

    text = f"Cluster-autoscaler status at {at:%Y-%m-%d %H:%M:%S} +0000 UTC:\nCluster-wide:\n"
    text += section(sum(sizes[0] for sizes in groups.values())) + ("\nNodeGroups:\n" if groups else "")
    for name, (ready, target, low, high, *state) in groups.items():
        sizes = f" cloudProviderTarget={target} (minSize={low}, maxSize={high})"
        text += f"  Name: {name}\n{section(ready, sizes, *state)}\n"
    return manifest("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text})


def event(pod_name, reason, message, first=5, last=0, count=2, namespace="shop"):
    return manifest(
        "Event",
        f"{pod_name}.{reason}",
        namespace,
        involvedObject={"kind": "Pod", "namespace": namespace, "name": pod_name, "uid": f"uid-{pod_name}"},
        source={"component": "cluster-autoscaler"},
        reason=reason,
        message=message,
        count=count,
        firstTimestamp=ago(first),
        lastTimestamp=ago(last),
    )


def declined(pod_name, reasons, **times):
    return event(pod_name, "NotTriggerScaleUp", f"pod didn't trigger scale-up: {reasons}", **times)


def asg(name, sizes=(0, 0, 10), zones=("eu-west-1a",), nodes=(), tags=None, labels=None, taints=(), kind="m5.xlarge"):
    """AWS's answers about one group. `sizes` is (min, target, max); `labels` and `taints` are the kubelet's."""
    all_tags = {"k8s.io/cluster-autoscaler/enabled": "true"} | (tags or {})
    group = {
        "AutoScalingGroupName": name,
        **dict(zip(("MinSize", "DesiredCapacity", "MaxSize"), sizes, strict=True)),
        "AvailabilityZones": list(zones),
        "Instances": [{"InstanceId": f"i-{member}", "LifecycleState": "InService"} for member in nodes],
        "LaunchTemplate": {"LaunchTemplateId": f"lt-{name}", "Version": "1"},
        "Tags": [{"Key": key, "Value": value} for key, value in all_tags.items()],
    }
    data = {"InstanceType": kind, "UserData": user_data_for(labels or {}, tuple(taints))}
    return {
        "AutoScalingGroups": [group],
        "LaunchTemplateVersions": [{"LaunchTemplateId": f"lt-{name}", "VersionNumber": 1, "LaunchTemplateData": data}],
        "InstanceTypes": [{"InstanceType": kind, "VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 16384}}],
    }


def flatten(items):
    return [entry for item in items for entry in (flatten(item) if isinstance(item, list | tuple) else [item])]


def objects(*items):
    decoder = ObjectDecoder()
    return [decoder.decode(plain_json(item)) for item in flatten(items)]


def frame(*items, cloud=(), log=None, at=NOW, **fields):
    state = AwsReplies()
    for answer in cloud:
        state = state.merged(decode_as(AwsReplies, json.dumps(answer).encode()))
    records = None if log is None else tuple(read_log(log, at))
    return Frame(at, ClusterState(objects(*items)), records, replies=state, **fields)


def context(*items, version=None, **fields):
    return build_context(frame(*items, **fields), Memory(), Options(autoscaler_version=version))


def explain(*items, version=None, **fields):
    return analyse(frame(*items, **fields), Memory(), Options(autoscaler_version=version))[0]


def explain_all(frames):
    memory, analyses = Memory(), []
    for one in frames:
        analysis, memory = analyse(one, memory, Options())
        analyses.append(analysis)
    return analyses
