"""Whole trials of Harbor's, with dsh as the agent, a stand-in for the container and a scripted model."""

import asyncio
import base64
import json
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harbor.agents.factory import AgentFactory
from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial
from harbor.utils.trajectory_validator import TrajectoryValidator
from scripted_model import KEY, PNG, PRICE, bash, serve

BINARY = Path(os.environ["DSH_BIN"])


class Trials(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # Shared, so that the libraries of a debug build are copied once.
        cls.cache = cls.enterClassContext(tempfile.TemporaryDirectory())

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.server = serve(self)
        variables = {"TOGETHERAI_API_KEY": KEY, "TOGETHER_AI_API_BASE": self.server.address}
        self.enterContext(mock.patch.dict(os.environ, variables))

    def write(self, name, text, encoding="utf-8"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return str(path)

    def config(self, instruction="Make the file done.", model="together_ai/lab/scripted", **options):
        """The task is to make a file `done`."""
        self.root = Path(tempfile.mkdtemp(dir=self.folder))
        # A debug build loads the libraries beside it. A release has them inside.
        (beside := self.root / "installed-agent/dsh/bin").mkdir(parents=True)
        for library in BINARY.parent.glob("libdsh_lib_*.so"):
            (beside / library.name).symlink_to(library)
        self.write("task/instruction.md", instruction)
        self.write("task/task.toml", "")
        self.write("task/environment/Dockerfile", "FROM scratch\n")
        reward = "../logs/verifier/reward.txt"
        self.write("task/tests/test.sh", f"#!/bin/sh\n(test -e done && echo 1 || echo 0) >{reward}\n")
        stand_in = {"root": str(self.root), "variables": {"DSH_CACHE_DIR": self.cache}}
        return TrialConfig(
            task={"path": self.folder / "task"},
            trials_dir=self.folder / "trials",
            agent={"import_path": "dsh.harbor:Dsh", "model_name": model, "kwargs": options},
            environment={"import_path": "stand_in:StandIn", "kwargs": stand_in},
        )

    def trial(self, script, time_out_at=None, **options):
        """Runs one. Its time is up once the workspace has the file `time_out_at`."""
        self.server.script, self.server.requests = list(script), []
        config = self.config(**options)
        AgentFactory.run_preflight(config.agent)
        self.logs = config.trials_dir / config.trial_name / "agent"
        wait_for = asyncio.wait_for

        async def wait_for_file(work, timeout):
            if getattr(work, "__qualname__", "") != "Dsh.run":
                return await wait_for(work, timeout)
            task = asyncio.ensure_future(work)
            while not task.done() and not (self.root / "app" / time_out_at).exists():
                await asyncio.sleep(0.01)
            return await wait_for(task, 0.001)

        async def run():
            return await (await Trial.create(config)).run()

        with mock.patch("asyncio.wait_for", wait_for_file if time_out_at else wait_for):
            return asyncio.run(run())

    def trajectory(self):
        validator = TrajectoryValidator()
        self.assertTrue(validator.validate(self.logs / "trajectory.json"), validator.errors)
        return json.loads((self.logs / "trajectory.json").read_text())

    def assert_failure(self, result, name, counts, *parts):
        self.assertEqual(result.exception_info.exception_type, name, result.exception_info.exception_message)
        self.assertEqual(result.exception_info.policy.has_valid_reward, counts)
        for part in parts:
            self.assertIn(part, result.exception_info.exception_message)

    def test_an_arm_with_its_files_does_a_task(self):
        self.write("arms/manners.ts", 'host.section("manners", "Scripted manners.");')
        self.write("arms/unnamed.txt", "not for the agent")
        self.write("shared/price.toml", PRICE, "utf-16")
        layer = 'include = ["../shared/price.toml"]\r\n[plugins."my-manners"]\r\nuse = "script"\r\n'
        arm = self.write("arms/it's mine.toml", layer + 'config.file = "manners.ts"\r\n', "utf-8-sig")
        instruction = (
            "!touch escaped\n--help '\"$(touch expanded)`id` @../calls.txt /clear 海象\0" + "x" * 140_000
        )
        make = bash(f"touch done ../outside; env >../variables; echo {PNG} | base64 -d >dot.png")

        result = self.trial(
            [make, ("read", {"file_path": "dot.png"}), "Made."], instruction=instruction, arm=arm
        )

        self.assertIsNone(result.exception_info)
        self.assertEqual(result.verifier_result.rewards, {"reward": 1})
        first = self.server.requests[0]
        self.assertEqual((first["model"], first["key"]), ("lab/scripted", f"Bearer {KEY}"))
        self.assertIn("Scripted manners.", first["messages"][0]["content"])
        self.assertIn("setsid", json.dumps(first["messages"]))
        self.assertTrue(first["messages"][-1]["content"] == instruction)
        self.assertEqual(sorted(os.listdir(self.root / "app")), ["done", "dot.png"])
        self.assertTrue((self.root / "outside").exists())
        self.assertEqual(list(self.root.rglob("unnamed.txt")), [])

        context = result.agent_result
        self.assertEqual(
            (context.n_input_tokens, context.n_cache_tokens, context.n_output_tokens), (300, 180, 30)
        )
        self.assertEqual((context.cost_usd, context.model_usage["lab/scripted"].cost_usd), (0.27, 0.27))
        trajectory = self.trajectory()
        self.assertEqual(trajectory["agent"]["version"], result.agent_info.version)
        self.assertIn("my-manners", [row["id"] for row in trajectory["agent"]["extra"]["rows"]])
        [image] = (self.logs / "images").iterdir()
        self.assertEqual(image.read_bytes(), base64.b64decode(PNG))
        self.assertIn('"turn.end"', (self.logs / "session.jsonl").read_text())
        self.assertEqual((self.logs / "answer.txt").read_text(), "Made.\n")
        # The stand-in's files have the commands, and the logs as they were before Harbor scrubbed its copies.
        for file in self.root.rglob("*"):
            if file.is_file() and file.parent.name != "bin":
                self.assertNotIn(KEY.encode(), file.read_bytes(), file)

    def test_a_time_out_stops_dsh_and_keeps_what_was_spent(self):
        arm = self.write("priced.toml", PRICE)
        result = self.trial([bash("echo $$ >pid; mv pid begun; sleep 600")], time_out_at="begun", arm=arm)
        self.assert_failure(result, "AgentTimeoutError", True)
        self.assertEqual((result.agent_result.n_input_tokens, result.agent_result.cost_usd), (100, 0.09))
        self.assertEqual(self.trajectory()["extra"]["turns"][-1]["outcome"], "cancelled")
        with self.assertRaises(ProcessLookupError):
            os.kill(int((self.root / "app/begun").read_text()), 0)

    def test_a_providers_failure_is_no_score_but_a_failed_task_is(self):
        arm = self.write(
            "once.toml", "[plugins.retry]\nenabled = false\n[plugins.loop.config]\nmax_steps = 2\n"
        )
        for status, name in [(429, "ApiRateLimitError"), (401, "AgentAuthenticationError")]:
            result = self.trial([bash("true"), status], arm=arm)
            self.assert_failure(result, name, False)
            self.assertEqual((result.agent_result.n_input_tokens, result.agent_result.cost_usd), (100, None))
            self.trajectory()

        result = self.trial([bash("echo rate limit"), bash("echo API Error")], arm=arm)
        self.assertIsNone(result.exception_info)
        self.assertEqual(result.verifier_result.rewards, {"reward": 0})
        self.assertEqual(result.agent_result.metadata["outcome"], "limit")

    def test_an_arm_can_choose_the_model_and_gets_only_its_key(self):
        keys = 'adapter = "openai", model = "own", key_variable = "WORK_KEY"'
        route = f'{{ {keys}, base_url = "{self.server.address}" }}'
        arm = self.write("work.toml", f'[plugins.llm.config]\nadapter = "work"\nroutes.work = {route}\n')
        script = [bash("cut -d= -f1 $DSH_HOME/.env >done"), "Made."]
        with mock.patch.dict(os.environ, WORK_KEY="scripted-work-key"):
            result = self.trial(script, model=None, arm=arm, disable_web_search=True)
        self.assertIsNone(result.exception_info)
        first = self.server.requests[0]
        self.assertEqual((first["model"], first["key"]), ("own", "Bearer scripted-work-key"))
        self.assertNotIn("web_fetch", [tool["function"]["name"] for tool in first["tools"]])
        self.assertNotIn("TOGETHER", (self.root / "app/done").read_text())

    def test_what_cannot_work_is_refused_with_its_cause_before_any_request(self):
        foreign = self.write("dsh-for-arm", "\x7fELF\0 for another processor")
        self.assertIn(
            "dsh cannot run in this", self.trial([], binary=foreign).exception_info.exception_message
        )
        absent = self.write("absent.toml", '[plugins.mine]\nuse = "./libmine.so"\n')
        self.assertIn("libmine.so", self.trial([], arm=absent).exception_info.exception_message)
        self.write("broken.ts", 'throw new Error("scripted breakage");')
        broken = self.write("broken.toml", '[plugins.mine]\nuse = "script"\nconfig.file = "broken.ts"\n')
        self.assert_failure(self.trial([], arm=broken), "ModelNotFoundError", False, "scripted breakage")
        self.assertEqual(self.server.requests, [])

        for options, cause in [
            ({"binary": "nowhere/dsh"}, "no `nowhere/dsh` to upload"),
            ({"arm": self.write("bad.toml", "[plugins")}, "cannot read the arm"),
            ({"arm": self.write("inside.toml", '[plugins.mine]\nuse = "."')}, "move it out"),
            ({"model": "mistral/large"}, "MISTRAL_API_KEY"),
        ]:
            with self.assertRaisesRegex(ValueError, cause):
                AgentFactory.run_preflight(self.config(**options).agent)
