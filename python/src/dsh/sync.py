"""The sync API: the async one, on an event loop in a thread of its own."""

import asyncio
import functools
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._connection import EXIT_TIMEOUT
from .aio import AsyncBranch, AsyncClient, AsyncSession, AsyncStream, OnApproval, OnQuestion, StrPath, Tools
from .errors import Error, ProcessError
from .events import Delta, Event
from .records import Origin, Result, Settings, StatusItem
from .tools import Image

P = ParamSpec("P")
T = TypeVar("T")


class _Portal:
    """Runs coroutines on the loop, and waits for them."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dsh", daemon=True)
        self._thread.start()
        self._lock = threading.Lock()
        self.is_open = True

    @property
    def is_inside(self) -> bool:
        return threading.current_thread() is self._thread

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Ctrl+C cancels the work, and waits for it to tidy up."""
        ended = threading.Event()
        tasks: list[asyncio.Task[T]] = []

        def begin() -> None:
            tasks.append(self._loop.create_task(work))
            tasks[0].add_done_callback(lambda _: ended.set())

        with self._lock:
            if not self.is_open or self.is_inside:
                work.close()
                if self.is_open:
                    raise Error("an async tool or callback cannot use the sync API; make it a plain function")
                raise ProcessError("this client has been closed")
            self._loop.call_soon_threadsafe(begin)
        try:
            # In short waits, since on Windows Ctrl+C does not end one.
            while not ended.wait(0.2):
                pass
        except BaseException:
            self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            ended.wait(EXIT_TIMEOUT)
            raise
        return tasks[0].result()

    def close(self) -> None:
        async def settle() -> None:
            # Other threads may still be getting their last answers.
            if others := asyncio.all_tasks() - {asyncio.current_task()}:
                for late in (await asyncio.wait(others, timeout=1))[1]:
                    late.cancel()
            await self._loop.shutdown_asyncgens()
            self._loop.call_soon(self._loop.stop)

        with self._lock:
            if not self.is_open:
                return
            self.is_open = False
        asyncio.run_coroutine_threadsafe(settle(), self._loop)
        self._thread.join(EXIT_TIMEOUT)
        if not self._thread.is_alive():
            self._loop.close()


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The method of an async class, for the class that wraps it."""

    def wait(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        portal: _Portal = self._portal
        return portal.wait(method(self._inner, *args, **kwargs))

    functools.update_wrapper(wait, method)
    return wait


def _pull(portal: _Portal, items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """The items of an async generator, of which none is None."""

    async def step() -> T | None:
        return await anext(items, None)

    async def leave() -> None:
        await items.aclose()

    try:
        while (item := portal.wait(step())) is not None:
            yield item
    finally:
        if portal.is_open and not portal.is_inside and not sys.is_finalizing():
            portal.wait(leave())


class Stream:
    """Events and deltas. The request begins with the loop over them, and leaving the loop cancels it."""

    def __init__(self, portal: _Portal, inner: AsyncStream) -> None:
        self._portal, self._inner = portal, inner

    @property
    def result(self) -> Result:
        """How the turn ended, once the stream has been read to its end."""
        return self._inner.result

    def __iter__(self) -> Generator[Event | Delta, None, None]:
        return _pull(self._portal, self._inner.__aiter__())


class Branch:
    """A copy of a session and of its files. The end of its `with` discards it, unless it was adopted."""

    def __init__(self, portal: _Portal, inner: AsyncBranch) -> None:
        self._portal, self._inner = portal, inner
        self.id, self.cwd = inner.id, inner.cwd

    def __enter__(self) -> "Branch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._portal.is_open:
            self.close()

    run = _blocking(AsyncBranch.run)
    exec = _blocking(AsyncBranch.exec)
    diff = _blocking(AsyncBranch.diff)
    adopt = _blocking(AsyncBranch.adopt)
    discard = _blocking(AsyncBranch.discard)
    close = _blocking(AsyncBranch.close)

    def stream(self, text: str = "", *, images: Iterable[Image] = ()) -> Stream:
        """Runs a turn in it, and gives what happens."""
        return Stream(self._portal, self._inner.stream(text, images=images))


class Session:
    """An open session. Any thread may use it, as to cancel the turn that another waits for."""

    def __init__(self, portal: _Portal, inner: AsyncSession) -> None:
        self._portal, self._inner = portal, inner
        self.id, self.cwd = inner.id, inner.cwd

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        if self._portal.is_open:
            self.close()

    run = _blocking(AsyncSession.run)
    steer = _blocking(AsyncSession.steer)
    inject = _blocking(AsyncSession.inject)
    cancel = _blocking(AsyncSession.cancel)
    when_idle = _blocking(AsyncSession.when_idle)
    clear = _blocking(AsyncSession.clear)
    configure = _blocking(AsyncSession.configure)
    cost = _blocking(AsyncSession.cost)
    commands = _blocking(AsyncSession.commands)
    command = _blocking(AsyncSession.command)
    complete = _blocking(AsyncSession.complete)
    close = _blocking(AsyncSession.close)

    def stream(self, text: str = "", *, images: Iterable[Image] = (), origin: Origin = "program") -> Stream:
        """Runs a turn, and gives what happens in it."""
        return Stream(self._portal, self._inner.stream(text, images=images, origin=origin))

    def branch(self, description: str = "", *, loop: str | None = None) -> Branch:
        """Opens a copy of the conversation and of the files. By default its loop is the session's."""
        return Branch(self._portal, self._portal.wait(self._inner.branch(description, loop=loop)))

    def subscribe(self, start: int = 0) -> Stream:
        """Gives the events from the `seq` `start` on, and then what happens, until the session closes."""
        return Stream(self._portal, self._inner.subscribe(start))

    def status(self) -> Generator[list[StatusItem], None, None]:
        """Gives all status items after each change, until the loop is left or the client closes."""
        return _pull(self._portal, self._inner.status())


