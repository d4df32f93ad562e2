"""A small OpenID Connect provider on loopback. It logs in whoever `claims` describes, and checks PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "whyscale", "the-client-secret-of-these-tests-alone"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.only_in_id_token, self.logins = {}, {}, {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        return {"OIDC_ISSUER": self.url, "OIDC_CLIENT_ID": CLIENT_ID, "OIDC_CLIENT_SECRET": CLIENT_SECRET}


class _Handler(BaseHTTPRequestHandler):
    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/.well-known/openid-configuration":
            endpoints = {
                f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")
            }
            self.answer({"issuer": provider.url, "jwks_uri": f"{provider.url}/keys", **endpoints})
        elif address.path == "/authorization":
            code = secrets.token_hex()
            login = provider.logins[code] = dict(parse_qsl(address.query))
            self.answer(
                {}, 302, Location=f"{login['redirect_uri']}?{urlencode({'code': code, 'state': login['state']})}"
            )
        elif address.path == "/userinfo" and self.headers["Authorization"] == "Bearer the-access-token":
            self.answer(provider.claims)
        else:
            self.answer({}, 404)

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = provider.logins.pop(form["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if form["client_secret"] != CLIENT_SECRET or login.get("code_challenge") != challenge.decode():
            return self.answer({"error": "invalid_grant"}, 400)
        now = int(time.time())
        claims = {"iss": provider.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "sub": provider.claims["sub"]}
        id_token = jwt.encode(claims | provider.only_in_id_token, CLIENT_SECRET)
        return self.answer({"access_token": "the-access-token", "token_type": "Bearer", "id_token": id_token})
