"""Has real pytest find and run the test functions of the module that the harness has loaded."""

from __future__ import annotations

import inspect
import os
import sys
import types
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from edgecoder.languages.python.harness.run_checks import CheckRun
    from edgecoder.languages.python.harness.tally import Unsure
    from edgecoder.languages.python.harness.witness import answer_line, is_own_ending
else:
    from tally import Unsure  # beside this file, in the sandbox
    from witness import answer_line, is_own_ending

_UNNEEDED = ("cacheprovider", "faulthandler", "stepwise", "junitxml", "doctest", "pastebin")
_MADE_AT_RUN_TIME = {"asserts": False, "may_defer": False, "only_hands_off": False, "has_empty_input": False}


class Miscollected(Exception):
    """pytest would pass over a test, or pass it without running it."""


class LoadedModule(pytest.Module):
    def _getobj(self) -> types.ModuleType:
        return sys.modules["test_solution"]


class PytestListener:
    def __init__(self, run: CheckRun) -> None:
        self._run = run
        self._is_blind = run.touched  # a rehearsal whose set-up needed the answer learns nothing more

    def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
        return LoadedModule.from_parent(parent, path=module_path)

    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> Any:
        run = self._run
        if collector.obj is not run.tests:
            return None
        if name in run.orders["not_tests"] or run.is_the_answers(obj):
            return []
        if name in run.orders["tests"] and inspect.isclass(obj) and not hasattr(obj, "assertEqual"):
            if obj.__init__ is not object.__init__:
                raise Miscollected(f"pytest does not collect {name}, because it has an __init__. Use setup_method")
            return pytest.Class.from_parent(collector, name=name)
        return None

    def pytest_collection_finish(self, session: Any) -> None:
        run = self._run
        collected = {node.name for item in session.items for node in item.listchain()}
        collected |= {item.originalname for item in session.items}
        absent = [name for name in run.orders["tests"] if name not in collected]
        run.skips += absent
        is_unknown = self._is_blind or run.touched
        run.total = None if is_unknown else (run.total or 0) + len(session.items) + len(absent)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if not isinstance(node, pytest.Item):
            self._run.fail(call.excinfo.value, "", "collecting the tests")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        run = self._run
        about = dict(run.orders["functions"].get(item.originalname, _MADE_AT_RUN_TIME))
        parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
        about["has_empty_input"] |= any(type(each) in (list, tuple, str, dict, int) and not each for each in parameters)
        run.touched = self._is_blind
        run.begin(item.name, item.name, about, item.name)
        if any(type(each).__name__ == "NotSetType" for each in parameters):
            raise AssertionError("it has no parameters to run with")
        if item.get_closest_marker("xfail") or getattr(item.obj, "__unittest_expecting_failure__", False):
            pytest.skip("expected to fail")
        is_unittest = hasattr(item.cls, "assertEqual")
        if is_unittest and inspect.iscoroutinefunction(item.obj) and not hasattr(item.cls, "asyncSetUp"):
            raise Miscollected("TestCase never awaits an async test. Use unittest.IsolatedAsyncioTestCase")

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
        test = pyfuncitem.obj
        if inspect.iscoroutinefunction(test):
            import asyncio  # it is slow to load

            pyfuncitem.obj = lambda **fixtures: asyncio.run(test(**fixtures))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        """A test has passed only once its teardown has."""
        error = call.excinfo.value if call.excinfo else None
        report = (yield).get_result()
        error = error or (call.excinfo.value if call.excinfo else None)
        run = self._run
        if report.skipped:
            self._skipped(error)
        elif report.failed:
            error = error or AssertionError(str(report.longrepr))
            if type(error).__name__ == "FixtureLookupError":
                error = NameError(f"there is no fixture named {vars(error)['argname']}")
            run.fail_check(error)
        if report.when == "teardown":
            run.end()

    def _skipped(self, error: BaseException | None) -> None:
        """Only the checks may skip a test, and for no reason that the answer gave them."""
        run, tally = self._run, self._run.witness.tally
        cause = error.__context__ if error else None
        if error and not is_own_ending(error):
            run.fail_check(error)
        elif failure := tally.failure():
            run.fail_check(failure)
        elif tally.branch is not None or tally.about.get("answer_may_skip") or (cause and answer_line(cause)):
            run.fail_check(Unsure("it was skipped because of what the answer did"))
        elif tally.is_open:
            tally.is_open = False
            run.skips.append(tally.label)


def run_pytest(run: CheckRun) -> None:
    open("test_solution.py", "w").close()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    arguments = ["-qq", "--assert=plain", "--capture=sys", "--tb=no", "--noconftest", "--rootdir=."]
    arguments += ["--confcutdir=.", "-c", "pytest.ini", "--basetemp=tmp", "--disable-warnings"]
    with open("pytest.ini", "w") as settings:
        settings.write("[pytest]\n")
    status = pytest.main(
        [*arguments, *(f"-pno:{name}" for name in _UNNEEDED), "test_solution.py"], [PytestListener(run)]
    )
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        run.fail(RuntimeError("pytest was stopped before the tests were done"), "", "running the tests")
