"""Runs a HumanEval problem's tests on the `solution.py` of the present folder. Each task has a copy."""

import faulthandler
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any

PASSED = 73
TIME_LIMIT_SECONDS = 30


def main() -> None:
    faulthandler.dump_traceback_later(TIME_LIMIT_SECONDS, exit=True)
    problem = json.loads(Path(__file__).with_name("problem.json").read_bytes())
    # Some tests call the prompt's other functions. They get the originals, whatever the solution has.
    tests: dict[str, Any] = {}
    exec(compile(problem["prompt"] + "\n" + problem["test"], "<tests>", "exec"), tests)

    # Last, so that a file of the workspace cannot stand in for a module that the tests import.
    sys.path.append(os.getcwd())
    name = problem["entry_point"]
    tests[name] = runpy.run_path("solution.py", run_name="solution")[name]
    tests["check"](tests[name])
    print("The tests have passed.", flush=True)
    # No thread or exit handler of the solution's has a say in it.
    os._exit(PASSED)


if __name__ == "__main__":
    main()
