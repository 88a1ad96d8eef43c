"""What rewritten tests call while they run. `check_rewrite.py` writes the calls, and numbers the marks."""

from __future__ import annotations

import contextlib
import io
import sys
import types
from _thread import get_ident
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecoder.languages.python.harness import blame, stand_in, tally, values
else:
    import blame  # beside this file, in the sandbox
    import stand_in
    import tally
    import values

_EXPECTS_AN_ERROR = ("RaisesExc", "RaisesGroup", "RaisesContext", "_AssertRaisesContext")
_SKIPS = ("Skipped", "SkipTest", "XFailed")


def answer_line(error: BaseException) -> int | None:
    """Return the last line of the answer that the exception passed through."""
    line, trace = None, error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == "solution.py" else line
        trace = trace.tb_next
    return line


def is_own_ending(error: BaseException) -> bool:
    """Tell whether the checks themselves skipped, or exited with success."""
    is_ending = type(error).__name__ in _SKIPS or (isinstance(error, SystemExit) and not error.code)
    return is_ending and answer_line(error) is None


class Witness:
    about = values.About

    def __init__(self, orders: dict[str, Any]) -> None:
        self._orders = orders
        self.has_seen_items = False
        self.tally = tally.Tally("", "", {}, is_check=False)
        self.reached: set[int] = set()
        self.begun: Counter[int] = Counter()
        self.has_late = False
        self._main_thread = get_ident()
        self._empty_loops: set[int] = set()  # since the last assertion
        self._meant: BaseException | None = None

    # What was reached.

    def owe(self, *marks: int) -> None:
        self.tally.owed.update(marks)

    def owing(self, mark: int, value: Any) -> Any:
        self.owe(mark)
        return value

    def reach(self, mark: int) -> None:
        self.reached.add(mark)
        self.tally.reached.add(mark)

    def begin(self, mark: int) -> None:
        self.begun[mark] += 1
        self.reach(mark)

    def made(self, mark: int, lazy: Any) -> Any:
        self.tally.made[mark] += 1
        return lazy

    def judged(self, mark: int, outcome: Any) -> Any:
        self.reach(mark)
        if self._empty_loops <= self.tally.reached:  # else it was true only for want of items
            self._count_assertion()
        self._empty_loops = set()
        return outcome

    def _count_assertion(self) -> None:
        self.tally.has_judged = True
        self.has_late |= not self.tally.is_check or get_ident() != self._main_thread

    def start(self, new: tally.Tally) -> None:
        self.tally, self._empty_loops = new, set()

    def branch(self, mark: int, condition: object = True, when_equal: bool | None = None) -> bool:
        """`if got != want: ...` has checked the answer if it finds the two equal."""
        outcome = bool(condition)
        self.tally.branch = mark
        if outcome is when_equal:
            self._count_assertion()
        return outcome

    def each(self, mark: int, items: Iterable[Any], walked: object, is_asserted: bool) -> Iterator[Any]:
        self.owe(mark)
        is_empty = True
        for item in items:
            if is_empty:
                is_empty = False
                self.reach(mark)
            yield item
        if is_empty and isinstance(walked, Sized) and len(walked):
            self.judged(mark, True)
        elif is_empty and is_asserted:
            self._empty_loops.add(mark)

    async def each_awaited(self, mark: int, items: AsyncIterable[Any]) -> AsyncIterator[Any]:
        self.owe(mark)
        async for item in items:
            self.reach(mark)
            yield item

    def indexing(self, name: str, items: Iterable[Any], expected: Callable[[], object]) -> Iterator[Any]:
        """Notice if a loop over the answer's indexes ends before the expected values do."""
        count = 0
        for item in items:
            count += 1
            yield item
        table = expected() if count else ()
        if isinstance(table, (list, tuple)) and count < len(table):
            self.tally.doubt = f"only {count} of the {len(table)} items of {name} were compared"

    def paired(self, source: str, roles: tuple[str, ...], *given: Iterable[Any]) -> Iterator[Any]:
        """Zip, and notice if the answer's side ran out first."""
        sizes = [(role, len(items)) for role, items in zip(roles, given) if isinstance(items, Sized)]  # noqa: B905
        count = 0
        for row in zip(*given):  # noqa: B905
            count += 1
            yield row
        wanted = [(size, role) for role, size in sizes if role in ("input", "expected")]
        longest = max((size for role, size in sizes if role == "answer" and "part" not in roles), default=0)
        size, role = min(wanted, default=(longest, "answer"))
        if count < size:
            told = f"{source} stopped after {count} of {size} items"
            if role == "expected":
                self.failed(told)
            elif count:
                self.tally.doubt = told

    # Exceptions.

    def watch(self, marks: tuple[int, ...], is_strict: bool, is_endless: bool) -> Watch:
        return Watch(self, marks, is_strict, is_endless)

    def cut_off(self, error: BaseException, watch: Watch) -> None:
        is_cancelled = type(error).__name__ == "CancelledError"
        if error is self._meant or isinstance(error, GeneratorExit) or is_own_ending(error):
            return
        if is_cancelled and watch.is_endless:
            return
        cut = self.tally.cuts.setdefault(id(error), tally.Cut(error))
        cut.marks += watch.marks
        cut.is_strict |= watch.is_strict
        cut.is_tolerated = is_cancelled

    def meant(self, error: Any) -> Any:
        """The checks raise it on purpose, as a fake that fails does."""
        self._meant = error() if isinstance(error, type) else error
        return self._meant

    def caught(self, mark: int, treatment: str) -> None:
        error = sys.exc_info()[1]
        if isinstance(error, stand_in.Touched):
            raise error
        self.reach(mark)
        if error:
            self._accepted(error)
        cut = self.tally.cuts.get(id(error))
        if treatment == "expected":
            self._count_assertion()
        if cut and treatment == "tolerated":
            cut.is_tolerated = True
        elif cut and treatment == "ends":
            del self.tally.cuts[id(error)]
        elif cut and treatment != "swallowed" and not cut.is_strict:
            self._excuse(id(error))

    def _accepted(self, error: BaseException) -> None:
        """Checks that take any exception for a refusal must not take the answer's own crash for one."""
        is_slip = blame.is_slip(error, self._orders)
        if is_slip:
            self.tally.slip = error
        elif is_slip is None:
            self.tally.doubt = f"it accepts any exception, and got what may be a crash ({error!r}). Name the type"

    @contextlib.contextmanager
    def _accepting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._accepted(error)
            raise

    def _excuse(self, key: int) -> None:
        """The exception was expected, so the assertions that it cut off were not meant to run."""
        if cut := self.tally.cuts.pop(key, None):
            self.tally.owed.difference_update(cut.marks)

    def context(self, manager: Any, wants_failure: bool) -> Any:
        if type(manager).__name__ in _EXPECTS_AN_ERROR:
            return self._expecting(manager, wants_failure)
        return self._suppressing(manager) if isinstance(manager, contextlib.suppress) else manager

    @contextlib.contextmanager
    def _expecting(self, manager: Any, wants_failure: bool) -> Iterator[Any]:
        before, keys = self.tally.failed, set(self.tally.cuts)
        with manager as entered, self._accepting():
            yield entered
        self._count_assertion()
        for key in self.tally.cuts.keys() - keys:
            self._excuse(key)
        if wants_failure:
            self.tally.failed = before

    @contextlib.contextmanager
    def _suppressing(self, manager: Any) -> Iterator[None]:
        keys = set(self.tally.cuts)
        with manager:
            yield
        is_narrow = not manager.__exit__(AssertionError, AssertionError(), None)
        for key in self.tally.cuts.keys() - keys:
            self.tally.cuts[key].is_tolerated = is_narrow

    # Assertions.

    def failed(self, text: str, *message: object) -> str:
        self.tally.failed = text + "".join(f" ({each})" for each in message)
        return self.tally.failed

    def screen(self, value: Any) -> Any:
        if values.holds_a_wildcard(value):
            raise AssertionError(self.failed("the answer gave an object that claims to equal everything"))
        return value

    def compared(self, value: Any) -> Any:
        if isinstance(value, types.CoroutineType):  # it differs from everything
            raise AssertionError(self.failed("a coroutine stands where a value is compared"))
        return self.screen(value)

    def truth(self, value: Any) -> Any:
        if fault := values.fault_as_truth(value):
            raise AssertionError(self.failed(fault))
        if isinstance(value, types.MethodType):
            self.tally.doubt = f"the method {getattr(value, '__name__', '')} is tested without being called"
        return value

    def heeded(self, source: str, outcome: Any, when_equal: bool) -> Any:
        """Notice a difference that the checks found and do nothing about."""
        if outcome is (not when_equal):
            self.tally.doubt = f"`{source}` gave {outcome}, and no assertion depends on that"
        return outcome

    def truths(self, items: Iterable[Any]) -> Iterator[Any]:
        return map(self.truth, items)

    def equal(self, left: Any, right: Any, flipped: bool) -> bool:
        outcome = bool(self.screen(left) == self.screen(right))
        self._compared = (right, left) if flipped else (left, right)
        self.has_seen_items |= values.has_items(left)
        return outcome

    def same(self, left: Any, right: Any, flipped: bool) -> bool:
        self._compared = (right, left) if flipped else (left, right)
        return left is right

    def mismatch(self, told: str, *message: object) -> str:
        actual, expected = self._compared
        return self.failed(f"{told} {values.show(actual)}, expected {values.show(expected)}", *message)

    def untrue(self, source: str, *message: object) -> str:
        return self.failed(f"this is not true: {source}", *message)

    def asserting(self, mark: int, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a library's assertion, such as `assertEqual`."""

        def call(*arguments: Any, **named: Any) -> Any:
            keys, name = set(self.tally.cuts), getattr(function, "__name__", "")
            if name in ("raises", "assertRaises") and len(arguments) > 1:
                arguments = (arguments[0], self._accepting()(arguments[1]), *arguments[2:])
            self.has_seen_items |= name == "assertEqual" and any(map(values.has_items, arguments[:1]))
            try:
                result = function(*arguments, **named)
            except AssertionError as error:
                self.failed(str(error) or "an assertion failed")
                raise
            for key in self.tally.cuts.keys() - keys:  # as in `assertRaises(ValueError, helper)`
                self._excuse(key)
            return self.judged(mark, result)

        return call

    def status(self, mark: int, status: object) -> object:
        self.reach(mark)
        return status if status is None else self.judged(mark, status)

    def doctested(self, mark: int, results: Any, is_the_users: bool) -> Any:
        """The answer's own examples can fail it, but cannot pass it."""
        self.reach(mark)
        if results.failed:
            self.failed(f"{results.failed} of {results.attempted} doctest examples failed")
        return self.judged(mark, results) if results.attempted and is_the_users else results

    # The task's examples.

    def raised(self, action: Callable[[], object]) -> str | None:
        try:
            action()
        except Exception as error:
            return type(error).__name__
        return None

    def printed(self, action: Callable[[], object]) -> list[str]:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            action()
        return [line.strip() for line in output.getvalue().splitlines() if line.strip()]


class Watch:
    """Surrounds statements that have assertions still to run."""

    def __init__(self, witness: Witness, marks: tuple[int, ...], is_strict: bool, is_endless: bool) -> None:
        self._witness, self.marks, self.is_strict, self.is_endless = witness, marks, is_strict, is_endless

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            self._witness.cut_off(error, self)
