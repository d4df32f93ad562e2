"""What the tests of live reading put in a cluster, and the collector that they watch it with."""

from dataclasses import replace
from datetime import UTC, datetime

from decisions.sources import live
from decisions.sources.snapshot import SnapshotCache
from tests.live.admin import Admin
from tests.live.processes import wait_until

STATUS = """time: {at:%Y-%m-%d %H:%M:%S.%f} +0000 UTC
autoscalerStatus: Running
clusterWide:
  health:
    status: Healthy
  scaleUp:
    status: NoActivity
  scaleDown:
    status: NoCandidates
nodeGroups:
- name: general
  health:
    status: Healthy
    cloudProviderTarget: 1
    minSize: 0
    maxSize: 10
  scaleUp:
    status: NoActivity
  scaleDown:
    status: NoCandidates
"""


class Watcher:
    """Keeps what a collection returns, as the database does."""

    def __init__(self, kubeconfig):
        self.connection = live.Connection(kubeconfig=str(kubeconfig), aws=False)
        self.cursors = self.snapshot = None

    def change(self, **fields):
        self.connection = replace(self.connection, **fields)

    def collect(self, now=None, new_process=False):
        if new_process:
            live._snapshots = SnapshotCache()
        collection = live.collect(self.connection, now or datetime.now(UTC), self.cursors, lambda: self.snapshot)
        self.cursors, self.snapshot = collection.cursors, collection.snapshot or self.snapshot
        return collection


def manifest(kind, name, namespace=None, api_version="v1", **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def pod(name, cpu="100m", **spec):
    container = {"name": "app", "image": "example.invalid/app:1", "resources": {"requests": {"cpu": cpu}}}
    container["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    return manifest("Pod", name, "shop", spec={"containers": [container], **spec})


def pod_names(collection):
    return sorted(name for _, name in collection.frame.cluster.pods)


def gaps(collection, source):
    return [gap.text for gap in collection.frame.gaps if gap.source == source]


def account(control_plane, rules):
    """The kubeconfig of a new service account with these cluster-wide rules."""
    admin, rbac = control_plane.admin, "rbac.authorization.k8s.io"
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "limited"}
    subjects = [{"kind": "ServiceAccount", "name": "limited", "namespace": "default"}]
    admin.apply(manifest("ServiceAccount", "limited", "default"))
    admin.apply(manifest("ClusterRole", "limited", api_version=f"{rbac}/v1", rules=rules))
    admin.apply(manifest("ClusterRoleBinding", "limited", api_version=f"{rbac}/v1", roleRef=role, subjects=subjects))
    token = admin.token_for("default", "limited")
    reader = Admin(admin.url, token, control_plane.api_server.certificate)
    wait_until(lambda: reader.send("GET", f"/api/v1/{rules[0]['resources'][0]}").status == 200)
    return control_plane.api_server.kubeconfig("limited", token)


class Autoscaler:
    """The objects that a real one would keep, with its log on a stand-in kubelet."""

    def __init__(self, admin, kubelet):
        self.admin, self.logs, self.pods = admin, kubelet.logs, {}
        labels = {"eks.amazonaws.com/nodegroup": "general"}
        admin.create_node("node-1", kubelet_port=kubelet.server_port, labels=labels)

    def start(self, name, *flags, leads=True):
        image = "example.invalid/cluster-autoscaler:v1.30.5"
        container = {"name": "main", "image": image, "command": ["./cluster-autoscaler", *(flags or ["--v=4"])]}
        sidecar = {"name": "sidecar", "image": "example.invalid/sidecar:1"}
        spec = {"nodeName": "node-1", "containers": [sidecar, container]}
        self.pods[name] = self.admin.apply(manifest("Pod", name, "kube-system", spec=spec))
        self._report(name)
        if leads:
            self.lead(name)
        return self.logs[name]

    def restart(self, name):
        self.logs[name].restart()
        self._report(name)

    def lead(self, name):
        now = datetime.now(UTC)
        spec = {"holderIdentity": name, "leaseDurationSeconds": 15, "renewTime": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}"}
        self.admin.apply(manifest("Lease", "cluster-autoscaler", "kube-system", "coordination.k8s.io/v1", spec=spec))
        data = {"status": STATUS.format(at=now)}
        self.admin.apply(manifest("ConfigMap", "cluster-autoscaler-status", "kube-system", data=data))

    def _report(self, name):
        container = {"name": "main", "image": "", "imageID": "", "ready": True, "state": {"running": {}}}
        status = {"phase": "Running", "containerStatuses": [container | {"restartCount": self.logs[name].restarts}]}
        self.admin.patch(self.pods[name], {"status": status}, "/status")
