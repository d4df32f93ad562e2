import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from decisions.alerts.guard import AllowList
from decisions.alerts.post import NoAnswer, Request, post
from tests.alerts.receiver import PATH, Receiver

LOCAL = AllowList.parse(["127.0.0.1"])


def send(url, allowed=LOCAL, seconds=5):
    return post(Request(url, b"{}"), allowed, seconds)


def test_the_query_stays_intact_and_a_login_becomes_a_header(receiver):
    assert send(receiver.url.replace("//", "//ann:p%40ss@")).status == 200
    [request] = receiver.requests
    assert (request.path, request.headers["Authorization"]) == (PATH, "Basic YW5uOnBAc3M=")
    assert request.headers["Host"] == f"127.0.0.1:{receiver.server_port}"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_refused_address_gets_no_socket(receiver, monkeypatch, host):
    with monkeypatch.context() as patch, pytest.raises(NoAnswer, match="WHYSCALE_ALERT_ALLOW"):
        patch.setattr(socket, "socket", lambda *_: pytest.fail("A socket was opened."))
        send(receiver.url.replace("127.0.0.1", host), AllowList())


def test_the_name_is_resolved_once_so_the_checked_address_is_the_one_used(receiver, monkeypatch):
    answers = [socket.getaddrinfo("127.0.0.1", receiver.server_port, type=socket.SOCK_STREAM)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers.pop())
    assert send("http://hooks.example/").status == 200


def test_a_redirect_is_not_followed(receiver):
    receiver.script = [(307, {"Location": receiver.url}, b"")]
    assert (send(receiver.url).status, len(receiver.requests)) == (307, 1)


@pytest.mark.parametrize("behaviour", ["hang", "drip"])
def test_one_deadline_covers_the_whole_attempt(receiver, behaviour):
    receiver.script = [behaviour]
    with pytest.raises(NoAnswer, match=r"No answer within 0\.2 s"):
        send(receiver.url, seconds=0.2)


def test_the_deadline_covers_the_resolver(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: released.wait(10) and [])
    with pytest.raises(NoAnswer, match="No answer within"):
        send("http://hooks.example/", seconds=0.1)
    released.set()


@pytest.mark.parametrize(
    ("body", "code"),
    [(b"channel_not_found", "channel_not_found"), (f"Cannot POST {PATH}".encode(), ""), (b"my_token", "")],
)
def test_only_a_bare_code_is_kept_of_an_answer(receiver, body, code):
    receiver.script = [(404, {}, body)]
    assert send(receiver.url + "&t=my_token").code == code


def test_failures_are_put_in_words(receiver):
    receiver.script = [f"SSH-2.0 {PATH}\r\n".encode(), b""]
    for url, words in (
        (receiver.url, "The receiver's answer is not HTTP."),
        (receiver.url, "The connection failed: the receiver closed it."),
        ("http://hooks.example/t0ps3cret", "The receiver's host name does not resolve."),
    ):
        with pytest.raises(NoAnswer) as caught:
            send(url)
        assert str(caught.value) == words


@pytest.fixture
def certificate(tmp_path):
    """With its key, for localhost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def test_tls_checks_the_certificate_and_keeps_the_deadline(certificate, monkeypatch):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate)
    with Receiver(server) as receiver:
        url = f"https://localhost:{receiver.server_port}/"
        with pytest.raises(NoAnswer, match="certificate"):
            send(url)
        monkeypatch.setattr("decisions.alerts.post._tls", lambda: ssl.create_default_context(cafile=certificate))
        with pytest.raises(NoAnswer, match="certificate"):
            send(url.replace("localhost", "127.0.0.1"))
        assert send(url).status == 200
        receiver.script = ["drip"]
        with pytest.raises(NoAnswer, match="No answer within"):
            send(url, seconds=0.3)
