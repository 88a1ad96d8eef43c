"""Loads with every Python that the test command starts. It begins the tracing, and listens to unittest."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from typing import Any

import edgecoder_recorder as recorder


def _name(case: Any) -> str:
    path = recorder.relative(getattr(sys.modules.get(type(case).__module__), "__file__", None) or ".")
    return "::".join([path, *case.id().split(".")[-2:]])


def _listen_to_unittest() -> None:
    import unittest

    run = unittest.TestCase.run

    def recorded(case: Any, result: Any = None) -> Any:
        if recorder.current or not isinstance(result, unittest.TestResult) or "edgecoder_pytest" in sys.modules:
            return run(case, result)
        unloadable = getattr(case, "_exception", None)  # unittest's stand-in for a module that would not import
        if unloadable:
            recorder.tell(test=case._testMethodName, status="failed", is_group=True, text=str(unloadable))
            return run(case, result)
        lists: tuple[Any, ...] = (
            result.failures,
            result.errors,
            result.unexpectedSuccesses,
            result.skipped,
            result.expectedFailures,
        )
        before = list(map(len, lists))
        recorder.begin(_name(case))
        run(case, result)
        failures, errors, surprises, skipped, expected = (each[at:] for each, at in zip(lists, before))  # noqa: B905
        text = (failures + errors)[0][1] if failures or errors else ""
        failed = "timeout" if "TookTooLong" in text else "failed"
        if text or surprises:
            recorder.end(failed, None, text)
        elif skipped or expected:
            recorder.skip(skipped[0][1] if skipped else "it is expected to fail")
        else:
            recorder.end("passed", None)
        return result

    unittest.TestCase.run = recorded  # type: ignore[method-assign,assignment]


def _report_at_exit() -> None:
    recorder.tell(lines=recorder.lines_run(), elsewhere=list(recorder.modules_from_elsewhere()))


def _limit_the_wait_for_threads() -> None:
    """Python joins its threads as it exits. One that a test left blocked would use up the time of the whole suite."""
    join_all, seconds = vars(threading)["_shutdown"], recorder.ORDERS["seconds"]

    def give_up(number: int, frame: object) -> None:
        _report_at_exit()
        os.write(2, f"A thread was still running {seconds:g} s after the last test.\n".encode())
        os._exit(1)

    def join_in_time() -> None:
        if os.getpid() in recorder.testing_processes:
            recorder.set_alarm(seconds, give_up)
        join_all()
        recorder.set_alarm(0)

    vars(threading)["_shutdown"] = join_in_time


if recorder.ORDERS:
    _listen_to_unittest()
    _limit_the_wait_for_threads()
    atexit.register(_report_at_exit)
    recorder.trace()
