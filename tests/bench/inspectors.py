"""How each proxy is set up to open TLS, set Authorization and verify the origin, and how that origin is."""

import json
import shutil
import subprocess

from bench.contenders import PORTS, Contender
from lab.servers import Server, squid_files

ADDRESSES = {"http1.test": "11.0.0.1", "http2.test": "11.0.0.2", "events.test": "11.0.0.3"}
PLACEHOLDER, SECRET = "sk-placeholder-0123456789abcdef", "sk-the-real-key-fedcba9876543210"


def start_nginx(packages, folder):
    """It speaks only HTTP/1.1 as http1.test, and offers HTTP/2 as http2.test."""
    (folder / "nginx.conf").write_text(f"""
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 1000000; ssl_protocols TLSv1.3;
    {"".join(f"{name}_temp_path .; " for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))}
    server {{
        listen {ADDRESSES["http1.test"]}:443 ssl; listen {ADDRESSES["http2.test"]}:443 ssl http2;
        ssl_certificate site.pem; ssl_certificate_key site.key; root .;
        if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}
    }}
}}""")
    with open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as setting:  # of the lab's own network
        setting.write("0")
    return Server(folder, (ADDRESSES["http1.test"], 443),
                  [packages / "tls-peers/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])


def postern(programs, name="Postern"):
    secret = {"name": "KEY", "value": "$KEY", "hosts": list(ADDRESSES), "placeholder": PLACEHOLDER}
    rules = [{"host": host, "allow": ["read", "POST /v1/*/messages"], "deny": ["* /admin/**"]} for host in ADDRESSES]
    return Contender(name, PORTS[name], f"{programs}/postern-proxy", lambda file: [
        "--config", file, "--listen", f"127.0.0.1:{PORTS[name]}", "--ca-output", "authority.pem"],
        json.dumps({"network": {"secrets": [secret], "requests": rules}}))


def all_inspectors(programs, packages, lab):
    """`lab` has the lab's authority, under which the peers play the origin."""
    def prepare(folder):
        shutil.copy(lab / "ca.pem", folder / "authority.pem")
        (folder / "site.pem").write_text((lab / "site.pem").read_text() + (lab / "site.key").read_text())
        (folder / "mitmproxy-ca.pem").write_text((lab / "ca.key").read_text() + (lab / "ca.pem").read_text())

    def prepare_squid(folder):
        prepare(folder)
        subprocess.run([certgen, "-c", "-s", folder / "certificates", "-M", "4MB"], check=True, capture_output=True)

    certgen = packages / "tls-peers/usr/lib/squid/security_file_certgen"
    haproxy = f"""
global
    nbthread 1
    maxconn 5000
defaults
    mode http
    http-reuse always
    timeout connect 15s
    timeout client 1h
    timeout server 1h
frontend clients
    bind 127.0.0.1:{PORTS["HAProxy"]} ssl crt site.pem alpn h2,http/1.1
    http-request set-header Authorization "Bearer {SECRET}"
    use_backend %[req.hdr(host)]
""" + "".join(f"""backend {name}
    server origin {address}:443 ssl verify required ca-file authority.pem verifyhost {name} alpn h2,http/1.1
""" for name, address in ADDRESSES.items())
    squid = f"""
http_port 127.0.0.1:{PORTS["Squid"]} ssl-bump tls-cert=mitmproxy-ca.pem
sslcrtd_program {certgen} -s certificates -M 4MB
sslcrtd_children 1
ssl_bump bump all
tls_outgoing_options cafile=authority.pem
acl allowed dstdomain -n {" ".join(ADDRESSES)}
http_access allow allowed
http_access deny all
request_header_access Authorization deny all
request_header_add Authorization "Bearer {SECRET}" all
access_log stdio:access.log
{squid_files(packages / "tls-peers")}"""
    mitmproxy = ["--listen-host", "127.0.0.1", "--listen-port", str(PORTS["mitmproxy"]), "--set", "confdir=.",
                 "--set", "ssl_verify_upstream_trusted_ca=authority.pem", "--set", "connection_strategy=lazy",
                 "--scripts", "addon.py"]
    addon = f"""def requestheaders(flow):
    flow.request.headers["Authorization"] = "Bearer {SECRET}"
def responseheaders(flow):
    flow.response.stream = True
"""
    return [
        postern(programs),
        Contender("HAProxy", PORTS["HAProxy"], f"{packages}/peers/usr/sbin/haproxy", lambda file: ["-db", "-f", file],
                  haproxy, is_relay=True, prepare=prepare),
        Contender("Squid", PORTS["Squid"], f"{packages}/tls-peers/usr/sbin/squid",
                  lambda file: ["-N", "-n", "bench", "-f", file], squid, prepare=prepare_squid),
        Contender("mitmproxy", PORTS["mitmproxy"], f"{packages}/mitmproxy/bin/mitmdump", lambda file: mitmproxy, "",
                  prepare=lambda folder: (prepare(folder), (folder / "addon.py").write_text(addon))),
    ]
