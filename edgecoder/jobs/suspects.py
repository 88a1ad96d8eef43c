"""Records which jobs' code this process is executing, so that the next process knows who may have crashed it.

A job that awaits anything, be it a model, a slot, a peer or a sandbox, is executing nothing. The record is a file
that is rewritten at each step of a job's tasks and threads, so it is kept only for jobs that have met a crash.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Calls a function on behalf of the job whose task or thread this is.
_ON_BEHALF: ContextVar[Callable[..., Any] | None] = ContextVar("on_behalf", default=None)


def suspects_in(record: Path) -> list[str] | None:
    """Return the jobs that a dead process was executing, or None if it left no record."""
    try:
        return record.read_text(errors="replace").partition("\n")[0].split()
    except OSError:
        return None


def watch_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Have the loop's tasks and threads count for the watched job that starts them."""
    loop.set_task_factory(_watched_task)
    loop.set_default_executor(_WatchedThreads())


class SuspectRecord:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: int | None = None
        self._executing: list[str] = []
        self._lock = threading.Lock()
        self._is_installed = False

    async def watch(self, job_id: str, work: Coroutine[Any, Any, T]) -> T:
        """Run the work in a task of its own. The tasks and threads that it starts are watched too."""
        if not self._is_installed:
            self._install()

        def on_behalf(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            self._update(self._executing.append, job_id)
            try:
                return function(*args, **kwargs)
            finally:
                self._update(self._executing.remove, job_id)

        before = _ON_BEHALF.set(on_behalf)
        task = asyncio.create_task(work)
        _ON_BEHALF.reset(before)
        return await task

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                os.close(self._file)
                self._file = None
                self._path.unlink(missing_ok=True)

    def _install(self) -> None:
        self._is_installed = True
        with suppress(OSError):
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        watch_loop(asyncio.get_running_loop())

    def _update(self, change: Callable[[str], None], job_id: str) -> None:
        with self._lock, suppress(OSError):
            change(job_id)
            if self._file is not None:
                os.pwrite(self._file, f"{' '.join(set(self._executing))}\n".encode(), 0)


class _WatchedThreads(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if on_behalf := _ON_BEHALF.get():
            return super().submit(on_behalf, fn, *args, **kwargs)
        return super().submit(fn, *args, **kwargs)


def _watched_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    on_behalf = _ON_BEHALF.get()
    return asyncio.Task(_WatchedSteps(work, on_behalf) if on_behalf else work, loop=loop, **options)


class _WatchedSteps(Coroutine[Any, Any, Any]):
    def __init__(self, work: Coroutine[Any, Any, Any], on_behalf: Callable[..., Any]) -> None:
        self._work = work
        self._on_behalf = on_behalf

    def send(self, value: Any) -> Any:
        return self._on_behalf(self._work.send, value)

    def throw(self, *error: Any) -> Any:
        return self._on_behalf(self._work.throw, *error)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()
