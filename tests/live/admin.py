"""Sets up and clears a test cluster. Objects are plain dicts, as the API sends them."""

import json
from datetime import UTC, datetime

import urllib3
import yaml

from tests.live.processes import wait_until

# Owners come before what they own.
_SWEPT_KINDS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"), "apps/v1"),
    "Job": "batch/v1",
    **dict.fromkeys(("ReplicationController", "Pod", "PersistentVolumeClaim", "Node", "Event"), "v1"),
}
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


class ApiError(Exception):
    pass


class Admin:
    def __init__(self, url, token, certificate):
        self.url, self.token = url, token
        self._pool = urllib3.PoolManager(ca_certs=str(certificate), timeout=120, maxsize=16, retries=1)
        self._resources = {}
        self._applied = set()

    def send(self, method, path, body=None, content_type="application/json"):
        """The response, whatever its status."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body, default=str)
        return self._pool.request(method, self.url + path, body=data, headers=headers)

    def request(self, method, path, body=None, content_type="application/json"):
        response = self.send(method, path, body, content_type)
        if response.status >= 400:
            raise ApiError(f"{method} {path}: {response.status} {response.data.decode()}")
        return response.json()

    def path(self, api_version, kind, namespace="", name=""):
        prefix = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", prefix)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        resource = self._resources[api_version, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{prefix}{scope}/{resource['name']}/{name}".rstrip("/")

    def path_of(self, item):
        metadata = item["metadata"]
        return self.path(item["apiVersion"], item["kind"], metadata.get("namespace", "default"), metadata["name"])

    def apply(self, manifest, keep=False):
        """Server-side apply of a dict, a list of them, or YAML text. Returns the last object as stored.

        A missing namespace is created, and a `status` is set too. `clean()` leaves what is applied with `keep`.
        """
        if isinstance(manifest, str):
            manifest = filter(None, yaml.safe_load_all(manifest))
        for item in [manifest] if isinstance(manifest, dict) else manifest:
            if namespace := item["metadata"].get("namespace"):
                self.send("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            path = self.path_of(item)
            query = "?fieldManager=tests&force=true&fieldValidation=Strict"
            stored = self.request("PATCH", path + query, item, "application/apply-patch+yaml")
            if item.get("status"):
                stored = self.patch(stored, {"status": item["status"]}, "/status")
            if not keep and item["kind"] != "Namespace":
                self._applied.add(path)
        return stored

    def get(self, item):
        return self.request("GET", self.path_of(item))

    def patch(self, item, change, subresource=""):
        return self.request("PATCH", self.path_of(item) + subresource, change, "application/strategic-merge-patch+json")

    def delete(self, item):
        self.request("DELETE", self.path_of(item), _AT_ONCE)

    def list(self, kind, api_version="v1", namespace="", selector=""):
        listing = self.request("GET", f"{self.path(api_version, kind, namespace)}?labelSelector={selector}")
        return [{"apiVersion": api_version, "kind": kind, **item} for item in listing["items"]]

    def token_for(self, namespace, service_account):
        path = self.path("v1", "ServiceAccount", namespace, service_account) + "/token"
        return self.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def create_node(self, name, **options):
        return self.apply(node(name, **options))

    def create_deployment(self, name, **options):
        return self.apply(deployment(name, **options))

    def wait_for_pods(self, app, bound=0, unschedulable=0):
        """Waits for the scheduler's word on the pods labelled `app`, and returns them."""

        def settled():
            pods = self.list("Pod", selector=f"app={app}")
            counts = (len(pods), sum("nodeName" in pod["spec"] for pod in pods), sum(map(is_unschedulable, pods)))
            return counts == (bound + unschedulable, bound, unschedulable) and [pods]

        return wait_until(settled, f"{bound} bound and {unschedulable} unschedulable pods of {app}")[0]

    def clean(self):
        """Removes workloads, nodes, events and all that was applied. Namespaces stay, since they are slow to go."""
        while self._applied:
            self.send("DELETE", self._applied.pop(), _AT_ONCE)
        wait_until(lambda: not self._sweep(), "the cluster to be empty")

    def _sweep(self):
        found = False
        for kind, api_version in _SWEPT_KINDS.items():
            for namespace in {item["metadata"].get("namespace", "") for item in self.list(kind, api_version)}:
                self.send("DELETE", self.path(api_version, kind, namespace), _AT_ONCE)
                found = True
        return found


def is_unschedulable(pod):
    return any(condition.get("reason") == "Unschedulable" for condition in pod["status"].get("conditions", []))


def node(name, cpu="4", memory="16Gi", zone="us-west-2a", labels=(), taints=(), resources=(), kubelet_port=None):
    """A Ready node. It has an address only with `kubelet_port`, where the test serves logs in a kubelet's place."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    capacity = {"cpu": cpu, "memory": memory, "pods": "110", **dict(resources)}
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now}
    status = {"capacity": capacity, "allocatable": capacity, "conditions": [ready]}
    if kubelet_port:
        status["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
        status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": kubelet_port}}
    usual = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**usual, "topology.kubernetes.io/zone": zone, **dict(labels)}},
        "spec": {"taints": list(taints)},
        "status": status,
    }


def deployment(name, namespace="default", replicas=1, cpu="100m", memory="128Mi", **pod_spec):
    """Its pods are labelled `app=NAME`. Other keywords go into their spec, such as `nodeSelector`."""
    requests = {"cpu": cpu, "memory": memory}
    container = {"name": "app", "image": "example.invalid/app:1", "resources": {"requests": requests}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **pod_spec}},
        },
    }
