"""Times pods with and without Postern on a real cluster. tests/bench/run starts this in the lab."""

import contextlib
import http.client
import json
import pathlib
import re
import ssl
import statistics
import subprocess
import sys
import time

from lab import network
from lab.cluster import Cluster, patiently, pod

STARTS = 9
PODS_AT_ONCE = 50
CALLS = 2000
REST_SECONDS = 50
SIDECAR = "/postern-proxy", "--pod"


def seconds_until_ready(namespace, names):
    """One watch, so that asking costs the node nothing."""
    watch = subprocess.Popen(["kubectl", "-n", namespace.name, "get", "pods", "--watch", "--no-headers"],
                             env=namespace.cluster.environment, stdout=subprocess.PIPE, text=True)
    began, waiting = time.perf_counter(), set(names)
    namespace.apply(*map(pod, names))
    while waiting:
        name, ready, *_ = watch.stdout.readline().split()
        if len(set(ready.split("/"))) == 1:
            waiting.discard(name)
    watch.kill()
    watch.wait()
    return time.perf_counter() - began


def clear(namespace):
    namespace.kubectl("delete", "pods", "--all")


def mebibytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", pathlib.Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1024


def working_set_mebibytes(pid):
    """As the kubelet counts it for a container, and `kubectl top` shows it."""
    path = re.search(r":memory:/(.*)", pathlib.Path(f"/proc/{pid}/cgroup").read_text())[1]
    cgroup = pathlib.Path("/sys/fs/cgroup/memory", path)
    inactive = re.search(r"total_inactive_file (\d+)", (cgroup / "memory.stat").read_text())[1]
    return (int((cgroup / "memory.usage_in_bytes").read_text()) - int(inactive)) / 2**20


def cpu_milliseconds(pid):
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def gateway_pid(cluster):
    [container] = cluster.system.get("deployment/postern-gateway")["spec"]["template"]["spec"]["containers"]
    return cluster.processes("/postern", *container["args"])[0]


def print_costs_at_rest(cluster, gateway_alone):
    sidecars, gateway = cluster.processes(*SIDECAR), gateway_pid(cluster)
    before = [cpu_milliseconds(pid) for pid in (gateway, *sidecars)]
    time.sleep(REST_SECONDS)
    spent = [(cpu_milliseconds(pid) - earlier) / REST_SECONDS for pid, earlier in zip((gateway, *sidecars), before)]
    for field in "Rss", "Pss", "Anonymous":
        print(f"sidecar {field}: {statistics.median(mebibytes(pid, field) for pid in sidecars):.1f} MiB")
    print(f"sidecar's working set: {statistics.median(map(working_set_mebibytes, sidecars)):.1f} MiB")
    print(f"sidecar: {statistics.median(spent[1:]):.3f} millicores")
    print(f"gateway: {gateway_alone:.1f} MiB alone; for each pod {spent[0] / len(sidecars):.3f} millicores and "
          f"{1024 * (mebibytes(gateway, 'Rss') - gateway_alone) / len(sidecars):.0f} KiB")


def webhook_milliseconds(cluster, keeps_connection):
    [webhook, _] = cluster.system.get("pods", "-l", "app.kubernetes.io/component=webhook")["items"]
    body = json.dumps({"request": {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod("a")}})
    call = http.client.HTTPSConnection(webhook["status"]["podIP"], 8443, context=ssl._create_unverified_context())
    samples = []
    for _ in range(CALLS):
        began = time.perf_counter()
        call.request("POST", "/mutate", body.encode())
        assert b'"allowed":true' in call.getresponse().read()
        samples.append(1000 * (time.perf_counter() - began))
        if not keeps_connection:
            call.close()
    call.close()
    return statistics.median(samples), statistics.quantiles(samples, n=100)[98]


def main():
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    with contextlib.closing(Cluster(pathlib.Path(sys.argv[1]))) as cluster:
        cluster.install()
        plain, agents = cluster.namespace("plain", injects=False), cluster.namespace("agents")
        for connection in "kept", "new":
            median, p99 = webhook_milliseconds(cluster, connection == "kept")
            print(f"webhook, on a {connection} connection: median {median:.1f} ms, p99 {p99:.1f} ms", flush=True)
        samples = [[seconds_until_ready(each, [f"one{n}"]) for each in (plain, agents)] for n in range(STARTS)]
        print("one pod is ready: {:.2f} s without, {:.2f} s with".format(*map(statistics.median, zip(*samples))),
              flush=True)
        for namespace in plain, agents:
            clear(namespace)
        gateway_alone = mebibytes(gateway_pid(cluster), "Rss")
        for namespace in plain, agents:
            seconds = seconds_until_ready(namespace, [f"many{n}" for n in range(PODS_AT_ONCE)])
            print(f"{PODS_AT_ONCE} at once in {namespace.name}: {seconds:.1f} s", flush=True)
            clear(plain)
        patiently(lambda: len(cluster.processes(*SIDECAR)) == PODS_AT_ONCE)
        time.sleep(5)
        print_costs_at_rest(cluster, gateway_alone)
        added = len(json.dumps(agents.get("pod", "many0"), separators=",:"))
        plain.start(pod("many0"))
        print(f"a pod's JSON grows by {added - len(json.dumps(plain.get('pod', 'many0'), separators=',:'))} bytes")


if __name__ == "__main__":
    main()
