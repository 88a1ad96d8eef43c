"""Runs a Python candidate against the checks, and reports on lines that begin with a secret tag.

The orders arrive on standard input, which is used up before the candidate loads. With no candidate this
is a rehearsal: the answer's names are stand-ins, and a failure that comes before any is used is the test's.
`solver/verifier.py` writes the orders and reads the reports. A report is `[check, passed so far]` before each check,
and at the end an object with `passed`, `total`, `skipped` and `failure` (`outcome`, `detail`, `missing`). The outcome
`unchecked` says that nothing shows whether the answer is right. The object may also have `skips`, the names of the
skipped checks; a harness that gives it vouches that the answer caused none of them.
`calls.py` serves the two other kinds of run, which compare answers and give no verdict.
Must run on Python 3.8, with the standard library alone.
"""

from __future__ import annotations

import atexit
import builtins
import importlib.util
import json
import math
import os
import sys
import types
from collections import Counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecoder.languages.python.harness.blame import is_the_checks_own
    from edgecoder.languages.python.harness.script_run import ScriptRun
    from edgecoder.languages.python.harness.stand_in import StandIn, Touched
    from edgecoder.languages.python.harness.tally import Tally, Unsure, Unused
    from edgecoder.languages.python.harness.witness import Witness, answer_line, is_own_ending
else:
    from blame import is_the_checks_own  # beside this file, in the sandbox
    from script_run import ScriptRun
    from stand_in import StandIn, Touched
    from tally import Tally, Unsure, Unused
    from witness import Witness, answer_line, is_own_ending

