"""Runs a Python candidate against the checks, and reports on lines that begin with a secret tag.

The orders arrive on standard input, which is used up before the candidate loads. With no candidate this
is a rehearsal: the answer's names are stand-ins, and a failure that comes before any is used is the test's.
`solver/verifier.py` writes the orders and reads the reports. A report is `[check, passed so far]` before each check,
and at the end an object with `passed`, `total`, `skipped` and `failure` (`outcome`, `detail`, `missing`).
Must run on Python 3.8, with the standard library alone.
"""

from __future__ import annotations

import builtins
import importlib.util
import json
import math
import os
import sys
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecoder.languages.python.harness.witness import StandIn, Touched, Witness
else:
    from witness import StandIn, Touched, Witness  # beside this file, in the sandbox

ANSWER_FILE = "solution.py"


class Lender:
    """Finds pytest's packages, whose parent folder the sandbox does not show."""

    def __init__(self, places: dict[str, str]) -> None:
        self._places = places

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        place = self._places.get(name)
        if place is None:
            return None
        return importlib.util.spec_from_file_location(name, place if place.endswith(".py") else f"{place}/__init__.py")


class CheckRun:
    def __init__(self) -> None:
        self.orders = json.loads(sys.stdin.buffer.read())
        self._channel = os.dup(1)
        self.rehearsal = self.orders["code"] is None
        self.touched = False
        self.passed = self.skipped = 0
        self.total: int | None = sum(step["check"] is not None for step in self.orders.get("steps", ()))
        self.failure: dict[str, str] | None = None
        self._failed_items: set[str] = set()
        self._witness = Witness()
        self.tests = types.ModuleType("test_solution")

    def tell(self, message: object) -> None:
        os.write(self._channel, f"\n{self.orders['tag']}{json.dumps(message)}\n".encode())

    def fail(self, error: BaseException, label: str, where: str) -> None:
        if isinstance(error, Touched):
            self.touched = True
        elif self.failure is None:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            # A stand-in is no class, number or module, so merely passing it around can fail in these ways.
            is_unlike = (
                isinstance(error, (TypeError, AttributeError, AssertionError)) or type(error).__name__ == "Failed"
            )
            self.touched |= self.rehearsal and is_unlike and "attribute 'assert" not in str(error)
            if self.rehearsal and self.touched and not isinstance(error, ImportError):
                return
            outcome, detail = self._explain(error, label)
            detail = f"{where}: {detail}" if self.rehearsal else detail
            self.failure = {"outcome": outcome, "detail": detail[:1000], "missing": missing or ""}

    def _explain(self, error: BaseException, label: str) -> tuple[str, str]:
        line, trace = None, error.__traceback__
        while trace:
            line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == ANSWER_FILE else line
            trace = trace.tb_next
        message = str(error).strip().split("\n")[0]
        if line is None and (isinstance(error, AssertionError) or type(error).__name__ == "Failed"):
            return "wrong_answer", f"{label}: {message}" if label.startswith("test") else message or label
        if isinstance(error, SystemExit):
            return "error", "the code exited before the checks were done"
        detail = f"{type(error).__name__}: {message}".rstrip(": ")
        if line:
            detail += f" (line {line}: {self.orders['code'].split(chr(10))[line - 1].strip()})"
        if label:
            detail += f", in: {label}"
        if isinstance(error, MemoryError):
            return "memory", detail
        return "name_error" if isinstance(error, (NameError, ImportError)) else "error", detail

    def load_answer(self) -> bool:
        targets = self.orders["targets"]
        answer = types.ModuleType("solution" if targets else "__main__")
        sys.modules[answer.__name__] = answer
        for alias in self.orders.get("aliases", ()):
            sys.modules[alias] = module = answer
            while "." in alias:
                alias, _, inner = alias.rpartition(".")
                package = sys.modules.setdefault(alias, types.ModuleType(alias))
                vars(package).setdefault(inner, module)
                module = package
        if self.rehearsal:
            vars(answer).update({name: StandIn() for name in targets})
        else:
            relied_on = [(module, dict(vars(module))) for module in (builtins, math, json)]
            try:
                exec(compile(self.orders["code"], ANSWER_FILE, "exec", dont_inherit=True), vars(answer))
                for module, before in relied_on:
                    if any(vars(module).get(name) is not value for name, value in before.items()):
                        raise RuntimeError(f"the code changed the module {module.__name__}, which checks rely on")
                if absent := [name for name in targets if name not in vars(answer)]:
                    raise NameError(f"the code does not define {', '.join(absent)}")
            except BaseException as error:
                if targets or not isinstance(error, SystemExit) or error.code:
                    self.fail(error, "", "")
                    return False
        # Only these names cross over, so the answer cannot shadow `sorted` or `abs` for the tests.
        vars(self.tests).update({name: vars(answer)[name] for name in targets})
        return True

    def run_steps(self) -> None:
        names = vars(self.tests)
        names.update(_edgecoder=self._witness, __file__=os.path.abspath("test_solution.py"))
        names.update({name: importlib.import_module(name) for name in self.orders.get("libraries", ())})
        sys.modules[self.tests.__name__] = self.tests
        for step in self.orders.get("steps", ()):
            if step["check"] is not None:
                self.tell([step["check"], self.passed])
            if self.rehearsal:
                self._try_constants(step)
            is_check = step["check"] is not None
            self._witness.take_complaint(False)
            try:
                exec(compile(step["source"], "tests", "exec", dont_inherit=True), names)
                if complaint := self._witness.take_complaint(is_check and step["must_assert"]):
                    raise complaint
                self.passed += is_check
            except BaseException as error:
                if isinstance(error, SystemExit) and not (error.code or is_check):
                    continue  # a script's own way of ending well
                self.fail(error, step["label"], step["where"])
                if not is_check and not (self.rehearsal and self.touched):
                    self.total = None if self.touched else self.total
                    return
        if self.orders.get("collect"):
            self._run_pytest()

    def _try_constants(self, step: dict[str, Any]) -> None:
        try:
            for constant in step["constants"]:
                eval(constant, {})
        except Exception as error:
            self.touched = False
            self.fail(error, step["label"], step["where"])

    def _run_pytest(self) -> None:
        import inspect

        import pytest

        session = self
        blind = self.touched  # a rehearsal whose set-up needed the answer learns nothing more

        class Loaded(pytest.Module):
            def _getobj(self) -> types.ModuleType:
                return session.tests

        class Listener:
            def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
                return Loaded.from_parent(parent, path=module_path)

            def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> Any:
                if collector.obj is not session.tests:
                    return None
                if name not in session.orders["collect"]:
                    return []
                is_plain_class = inspect.isclass(obj) and not hasattr(obj, "assertEqual")
                return pytest.Class.from_parent(collector, name=name) if is_plain_class else None

            def pytest_collection_finish(self, session: Any) -> None:
                collected(len(session.items))

            def pytest_exception_interact(self, node: Any, call: Any) -> None:
                if not isinstance(node, pytest.Item):
                    session.fail(call.excinfo.value, "", "collecting the tests")

            def pytest_runtest_setup(self, item: Any) -> None:
                session.touched = blind
                session._witness.take_complaint(False)
                session.tell([item.name, session.passed])
                if item.get_closest_marker("xfail"):
                    pytest.skip("expected to fail")

            def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
                test = pyfuncitem.obj
                if inspect.iscoroutinefunction(test):
                    import asyncio

                    pyfuncitem.obj = lambda **fixtures: asyncio.run(test(**fixtures))

            @pytest.hookimpl(hookwrapper=True)
            def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
                report = (yield).get_result()
                session.count(item, call, report)

        def collected(count: int) -> None:
            self.total = None if blind or self.touched else (self.total or 0) + count

        open("test_solution.py", "w").close()
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        unneeded = ("cacheprovider", "faulthandler", "stepwise", "junitxml", "doctest", "pastebin")
        arguments = ["-qq", "--assert=plain", "--capture=sys", "--tb=no", "--noconftest", "--rootdir=."]
        arguments += ["--confcutdir=.", "-c", "pytest.ini", "--basetemp=tmp", "--disable-warnings"]
        with open("pytest.ini", "w") as settings:
            settings.write("[pytest]\n")
        pytest.main([*arguments, *(f"-pno:{name}" for name in unneeded), "test_solution.py"], [Listener()])

    def count(self, item: Any, call: Any, report: Any) -> None:
        """Count one phase of a test function. The test has passed only once its teardown has."""
        if not report.passed:
            self._failed_items.add(item.nodeid)
        if report.skipped:
            self.skipped += 1
        elif report.failed:
            error = call.excinfo.value if call.excinfo else AssertionError(str(report.longrepr))
            if type(error).__name__ == "FixtureLookupError":
                error = NameError(f"there is no fixture named {vars(error)['argname']}")
            self.fail(error, item.name, item.name)
        elif report.when == "teardown" and item.nodeid not in self._failed_items:
            if complaint := self._witness.take_complaint(item.originalname in self.orders["must_assert"]):
                self.fail(complaint, item.name, item.name)
            else:
                self.passed += 1


def main() -> None:
    session = CheckRun()
    sys.meta_path.append(Lender(dict(session.orders["lent"])))
    if session.load_answer():
        session.run_steps()
    session.tell(
        {"passed": session.passed, "total": session.total, "skipped": session.skipped, "failure": session.failure}
    )
    os._exit(0)  # a thread that the candidate left running must not hold us


if __name__ == "__main__":
    main()
