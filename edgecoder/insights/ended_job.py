"""Reduces an ended job's entries to the few facts that insights are made of."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgecoder.core import codec
from edgecoder.core.task import Budget, Gate, Source
from edgecoder.insights.insight import digest
from edgecoder.jobs.job import Entry, Job, Status
from edgecoder.jobs.tallies import tallies_for
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.request import ALLOWANCES, Mode
from edgecoder.repo.workspace.source import is_test

# The other reasons to escalate follow no failure of the small model.
_AFTER_FAILURE = ("attempts_exhausted", "outside_subset", "timeout", "too_large")
_FILE_HEADER = re.compile(r"\n--- (?:a/(.*?)\t?|/dev/null)\n\+\+\+ (?:b/(.*?)\t?|/dev/null)\n@@ ")
_FILLER = frozenset(
    {"a", "again", "all", "an", "and", "are", "broken", "bug", "bugs", "fail", "failing", "fails", "fix", "is", "it"}
    | {"make", "mend", "pass", "passes", "please", "so", "test", "tests", "that", "the", "this", "work"}
)
_MOST_FILES, _MOST_GATED = 20, 50


@dataclass(frozen=True)
class EndedJob:
    """Texts that may be long are kept only as digests."""

    id: str
    ended: int  # Unix milliseconds
    kind: str  # a `fix` whose goal was a question is an "ask"
    status: Status
    summary: str
    request: str
    goal: str  # its words without the filler, and empty if it has no others
    is_follow_up: bool
    may_escalate: bool
    budget: Budget  # what its flags asked for
    faults: frozenset[str]  # of engines and nodes, worded as in the tallies
    error: str | None
    project: str | None = None
    test_command: str | None = None
    verdict: str | None = None  # None if it has no Result, and then the rest is empty too
    topic: str = ""  # a task's language, or a fix's intent
    has_checks: bool = False
    is_disputed: bool = False
    first_model: str | None = None
    first_model_passed: bool = False
    solved_by: Source | None = None
    agent: str | None = None  # None if several competed, since the Result names only the winner
    tried_small_model: bool = False
    escalated_for: str | None = None  # only after a failure
    steps: int = 0
    mode_steps: int | None = None  # the limit of the mode that it ran in
    tokens: int = 0
    seconds: float = 0
    budget_ended: str | None = None
    files: tuple[str, ...] = ()  # those that it changed, without the tests if there are others
    change: str = ""
    failed_gates: list[Gate] = field(default_factory=list)  # one for each change that failed, in order


def read_ended(tx: LedgerTransaction, job: Job) -> EndedJob:
    assert job.last
    asked, ending = tx.entry(job.first).data, tx.entry(job.last)
    request, options = asked.get("request"), asked["options"]
    words = re.findall(r"\w+|[^\w\s.,]", (request or asked["task"])["text"].casefold())
    goal = [word for word in words if word not in _FILLER]
    ended = EndedJob(
        id=job.id,
        ended=ending.at,
        kind=job.kind,
        status=job.status,
        summary=job.summary,
        request=digest(words, asked["task"] and (asked["task"]["language"], asked["task"]["tests"])),
        goal=digest(goal) if goal else "",
        is_follow_up=bool(options.get("follows") or (request and request.get("chain"))),
        may_escalate=options["escalate"],
        budget=codec.load(Budget, options["budget"]),
        faults=_faults(tx, job, ending),
        error=job.error,
        project=_root_of(request["folder"]) if request else None,
        test_command=request and request["test_command"],
    )
    result = ending.data["result"]
    if result is None:
        return ended
    if result.get("intent") in ("question", "review"):
        return replace(ended, kind="ask" if result["intent"] == "question" else "review")
    retried = _last_retry(tx, job)
    ended = _with_result(ended, result, _steps(tx, job, retried), ending.data["seconds"])
    if request:
        return _with_change(ended, request, result, _failed_gates(tx, job, retried))
    if ended.budget_ended == "time":
        return ended
    # A task's wait for a model may not count against its budget, and its attempts always do.
    return replace(ended, seconds=min(ended.seconds, sum(each["seconds"] for each in result["attempts"])))


def _with_result(job: EndedJob, result: dict[str, Any], steps: int, seconds: float) -> EndedJob:
    attempts, reason = result["attempts"], result["escalation_reason"]
    first_model = attempts[0]["model"] if attempts else None
    return replace(
        job,
        verdict=result["verdict"],
        topic=result.get("intent", result["language"]),
        has_checks=result["checks"]["total"] > 0,
        is_disputed=result.get("agreement", {}).get("status") == "disputed",
        first_model=first_model,
        first_model_passed=any(each["model"] == first_model and each["outcome"] == "passed" for each in attempts),
        solved_by=result["solved_by"] and codec.load(Source, result["solved_by"]),
        tried_small_model=result["usage"]["edge"]["completion_tokens"] > 0 or reason == "too_large",
        escalated_for=reason if result["escalated"] and reason in _AFTER_FAILURE else None,
        steps=steps,
        tokens=sum(tier["completion_tokens"] for tier in result["usage"].values()),
        seconds=seconds,
        budget_ended=result["budget_ended"],
    )


def _with_change(job: EndedJob, request: dict[str, Any], result: dict[str, Any], failed: list[Gate]) -> EndedJob:
    paths = sorted({new or old for old, new in _FILE_HEADER.findall(f"\n{result['diff']}")})
    # A job that may widen moves on to genius mode when it needs more steps.
    stayed = job.budget_ended == "steps" and job.steps <= ALLOWANCES["mechanic"].steps
    mode: Mode = "genius" if request.get("may_widen") and not stayed else request["mode"]
    return replace(
        job,
        agent=None if request.get("other_agents") else result.get("agent"),
        mode_steps=ALLOWANCES[mode].steps,
        files=tuple([path for path in paths if not is_test(path)] or paths)[:_MOST_FILES],
        change=digest(result["diff"]) if result["diff"] else "",
        failed_gates=failed,
    )


def _root_of(folder: str) -> str | None:
    """Find the root that git would name, without starting it. A folder that has gone stands for itself."""
    try:
        start = Path(folder).resolve()
        if not start.is_dir():
            return str(start)
        return next((str(each) for each in (start, *start.parents) if (each / ".git").exists()), None)
    except (OSError, RuntimeError):
        return folder


def _last_retry(tx: LedgerTransaction, job: Job) -> int:
    """A retry refills the budget and starts afresh, so only what came after it counts."""
    (seq,) = tx.db.execute("SELECT max(seq) FROM ledger WHERE job = ? AND kind = 'revived'", [job.id]).fetchone()
    return int(seq or 0)


def _steps(tx: LedgerTransaction, job: Job, since: int) -> int:
    count = "SELECT count(*) FROM ledger WHERE job = ? AND seq > ? AND kind = 'spent'"
    return int(tx.db.execute(count, [job.id, since]).fetchone()[0])


def _failed_gates(tx: LedgerTransaction, job: Job, since: int) -> list[Gate]:
    gated = tx.entries("job = ? AND seq > ? AND kind = 'gated' ORDER BY seq LIMIT ?", [job.id, since, _MOST_GATED])
    firsts = (next((gate for gate in entry.data["gates"] if gate["status"] == "failed"), None) for entry in gated)
    return [codec.load(Gate, gate) for gate in firsts if gate]


def _faults(tx: LedgerTransaction, job: Job, ending: Entry) -> frozenset[str]:
    where = "job = ? AND (kind = 'requeued' OR kind IN ('attempted', 'reported') AND instr(body, 'engine_error'))"
    names = (name for entry in (*tx.entries(where, [job.id]), ending) for name in dict(tallies_for(entry)))
    return frozenset(name.removeprefix("error:") for name in names if name.startswith("error:"))
