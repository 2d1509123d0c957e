"""How each proxy is set up for the benchmark: one core, a short allowlist, logging on, no cache."""

import dataclasses
import typing

from lab.servers import squid_files

PORTS = {"Postern": 3128, "floor": 3130, "HAProxy": 3132, "Squid": 3134, "tinyproxy": 3136, "baseline": 3138,
         "mitmproxy": 3140}
ADDRESSES = {"origin.test": "11.0.0.1", "registry.test": "11.0.0.2"}
NAMES = list(ADDRESSES)


@dataclasses.dataclass
class Contender:
    name: str
    port: int
    program: str
    arguments: typing.Callable  # (config file) -> list
    config: str
    is_relay: bool = False
    needs_hosts_file: bool = False  # it has no DNS cache, and should not pay for that here
    prepare: typing.Callable = lambda folder: None  # makes its other files


def postern(programs, name="Postern", port=PORTS["Postern"], rules=10):
    """Half of the rules that are not needed are wildcards."""
    names = NAMES + [('"*.{}"' if number % 2 else "{}").format(f"host{number}.zone{number % 997}.test")
                     for number in range(rules - len(NAMES))]
    return Contender(name, port, f"{programs}/postern-proxy",
                     lambda file: ["--config", file, "--listen", f"127.0.0.1:{port}"],
                     "network:\n  allow_domains:\n" + "".join(f"    - {each}\n" for each in names))


def all_contenders(programs, peers):
    haproxy = f"""
global
    nbthread 1
    maxconn 5000
    log stdout format raw local0
defaults
    mode tcp
    log global
    option tcplog
    option splice-request
    option splice-response
    timeout connect 15s
    timeout client 1h
    timeout server 1h
listen plain
    bind 127.0.0.1:{PORTS["HAProxy"] + 1}
    server origin 11.0.0.1:80
listen tunnels
    bind 127.0.0.1:{PORTS["HAProxy"]}
    server origin 11.0.0.1:443
"""
    squid = f"""
http_port 127.0.0.1:{PORTS["Squid"]}
acl allowed dstdomain -n {" ".join(NAMES)}
http_access allow allowed
http_access deny all
access_log stdio:access.log
max_filedescriptors 16384
{squid_files(peers)}"""
    tinyproxy = f"""
Listen 127.0.0.1
Port {PORTS["tinyproxy"]}
MaxClients 8192
Timeout 3600
LogLevel Connect
ConnectPort 443
Filter "allowed-names"
FilterDefaultDeny Yes
"""

    def peer(name, *details, **traits):
        return Contender(name, PORTS[name], *details, **traits)

    return [
        postern(programs),
        peer("floor", f"{programs}/bench-floor", lambda file: [str(PORTS["floor"])], ""),
        peer("HAProxy", f"{peers}/usr/sbin/haproxy", lambda file: ["-db", "-f", file], haproxy, is_relay=True),
        peer("Squid", f"{peers}/usr/sbin/squid", lambda file: ["-N", "-n", "bench", "-f", file], squid),
        peer("tinyproxy", f"{peers}/usr/bin/tinyproxy", lambda file: ["-d", "-c", file], tinyproxy,
             needs_hosts_file=True),
    ]
