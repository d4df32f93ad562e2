"""A real Kubernetes control plane on loopback, with no kubelets."""

import json
import secrets
from contextlib import ExitStack
from functools import cached_property

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.live.admin import Admin
from tests.live.processes import ROOT, Process, answers, find_program, free_port, wait_until

# With no kubelet to report, these would taint every node, or keep pods and volumes from going.
_PLUGINS_OFF = "TaintNodesByCondition,ServiceAccount,StorageObjectInUseProtection"
_CONTROLLERS = (
    "daemonset,deployment,disruption,garbagecollector,job,namespace,persistentvolume-binder,"
    "podgc,replicaset,replicationcontroller,statefulset"
)


class Etcd(Process):
    def __init__(self):
        self.url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        super().__init__(
            [
                *(find_program("etcd"), "--data-dir=data", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
                *(f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"),
                *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            ],
            ready=lambda: answers(f"{self.url}/health"),
        )


class ApiServer(Process):
    def __init__(self, etcd_url):
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        super().__init__(
            [
                *(find_program("kube-apiserver"), f"--etcd-servers={etcd_url}", f"--secure-port={self.port}"),
                *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
                *("--cert-dir=.", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
                *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
                *(f"--service-account-issuer={self.url}", "--service-cluster-ip-range=10.96.0.0/16"),
                *(f"--disable-admission-plugins={_PLUGINS_OFF}", "--kubelet-preferred-address-types=InternalIP"),
                *("--allow-privileged", "--shutdown-watch-termination-grace-period=1s"),
            ]
        )
        self.certificate = self.folder / "apiserver.crt"
        self.admin = Admin(self.url, secrets.token_hex(16), self.certificate)
        (self.folder / "tokens.csv").write_text(f"{self.admin.token},admin,admin,system:masters\n")
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.folder / "accounts.key").write_bytes(key)

    def is_ready(self):
        try:
            paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
            return all(self.admin.send("GET", path).status == 200 for path in paths)
        except urllib3.exceptions.HTTPError:
            return False

    def kubeconfig(self, user, token):
        """Writes a kubeconfig whose one context is named `live`."""
        path = self.folder / f"{user}.kubeconfig"
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "live",
            "clusters": [{"name": "live", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "live", "context": {"cluster": "live", "user": user}}],
        }
        path.write_text(json.dumps(config))
        return path


class ControlPlane(ExitStack):
    """Entering starts `etcd` and `api_server`. `controller_manager` and `scheduler` wait for their `start()`."""

    def __enter__(self):
        self.etcd = self.enter_context(Etcd())
        self.api_server = self.enter_context(ApiServer(self.etcd.url))
        self.admin = self.api_server.admin
        self.admin_kubeconfig = self.api_server.kubeconfig("admin", self.admin.token)
        self.controller_manager = self._component("kube-controller-manager", f"--controllers={_CONTROLLERS}")
        self.scheduler = self._component("kube-scheduler")
        return self

    def _component(self, name, *options):
        common = ("--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")
        process = Process([find_program(name), f"--kubeconfig={self.admin_kubeconfig}", *common, *options])
        self.callback(process.close)
        return process

    @cached_property
    def reader_token(self):
        """For the service account of deploy/rbac.yaml, which has no other rights."""
        self.admin.apply((ROOT / "deploy/rbac.yaml").read_text(), keep=True)
        token = self.admin.token_for("whyscale", "whyscale")
        reader = Admin(self.api_server.url, token, self.api_server.certificate)
        paths = ("/api/v1/nodes", "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status")
        wait_until(lambda: all(reader.send("GET", path).status != 403 for path in paths), "the role to take effect")
        return token

    @cached_property
    def reader_kubeconfig(self):
        return self.api_server.kubeconfig("whyscale", self.reader_token)
