"""Lets the tests decide whether the code that a reply leaves out was meant to go.

It is put back first. Only if the tests then do better without it is it removed, and no more of it than they need.
"""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import filterfalse

from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.strategies.base import Draft
from edgecoder.repo.workspace.editing.omissions import Omission

_MOST_TRIES = 12

Judge = Callable[[Draft], Awaitable[GateReport | None]]  # gives None for code that was tried in an earlier attempt


async def settle(draft: Draft, judge: Judge) -> tuple[Draft, GateReport | None]:
    """Return the version of the draft that loses least, and what the gates found."""
    kept = await judge(draft)
    if draft.without is None or (kept and not kept.failed):
        return draft, kept
    without, meant = draft.without, list(draft.omissions)

    async def tried(omissions: list[Omission]) -> tuple[Draft, GateReport | None]:
        version = await asyncio.to_thread(without, omissions)
        return version, await judge(version)

    best, report = await tried(meant)
    if report is None or (kept and _standing(report) <= _standing(kept)):
        return draft, kept
    waiting = _halves(meant) if report.checks.passed or not report.failed else []
    for _ in range(_MOST_TRIES):
        if not waiting:
            break
        back = waiting.pop()
        rest = list(filterfalse(set(back).__contains__, meant))
        fuller, found = await tried(rest)
        if found and _standing(found) >= _standing(report):
            best, report, meant = fuller, found, rest
        else:
            waiting += _halves(back)
    is_unsettled = any(each.is_marked for back in waiting for each in back)
    return (draft, kept) if is_unsettled else (best, report)


def _halves(omissions: list[Omission]) -> list[list[Omission]]:
    middle = len(omissions) // 2
    return [omissions[:middle], omissions[middle:]] if middle else []


def _standing(report: GateReport) -> tuple[bool, int, bool]:
    suite = report.found.get("suite")
    return report.failed is None, report.checks.passed, bool(suite and suite.status != "failed")
