"""A small cluster that runs many short Jobs, for the storage benchmark and its tests."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta

from decisions.cluster.decode import ObjectDecoder
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Frame, Source
from decisions.sources import live

ZONE = "topology.kubernetes.io/zone"
NODES = 20
NAMESPACES = ("etl", "ci", "ml-training", "billing")
TASKS = ("export-orders", "resize-images", "score-model", "run-tests", "send-invoices")
# Most fit every group, some fit none, and some need a pool that does not exist.
SHAPES = [("500m", {})] * 4 + [("2", {})] * 4 + [("64", {}), ("500m", {"nodeSelector": {"pool": "gpu"}})]


def stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


class JobChurn:
    """Each Job has its own name, uid and labels. Its pod is seen pending once or twice, and then runs or is deleted."""

    def __init__(self, groups, jobs_per_collection, seed=1):
        self.random, self.rate = random.Random(seed), jobs_per_collection
        self.now = datetime(2026, 11, 2, 9, tzinfo=UTC)
        self.jobs = []
        self.nodes = [f"ip-10-0-{100 + n}-{200 + n}.eu-west-1.compute.internal" for n in range(max(NODES, groups))]
        self.fixed = [self.decode(item) for n in range(len(self.nodes)) for item in self.full_node(n, n % groups)]

    def decode(self, item):
        return ObjectDecoder().decode(json.dumps({"apiVersion": "v1"} | item).encode())

    def full_node(self, number, group):
        name, zone, then = self.nodes[number], "eu-west-1" + "abc"[group % 3], stamp(self.now - timedelta(days=1))
        room = {"cpu": "8", "memory": "32Gi", "pods": "110"}
        labels = {"kubernetes.io/hostname": name, ZONE: zone, "eks.amazonaws.com/nodegroup": f"general-{group}"}
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": then}
        yield {
            "kind": "Node",
            "metadata": {"name": name, "creationTimestamp": then, "labels": labels},
            "spec": {"providerID": f"aws:///{zone}/i-{number:017x}"},
            "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
        }
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
        yield {
            "kind": "Pod",
            "metadata": {"name": f"web-{number}", "namespace": "shop", "ownerReferences": [owner]},
            "spec": {"nodeName": name, "containers": [{"name": "web", "resources": {"requests": {"cpu": "7800m"}}}]},
            "status": {"phase": "Running"},
        }

    def new_job(self):
        pick = self.random
        uid, pod_uid = (str(uuid.UUID(int=pick.getrandbits(128))) for _ in range(2))
        name, (cpu, spec) = f"{pick.choice(TASKS)}-{pick.getrandbits(32):08x}", pick.choice(SHAPES)
        created = stamp(self.now - timedelta(seconds=pick.randint(1, 14)))
        labels = {"job-name": name, "batch.kubernetes.io/job-name": name, "batch.kubernetes.io/controller-uid": uid}
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
        refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": created}
        message = f"0/{len(self.nodes)} nodes are available: {len(self.nodes)} Insufficient cpu."
        pod = {
            "kind": "Pod",
            "metadata": {"name": f"{name}-{pick.getrandbits(20):05x}", "namespace": pick.choice(NAMESPACES)}
            | {"uid": pod_uid, "creationTimestamp": created, "labels": labels, "ownerReferences": [owner]},
            "spec": {
                "containers": [{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}],
                **spec,
            },
            "status": {"phase": "Pending", "conditions": [refused | {"message": message}]},
        }
        return {"pod": pod, "waits": pick.randint(1, 2), "fits": cpu != "64" and not spec}

    def advance(self):
        for job in self.jobs:
            job["waits"] -= 1
            if job["waits"] == 0 and job["fits"]:
                bound = stamp(self.now - timedelta(seconds=self.random.randint(1, 14)))
                condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": bound}
                job["pod"]["spec"]["nodeName"] = self.random.choice(self.nodes)
                job["pod"]["status"] = {"phase": "Running", "conditions": [condition]}
        self.jobs = [job for job in self.jobs if job["waits"] > (-1 if job["fits"] else 0)]
        # Arrivals are irregular, so that the number of pending pods changes with most collections.
        self.jobs += [self.new_job() for _ in range(100) if self.random.random() < self.rate / 100]

    def frame(self):
        objects = [*self.fixed, *(self.decode(job["pod"]) for job in self.jobs)]
        return Frame(self.now, ClusterState(objects, ("Event", "ConfigMap", "DaemonSet")))

    def collect(self, _connection, _now, cursors, _load_snapshot):
        self.advance()
        frame = self.frame()
        snapshot = None if cursors else live.snapshot_of(frame)
        return live.Collection(frame, frozenset({Source.CLUSTER, Source.EVENTS}), b"cursors", snapshot)
