"""A small OpenID Connect provider on loopback, which signs in whoever `person` describes."""

import json
import secrets
import threading
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID, CLIENT_SECRET = "careweb", "the client's secret"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.person, self.wrong_claims, self.challenges = {}, {}, {}
        self.userinfo = None  # Where it differs from what the ID token says.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def environment(self):
        names = ("CAREWEB_OIDC_ISSUER", "CAREWEB_OIDC_CLIENT_ID", "CAREWEB_OIDC_CLIENT_SECRET")
        return dict(zip(names, (self.issuer, CLIENT_ID, CLIENT_SECRET), strict=True))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, provider = urlsplit(self.path), self.server
        if address.path == "/authorization":
            asked, code = dict(parse_qsl(address.query)), secrets.token_hex()
            provider.challenges[code] = asked["code_challenge"]
            back = urlencode({"code": code, "state": asked["state"]})
            self.answer({}, 302, Location=f"{asked['redirect_uri']}?{back}")
        elif address.path == "/userinfo":
            self.answer(provider.userinfo or provider.person)
        elif address.path == "/keys":
            key = jwt.algorithms.ECAlgorithm.to_jwk(provider.key.public_key(), as_dict=True)
            self.answer({"keys": [key | {"kid": "one", "alg": "ES256"}]})
        else:
            ends = {
                f"{name}_endpoint": f"{provider.issuer}/{name}"
                for name in ("authorization", "token", "userinfo")
            }
            self.answer({"issuer": provider.issuer, "jwks_uri": f"{provider.issuer}/keys", **ends})

    def do_POST(self):
        provider = self.server
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (sent["client_secret"], proof) != (CLIENT_SECRET, provider.challenges.pop(sent["code"], None)):
            return self.answer({"error": "invalid_grant"}, 400)
        claims = {"iss": provider.issuer, "aud": CLIENT_ID, "exp": int(time.time()) + 60} | provider.person
        token = jwt.encode(claims | provider.wrong_claims, provider.key, "ES256", {"kid": "one"})
        return self.answer({"access_token": "opaque", "token_type": "Bearer", "id_token": token})

    def answer(self, content, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass
