"""The lab's addresses, and the proof that nothing leaves it."""

import contextlib
import ipaddress
import json
import pathlib
import subprocess

RESOLV_CONF = pathlib.Path("/run/lab/resolv.conf")
HOSTS = pathlib.Path("/run/lab/hosts")
DNS_ADDRESS = "127.0.0.53"
PUBLIC_IPV4 = ipaddress.ip_network("11.0.0.0/25")
PUBLIC_IPV6 = ipaddress.ip_network("2a0f:11::/120")
UNROUTED = "11.0.0.200"


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def is_sealed():
    """Whether this is the lab, and loopback is its only live interface."""
    if not RESOLV_CONF.exists() or not RESOLV_CONF.samefile("/etc/resolv.conf"):
        return False
    live = [link["ifname"] for link in json.loads(ip("-json", "link")) if "UP" in link["flags"]]
    return live == ["lo"]


def has_ipv6():
    return pathlib.Path("/proc/net/if_inet6").exists()


@contextlib.contextmanager
def routed_here(address):
    """Delivers an address to the lab, so that a mock can hold it."""
    ip("route", "replace", "local", address, "dev", "lo", "table", "main")
    try:
        yield
    finally:
        ip("route", "del", "local", address, "dev", "lo", "table", "main")


@contextlib.contextmanager
def on_an_interface(address):
    """Makes an address the machine's own."""
    ip("address", "add", address, "dev", "lo")
    try:
        yield
    finally:
        ip("address", "del", ipaddress.ip_interface(address).with_prefixlen, "dev", "lo")


@contextlib.contextmanager
def with_mtu(size):
    before = json.loads(ip("-json", "link", "show", "lo"))[0]["mtu"]
    ip("link", "set", "lo", "mtu", str(size))
    try:
        yield
    finally:
        ip("link", "set", "lo", "mtu", str(before))


def without_new_link_local_addresses():
    mode = pathlib.Path("/proc/sys/net/ipv6/conf/default/addr_gen_mode")
    return rewritten(mode, "1") if has_ipv6() else contextlib.nullcontext()


@contextlib.contextmanager
def rewritten(path, text):
    """Changes a file in place, which the bind mounts of RESOLV_CONF and HOSTS need."""
    before = path.read_text()
    path.write_text(text)
    try:
        yield
    finally:
        path.write_text(before)
