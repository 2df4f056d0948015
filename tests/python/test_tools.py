"""Schemas from functions, and typed events, without a dsh."""

import asyncio
import enum
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import dsh
from dsh.events import Reader


class Size(enum.Enum):
    SMALL = "s"


@dataclass
class Box:
    size: Size
    label: Path | None = None


def pack(boxes: list[Box], speed: Annotated[Literal[1, 2], "Days."] = 1, note: str = ""):
    """Packs boxes.

    Args:
        boxes (list): What to pack,
            in order: first to last.

    :param str note: For the driver.
    """
    return [boxes == [Box(Size.SMALL, Path("a"))], boxes]


class Tools(unittest.TestCase):
    def test_the_schema_comes_from_hints_and_docstring_and_arguments_get_their_types(self):
        tool = dsh.Tool(pack)
        boxes, speed, note = tool.parameters["properties"].values()
        self.assertEqual((tool.description, tool.parameters["required"]), ("Packs boxes.", ["boxes"]))
        self.assertEqual(boxes["description"], "What to pack, in order: first to last.")
        self.assertEqual(boxes["items"]["properties"]["size"], {"type": "string", "enum": ["s"]})
        self.assertEqual(speed, {"type": "integer", "enum": [1, 2], "description": "Days.", "default": 1})
        self.assertEqual(note["description"], "For the driver.")
        output = asyncio.run(tool._invoke({"boxes": [{"size": "s", "label": "a"}], "unknown": 1}))
        self.assertEqual(output["text"], '[true, [{"size": "s", "label": "a"}]]')

    def test_a_function_without_a_schema_is_refused_by_name(self):
        def odd(value: complex): ...

        self.assertRaisesRegex(TypeError, "`odd` .*complex", dsh.Tool, odd)
        self.assertRaisesRegex(TypeError, "`rest`", dsh.Tool, lambda *rest: None)

    def test_unknown_types_pass_and_missed_deltas_are_made_up_for(self):
        reader, place = Reader(), {"seq": 1, "time": 2}
        later = {**place, "type": "later.kind", "data": 5, "more": 1}
        items = list(
            reader.items({"events": [later], "deltas": [{"type": "x"}, {"type": "text", "text": "a"}]})
        )
        self.assertEqual(items[:2], [dsh.Event(1, 2, "later.kind", None, None, 5), dsh.Delta("x")])
        reply = {**place, "type": "model.reply", "data": {"content": [{"type": "text", "text": "abc"}]}}
        self.assertEqual(
            [item.text for item in reader.items({"events": [reply], "deltas": []})], ["bc", "abc"]
        )
