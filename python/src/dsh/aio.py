"""The async API. The sync one runs it on a thread."""

import contextlib
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from ._binary import default_binary
from ._connection import Connection
from .errors import Error, ProcessError, RequestError, TurnError
from .events import Delta, Event, Reader
from .records import (
    Adopted,
    Answer,
    ChangedFile,
    Choice,
    Command,
    Completion,
    Completions,
    Cost,
    Detail,
    Diff,
    Effect,
    Executed,
    Origin,
    Question,
    Result,
    Settings,
    StatusItem,
    Summary,
    read,
)
from .tools import Image, Tool, call, encode_images

PROTOCOL = 1

StrPath = str | os.PathLike[str]
Tools = Iterable[Tool | Callable[..., Any]]
OnApproval = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]
OnQuestion = Callable[[Question], str | Answer | None | Awaitable[str | Answer | None]]


class AsyncClient:
    """One dsh process, which runs within `async with`.

    Args:
        binary: The program; by default `DSH_BIN`, or the one that the wheel carries, or `dsh` on PATH.
        cwd: The workspace.
        profile: A profile's name or file, such as "sdk-minimal".
        args: More of dsh's flags, such as `["--adapter", "ollama"]`.
        env: Variables to lay over those of this process.
    """

    def __init__(
        self,
        binary: StrPath | None = None,
        *,
        cwd: StrPath | None = None,
        profile: StrPath | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._env = {**os.environ, **(env or {})}
        self._command = [os.fspath(binary or self._env.get("DSH_BIN") or default_binary()), "sdk", *args]
        for flag, value in (("--cwd", cwd), ("--profile", profile)):
            self._command += [flag, os.fspath(value)] if value else []
        self._opened: Connection | None = None
        self._sessions: dict[str, AsyncSession] = {}

    async def __aenter__(self) -> "AsyncClient":
        if self._opened:
            raise Error("a client can be started only once")
        self._opened = await Connection.open(self._command, self._env, self._serve)
        try:
            await self._opened.request("initialize", protocol=PROTOCOL)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the turns, and waits until dsh has ended."""
        if self._opened:
            await self._opened.close()

    @property
    def pid(self) -> int:
        """The id of the dsh process."""
        return self._connection.process.pid

    @property
    def _connection(self) -> Connection:
        if not self._opened:
            raise Error("the client has not been started; use it in a `with` or `async with` statement")
        return self._opened

    async def session(
        self,
        *,
        cwd: StrPath | None = None,
        settings: Settings | None = None,
        tools: Tools = (),
        on_approval: OnApproval | None = None,
        on_question: OnQuestion | None = None,
    ) -> "AsyncSession":
        """Opens a new session. Without `on_approval`, whatever needs an approval is refused."""
        session = AsyncSession(self, tools, on_approval, on_question)
        return await session._open("session.create", cwd=cwd and os.fspath(cwd), settings=settings)

    async def resume(
        self,
        id: str,
        *,
        settings: Settings | None = None,
        tools: Tools = (),
        on_approval: OnApproval | None = None,
        on_question: OnQuestion | None = None,
    ) -> "AsyncSession":
        """Opens a stored session. Tools and callbacks are not stored, so give them again."""
        session = AsyncSession(self, tools, on_approval, on_question)
        return await session._open("session.resume", session=id, settings=settings)

    async def sessions(self) -> list[Summary]:
        """The stored sessions, newest first."""
        return [read(Summary, each) for each in (await self._connection.request("session.list"))["sessions"]]

    async def _serve(self, method: str, params: Any) -> Any:
        if method == "tool.call":
            session = self._sessions[params["session"]]
            tool = session._tools[params["name"]]
            return await tool._invoke(params["arguments"], params.get("cwd") or session.cwd)
        if method == "user.ask":
            answer = await self._sessions[params["root"]]._answer(params)
            return {"chosen": list(answer.chosen), "text": answer.text}
        raise NotImplementedError(method)


class AsyncStream:
    """Events and deltas. The request begins with the loop over them, and leaving the loop cancels it.

    It keeps what you have not read in memory. A reply's text deltas add up to its text, and start again after
    a `model.failure`. A loop's answer that no reply holds comes as one more, before its `TurnEnd`.
    """

    def __init__(self, connection: Connection, method: str, params: Mapping[str, Any]) -> None:
        self._connection, self._method, self._params = connection, method, params
        self._begun = False
        self._result: Result | None = None

    @property
    def result(self) -> Result:
        """How the turn ended, once the stream has been read to its end."""
        if not self._result:
            raise Error("only a turn's stream that has been read to its end has a result")
        return self._result

    async def __aiter__(self) -> AsyncGenerator[Event | Delta, None]:
        if self._begun:
            raise Error("a stream can be read only once")
        self._begun = True
        request, reader = self._connection.begin(self._method, self._params), Reader()
        try:
            while update := await request.updates.get():
                for item in reader.items(update):
                    yield item
        finally:
            await self._connection.withdraw(request)
        outcome = await request.result()
        if self._method.endswith(".run"):
            self._result = read(Result, outcome)
            if self._result.outcome == "failed":
                raise TurnError(self._result)

    async def _finish(self) -> Result:
        async for _ in self:
            pass
        return self.result


class AsyncBranch:
    """A copy of a session and of its files. The end of its `with` discards it, unless it was adopted."""

    def __init__(self, connection: Connection, session: str, id: str, cwd: str) -> None:
        self.id, self.cwd = id, cwd
        self._connection = connection
        self._names = {"session": session, "branch": id}

    async def __aenter__(self) -> "AsyncBranch":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Discards it, unless it has ended."""
        try:
            with contextlib.suppress(ProcessError):
                await self.discard()
        except RequestError as error:
            if error.code not in ("not_found", "not_open"):
                raise

    async def run(self, text: str = "", *, images: Iterable[Image] = ()) -> Result:
        """Runs a turn in it, and raises `TurnError` if that fails."""
        return await self.stream(text, images=images)._finish()

    def stream(self, text: str = "", *, images: Iterable[Image] = ()) -> AsyncStream:
        """Runs a turn in it, and gives what happens."""
        message = {**self._names, "text": text, "images": encode_images(images)}
        return AsyncStream(self._connection, "branch.run", message)

    async def exec(self, command: str, *, timeout_seconds: int | None = None) -> Executed:
        """Runs a shell command in its folder and its sandbox. The model is not told of it."""
        return read(Executed, await self._request("exec", command=command, timeout_seconds=timeout_seconds))

    async def diff(self) -> Diff:
        """What has become of its files."""
        diff = await self._request("diff")
        return Diff([read(ChangedFile, each) for each in diff["files"]], diff["text"])

    async def adopt(self, reason: str = "") -> Adopted:
        """Brings its files and messages to the session, and ends it."""
        adopted = await self._request("adopt", reason=reason)
        return Adopted(adopted["files"], read(Result, adopted["result"]))

    async def discard(self, reason: str = "") -> None:
        """Cancels it, and removes its files. Its log stays."""
        await self._request("discard", reason=reason)

    async def _request(self, method: str, **params: Any) -> Any:
        return await self._connection.request(f"branch.{method}", **self._names, **params)


class AsyncSession:
    """An open session. It runs one turn at a time, and queues the rest."""

    id: str
    cwd: str

    def __init__(
        self,
        client: AsyncClient,
        tools: Tools,
        on_approval: OnApproval | None,
        on_question: OnQuestion | None,
    ) -> None:
        self._client, self._connection = client, client._connection
        self._listed = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
        self._tools = {tool.name: tool for tool in self._listed}
        self._callbacks = {"approvals": on_approval, "questions": on_question}

    async def _open(self, method: str, **params: Any) -> "AsyncSession":
        if params.get("session") in self._client._sessions:
            raise ValueError(f"session {params['session']} is open in this client already")
        tools = [tool._definition() for tool in self._listed]
        answers = [kind for kind, callback in self._callbacks.items() if callback]
        opened = await self._connection.request(method, tools=tools, answers=answers, **params)
        self.id, self.cwd = opened["session"], opened["cwd"]
        self._client._sessions[self.id] = self
        return self

    async def __aenter__(self) -> "AsyncSession":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels its turns and frees it for other processes. It stays in the store."""
        if self._client._sessions.get(self.id) is self:
            del self._client._sessions[self.id]
            with contextlib.suppress(ProcessError):
                await self._request("session.close")

    async def run(
        self, text: str = "", *, images: Iterable[Image] = (), origin: Origin = "program"
    ) -> Result:
        """Runs a turn, and raises `TurnError` if it fails. Cancelling the task cancels the turn."""
        return await self.stream(text, images=images, origin=origin)._finish()

    def stream(
        self, text: str = "", *, images: Iterable[Image] = (), origin: Origin = "program"
    ) -> AsyncStream:
        """Runs a turn, and gives what happens in it."""
        message = {"session": self.id, "text": text, "images": encode_images(images), "origin": origin}
        return AsyncStream(self._connection, "session.run", message)

    def subscribe(self, start: int = 0) -> AsyncStream:
        """Gives the events from the `seq` `start` on, and then what happens, until the session closes."""
        return AsyncStream(self._connection, "session.subscribe", {"session": self.id, "from": start})

    async def steer(
        self, text: str = "", *, images: Iterable[Image] = (), origin: Origin = "program"
    ) -> None:
        """Gives the model a message at its next step, and starts a turn if none takes it."""
        await self._request("session.steer", text=text, images=encode_images(images), origin=origin)

    async def inject(
        self, text: str = "", *, images: Iterable[Image] = (), origin: Origin = "program"
    ) -> None:
        """Gives the model a message at its next step. It starts and prolongs no turn."""
        await self._request("session.inject", text=text, images=encode_images(images), origin=origin)

    async def branch(self, description: str = "", *, loop: str | None = None) -> "AsyncBranch":
        """Opens a copy of the conversation and of the files. By default its loop is the session's."""
        opened = await self._request("branch.open", description=description, loop=loop)
        return AsyncBranch(self._connection, self.id, opened["branch"], opened["cwd"])

    async def cancel(self) -> None:
        """Cancels the running turn and the queued ones."""
        await self._request("session.cancel")

    async def when_idle(self) -> None:
        """Waits until no turn is running or queued."""
        await self._request("session.when_idle")

    async def clear(self) -> None:
        """Cancels, then makes the model forget the conversation."""
        await self._request("session.clear")

    async def configure(self, settings: Settings | None = None) -> Settings:
        """Changes these settings, and gives all that are in force."""
        current = (await self._request("session.configure", settings=settings))["settings"]
        return cast(Settings, {name: value for name, value in current.items() if value is not None})

    async def cost(self) -> Cost:
        """What the session has spent, with its subagents."""
        return read(Cost, (await self._request("session.cost"))["total"])

    async def commands(self) -> list[Command]:
        """The slash commands."""
        return [read(Command, each) for each in (await self._request("command.list"))["commands"]]

    async def command(self, name: str, args: str = "") -> Effect:
        """Runs a slash command, such as "compact", between turns."""
        return read(Effect, await self._request("command.run", name=name.removeprefix("/"), args=args))

    async def complete(self, text: str) -> Completions:
        """How the input may go on. `text` is all of it up to the cursor."""
        offers = await self._request("input.complete", text=text)
        return Completions(offers["replaces"], [read(Completion, each) for each in offers["choices"]])

    async def status(self) -> AsyncGenerator[list[StatusItem], None]:
        """Gives all status items after each change, until the loop is left or the client closes."""
        request = self._connection.begin("status.subscribe", {"session": self.id})
        try:
            while update := await request.updates.get():
                yield [read(StatusItem, each) for each in update["items"]]
        finally:
            await self._connection.withdraw(request)
        await request.result()

    async def _request(self, method: str, **params: Any) -> Any:
        return await self._connection.request(method, session=self.id, **params)

    async def _answer(self, params: Any) -> Answer:
        details = [read(Detail, each) for each in params["details"]]
        choices = [read(Choice, each) for each in params["choices"]]
        callback = self._callbacks["approvals" if params["approval"] else "questions"]
        assert callback, "dsh asks only what the session answers"
        said = await call(callback, read(Question, {**params, "details": details, "choices": choices}))
        if isinstance(said, Answer):
            return said
        if params["approval"]:
            # Only `True` approves: a string such as "no" is truthy too.
            return Answer(["once" if said is True else "no"])
        return Answer([said]) if any(choice.value == said for choice in choices) else Answer(text=said)
