import base64
import json
import tempfile
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from decisions.sources.kubernetes import api, credentials
from decisions.sources.kubernetes.credentials import load_credentials
from decisions.sources.live import IN_CLUSTER, Connection, UnreadableClusterError, current_context


@pytest.fixture
def kubeconfig(tmp_path):
    def write(user=None, name="prod", **cluster):
        config = {
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": "https://127.0.0.1:1", **cluster}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return write


@pytest.fixture
def plugin(kubeconfig):
    def connection(script, **fields):
        command = {"command": "sh", "args": ["-c", script], "env": [{"name": "WHO", "value": "me"}]}
        return Connection(kubeconfig=kubeconfig({"exec": command}), **fields)

    return connection


@pytest.fixture(scope="module")
def certificate_and_key():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    built = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return built.sign(key, hashes.SHA256()).public_bytes(pem), private


def test_the_first_file_names_the_current_context(kubeconfig, monkeypatch):
    assert current_context() is None
    monkeypatch.setenv("KUBECONFIG", f"/dev/null:{kubeconfig(name='one')}:{kubeconfig(name='two')}")
    assert current_context() == "one"
    assert load_credentials(Connection(context="two")).name == "two"
    with pytest.raises(UnreadableClusterError, match=r"no kube context 'three'\. The kubeconfig has: one, two"):
        load_credentials(Connection(context="three"))


def test_a_pod_falls_back_to_its_service_account(tmp_path, monkeypatch, certificate_and_key):
    with pytest.raises(UnreadableClusterError, match="only inside a pod"):
        load_credentials(Connection(in_cluster=True))
    (tmp_path / "token").write_text("of-the-pod")
    (tmp_path / "ca.crt").write_bytes(certificate_and_key[0])
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    assert current_context() == IN_CLUSTER
    assert load_credentials(Connection()).authorization == "bearer of-the-pod"
    with pytest.raises(UnreadableClusterError, match="no kube context 'prod'"):
        load_credentials(Connection(context="prod"))


@pytest.mark.parametrize("text", ["users:\n- token: s3cret\n  : [", "- s3cret", "contexts: [s3cret]", "# s3cret"])
def test_a_broken_kubeconfig_is_named_and_not_quoted(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UnreadableClusterError) as raised:
        load_credentials(Connection(kubeconfig=str(tmp_path / "config")))
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"auth-provider": {"name": "oidc", "config": {"client-secret": "s3cret"}}}, "Expected key id-token"),
        ({"token": "s3cret", "client-certificate": "/no/such.crt"}, "File does not exist: /no/such.crt"),
        ({"client-certificate-data": "s3cret=="}, "certificate or key is malformed"),
        ({"token": "s3cret\nmore"}, "line break"),
    ],
)
def test_a_broken_user_is_named_and_not_quoted(kubeconfig, user, message):
    with pytest.raises(UnreadableClusterError, match=message) as raised:
        load_credentials(Connection(kubeconfig=kubeconfig(user)))
    assert "s3cret" not in str(raised.value)


def test_embedded_keys_leave_no_file_behind(kubeconfig, certificate_and_key, tmp_path, monkeypatch):
    certificate, key = (base64.b64encode(pem).decode() for pem in certificate_and_key)
    user = {"client-certificate-data": certificate, "client-key-data": key}
    path = kubeconfig(user, **{"certificate-authority-data": certificate})
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    assert load_credentials(Connection(kubeconfig=path)).tls.cert_store_stats()["x509"] == 1
    assert list((tmp_path / "temporary").iterdir()) == []


def test_a_plugin_runs_again_only_when_its_token_is_about_to_expire(plugin, tmp_path, monkeypatch):
    answer = '{\\"status\\": {\\"token\\": \\"$WHO\\", \\"expirationTimestamp\\": \\"2100-01-01T00:00:00Z\\"}}'
    connection = plugin(f'echo run >> {tmp_path}/runs; echo "{answer}"')
    api.Api(connection)
    api.Api(connection)
    assert (tmp_path / "runs").read_text() == "run\n"
    monkeypatch.setattr(time, "time", lambda: datetime(2099, 12, 31, 23, 59, 30, tzinfo=UTC).timestamp())
    api.Api(connection)
    assert (tmp_path / "runs").read_text() == "run\nrun\n"
    assert load_credentials(connection).authorization == "Bearer me"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("sleep 60 & sleep 60", r"gave no answer in 0\.5 s"),
        ("echo 'Token has expired' >&2; exit 3", "failed with status 3: Token has expired"),
        ("echo '[]'", "neither a token nor a certificate"),
    ],
)
def test_a_failing_plugin_is_named(plugin, script, message):
    with pytest.raises(UnreadableClusterError, match=message):
        load_credentials(plugin(script, timeout=0.5))


def test_a_missing_plugin_is_named(kubeconfig):
    with pytest.raises(UnreadableClusterError, match="`no-such-plugin` cannot be run"):
        load_credentials(Connection(kubeconfig=kubeconfig({"exec": {"command": "no-such-plugin"}})))


@pytest.mark.parametrize("as_file", [False, True])
def test_a_plugin_is_told_the_authority(kubeconfig, tmp_path, certificate_and_key, as_file):
    data = base64.b64encode(certificate_and_key[0]).decode()
    (tmp_path / "ca.crt").write_bytes(certificate_and_key[0])
    authority = {"certificate-authority": "ca.crt"} if as_file else {"certificate-authority-data": data}
    script = f"""printf %s "$KUBERNETES_EXEC_INFO" > {tmp_path}/told; echo '{{"status": {{"token": "t"}}}}'"""
    user = {"exec": {"command": "sh", "args": ["-c", script], "provideClusterInfo": True}}
    load_credentials(Connection(kubeconfig=kubeconfig(user, **authority)))
    told = json.loads((tmp_path / "told").read_text())["spec"]["cluster"]
    assert told == {"server": "https://127.0.0.1:1", "certificate-authority-data": data, "config": None}


@pytest.mark.parametrize("url", ["ftp://me:s3cret@127.0.0.1", "me:s3cret@127.0.0.1:1", "http://me:s3cret@127.0.0.1:x"])
def test_a_bad_proxy_url_is_named_and_not_quoted(kubeconfig, url):
    with pytest.raises(UnreadableClusterError, match="proxy-url is not a URL") as raised:
        load_credentials(Connection(kubeconfig=kubeconfig(**{"proxy-url": url})))
    assert "s3cret" not in str(raised.value)
