"""Runs the chosen groups on the build in a folder, and prints a table for each."""

import argparse
from pathlib import Path

from . import calls, checkpoints, completion, crowd, evals, grep, growth, overhead, programs, sandbox, web

GROUPS = {
    "overhead": overhead.measure,
    "sandbox": sandbox.measure,
    "calls": calls.measure,
    "programs": programs.measure,
    "completion": completion.measure,
    "growth": growth.measure,
    "crowd": crowd.measure,
    "grep": grep.measure,
    "checkpoints": checkpoints.measure,
    "eval": evals.measure,
    "web": web.measure,
}

parser = argparse.ArgumentParser(prog="scripts/bench")
parser.add_argument("build", type=Path)
parser.add_argument("groups", nargs="*", metavar="GROUP")
given = parser.parse_args()
if unknown := set(given.groups) - set(GROUPS):
    parser.error(f"there is no group {unknown.pop()}; the groups are {', '.join(GROUPS)}")
for group in given.groups or GROUPS:
    print(f"\n| {group} | |\n|---|---|")
    for figure, value in GROUPS[group](given.build.resolve()):
        print(f"| {figure} | {value} |", flush=True)
