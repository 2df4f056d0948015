"""`dsh session export --format atif`, against Harbor's validator. The model is scripted."""

import base64
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path

from harbor.models.trajectories import Trajectory
from harbor.utils.trajectory_utils import compute_model_usage
from harbor.utils.trajectory_validator import TrajectoryValidator
from scripted_model import KEY, PNG, PRICE, bash, serve

DATA = Path(__file__).parent.parent / "data"


def context_of(steps):
    """What ATIF says that the model sees after these steps, as the roles and texts of a request."""
    messages = []
    for step in steps:
        if step["extra"].get("context_management", {}).get("boundary") == "replace":
            messages = []
        elif step["source"] != "system" or "observation" not in step:
            messages.append((step["source"].replace("agent", "assistant"), step["message"]))
            messages += [("tool", result["content"]) for result in results_of(step)]
    return messages


def results_of(step):
    return step.get("observation", {}).get("results", [])


def references_of(trajectory):
    results = [result for step in trajectory["steps"] for result in results_of(step)]
    return [reference for result in results for reference in result.get("subagent_trajectory_ref", [])]


class Export(unittest.TestCase):
    def setUp(self):
        self.server = serve(self)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("home", "work"):
            (self.folder / name).mkdir()
        (self.folder / "home/config.toml").write_text(PRICE)
        env = {**os.environ, "DSH_HOME": str(self.folder / "home"), "DSH_ADAPTER": "deepseek"}
        env |= {"DEEPSEEK_API_KEY": KEY, "DEEPSEEK_BASE_URL": self.server.address}
        self.options = {"env": env, "cwd": self.folder / "work", "text": True}

    def dsh(self, *arguments, typed="", code=0):
        command = [os.environ["DSH_BIN"], *arguments]
        done = subprocess.run(command, input=typed, capture_output=True, timeout=120, **self.options)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stdout

    def latest(self):
        return next(
            each["id"] for each in json.loads(self.dsh("session", "list", "--json")) if not each.get("parent")
        )

    def export(self, session=None, *flags, code=0):
        file = self.folder / "trajectory.json"
        file.write_text(
            self.dsh("session", "export", session or self.latest(), "--format=atif", *flags, code=code)
        )
        validator = TrajectoryValidator()
        self.assertTrue(validator.validate(file), validator.errors)
        trajectory = json.loads(file.read_text())
        # The validator does not follow references.
        nested = {each["trajectory_id"] for each in trajectory.get("subagent_trajectories", [])}
        self.assertLessEqual({reference["trajectory_id"] for reference in references_of(trajectory)}, nested)
        return trajectory

    def assert_totals(self, trajectory, requests):
        """The totals are those of so many scripted replies, and so is Harbor's own sum over the steps."""
        totals = trajectory["final_metrics"]
        tokens = [totals[f"total_{kind}_tokens"] for kind in ("prompt", "cached", "completion")]
        self.assertEqual(tokens, [100 * requests, 60 * requests, 10 * requests])
        self.assertAlmostEqual(totals["total_cost_usd"], 0.09 * requests)
        [summed] = compute_model_usage(Trajectory(**trajectory)).values()
        self.assertEqual(summed.n_input_tokens, 100 * requests)
        self.assertAlmostEqual(summed.cost_usd, 0.09 * requests)

    def test_each_step_has_the_context_that_the_model_had(self):
        self.server.script = [
            bash("seq 2000"),
            "One.",
            "Two.",
            "A summary.",
            "Three.",
            "Four.",
            bash("echo 5"),
        ]
        self.server.script += ["Five.", "Six."]
        self.dsh(typed="first\nsecond\n/compact\nthird\n/rewind 3\nfourth\nfifth\n/clear\nsixth\n")
        trajectory = self.export()

        steps = trajectory["steps"]
        boundaries = [step["extra"].get("context_management") for step in steps]
        self.assertEqual([each["type"] for each in boundaries if each], ["compaction", "rewind", "clear"])
        replies = [index for index, step in enumerate(steps) if "metrics" in step]
        requests = [request for request in self.server.requests if request.get("tools")]
        for index, request in zip(replies, requests, strict=True):
            sent = [(message["role"], message["content"] or "") for message in request["messages"]]
            self.assertEqual(context_of(steps[:index]), sent)
        self.assertEqual(
            [step["message"] for step in steps if step["extra"].get("rewound")], ["third", "Three."]
        )
        self.assertEqual(trajectory["agent"]["tool_definitions"], requests[0]["tools"])
        self.assertEqual(steps[replies[0]]["reasoning_content"], "A scripted thought.")
        ids = [call["tool_call_id"] for index in replies for call in steps[index].get("tool_calls", [])]
        self.assertEqual(len(set(ids)), 2)
        [summary] = trajectory["subagent_trajectories"]
        self.assertEqual(summary["steps"][-1]["message"], "A summary.")
        self.assert_totals(trajectory, 9)

        # A fork has spent nothing yet.
        fork = self.export(self.dsh("session", "fork", self.latest()).strip())
        self.assertEqual(fork["final_metrics"]["total_cost_usd"], 0)
        self.assertEqual(compute_model_usage(Trajectory(**fork)), {})

    def test_an_image_and_a_subagent_with_history(self):
        (self.folder / "work/dot.png").write_bytes(base64.b64decode(PNG))
        subagent = ("subagent", {"description": "look", "prompt": "Look.", "history": True})
        self.server.script = [bash("echo early"), subagent, "Seen.", "Done."]
        self.dsh("run", "--set", "deepseek.images=true", "--image", "dot.png", "go")
        trajectory = self.export()

        [image] = [part["source"] for part in trajectory["steps"][1]["message"] if part["type"] == "image"]
        self.assertTrue(image["path"].startswith("data:image/png;"))
        with urllib.request.urlopen(image["path"]) as decoded:
            self.assertEqual(decoded.read(), base64.b64decode(PNG))
        [child] = trajectory["subagent_trajectories"]
        [result] = results_of(trajectory["steps"][3])
        self.assertEqual(result["subagent_trajectory_ref"][0]["trajectory_id"], child["trajectory_id"])
        copied = [step for step in child["steps"] if step.get("is_copied_context")]
        self.assertIn("early", results_of(copied[1])[0]["content"])
        self.assertEqual(child["steps"][-1]["message"], "Seen.")
        self.assert_totals(child, 1)
        self.assert_totals(trajectory, 4)
        self.assertNotIn("subagent_trajectories", self.export(None, "--no-subagents"))

    def test_branches_are_nested_and_the_adopted_one_is_copied(self):
        self.server.script = ["An attempt.", "An attempt.", "1"]
        self.dsh("run", "--set", "loop.use=loop-best-of", "--set", "loop.attempts=2", "go")
        trajectory = self.export()

        facts = [reference["extra"] for reference in references_of(trajectory)]
        self.assertCountEqual([each["adopted"] for each in facts if "adopted" in each], [True, False])
        copied = [step["message"] for step in trajectory["steps"] if step.get("is_copied_context")]
        self.assertEqual(copied, ["An attempt."])
        versions = {each["agent"]["version"] for each in trajectory["subagent_trajectories"]}
        self.assertEqual(versions, {self.dsh("--version").split()[1]})
        self.assert_totals(trajectory, 3)

    def test_a_request_that_is_cut_off_has_an_unknown_cost(self):
        for ending, outcome in [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "unfinished")]:
            self.server.script = [bash("true"), None]
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([os.environ["DSH_BIN"], "run", "go"], **quiet, **self.options) as dsh:
                while self.server.script and dsh.poll() is None:
                    time.sleep(0.01)
                dsh.send_signal(ending)
            trajectory = self.export()
            self.assertEqual(trajectory["extra"]["turns"][0]["outcome"], outcome)
            totals = trajectory["final_metrics"]
            self.assertNotIn("total_cost_usd", totals)
            self.assertEqual((totals["total_prompt_tokens"], totals["extra"]["priced_usd"]), (100, 0.09))
            self.assertEqual(totals["extra"]["requests_without_usage"], 1)

    def test_stored_logs_are_valid_wherever_they_end(self):
        sample = (DATA / "sessions/format-1.jsonl").read_text().splitlines(keepends=True)
        logs = ["".join(sample[:end]) for end in (1, 2, 3, 9, 12, 13, 25, len(sample))]
        others = [DATA / "schedule/session.jsonl", DATA.parent.parent / "profiles/demo.jsonl"]
        for log in logs + [file.read_text() for file in others]:
            trajectory = self.export(self.dsh("session", "import", "--new-id", typed=log).strip())
            self.assertEqual(trajectory["agent"]["version"], "unknown")

        damaged = logs[4].replace('"sample"', '"damaged"') + "oops\n" + sample[13]
        (self.folder / "home/sessions/damaged.jsonl").write_text(damaged)
        self.assertEqual(self.export("damaged", code=1)["steps"][-1]["message"], "Let me look.")
