"""Turns the HumanEval problems into tasks for `dsh eval`.

    pip install human-eval
    python examples/humaneval/make_tasks.py humaneval

HumanEval is OpenAI's, under the MIT licence: https://github.com/openai/human-eval, from Chen et al. (2021),
"Evaluating Large Language Models Trained on Code". The tasks have its prompts and tests, but no solution.
"""

import argparse
import importlib.metadata
import json
import sys
from pathlib import Path

INSTRUCTION = """\
Complete the function `{entry_point}` in the file solution.py, which now has this:

```python
{prompt}
```

Write the whole file with a tool, and keep its imports and other functions. Only the file counts.
"""

TEST_SCRIPT = """\
#!/bin/sh
# A solution can end Python with 0 before any check has run, so passing has a code of its own.
python3 -I -B "$(dirname "$0")/check.py"
test $? -eq 73
"""

CREDIT = """\
These tasks are made from HumanEval, by OpenAI: https://github.com/openai/human-eval
Chen et al. (2021), "Evaluating Large Language Models Trained on Code".

"""


def task_files(problem: dict[str, str]) -> dict[str, str]:
    """The text of each of a task's files, by its path."""
    prompt = problem["prompt"].strip("\n")
    for_tests = {key: problem[key] for key in ("prompt", "entry_point", "test")}
    return {
        "instruction.md": INSTRUCTION.format(entry_point=problem["entry_point"], prompt=prompt),
        "workspace/solution.py": f"{prompt}\n",
        "tests/test.sh": TEST_SCRIPT,
        "tests/check.py": Path(__file__).with_name("check.py").read_text(encoding="utf-8"),
        "tests/problem.json": json.dumps(for_tests, indent=2) + "\n",
    }


def write_tasks(problems: list[dict[str, str]], folder: Path) -> None:
    for problem in problems:
        number = int(problem["task_id"].removeprefix("HumanEval/"))
        task = folder / f"humaneval-{number:03}"
        for name, text in task_files(problem).items():
            (task / name).parent.mkdir(parents=True, exist_ok=True)
            (task / name).write_bytes(text.encode())
        (task / "tests/test.sh").chmod(0o755)
    package = importlib.metadata.distribution("human-eval")
    licence = package.read_text("LICENSE") or package.read_text("licenses/LICENSE") or "MIT licence.\n"
    (folder / "LICENSE").write_text(CREDIT + licence, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Turn the HumanEval problems into tasks for `dsh eval`.")
    parser.add_argument("folder", type=Path, help="a new or empty folder for the tasks")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N of the 164 problems")
    options = parser.parse_args()
    if options.first is not None and options.first < 1:
        parser.error("--first must be at least 1")
    try:
        from human_eval.data import read_problems
    except ImportError:
        sys.exit("The problems are in a package that this Python lacks: pip install human-eval")

    problems = list(read_problems().values())[: options.first]
    try:
        if options.folder.exists() and any(options.folder.iterdir()):
            sys.exit(f"{options.folder} is not empty; name a new folder")
        write_tasks(problems, options.folder)
    except OSError as error:
        sys.exit(f"Cannot write the tasks: {error}")
    print(f"Wrote {len(problems)} of HumanEval's problems to {options.folder}.")


if __name__ == "__main__":
    main()
