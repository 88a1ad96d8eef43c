"""Writes a history of jobs into a ledger, and notes apart from it what really happened."""

import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from edgecoder.core.task import Attempt, CheckCount, Result, Source, Task, Usage, Verdict
from edgecoder.jobs import transaction, transitions
from edgecoder.jobs.database import FILE, connect
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission
from edgecoder.repo.request import Command, RepoRequest

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
OWN = Source("laptop", "small-1b", "edge")
BOX = Source("gpu-box", "large-7b", "coordinator")
NAMESAKE = Source("laptop", "large-7b", "coordinator")
# Where a task's answer was written. The twin is a peer with this node's name and model.
AUTHORS = {"here": OWN, "box": BOX, "namesake": NAMESAKE, "twin": OWN, "here, beside the twin": OWN}


@dataclass(frozen=True)
class TaskEnding:
    at: int
    is_solved: bool = False
    is_local: bool = False
    has_escalated: bool = False
    is_second_opinion: bool = False
    seconds: float | None = None


def result_of(id: str, is_solved: bool = True, author: Source = OWN, **more: Any) -> dict[str, Any]:
    verdict, checks = Verdict.VERIFIED if is_solved else Verdict.FAILED, CheckCount(int(is_solved), 1)
    return Result(id, verdict, "python", "pass", None, checks, author, False, None, [], Usage()).to_dict() | more


