"""What one statement or test really reached, and whether that is enough for it to pass."""

from __future__ import annotations

from collections import Counter
from typing import Any

_NOT_REACHED = {
    "assertion": "an assertion was never reached",
    "loop": "a loop had no items, so its assertion was never reached",
    "search": "there were no items to look at",
    "condition": "an assertion was never reached, because of this condition",
    "helper": "the checks never ran this assertion or helper",
    "callback": "the answer never called this callback, so its assertions were never reached",
}


class Unsure(Exception):
    """Nothing shows whether the answer is right or wrong."""


class Unused(Exception):
    """The check had nothing to assert here, as under `if sys.platform == "win32"`."""


class Cut:
    """An exception that kept assertions from running."""

    def __init__(self, error: BaseException) -> None:
        self.error = error
        self.marks: list[int] = []
        self.is_strict = False  # it came before the statement that was expected to raise
        self.is_tolerated = False  # a handler named its type, and said no more


class Tally:
    def __init__(self, label: str, where: str, about: dict[str, Any], is_check: bool = True) -> None:
        self.label, self.where, self.about, self.is_check = label, where, about, is_check
        self.is_open = True  # it has neither failed nor been skipped
        self.is_touched = False  # it reached the answer in a rehearsal, so its counts mean nothing
        self.owed: set[int] = set()
        self.reached: set[int] = set()
        self.has_judged = False  # an assertion ran, and on something
        self.branch: int | None = None  # a condition on the answer that assertions depend on
        self.failed: str | None = None  # kept, in case the test catches its own failure
        self.doubt: str | None = None
        self.slip: BaseException | None = None  # a crash in the answer, which the check took for a refusal
        self.cuts: dict[int, Cut] = {}  # by the id of the exception
        self.made: Counter[int] = Counter()  # the coroutines and generators of each helper

    def failure(self) -> BaseException | None:
        """Return what went wrong in a check that ended without an error."""
        if self.failed:
            return AssertionError(self.failed)
        return next((cut.error for cut in self.cuts.values() if not cut.is_tolerated), self.slip)

    def shortfall(
        self, marks: list[Any], reached: set[int], unstarted: set[int], has_late: bool, has_seen_items: bool
    ) -> Exception | None:
        """Judge it once everything has run. `reached` is for the whole run, since one case of many may be empty.

        `has_late` says that assertions ran in another thread, or in a statement that is no check. `has_seen_items`
        says that the answer gave a full and right collection elsewhere, so an empty one may be right too.
        """
        for mark in sorted(unstarted.intersection(self.made)):
            return Unsure(f"a call of {marks[mark][2]} is never awaited or iterated, so its assertions did not run")
        for cut in self.cuts.values():
            return Unsure(f"assertions were passed over after {type(cut.error).__name__}")
        has_judged = self.has_judged or (has_late and self.about["may_defer"])
        may_be_empty = self.about["has_empty_input"]
        never = [marks[mark] for mark in sorted(self.owed) if marks[mark][1] not in reached]
        for kind, _, source in [] if may_be_empty and has_judged else never:
            is_certain = (kind == "loop" and not has_seen_items) or (
                kind in ("assertion", "callback") and not has_judged
            )
            return (AssertionError if is_certain and not may_be_empty else Unsure)(f"{_NOT_REACHED[kind]}: {source}")
        if self.doubt:
            return Unsure(self.doubt)
        if has_judged or not self.is_check or self.about["only_hands_off"] or not self.about["asserts"]:
            return None
        if any(marks[mark][0] == "search" and marks[mark][1] != mark for mark in self.owed):
            return None  # an earlier search of the same thing found items, and this one shows that they are gone
        for kind, _, source in (marks[mark] for mark in sorted(self.owed) if marks[mark][1] not in self.reached):
            return None if may_be_empty else Unsure(f"{_NOT_REACHED[kind]}: {source}")
        if self.branch is not None:
            return Unsure(f"no assertion was reached, because of this condition: {marks[self.branch][2]}")
        return Unused()
