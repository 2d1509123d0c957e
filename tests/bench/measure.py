"""Measures the sidecar beside its peers. tests/bench/run starts this in the lab."""

import argparse
import collections
import contextlib
import os
import pathlib
import statistics
import sys
import tempfile

from bench import chart, rows
from bench.contenders import ADDRESSES, PORTS, all_contenders, postern
from bench.running import LOAD_CORE, PROXY_CORE, Running
from lab import network
from lab.dns import NameServer
from lab.servers import bench_origins
from lab.web import Authority, Site

LEFT_OUT = {"proxies": ["HAProxy"], "real proxies": ["HAProxy", "floor"], "HTTP/2": ["Squid"]}


def take_turns(row, contenders, programs, samples):
    """Short turns, since a shared machine's speed changes within seconds."""
    with contextlib.ExitStack() as stack:
        started = []
        for contender in contenders:
            started.append(Running(contender, programs, stack))
            started[-1].settle()
        for turn in range(row.turns):
            for running in started[::-1] if turn % 2 else started:
                figures = row.measure(running)
                running.settle()
                for label, figure in zip(row.labels, figures if len(row.labels) > 1 else [figures]):
                    samples[label][running.contender.name].append(figure)
    if row.key == "pip":
        samples[row.labels[0]]["direct"].append(rows.pip_seconds())


def measure_table(table, contenders, options):
    """Returns the medians by label and name."""
    samples = collections.defaultdict(lambda: collections.defaultdict(list))
    for run in range(options.runs):
        print(f"run {run + 1} of {options.runs}: {', '.join(row.key for row in table)}", file=sys.stderr)
        for row in table:
            able = [each for each in contenders if each.name not in LEFT_OUT.get(row.who, ())]
            for _ in range(row.starts):
                take_turns(row, able[::-1] if run % 2 else able, options.programs, samples)
    return {label: {name: statistics.median(values) for name, values in by_name.items()}
            for label, by_name in samples.items()}


def cell(figures, name, first):
    if name not in figures:
        return ""
    value = figures[name]
    text = f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
    return text if name == first else f"{text} ({value / figures[first]:.2f}×)"


def print_table(results):
    names = list(dict.fromkeys(name for figures in results.values() for name in figures))
    print(f"| | {' | '.join(names)} |\n|{' --- |' * (1 + len(names))}")
    for label, figures in results.items():
        print(f"| {label} | {' | '.join(cell(figures, name, names[0]) for name in names)} |")
    print(flush=True)


def start_servers(programs, stack):
    pathlib.Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
    dns = stack.enter_context(NameServer())
    for name, address in ADDRESSES.items():
        dns.add(name, address, ttl=3600)
    stack.enter_context(bench_origins(programs))
    folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
    authority = Authority(folder, ["registry.test"])
    os.environ["PIP_CERT"] = str(authority.file)
    rows.publish_packages(stack.enter_context(contextlib.closing(Site(folder, ADDRESSES["registry.test"], authority))))


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description="Measures the sidecar and its peers.")
    parser.add_argument("programs", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("peers", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=[row.key for row in rows.ROWS], help="measure this row")
    parser.add_argument("--beside", action="append", choices=["floor", "HAProxy", "Squid", "tinyproxy"],
                        help="measure this peer")
    parser.add_argument("--baseline", type=pathlib.Path, metavar="FOLDER",
                        help="compare with the sidecar in this folder, and with no peer that is not named")
    parser.add_argument("--runs", type=int, default=5, help="the median of how many runs (default: 5)")
    parser.add_argument("--chart", type=pathlib.Path, help="also draw the figures, in this SVG file")
    return parser.parse_args()


def main():
    options = parse_options()
    if not network.is_sealed() or PROXY_CORE == LOAD_CORE:
        sys.exit("the benchmark needs the sealed lab and two cores")
    os.sched_setaffinity(0, {LOAD_CORE})
    wanted = [row for row in rows.ROWS if not options.only or row.key in options.only]
    ours, *peers = all_contenders(options.programs, options.peers)
    if options.beside or options.baseline:
        peers = [peer for peer in peers if peer.name in (options.beside or ())]
    if options.baseline:
        peers.insert(0, postern(options.baseline, "baseline", PORTS["baseline"]))

    with contextlib.ExitStack() as stack:
        start_servers(options.programs, stack)
        if table := [row for row in wanted if row.who != "rules"]:
            results = measure_table(table, [ours, *peers], options)
            print_table(results)
            if options.chart:
                options.chart.write_text(chart.draw(results))
        if table := [row for row in wanted if row.who == "rules"]:
            sized = [postern(options.programs, f"{count:,} rules", port, count)
                     for port, count in ((3128, 10), (3130, 100000))]
            print_table(measure_table(table, sized, options))


if __name__ == "__main__":
    main()
