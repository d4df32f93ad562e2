"""Evidence about an autoscaler, built through the real decoders. Times are in seconds from START."""

from datetime import timedelta
from pathlib import Path

from decisions.cluster.decode import ObjectDecoder, decode_as, plain_json
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import read_log
from decisions.cluster_autoscaler.observed import MessageHistory, observe
from decisions.diagnosis.context_builder import context_with
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.wording.verdicts import verdict_of
from decisions.providers.aws.replies import AwsReplies
from tests.factories import START

RECORDINGS = Path(__file__).parents[2] / "dashboard" / "recordings"
IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.30.5"
DISCOVERY = "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/shop"


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(seconds):
    return at(seconds).isoformat().replace("+00:00", "Z")


def go_time(seconds):
    return f"{at(seconds):%Y-%m-%d %H:%M:%S}.000000123 +0000 UTC"


def line(seconds, message, severity="I"):
    return f"{severity}{at(seconds):%m%d %H:%M:%S.%f}       1 file.go:1] {message}"


def good_loop(seconds):
    return [line(seconds, "Starting main loop"), line(seconds, "No unschedulable pods")]


def pod_spec(*args, image=IMAGE, region="us-west-2"):
    command = ["./cluster-autoscaler", "--cloud-provider=aws", *args]
    env = [{"name": "AWS_REGION", "value": region}]
    return {"containers": [{"name": "cluster-autoscaler", "image": image, "command": command, "env": env}]}


def autoscaler_pod(*args, name="ca-7d-a", container=None, created=-3600, **spec):
    owner = {"kind": "ReplicaSet", "name": "ca-7d", "controller": True}
    metadata = {"name": name, "namespace": "kube-system", "labels": {"pod-template-hash": "7d"}}
    statuses = [{"name": "cluster-autoscaler", **(container or {"state": {"running": {}}})}]
    return {
        "kind": "Pod",
        "metadata": {**metadata, "ownerReferences": [owner], "creationTimestamp": stamp(created)},
        "spec": {**pod_spec(*args, **spec), "nodeName": "system-1"},
        "status": {"phase": "Running", "containerStatuses": statuses},
    }


def deployment(replicas):
    spec = {"replicas": replicas, "template": {"spec": pod_spec()}}
    return {"kind": "Deployment", "metadata": {"name": "ca", "namespace": "kube-system"}, "spec": spec}


def lease(renewed, holder="ca-7d-a"):
    spec = {"holderIdentity": holder, "renewTime": stamp(renewed), "leaseDurationSeconds": 15}
    return {"kind": "Lease", "metadata": {"name": "cluster-autoscaler", "namespace": "kube-system"}, "spec": spec}


def node(name="node-1", created=-3600, ready=True, provider_id=None, kubelet="v1.30.2", labels=None):
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": stamp(created)}
    return {
        "kind": "Node",
        "metadata": {"name": name, "creationTimestamp": stamp(created), "labels": labels or {}},
        "spec": {"providerID": f"aws:///us-west-2a/i-{name}" if provider_id is None else provider_id},
        "status": {"conditions": [condition], "nodeInfo": {"kubeletVersion": kubelet}},
    }


def event(seconds, reason, message, kind="ConfigMap", name="cluster-autoscaler-status", **more):
    return {
        "kind": "Event",
        "metadata": {"name": f"{name}.{reason}.{seconds}"},
        "involvedObject": {"kind": kind, "name": name, "namespace": "shop"},
        "reason": reason,
        "message": message,
        "lastTimestamp": stamp(seconds),
        **more,
    }


def config_map(text):
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    return {"kind": "ConfigMap", "metadata": metadata, "data": {"status": text}}


def status(seconds, cluster="Healthy", group="web", health="Healthy", scale_up="NoActivity", ready=1, target=1):
    def conditions(health, scale_up, counts):
        return f"  Health: {health} ({counts})\n  ScaleUp: {scale_up}\n  ScaleDown: NoCandidates (candidates=0)\n"

    text = f"Cluster-autoscaler status at {go_time(seconds)}:\nCluster-wide:\n"
    text += conditions(cluster, "NoActivity", f"ready=4 unready={6 * (cluster != 'Healthy')} registered=10")
    if group:
        counts = f"ready={ready} registered={ready} cloudProviderTarget={target} (minSize=0, maxSize=9)"
        text += f"\nNodeGroups:\n  Name: {group}\n" + conditions(health, scale_up, counts)
    return config_map(text)


def asg(instances=("node-1",), desired=None, **more):
    listed = [
        {"InstanceId": f"i-{name}", "AvailabilityZone": "us-west-2a", "LifecycleState": "InService"}
        for name in instances
    ]
    return {"AutoScalingGroupName": "web", "DesiredCapacity": desired or len(listed), "Instances": listed, **more}


def launch(seconds, instance="", error=None):
    return {
        "AutoScalingGroupName": "web",
        "Description": f"Launching a new EC2 instance: i-{instance}",
        "StartTime": stamp(seconds),
        "StatusCode": "Failed" if error else "Successful",
        "StatusMessage": error or "",
    }


def cluster_of(*objects):
    decoder = ObjectDecoder()
    return ClusterState(filter(None, (decoder.decode(plain_json(item)) for item in objects)))


def seen(*objects, now=0, log=None, groups=None, activities=(), previous=None, **fields):
    """A frame and what the autoscaler said in it."""
    when = None if now is None else at(now)
    records = None if log is None else tuple(read_log("\n".join(log), when))
    cloud = decode_as(AwsReplies, plain_json({"AutoScalingGroups": groups, "Activities": activities}))
    frame = Frame(when, cluster_of(*objects), records, replies=cloud, **fields)
    return frame, autoscaler_of(frame, previous)


def context_of(frame, autoscaler):
    return context_with(autoscaler, frame, Memory(), Options())


def worded(found, frame, autoscaler):
    return found and verdict_of(found, context_of(frame, autoscaler).wording)


def autoscaler_of(frame, previous=None):
    history = previous.history if previous else MessageHistory()
    return observe(frame.cluster, frame.log, frame.metrics, frame.at, history, cloud_provider=frame.cloud.provider)
