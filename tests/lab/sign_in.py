"""The real oauth2-proxy in front of a gateway, with a small OpenID provider that signs in whoever it is told."""

import base64
import http.server
import json
import pathlib
import socket
import subprocess
import threading
import time
import urllib.parse

from lab.peers import eventually

PROGRAM = pathlib.Path(__file__).parents[2] / "build/packages/oauth2-proxy/bin/oauth2-proxy"
PORT = 4180


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Provider(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        given, url = dict(urllib.parse.parse_qsl(query)), self.server.url
        if path == "/authorize":
            self.server.nonce = given.get("nonce")
            back = urllib.parse.urlencode({"code": "c", "state": given["state"]})
            self.answer({}, 302, Location=f"{given['redirect_uri']}?{back}")
        elif path == "/keys":
            modulus = subprocess.check_output(["openssl", "rsa", "-in", self.server.key, "-noout", "-modulus"])
            key = {"kty": "RSA", "e": "AQAB", "n": encoded(bytes.fromhex(modulus.decode().strip().split("=")[1]))}
            self.answer({"keys": [key]})
        else:
            self.answer({"issuer": url, "authorization_endpoint": f"{url}/authorize", "token_endpoint": f"{url}/token",
                         "jwks_uri": f"{url}/keys", "id_token_signing_alg_values_supported": ["RS256"]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        claims = {"iss": self.server.url, "aud": "postern", "sub": "1", "exp": int(time.time()) + 3600,
                  "email_verified": True, "nonce": self.server.nonce, **self.server.person}
        signed = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", self.server.key],
                                            input=signed.encode())
        self.answer({"access_token": "a", "token_type": "Bearer", "expires_in": 3600,
                     "id_token": f"{signed}.{encoded(signature)}"})

    def answer(self, body, status=200, **fields):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class SignInProxy:
    """With the flags that docs/teams.md gives."""

    url = f"http://127.0.0.1:{PORT}"

    def __init__(self, folder, gateway, token):
        self.provider = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Provider)
        self.provider.url, self.provider.key = f"http://127.0.0.1:{self.provider.server_port}", folder / "provider.key"
        subprocess.run(["openssl", "genrsa", "-out", self.provider.key, "2048"], check=True, capture_output=True)
        threading.Thread(target=self.provider.serve_forever, daemon=True).start()
        self.process = subprocess.Popen(
            [PROGRAM, "--provider=oidc", f"--oidc-issuer-url={self.provider.url}", "--client-id=postern",
             "--client-secret=made-up", f"--cookie-secret={'k' * 32}", "--cookie-secure=false", "--email-domain=*",
             f"--http-address=127.0.0.1:{PORT}", "--skip-provider-button", f"--upstream={gateway.url}/",
             "--api-route=^/v1/"], env={"OAUTH2_PROXY_BASIC_AUTH_PASSWORD": token}, stdout=subprocess.DEVNULL)
        eventually(self._listens)

    def _listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    def expect(self, email, *groups):
        self.provider.person = {"email": email, "groups": groups}

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.provider.shutdown()
        self.provider.server_close()