ANSWER_FILE = "solution.py"
_DAEMON_SECONDS = 1.0
_SKIPS_NAMED = 10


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
        self.passed = 0
        self.skips: list[str] = []
        self.total: int | None = sum(step["check"] is not None for step in self.orders.get("steps", ()))
        self.failure: dict[str, str] | None = None
        self.witness = Witness(self.orders)
        self.tests = types.ModuleType("test_solution")
        self._answer = types.ModuleType("solution" if self.orders["targets"] else "__main__")
        self._tallies: list[Tally] = []
        self._touches = 0
        self._threads: list[Any] = []

    def tell(self, message: object) -> None:
        os.write(self._channel, f"\n{self.orders['tag']}{json.dumps(message)}\n".encode())

    def fail(self, error: BaseException, label: str, where: str) -> None:
        self.touched |= Touched.count > self._touches
        if label and not self.rehearsal and is_the_checks_own(error, self.orders):
            error = Unsure(f"it has an error of its own ({type(error).__name__}: {error})")
        is_settled = self.failure and (self.failure["outcome"] != "unchecked" or isinstance(error, Unsure))
        if is_settled or isinstance(error, Touched):
            return
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        # A stand-in is no class, number or module, so merely passing it around can fail in these ways.
        is_unlike = isinstance(error, (TypeError, AttributeError, AssertionError)) or type(error).__name__ == "Failed"
        self.touched |= self.rehearsal and is_unlike and "attribute 'assert" not in str(error)
        if self.rehearsal and self.touched and not isinstance(error, ImportError):
            return
        outcome, detail = self._explain(error, label)
        detail = f"{where}: {detail}" if self.rehearsal else detail
        self.failure = {"outcome": outcome, "detail": detail[:1000], "missing": missing or ""}

    def _explain(self, error: BaseException, label: str) -> tuple[str, str]:
        line, message = answer_line(error), str(error).strip().split("\n")[0]
        if isinstance(error, Unsure) and self.rehearsal:
            return "unchecked", f"{message}."
        if isinstance(error, Unsure):
            check = f"The check `{label}`" if label else "The run"
            return "unchecked", f"{check} does not show whether the answer is right: {message}."
        if line is None and (isinstance(error, AssertionError) or type(error).__name__ == "Failed"):
            return "wrong_answer", f"{label}: {message}" if label.startswith("test") else message or label
        if isinstance(error, SystemExit):
            if line is None:
                return "wrong_answer", f"the checks exited with {error.code!r}, in: {label}"
            return "error", "the code exited before the checks were done" if self.total else f"it exited: {error.code}"
        detail = f"{type(error).__name__}: {message}".rstrip(": ")
        if line:
            detail += f" (line {line}: {self.orders['code'].encode().splitlines()[line - 1].decode().strip()})"
        if label:
            detail += f", in: {label}"
        if isinstance(error, MemoryError):
            return "memory", detail
        return "name_error" if isinstance(error, (NameError, ImportError)) else "error", detail

    def load_answer(self) -> bool:
        targets, answer = self.orders["targets"], self._answer
        answer.__file__ = os.path.abspath(ANSWER_FILE)
        sys.modules[answer.__name__] = answer
        for alias in self.orders.get("aliases", ()):
            sys.modules[alias] = module = answer
            while "." in alias:
                alias, _, inner = alias.rpartition(".")
                package = sys.modules.setdefault(alias, types.ModuleType(alias))
                vars(package).setdefault(inner, module)
                module = package
        script = None if self.orders.get("steps") else ScriptRun()
        try:
            if self.rehearsal:
                vars(answer).update({name: StandIn() for name in targets})
            else:
                self._run_answer()
        except BaseException as error:
            if script and not targets and script.has_run(error):
                return False
            if script and (lacking := script.may_lack(error)):
                error = Unsure(f"it may have stopped for want of {lacking} ({self._explain(error, '')[1]})")
            self.fail(error, "", "")
            return False
        # Only these names cross over, so the answer cannot shadow `sorted` or `abs` for the tests.
        vars(self.tests).update({name: vars(answer)[name] for name in targets})
        return script is None

    def make_calls(self) -> None:
        sys.modules[self._answer.__name__] = self._answer
        self._run_answer()
        importlib.import_module("calls").make_calls(vars(self._answer), self.orders["calls"], self.tell)

    def _run_answer(self) -> None:
        names = vars(self._answer)
        relied_on = [(module, dict(vars(module))) for module in (builtins, math, json)]
        # As bytes, so that it is read as the saved file will be.
        exec(compile(self.orders["code"].encode(), ANSWER_FILE, "exec", dont_inherit=True), names)
        for module, before in relied_on:
            if any(vars(module).get(name) is not value for name, value in before.items()):
                raise RuntimeError(f"the code changed the module {module.__name__}, which checks rely on")
        if absent := [name for name in self.orders["targets"] if name not in names]:
            raise NameError(f"the code does not define {', '.join(absent)}")
        if self.orders.get("records"):
            importlib.import_module("calls").record(names, self.orders["targets"], self.tell)

    def is_the_answers(self, value: object) -> bool:
        return any(value is each for each in vars(self._answer).values())

    def begin(self, label: str, where: str, about: dict[str, Any], check: int | str | None) -> None:
        if check is not None:
            self.tell([check, self.passed])
        self._touches = Touched.count
        self._tallies.append(Tally(label, where, about, is_check=check is not None))
        self.witness.start(self._tallies[-1])

    def fail_check(self, error: BaseException) -> None:
        tally = self.witness.tally
        tally.is_open = False
        self.fail(error, tally.label, tally.where)

    def end(self) -> None:
        tally = self.witness.tally
        self.touched |= Touched.count > self._touches
        if tally.is_open and (failure := tally.failure()):
            self.fail_check(failure)
        tally.is_touched = self.touched
        self.passed += tally.is_open and tally.is_check

    def run_checks(self) -> None:
        names = vars(self.tests)
        names.update(_edgecoder=self.witness, __file__=os.path.abspath("test_solution.py"))
        names.update({name: importlib.import_module(name) for name in self.orders["libraries"]})
        sys.modules[self.tests.__name__] = sys.modules["__main__"] = self.tests  # for doctest and unittest
        sys.argv = ["test_solution.py"]
        if self.orders["hands_off"]:
            self._note_threads()
        is_whole = all(map(self._run_step, self.orders["steps"]))
        for tally in self._tallies:
            tally.is_touched = self.touched  # what one statement starts, a later one may finish
        if is_whole and (self.orders["tests"] or any(map(self._may_be_a_test, names))):
            importlib.import_module("pytest_run").run_pytest(self)
        if is_whole and not self.failure:
            self._finish_late_work()
        self._conclude()

    def _may_be_a_test(self, name: str) -> bool:
        value = vars(self.tests)[name]
        is_case = isinstance(value, type) and hasattr(value, "assertEqual") and value.__module__ != "unittest.case"
        is_named = name.startswith(("test", "Test")) and callable(value)
        return (is_case or is_named) and name not in self.orders["not_tests"]

    def _run_step(self, step: dict[str, Any]) -> bool:
        """Return whether the later steps can run."""
        self.begin(step["label"], step["where"], step, step["check"])
        if self.rehearsal:
            self._try_constants(step)
        documented, can_go_on = self.tests.__doc__, True
        try:
            exec(compile(step["source"], "tests", "exec", dont_inherit=True), vars(self.tests))
        except BaseException as error:
            if not (isinstance(error, SystemExit) and is_own_ending(error)):
                self.fail_check(error)
                can_go_on = step["check"] is not None or (self.rehearsal and self.touched)
        if documented and self.tests.__doc__ is not documented:  # each step that is a string would replace it
            self.tests.__doc__ = f"{documented}\n\n{self.tests.__doc__}"
        self.end()
        if step["check"] is None and not self.witness.tally.is_open and not self.rehearsal:
            return False  # the set-up failed, even if it caught the error
        if not can_go_on and self.touched:
            self.total = None
        return can_go_on

    def _try_constants(self, step: dict[str, Any]) -> None:
        try:
            for constant in step["constants"]:
                eval(constant, {})
        except Exception as error:
            self.touched = False
            self.fail(error, step["label"], step["where"])

    def _note_threads(self) -> None:
        """Keep each thread that the checks start. One that the answer leaves running must not hold us."""
        import threading

        start = threading.Thread.start

        def start_noted(thread: threading.Thread) -> None:
            frame: types.FrameType | None = sys._getframe()
            while frame and frame.f_code.co_filename != ANSWER_FILE:
                frame = frame.f_back
            if frame is None:
                self._threads.append(thread)
            start(thread)

        threading.Thread.start = start_noted  # type: ignore[method-assign, assignment]

    def _finish_late_work(self) -> None:
        """Do as Python does when it exits, since threads and exit handlers may have assertions still to run."""
        last = self.witness.tally
        self.begin("the work that the checks left running", "after the last line", last.about, None)
        if self._threads and (pools := sys.modules.get("concurrent.futures.thread")):
            pools._python_exit()
        for thread in self._threads:
            thread.join(_DAEMON_SECONDS / len(self._threads) if thread.daemon else None)
        atexit._run_exitfuncs()
        self.end()
        for tally in self._tallies:
            tally.is_touched |= Touched.count > self._touches

    def _conclude(self) -> None:
        """A check that ended without an error has passed only if it reached its assertions."""
        witness = self.witness
        made: Counter[int] = Counter()
        for tally in self._tallies:
            made.update(tally.made)
        unstarted, has_failed = set(made - witness.begun), bool(self.failure)
        for tally in self._tallies:
            if not tally.is_open or tally.is_touched:
                continue
            error = tally.failure() or tally.shortfall(
                self.orders["marks"], witness.reached, unstarted, witness.has_late, witness.has_seen_items
            )
            # Another check's failure may be this one's, from a thread.
            self.passed -= tally.is_check and (error is not None or (has_failed and not tally.has_judged))
            if isinstance(error, Unused):
                self.skips += [] if has_failed else [tally.label]
            elif error:
                self.touched, self._touches = False, Touched.count
                self.fail(Unsure(error) if self.rehearsal else error, tally.label, tally.where)
        if not self.rehearsal and not any(tally.has_judged for tally in self._tallies):
            self.fail(Unsure("no assertion was reached"), "", "")
        targets = self.orders["targets"]
        is_code = not self.rehearsal and all(callable(vars(self._answer).get(name)) for name in targets)
        if is_code and self.orders["only_names_answer"]:
            self.fail(Unsure(f"the checks never call {', '.join(targets)}"), "", "")


def main() -> None:
    run = CheckRun()
    sys.meta_path.append(Lender(dict(run.orders["lent"])))
    if "calls" in run.orders:
        run.make_calls()
    elif run.load_answer():
        run.run_checks()
    counts = {"passed": run.passed, "total": run.total, "skipped": len(run.skips)}
    run.tell({**counts, "skips": run.skips[:_SKIPS_NAMED], "failure": run.failure})
    os._exit(0)  # a thread that the candidate left running must not hold us


if __name__ == "__main__":
    main()
