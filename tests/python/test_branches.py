"""Branches, against the binary that DSH_BIN names and a scripted model."""

import asyncio
from pathlib import Path

from scripted import Case, calling

import dsh


def brew(drink: str) -> str:
    """Makes a drink."""
    (dsh.cwd() / "drink.txt").write_text(drink)
    return f"made {drink}"


class Branches(Case):
    def test_the_end_of_a_with_discards_a_branch_unless_it_was_adopted(self):
        drink = Path(self.options["cwd"], "drink.txt")
        with dsh.Client(**self.options) as client:
            session = client.session(tools=[brew], on_approval=lambda _: True)
            with session.branch("tea") as tea, session.branch("coffee") as coffee:
                self.assertEqual(tea.run(calling("brew", drink="tea")).answer, "made tea")
                items = list(coffee.stream(calling("brew", drink="coffee")))
                self.assertIsInstance(items[-1], dsh.TurnEnd)
                self.assertEqual(tea.exec("cat drink.txt; exit 3"), dsh.Executed(3, "tea"))
                self.assertEqual(coffee.diff().files, [dsh.ChangedFile("drink.txt", "added", 1, 0)])
                self.assertFalse(drink.exists())
                adopted = coffee.adopt()
                self.assertEqual(adopted, dsh.Adopted(["drink.txt"], dsh.Result("done", "made coffee")))
            self.assertEqual(drink.read_text(), "coffee")
            self.assertFalse(Path(tea.cwd).exists())
            session.command("rewind", "1")
            self.assertFalse(drink.exists())

    def test_async_branches_run_at_once(self):
        async def main():
            async with dsh.AsyncClient(**self.options) as client:
                session = await client.session()
                async with await session.branch() as slow, await session.branch() as quick:
                    hanging = asyncio.create_task(slow.run("hang"))
                    self.assertEqual((await quick.run("hello")).answer, "hello")
                    await slow.discard("too slow")
                    self.assertEqual((await hanging).outcome, "cancelled")

        asyncio.run(main())