class Client:
    """One dsh process, which runs within `with`. The arguments are those of `AsyncClient`."""

    def __init__(
        self,
        binary: StrPath | None = None,
        *,
        cwd: StrPath | None = None,
        profile: StrPath | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._inner = AsyncClient(binary, cwd=cwd, profile=profile, args=args, env=env)
        self._started: _Portal | None = None

    @property
    def _portal(self) -> _Portal:
        if not self._started:
            raise Error("the client has not been started; use it in a `with` statement")
        return self._started

    def __enter__(self) -> "Client":
        if self._started:
            raise Error("a client can be started only once")
        self._started = _Portal()
        try:
            self._portal.wait(self._inner.__aenter__())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the turns, and waits until dsh has ended."""
        if self._started and self._started.is_open:
            try:
                self._portal.wait(self._inner.close())
            finally:
                self._portal.close()

    @property
    def pid(self) -> int:
        """The id of the dsh process."""
        return self._inner.pid

    sessions = _blocking(AsyncClient.sessions)

    def session(
        self,
        *,
        cwd: StrPath | None = None,
        settings: Settings | None = None,
        tools: Tools = (),
        on_approval: OnApproval | None = None,
        on_question: OnQuestion | None = None,
    ) -> Session:
        """Opens a new session. Without `on_approval`, whatever needs an approval is refused."""
        opening = self._inner.session(
            cwd=cwd, settings=settings, tools=tools, on_approval=on_approval, on_question=on_question
        )
        return Session(self._portal, self._portal.wait(opening))

    def resume(
        self,
        id: str,
        *,
        settings: Settings | None = None,
        tools: Tools = (),
        on_approval: OnApproval | None = None,
        on_question: OnQuestion | None = None,
    ) -> Session:
        """Opens a stored session. Tools and callbacks are not stored, so give them again."""
        opening = self._inner.resume(
            id, settings=settings, tools=tools, on_approval=on_approval, on_question=on_question
        )
        return Session(self._portal, self._portal.wait(opening))