@dataclass
class History:
    tx: LedgerTransaction
    seed: int = 0
    at: int = field(default_factory=transaction.now)
    tasks: dict[str, TaskEnding] = field(default_factory=dict)
    tokens: list[tuple[int, str, int]] = field(default_factory=list)  # when, by which tier, and how many
    _unsolved: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.chance = random.Random(self.seed)

    @contextmanager
    def clock(self) -> Iterator["History"]:
        """Entries are stamped with `at`."""
        with mock.patch.object(transaction, "now", lambda: self.at):
            yield self

    def add_some(self, count: int, days: float) -> None:
        """Add this many jobs, at random times over the days that end at `at`."""
        end, chance = self.at, self.chance
        with self.clock():
            for self.at in sorted(end - int(chance.random() * days * DAY) for _ in range(count)):
                if self._unsolved and chance.random() < 0.15:
                    self.retry(self._unsolved.pop(chance.randrange(len(self._unsolved))))
                if chance.random() < 0.2:
                    self.chat()
                chance.choices([self.any_task, self.any_repository_job, self.no_task], [14, 4, 2])[0]()
                self.tx.appended.clear()
        self.at = end

    def begin(self, text: str = "Write add(a, b)", command: Command | None = None) -> str:
        asked = Submission("solve", "api", Task(text))
        if command:
            asked = Submission(command, "command", request=RepoRequest(command, text, "/project"))
        transitions.start(self.tx, id := transitions.submit(self.tx, asked).id, "me")
        return id

    def any_task(self, id: str = "") -> None:
        id, ending = (
            id or self.begin(),
            self.chance.choices(["solved", "failed", "dead", "cancelled"], [14, 3, 1, 1])[0],
        )
        if ending == "dead":
            self.die(id)
        elif ending == "cancelled":
            self.write(id, OWN, is_local=True)
            transitions.finish(self.tx, id, "cancelled")
        else:
            self.solve(id, ending == "solved", self.chance.choice(list(AUTHORS)))
        if ending != "solved":
            self._unsolved.append(id)

    def retry(self, id: str) -> None:
        transitions.revive(self.tx, self.tx.find(id))
        self.tasks.pop(id, None)
        transitions.start(self.tx, id, "me")
        self.any_task(id)

    def die(self, id: str) -> None:
        self.tx.append(id, "escalated", {"reason": "no_local_model", "text": "Escalating."})
        transitions.abandon(self.tx, id, "No model could take the task.")
        self.tasks[id] = TaskEnding(self.at)

    def solve(self, id: str, is_solved: bool = True, where: str = "here", **more: Any) -> None:
        author, is_local = AUTHORS[where], where.startswith("here")
        self.write(id, OWN, is_local=True)
        if where != "here":
            self.write(id, author, is_local=False, code="other" if is_local else "pass")
        has_escalated, seconds = author.tier == "coordinator", round(self.chance.lognormvariate(2, 1), 3)
        reason = self.chance.choice(["second_opinion", "attempts_exhausted"]) if has_escalated else None
        result = result_of(id, is_solved, author, escalated=has_escalated, escalation_reason=reason, **more)
        self.end(id, result, seconds)
        facts = (is_solved, is_solved and is_local, has_escalated, reason == "second_opinion", seconds)
        self.tasks[id] = TaskEnding(self.at, *facts)

    def any_repository_job(self) -> None:
        intent, diff = self.chance.choice([("fix", "+"), ("feature", "+"), ("fix", ""), ("review", "+")])
        id = self.begin("make test_add pass", "review" if intent == "review" else "fix")
        self.solve(id, intent=intent, diff=diff)
        if intent == "review" or not diff:
            del self.tasks[id]

    def no_task(self) -> None:
        match self.chance.choice(["a settled dispute", "work for a peer", "a dead review"]):
            case "a settled dispute":
                attempts = [asdict(Attempt("laptop", "small-1b", "recheck", "passed"))]
                self.end(id := self.begin(), result_of(id, follows="0" * 32, attempts=attempts), 0.1)
            case "work for a peer":
                job = transitions.submit(self.tx, Submission("subtask", "gpu-box", Task("Write add(a, b)")))
                self.write(job.id, OWN, is_local=True)
                transitions.finish(self.tx, job.id, "succeeded")
            case _:
                transitions.abandon(self.tx, self.begin("HEAD", "review"), "No sandbox.")

    def chat(self) -> None:
        spent = self._spend(self.chance.choice([OWN, BOX]))
        self.tx.append("", "traffic", spent | {"route": "chat", "sent": [], "outcome": "ok", "wait": 0.1})

    def write(self, id: str, source: Source, is_local: bool, code: str = "pass") -> None:
        self.tx.append(id, "routed", {"source": asdict(source), "is_local": is_local, "reason": "It was idle."})
        if not is_local:
            self.send(id, source.node)
        self.tx.append(id, "spent", self._spend(source))
        attempt = Attempt(source.node, source.model, "generate", "passed", code)
        self.tx.append(id, "attempted" if is_local else "reported", {"attempt": asdict(attempt)})

    def send(self, id: str, node: str) -> None:
        content = {"task": {"text": "Write add(a, b)"}}
        self.tx.append(id, "sent", {"node": node, "model": "large-7b", "secrets": 0, "bytes": 90, "content": content})

    def end(self, id: str, result: dict[str, Any], seconds: float = 1.0) -> None:
        is_good = result["verdict"] in ("verified", "ran")
        ending = {"result": result, "seconds": seconds, "node": "laptop"}
        transitions.finish(self.tx, id, "succeeded" if is_good else "failed", **ending)

    def batch(self, size: int, failing: range) -> str:
        """Its tasks are stubs, with the ids "case/0" and so on. The last one's answer is disputed."""
        stub = "from typing import List\n\n\ndef task_{}(numbers: List[int]) -> int:\n    ..."
        lines = [(f"case/{number}", Task(stub.format(number))) for number in range(size)]
        batch = transitions.submit(self.tx, Submission("batch", "command", lines=lines))
        disputed = {"agreement": {"status": "disputed", "answers": 2, "models": 2, "inputs": 9, "disputes": []}}
        for number, task in enumerate(self.tx.latest(size, parent=batch.id)[::-1]):
            self.solve(task.id, number not in failing, **disputed if number == size - 1 else {})
            self.tx.appended.clear()
        transitions.finish_batch(self.tx, batch.id)
        return batch.id

    def _spend(self, source: Source) -> dict[str, Any]:
        self.tokens.append((self.at, source.tier, count := self.chance.randrange(400)))
        return {"source": asdict(source), "tokens": {"prompt_tokens": 50, "completion_tokens": count}}


@contextmanager
def history_in(home: Path, seed: int = 0) -> Iterator[History]:
    with closing(connect(home / FILE)) as db:
        db.execute("BEGIN IMMEDIATE")
        with db, History(LedgerTransaction(db), seed).clock() as history:
            yield history
