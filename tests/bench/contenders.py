"""How each proxy is set up for the benchmark: one core, an allowlist of one name, logging on, no cache."""

import dataclasses
import typing

from lab.servers import squid_files

PORT = 3128


@dataclasses.dataclass
class Contender:
    name: str
    program: str
    arguments: typing.Callable  # (config file) -> list
    config: str
    is_relay: bool = False
    needs_hosts_file: bool = False  # it has no DNS cache, and should not pay for that here


def all_contenders(programs, peers):
    postern = "network:\n  allow_domains: [origin.test]\n"
    haproxy = f"""
global
    nbthread 1
    maxconn 5000
    log stdout format raw local0
listen relay
    bind 127.0.0.1:{PORT}
    mode tcp
    log global
    option tcplog
    option splice-request
    option splice-response
    timeout connect 15s
    timeout client 1h
    timeout server 1h
    server origin 11.0.0.1:443
"""
    squid = f"""
http_port 127.0.0.1:{PORT}
acl allowed dstdomain -n origin.test
http_access allow allowed
http_access deny all
access_log stdio:access.log
max_filedescriptors 16384
{squid_files(peers)}"""
    tinyproxy = f"""
Listen 127.0.0.1
Port {PORT}
MaxClients 8192
Timeout 3600
LogLevel Connect
ConnectPort 443
Filter "allowed-names"
FilterDefaultDeny Yes
"""
    return [
        Contender("Postern", f"{programs}/postern-proxy", lambda file: ["--config", file], postern),
        Contender("floor", f"{programs}/bench-floor", lambda file: [str(PORT)], "", is_relay=True),
        Contender("HAProxy", f"{peers}/usr/sbin/haproxy", lambda file: ["-db", "-f", file], haproxy,
                  is_relay=True),
        Contender("Squid", f"{peers}/usr/sbin/squid", lambda file: ["-N", "-n", "bench", "-f", file], squid),
        Contender("tinyproxy", f"{peers}/usr/bin/tinyproxy", lambda file: ["-d", "-c", file], tinyproxy,
                  needs_hosts_file=True),
    ]
