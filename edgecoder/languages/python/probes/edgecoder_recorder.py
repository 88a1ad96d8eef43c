"""Writes down each test's outcome and the lines that it ran."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import TYPE_CHECKING, Any

ORDERS: dict[str, Any] = {}
if "EDGECODER_ORDERS" in os.environ:
    with open(os.environ["EDGECODER_ORDERS"], encoding="utf-8") as _orders:
        ORDERS = json.load(_orders)
_ROOT = ORDERS.get("root", "") + os.sep
_MOST_TEXT = 20_000
_MONITORING: Any = getattr(sys, "monitoring", None)
_TOOL = 4  # an id that no debugger, profiler or coverage tool is given

if TYPE_CHECKING:  # Python 3.8 cannot evaluate it
    Tracer = Callable[..., Any]
_lines: dict[str, set[int]] = {}
_tracers: dict[str, Tracer | None] = {}
current: list[str] = []
testing_processes: set[int] = set()  # by id, since a forked child inherits this


class TookTooLong(BaseException):
    pass


def tell(**facts: object) -> None:
    with open(os.path.join(ORDERS["reports"], f"{os.getpid()}.jsonl"), "a", encoding="utf-8") as report:
        report.write(json.dumps(facts) + "\n")


def relative(path: str) -> str:
    path = os.path.realpath(path)
    return path[len(_ROOT) :] if path.startswith(_ROOT) else path


@lru_cache(None)  # Python 3.8 has no `cache`
def _lines_of(filename: str) -> set[int] | None:
    """Return the set that holds this file's lines, or None if it is not traced."""
    path = relative(filename)
    is_wanted = ORDERS["traced"] is None or path in ORDERS["traced"]
    if os.path.isabs(path) or filename.startswith("<") or not is_wanted:
        return None
    return _lines.setdefault(path, set())


def _tracer_for(filename: str) -> Tracer | None:
    if (lines := _lines_of(filename)) is None:
        return None
    note = lines.add

    def trace(frame: Any, event: str, argument: object) -> Tracer:
        note(frame.f_lineno)
        return trace

    return trace


def _on_call(frame: Any, event: str, argument: object) -> Tracer | None:
    filename = frame.f_code.co_filename
    if filename not in _tracers:
        _tracers[filename] = _tracer_for(filename)
    return _tracers[filename]


def _on_start(code: CodeType, offset: int) -> object:
    if _lines_of(code.co_filename) is not None:
        _MONITORING.set_local_events(_TOOL, code, _MONITORING.events.LINE)
    return _MONITORING.DISABLE


def _on_line(code: CodeType, line: int) -> object:
    if (lines := _lines_of(code.co_filename)) is not None:
        lines.add(line)
    return _MONITORING.DISABLE


def trace() -> None:
    """From Python 3.12, each line is reported only once a test, so a test that computes much is not slowed."""
    if ORDERS["traced"] == []:
        return
    if _MONITORING and _MONITORING.get_tool(_TOOL) is None:
        _MONITORING.use_tool_id(_TOOL, __name__)
        _MONITORING.register_callback(_TOOL, _MONITORING.events.PY_START, _on_start)
        _MONITORING.register_callback(_TOOL, _MONITORING.events.LINE, _on_line)
        _MONITORING.set_events(_TOOL, _MONITORING.events.PY_START)
    elif not _MONITORING:
        threading.settrace(_on_call)
        sys.settrace(_on_call)


def lines_run() -> dict[str, list[int]]:
    """Return the lines that ran since the last call."""
    found = {path: sorted(filter(None, lines.copy())) for path, lines in list(_lines.items()) if lines}
    for path in found:
        _lines[path].clear()
    if found and _MONITORING:
        _MONITORING.restart_events()
    return found


def _give_up(number: int, frame: object) -> None:
    raise TookTooLong(f"still running after {ORDERS['seconds']:g} s")


def _stop_tracing(number: int, frame: object) -> None:
    """Tracing may be all that makes the test slow, and its outcome matters more than its last lines."""
    if sys.gettrace() is _on_call:
        sys.settrace(None)
    set_alarm(ORDERS["seconds"] / 2)


def set_alarm(seconds: float, handler: Callable[[int, object], None] = _give_up) -> None:
    with suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds, 1 if seconds else 0)


def begin(test: str) -> None:
    current.append(test)
    testing_processes.add(os.getpid())
    tell(began=test, lines=lines_run())
    trace()
    set_alarm(ORDERS["seconds"] / 2, _stop_tracing)


def end(status: str, error: BaseException | None, text: str = "") -> None:
    set_alarm(0)
    status = "timeout" if isinstance(error, TookTooLong) else status
    tell(test=current.pop(), status=status, lines=lines_run(), **failure(error, text))


def skip(reason: str) -> None:
    set_alarm(0)
    tell(test=current.pop(), status="skipped", lines=lines_run(), message=reason[:_MOST_TEXT])


def failure(error: BaseException | None, text: str) -> dict[str, object]:
    if error is None:
        return {"text": text[-_MOST_TEXT:]}
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1))
    message = "".join(traceback.format_exception_only(type(error), error)).strip()
    text = text or "".join(traceback.format_exception(type(error), error, error.__traceback__))
    places = [(relative(path), line) for path, line in frames[-200:] if line]
    return {"message": message[:_MOST_TEXT], "text": text[-_MOST_TEXT:], "frames": places}


def modules_from_elsewhere() -> Iterator[str]:
    """Yield the repository's packages that were imported from an installed copy."""
    for name in ORDERS["packages"]:
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and os.path.isabs(relative(path)):
            yield name
