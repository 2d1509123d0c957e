"""A web server for real clients: static files over HTTP and HTTPS, under a certificate authority of its own."""

import collections
import http.server
import socketserver
import ssl
import subprocess
import threading

Request = collections.namedtuple("Request", "host path")


class Authority:
    """Makes ca.pem, and a certificate that it has signed for `names`."""

    def __init__(self, folder, names):
        def request(name, *options):
            subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                            "-nodes", "-days", "2", "-subj", f"/CN=lab {name}", "-keyout", f"{name}.key",
                            "-out", f"{name}.pem", *options], cwd=folder, check=True, capture_output=True)

        request("ca", "-addext", "keyUsage=critical,keyCertSign")
        request("site", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
                "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names))
        self.file = folder / "ca.pem"
        self.site_file = folder / "site.pem"
        self.site_key = folder / "site.key"
        self.context = self.new_context()

    def new_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.site_file, self.site_key)
        return context


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def parse_request(self):
        """False if the request is dealt with, also by one of the site's routes."""
        if not super().parse_request():
            return False
        routes = [route for prefix, route in self.server.site.routes.items() if self.path.startswith(prefix)]
        if routes:
            self.server.site.requests.append(Request(self.headers["Host"], self.path))
            routes[0](self)
        return not routes

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        return b"".join(iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b""))

    def answer(self, status, body=b"", fields={}):
        self.send_response(status)
        for name, value in {**fields, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def send_head(self):
        self.server.site.requests.append(Request(self.headers["Host"], self.path))
        return super().send_head()

    def do_PUT(self):
        self.server.site.uploads[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512

    def __init__(self, site, address, context):
        super().__init__(address, Handler)
        self.site, self.context = site, context
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, request, client_address):
        try:
            with self.context.wrap_socket(request, server_side=True) if self.context else request as stream:
                Handler(stream, client_address, self, directory=self.site.folder)
        except OSError:
            pass  # clients hang up when they please


class Site:
    def __init__(self, folder, address, authority):
        self.folder = folder
        self.requests = []
        self.uploads = {}
        self.routes = {}  # by the start of a path: a function that gets the handler
        self._servers = [Server(self, (address, 80), None), Server(self, (address, 443), authority.context)]

    def put(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
