"""Checks the #include lines: each folder uses only the folders below it, and no modules form a circle.

Usage: check_includes.py FILE...
A module is a .c file and its .h file. docs/architecture.md explains the folders.
"""

import graphlib
import pathlib
import re
import sys

# What each folder may include, besides itself. What those may include, it may too.
USES: dict[str, list[str]] = {
    "base": [],
    "policy": ["base"],
    "system": ["base"],
    "config": ["policy"],
    "http": ["policy"],
    "net": ["policy"],
    "tls": ["policy"],
    "audit": ["policy"],
    "program": ["config"],
    "init": ["system"],
    "git": ["system"],
    "approval": ["audit", "http", "net", "system"],
    "channel": ["approval", "config"],
    "proxy": ["channel", "program", "tls"],
    "sandbox": ["channel", "git", "init", "program"],
    "docker": ["sandbox"],
    "launcher": ["docker", "tls"],
    "kubernetes": ["approval", "init", "program", "tls"],
    "mcp": ["launcher"],
    "cli": ["kubernetes", "mcp", "proxy"],
}

# program/ prints. Only the code of a program may include it: a library returns its errors.
PROGRAMS = ("program/", "cli/", "mcp/", "proxy/main.c", "proxy/process/", "docker/deerflow/", "sandbox/supervisor/",
            "kubernetes/cni/main.c")

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def folder_of(path: str) -> str:
    return path.partition("/")[0]


def module_of(path: str) -> str:
    return path.removesuffix(".c").removesuffix(".h")


def folders_below(folder: str) -> set[str]:
    return {folder}.union(*map(folders_below, USES[folder]))


def find_wrong_arrows(includes: dict[str, list[str]]) -> list[str]:
    faults = []
    for path, headers in includes.items():
        if folder_of(path) not in USES:
            faults.append(f"{path}: its folder is not in the table of {pathlib.Path(__file__).name}")
            continue
        for header in headers:
            if folder_of(header) not in folders_below(folder_of(path)):
                faults.append(f"{path}: {folder_of(path)}/ may not include {header}")
            elif folder_of(header) == "program" and not path.startswith(PROGRAMS):
                faults.append(f"{path}: a library may not include {header}: return an error, or give a notice")
    return faults


def find_circle(includes: dict[str, list[str]]) -> list[str]:
    graph: dict[str, set[str]] = {}
    for path, headers in includes.items():
        graph.setdefault(module_of(path), set()).update({module_of(each) for each in headers} - {module_of(path)})
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return ["these include each other in a circle: " + " -> ".join(reversed(error.args[1]))]
    return []


def main(paths: list[str]) -> int:
    includes = {path: INCLUDE.findall(pathlib.Path(path).read_text()) for path in paths}
    faults = find_wrong_arrows(includes) + find_circle(includes)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
