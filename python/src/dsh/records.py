"""The data that goes to dsh and comes from it, but for events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict, TypeVar

T = TypeVar("T")

Origin = Literal["typed", "piped", "command", "program"]
"""Where a message's text came from. Input hooks act on syntax such as `@path` only in typed text."""


def read(kind: type[T], data: Mapping[str, Any]) -> T:
    """Makes a dataclass, and skips the fields of a later dsh."""
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in data.items() if name in known})


class Settings(TypedDict, total=False):
    """A session's settings. In a change, those that are absent stay as they are."""

    title: str
    mode: str
    loop: str
    plan: bool
    route: str
    model: str
    permissions: str


@dataclass(frozen=True)
class Result:
    """How a turn ended. `reason` says why, unless it is done."""

    outcome: Literal["done", "cancelled", "limit", "failed"]
    answer: str
    reason: str | None = None


@dataclass(frozen=True)
class Executed:
    """How a command ended. `code` is `None` after a signal or a time-out. `output` is the end of it."""

    code: int | None
    output: str


@dataclass(frozen=True)
class ChangedFile:
    """A file that a branch has changed, with the lines added and removed."""

    path: str
    kind: str
    added: int
    removed: int


@dataclass(frozen=True)
class Diff:
    """What a branch has changed. `text` is a unified diff, or the start of a long one."""

    files: Sequence[ChangedFile]
    text: str


@dataclass(frozen=True)
class Adopted:
    """The files that a branch has brought, and how its last turn ended."""

    files: Sequence[str]
    result: Result


@dataclass(frozen=True)
class Cost:
    """What a session has spent. `cost_usd` is `None` if any request is unpriced; see `priced_usd`."""

    cost_usd: float | None
    priced_usd: float
    requests: int
    unpriced_requests: int
    usage: Mapping[str, int]


@dataclass(frozen=True)
class Summary:
    """A stored session. Its times are in milliseconds since 1970."""

    id: str
    cwd: str
    created: int
    updated: int
    parent: str | None = None
    title: str | None = None
    problem: str | None = None
    store: str | None = None


@dataclass(frozen=True)
class Command:
    """A slash command."""

    name: str
    usage: str
    description: str


@dataclass(frozen=True)
class Effect:
    """What a slash command leaves to its caller: text to show, a session to go on with, a prompt to run."""

    text: str
    session: str | None = None
    prompt: str | None = None
    draft: str | None = None


@dataclass(frozen=True)
class Completion:
    """A way to go on with the input. No space follows one that is `partial`, as a folder is."""

    value: str
    usage: str = ""
    description: str = ""
    partial: bool = False


@dataclass(frozen=True)
class Completions:
    """The `choices`, and the end of the text that each of them `replaces`."""

    replaces: str
    choices: Sequence[Completion]


@dataclass(frozen=True)
class StatusItem:
    """A few words that the plugin in `row` keeps in sight."""

    row: str
    name: str
    text: str
    level: str = "info"


@dataclass(frozen=True)
class Detail:
    """What a question is about. `kind` is "command", "diff" or "text"."""

    kind: str
    text: str


@dataclass(frozen=True)
class Choice:
    """An answer on offer."""

    value: str
    description: str


@dataclass(frozen=True)
class Question:
    """An approval or a question. `session` is the one that asks, which may be a subagent or a branch."""

    session: str
    title: str
    details: Sequence[Detail]
    choices: Sequence[Choice]
    multiple: bool
    free_text: bool


@dataclass(frozen=True)
class Answer:
    """The values of some choices, or one's own words. To an approval, words are a no with a note.

    `on_approval` returns one, or a bool; `Answer(["always"])` saves a rule, where that is a choice.
    `on_question` returns one, or a choice's value, other text, or `None`.
    """

    chosen: Sequence[str] = ()
    text: str | None = None
