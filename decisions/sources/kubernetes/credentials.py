"""Turns a Connection into an address, TLS settings and a token. The kubeconfig is never written."""

import base64
import binascii
import json
import os
import re
import signal
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from decisions.sources.bounded import within
from decisions.sources.connection import IN_CLUSTER, Connection, UnreadableClusterError
from decisions.sources.kubernetes.proxy import use_proxy

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Token files and certificates rotate without notice.
_RELOAD_SECONDS = 600
_EXPIRY_MARGIN_SECONDS = 60
_TOLD_TO_PLUGINS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
_SAFE_MESSAGE = re.compile(r"Expected key [\w-]+|Expected object with name \S+|File does not exist: \S+")


@dataclass(frozen=True, slots=True)
class Credentials:
    name: str
    configuration: Any = field(repr=False)
    """The client library's, for the address and the proxy."""
    tls: ssl.SSLContext
    authorization: str | None = field(repr=False)
    expires: float
    namespace: str = "default"
    """The kube context's own."""


def current_context(kubeconfig: str | None = None) -> str | None:
    """The current context's name, IN_CLUSTER in a pod that has none, or None."""
    return _current(_merged(kubeconfig)) or (IN_CLUSTER if _in_a_pod() else None)


def load_credentials(connection: Connection) -> Credentials:
    merged = None if connection.in_cluster else _merged(connection.kubeconfig)
    name = IN_CLUSTER if connection.in_cluster else connection.context or _current(merged)
    contexts = _contexts(merged) if merged else []
    if name in contexts:
        return _guarded(name, connection, merged)
    if name in (None, IN_CLUSTER) and not connection.kubeconfig and _in_a_pod():
        return _guarded(IN_CLUSTER, connection, None)
    if name == IN_CLUSTER:
        raise UnreadableClusterError("There is no service account token: in-cluster access works only inside a pod.")
    if connection.kubeconfig and merged is None:
        raise UnreadableClusterError(f"The kubeconfig {connection.kubeconfig} is missing or empty.")
    known = f"The kubeconfig has: {', '.join(contexts[:10])}." if contexts else "Set KUBECONFIG to your kubeconfig."
    raise UnreadableClusterError(f"There is no {f'kube context {name!r}' if name else 'current kube context'}. {known}")


def _in_a_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and (SERVICE_ACCOUNT / "token").is_file()


