"""Python functions as tools."""

import asyncio
import base64
import concurrent.futures
import contextvars
import dataclasses
import enum
import inspect
import json
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._schema import of_parameters

Image = bytes | str | os.PathLike[str]
"""A PNG, JPEG, GIF or WebP file: its content, or its path."""

_withdrawn: contextvars.ContextVar[threading.Event] = contextvars.ContextVar("withdrawn")
_cwd: contextvars.ContextVar[Path] = contextvars.ContextVar("cwd")


def cancelled() -> bool:
    """In a plain tool or callback, whether its call has been cancelled. Nothing else can stop its thread."""
    event = _withdrawn.get(None)
    return event is not None and event.is_set()


def cwd() -> Path:
    """In a tool, the folder of the session that calls it. Write files there: a branch has its own."""
    return _cwd.get()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls the user's code. A plain function gets a daemon thread, so that it holds up nothing."""
    if inspect.iscoroutinefunction(function):
        return await _contained(function(*args, **kwargs))
    withdrawn = threading.Event()
    outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def work() -> None:
        _withdrawn.set(withdrawn)
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*args, **kwargs))
            except (StopIteration, SystemExit, KeyboardInterrupt) as error:
                # An event loop cannot pass these on.
                outcome.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    try:
        value = await asyncio.wrap_future(outcome)
    finally:
        withdrawn.set()
    return await _contained(value) if inspect.isawaitable(value) else value


async def _contained(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except SystemExit as error:
        # It would end the event loop, and with it every session.
        raise RuntimeError(repr(error)) from error


def encode_images(images: Iterable[Image]) -> list[str]:
    files = (image if isinstance(image, bytes) else Path(image).read_bytes() for image in images)
    return [base64.b64encode(file).decode() for file in files]


@dataclasses.dataclass(frozen=True)
class ToolOutput:
    """What a tool returns to give more than text. `data` is logged, and the model does not read it."""

    text: str = ""
    images: Sequence[Image] = ()
    is_error: bool = False
    data: Any = None


class Tool:
    """A function that the model can call. Wrap a function in it only to set one of these options.

    A `read_only` tool says that it changes nothing: it needs no approval, and runs beside others.

    The docstring describes parameters under `Args:` or with `:param`; `Annotated[int, "…"]` works too. Hints
    may be `str`, `int`, `float`, `bool`, `Path`, `Literal`, enums, dataclasses, `TypedDict`s, and lists,
    sets, dicts and unions of them. `ToolOutput` can add images to a result.

    A plain function gets a thread of its own, and can poll `cancelled()`. An async one is cancelled.
    Subagents do not get these tools, and a mode that lists its tools must name `sdk/*`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        read_only: bool = False,
    ) -> None:
        summary, notes = _read_docstring(inspect.getdoc(function) or "")
        self.function = function
        self.name = name or function.__name__
        self.description = description or summary
        self.read_only = read_only
        try:
            self.parameters, self._load = of_parameters(function, notes)
        except (TypeError, NameError) as error:
            raise TypeError(f"`{self.name}` cannot be a tool: {error}") from error

    def _definition(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "description", "parameters", "read_only")}

    async def _invoke(self, arguments: Mapping[str, Any], folder: str = ".") -> dict[str, Any]:
        _cwd.set(Path(folder))
        output = await call(self.function, **self._load(arguments))
        if not isinstance(output, ToolOutput):
            text = (
                output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, default=_plain)
            )
            output = ToolOutput("" if output is None else text)
        return {**vars(output), "images": encode_images(output.images)}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, set | frozenset):
        return list(value)
    return value.value if isinstance(value, enum.Enum) else str(value)


_NOTES = (
    re.compile(r"^(?:Args|Arguments|Parameters):\n((?:\n*[ \t]+.*\n)+)", re.MULTILINE),
    re.compile(r"^:param (?:[^:\n]* )?(\w+:.*\n(?:[ \t]+.*\n)*)", re.MULTILINE),
)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """Takes the notes on parameters, in Google's or Sphinx's style, out of the description."""
    text += "\n"
    notes: dict[str, str] = {}
    for style in _NOTES:
        for block in style.findall(text):
            block = re.sub(r"^\n", "", block, flags=re.MULTILINE)
            indent = block[: len(block) - len(block.lstrip())]
            entry = rf"^{indent}(\w+)(?: *\(.*?\))?:(.*\n(?:{indent}[ \t]+.*\n)*)"
            notes.update(
                (name, " ".join(note.split())) for name, note in re.findall(entry, block, re.MULTILINE)
            )
        text = style.sub("", text)
    return text.strip(), notes
