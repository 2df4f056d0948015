"""What a stream gives: the log's events, and the pieces of a reply in progress."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .records import read


@dataclass(frozen=True)
class Event:
    """An event of the log. One of a type that has no class of its own is a plain `Event`."""

    seq: int
    time: int
    type: str
    turn: int | None
    parent: int | None
    data: Any


@dataclass(frozen=True)
class TurnStart(Event):
    """`turn.start`."""


@dataclass(frozen=True)
class TurnEnd(Event):
    """`turn.end`. `usage` and `cost_usd` include subagents, and `cost_usd` is `None` if it is unknown."""

    outcome: str = "failed"
    reason: str | None = None
    duration_ms: int = 0
    answer: str = ""
    answer_is_new: bool = False
    usage: Mapping[str, int] | None = None
    cost_usd: float | None = None
    denied: Sequence[Mapping[str, str]] = ()


@dataclass(frozen=True)
class UserMessage(Event):
    """`user.message`. `source` is the plugin that wrote it, if the user did not."""

    text: str = ""
    source: str | None = None


@dataclass(frozen=True)
class ModelReply(Event):
    """`model.reply`. `usage` has the tokens, such as `input` and `output`, if the provider told them."""

    text: str = ""
    model: str = ""
    usage: Mapping[str, int] | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class ToolCall(Event):
    """`tool.call`: a tool is about to run. A call that is refused has only a result."""

    id: str = ""
    name: str = ""
    arguments: Any = None


@dataclass(frozen=True)
class ToolResult(Event):
    """`tool.result`."""

    id: str = ""
    name: str = ""
    text: str = ""
    is_error: bool = False
    denied: bool = False
    duration_ms: int = 0
    ended: str | None = None
    waited_ms: int = 0


@dataclass(frozen=True)
class Delta:
    """A piece of the reply in progress. It is not stored."""

    type: str


@dataclass(frozen=True)
class TextDelta(Delta):
    """More of the answer."""

    text: str


@dataclass(frozen=True)
class ReasoningDelta(Delta):
    """More of the thinking."""

    text: str


@dataclass(frozen=True)
class ToolCallDelta(Delta):
    """The model has begun a call."""

    name: str


@dataclass(frozen=True)
class OutputDelta(Delta):
    """More lines of a running command. `call` is the `seq` of its `ToolCall`."""

    call: int
    text: str


_EVENTS: dict[str, type[Event]] = {
    "turn.start": TurnStart,
    "turn.end": TurnEnd,
    "user.message": UserMessage,
    "model.reply": ModelReply,
    "tool.call": ToolCall,
    "tool.result": ToolResult,
}
_DELTAS: dict[str, type[Delta]] = {"text": TextDelta, "reasoning": ReasoningDelta, "tool_call": ToolCallDelta}


class Reader:
    """Reads one stream's updates, so that the deltas of a reply add up to its text."""

    def __init__(self) -> None:
        self._streamed = ""

    def items(self, update: Mapping[str, Any]) -> Iterator[Event | Delta]:
        for event in map(_event, update["events"]):
            if event.type == "model.request":
                self._streamed = ""
            elif isinstance(event, ModelReply):
                # A reply can reach the log before its last deltas are sent, and then they never are.
                whole = "".join(_texts(event.data))
                if whole != self._streamed and whole.startswith(self._streamed):
                    yield TextDelta("text", whole[len(self._streamed) :])
            elif isinstance(event, TurnEnd) and event.answer_is_new:
                yield TextDelta("text", event.answer)
            yield event
        for raw in update["deltas"]:
            delta = read(_DELTAS.get(raw["type"], Delta), raw)
            if isinstance(delta, TextDelta):
                self._streamed += delta.text
            yield delta
        for raw in update.get("outputs", ()):
            yield OutputDelta("output", raw["call"], raw["text"])


def _texts(data: Mapping[str, Any]) -> list[str]:
    return [block["text"] for block in data.get("content", ()) if block["type"] == "text"]


def _event(raw: Mapping[str, Any]) -> Event:
    kind = _EVENTS.get(raw["type"], Event)
    own = {} if kind is Event else {**raw["data"], "text": "\n".join(_texts(raw["data"]))}
    return read(kind, {**own, "turn": None, "parent": None, **raw})