def _merged(kubeconfig: str | None) -> Any:
    names = (kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    try:
        paths = [path for path in (Path(name).expanduser() for name in names) if path.is_file() and path.stat().st_size]
    except (OSError, RuntimeError) as error:
        raise UnreadableClusterError(f"The kubeconfig cannot be read: {error}") from error
    if not paths:
        return None
    from kubernetes.config.kube_config import KubeConfigMerger

    joined = os.pathsep.join(map(str, paths))
    try:
        merged = KubeConfigMerger(joined)
        _contexts(merged)
    except Exception as error:
        # A YAML error quotes the file, which holds secrets.
        mark = getattr(error, "problem_mark", None)
        why = error.strerror if isinstance(error, OSError) else f"line {mark.line + 1} is not YAML" if mark else None
        raise UnreadableClusterError(f"The kubeconfig {joined} cannot be read: {why or 'it is malformed'}.") from None
    return merged


def _contexts(merged: Any) -> list[str]:
    return [str(context["name"]) for context in merged.config["contexts"].value]


def _current(merged: Any) -> str | None:
    # As in kubectl, the first file that names one wins. The library takes the last.
    names = (config.get("current-context") for config in merged.config_files.values()) if merged else ()
    return next((str(name) for name in names if name), None)


def _guarded(name: str, connection: Connection, merged: Any) -> Credentials:
    def load() -> Credentials:
        return _from_kubeconfig(name, merged, connection.timeout) if merged else _from_service_account()

    try:
        # The margin lets a plugin's own time limit, which has the better message, come first.
        return within(connection.timeout + 5, load)
    except UnreadableClusterError:
        raise
    except Exception as error:
        raise UnreadableClusterError(f"The credentials of {name!r} cannot be loaded: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    """The library's own messages quote whole entries of the kubeconfig, tokens and keys included."""
    if isinstance(error, TimeoutError):
        return "they took too long"
    if isinstance(error, ssl.SSLError | binascii.Error):
        return "a certificate or key is malformed"
    if isinstance(error, OSError):
        return f"{error.filename or 'a file'}: {error.strerror}"
    known = _SAFE_MESSAGE.search(str(error))
    return f"the kubeconfig is incomplete ({known[0]})" if known else "its entries are malformed or incomplete"


def _from_service_account() -> Credentials:
    from kubernetes.client import Configuration
    from kubernetes.config.incluster_config import InClusterConfigLoader

    configuration = Configuration()
    InClusterConfigLoader(str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(configuration)
    return _credentials(IN_CLUSTER, configuration, {}, None)


def _from_kubeconfig(name: str, merged: Any, timeout: float) -> Credentials:
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    config = merged.config
    context = config["contexts"].get_with_name(name)["context"].value
    cluster_entry = config["clusters"].get_with_name(context.get("cluster"))
    cluster = cluster_entry["cluster"].value
    if not cluster.get("server"):
        raise UnreadableClusterError(f"The kube context {name!r} names no server.")
    entry = config["users"].get_with_name(context.get("user"), safe=True)
    user: dict[str, Any] = {}
    if entry:
        user = entry.value["user"] = entry.value.get("user") or {}
    # Taken out of the library's sight, which would leave them in temporary files.
    pems = {key: base64.b64decode(data) for key, data in _take_embedded(cluster, user).items()}
    proxy_url = cluster.get("proxy-url")
    expires = None
    if plugin := user.pop("exec", None):
        told = None
        if plugin.get("provideClusterInfo"):
            told = _cluster_info(cluster, pems.get("certificate-authority"), Path(cluster_entry.path).parent)
        status = _run_plugin(plugin, told, Path(entry.path).absolute().parent, timeout)
        if status.get("token"):
            user["token"] = status["token"]
        else:
            pems["client-certificate"] = status["clientCertificateData"].encode()
            pems["client-key"] = status["clientKeyData"].encode()
        if status.get("expirationTimestamp"):
            expires = datetime.fromisoformat(status["expirationTimestamp"]).timestamp() - _EXPIRY_MARGIN_SECONDS
    cluster.pop("proxy-url", None)
    configuration = Configuration()
    KubeConfigLoader(config, name, _refuse_gcp_provider, config_base_path=None).load_and_set(configuration)
    credentials = _credentials(name, configuration, pems, expires, proxy_url)
    return replace(credentials, namespace=str(context.get("namespace") or "default"))


def _cluster_info(cluster: dict[str, Any], authority: bytes | None, folder: Path) -> dict[str, Any]:
    """ExecCredential's `spec.cluster`. It holds the authority as data, also where the kubeconfig names a file."""
    if not authority and cluster.get("certificate-authority"):
        authority = (folder / cluster["certificate-authority"]).read_bytes()
    extensions = {entry["name"]: entry["extension"] for entry in cluster.get("extensions") or ()}
    info = {key: cluster[key] for key in _TOLD_TO_PLUGINS if cluster.get(key)}
    if authority:
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    return info | {"config": extensions.get("client.authentication.k8s.io/exec")}


def _take_embedded(cluster: dict[str, Any], user: dict[str, Any]) -> dict[str, str]:
    holders = {"certificate-authority": cluster, "client-certificate": user, "client-key": user}
    return {key: data for key, holder in holders.items() if (data := holder.pop(f"{key}-data", None))}


def _refuse_gcp_provider() -> NoReturn:
    raise UnreadableClusterError("The kubeconfig uses the retired gcp auth provider. Use gke-gcloud-auth-plugin.")


def _credentials(
    name: str, configuration: Any, pems: dict[str, bytes], expires: float | None, proxy_url: str | None = None
) -> Credentials:
    def pem(key: str, path: str | None) -> bytes:
        return pems.get(key) or (Path(path).read_bytes() if path else b"")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := pem("certificate-authority", configuration.ssl_ca_cert):
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    else:
        tls.load_default_certs()
    if certificate := pem("client-certificate", configuration.cert_file):
        with tempfile.NamedTemporaryFile() as chain:
            chain.write(certificate + b"\n" + pem("client-key", configuration.key_file))
            chain.flush()
            tls.load_cert_chain(chain.name, password="")
    configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
    use_proxy(configuration, proxy_url, tls)
    authorization = (configuration.api_key.get("BearerToken") or "").strip() or None
    if authorization and not (authorization.isascii() and authorization.isprintable()):
        raise UnreadableClusterError(
            f"The token of {name!r} holds a line break or another character that cannot be sent."
        )
    return Credentials(name, configuration, tls, authorization, expires or time.time() + _RELOAD_SECONDS)


def _run_plugin(plugin: dict[str, Any], cluster: dict[str, Any] | None, folder: Path, timeout: float) -> dict[str, Any]:
    """The library's own runner has no time limit, and only logs a failure."""
    command = plugin["command"]
    spec: dict[str, Any] = {"interactive": False}
    if cluster:
        spec["cluster"] = cluster
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {entry["name"]: entry["value"] for entry in plugin.get("env") or ()}
    problem = f"The kubeconfig's credential plugin `{command}`"
    try:
        process = subprocess.Popen(
            [str(folder / command) if os.sep in command else command, *map(str, plugin.get("args") or ())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
            start_new_session=True,
        )
    except OSError as error:
        raise UnreadableClusterError(f"{problem} cannot be run: {error.strerror}. Install it on PATH.") from error
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise UnreadableClusterError(
                f"{problem} gave no answer in {timeout:g} s. If it waits for a login, run `kubectl get nodes` first."
            ) from None
    if process.returncode:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise UnreadableClusterError(f"{problem} failed with status {process.returncode}: {last_line}")
    try:
        status: dict[str, Any] = json.loads(output)["status"]
        if status.get("token") or (status["clientCertificateData"] and status["clientKeyData"]):
            return status
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise UnreadableClusterError(f"{problem} printed neither a token nor a certificate.")
