"""A pytest plugin that tells the recorder of each test."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import edgecoder_recorder as recorder
import pytest

# A test may start pytest itself, and that run is no part of the report.
_IS_NESTED = "PYTEST_CURRENT_TEST" in os.environ
_reports: list[tuple[Any, BaseException | None]] = []
_depth: list[object] = []


def _name(node: Any) -> str:
    path = recorder.relative(str(getattr(node, "path", None) or node.fspath))
    return "::".join([path, *node.nodeid.split("::", 1)[1:]])


def _is_ours() -> bool:
    return not _IS_NESTED and len(_depth) == 1


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    _depth.append(config)
    if _is_ours():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True


def pytest_unconfigure(config: Any) -> None:
    if config in _depth:
        _depth.remove(config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    only, left_out = recorder.ORDERS["only"], recorder.ORDERS["left_out"]
    if _is_ours():
        items[:] = [item for item in items if _name(item) not in left_out]
    if _is_ours() and only:
        items[:] = [item for item in items if {_name(item), _name(item).partition("::")[0]} & set(only)]


def _reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "it is expected to fail"
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return str(reason).replace("Skipped: ", "", 1)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    outcome = yield
    if _is_ours() and not outcome.excinfo and outcome.get_result().skipped:  # as by `importorskip`
        recorder.tell(test=_name(collector), status="skipped", is_group=True, message=_reason(outcome.get_result()))


def pytest_exception_interact(node: Any, call: Any, report: Any) -> None:
    if _is_ours() and report.when == "collect":
        told = recorder.failure(call.excinfo.value, str(report.longrepr))
        recorder.tell(test=_name(node), status="failed", is_group=True, lines={}, **told)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if _is_ours():
        _reports.append((report, call.excinfo and call.excinfo.value))


def pytest_runtest_logreport(report: Any) -> None:
    if _is_ours() and report.failed and hasattr(report, "context"):  # a subtest
        _reports.append((report, None))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, Any, None]:
    if not _is_ours():
        yield
        return
    _reports.clear()
    recorder.begin(_name(item))
    outcome = yield
    failed = [(report, error) for report, error in _reports if report.failed]
    if failed:
        recorder.end("failed", failed[0][1], failed[0][0].longreprtext)
    elif outcome.excinfo:
        recorder.end("failed", outcome.excinfo[1])
    elif any(report.when == "call" and report.passed for report, _ in _reports):
        recorder.end("passed", None)
    else:
        recorder.skip(next((_reason(report) for report, _ in _reports if report.skipped), ""))
