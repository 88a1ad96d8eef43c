"""Writes jobs into a real ledger, with the entries that a node would write."""

from itertools import count

from edgecoder.core import codec
from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Gated, Spent
from edgecoder.core.task import Attempt, CheckCount, Gate, Options, Result, Source, Task, Tokens, Usage, Verdict
from edgecoder.insights.finder import find_insights
from edgecoder.jobs import transitions
from edgecoder.jobs.transitions import Submission
from edgecoder.repo.request import RepoRequest, RepoResult

SMALL, LARGE = Source("laptop", "small-1b", "edge"), Source("box", "large-7b", "coordinator")


def diff_of(path, line):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+{line}\n"


class History:
    """Unless it is told otherwise, each job is new work that the small model gets right at once."""

    def __init__(self, tx, project):
        self.tx, self.project, self.numbers = tx, project, count()
        self.minute = 29_000_000

    def found(self, kind=None, **settings):
        return [each for each in find_insights(self.tx, Config(**settings)) if kind in (None, each.kind)]

    def solve(self, text=None, language="python", options=None, **outcome):
        task = Task(text or f"Write f{next(self.numbers)}()", language)
        id = transitions.submit(self.tx, Submission("solve", "command", task, options=options or Options())).id
        return self.work(id, language=language, **outcome)

    def batch(self, size, **outcome):
        lines = [(n, Task(f"Write f{next(self.numbers)}()")) for n in range(size)]
        id = transitions.submit(self.tx, Submission("batch", "command", lines=lines)).id
        transitions.start(self.tx, id, "me")
        for task in self.tx.having(id, "queued"):
            self.work(task.id, **outcome)
        return id

    def fix(self, goal=None, path="calc.py", diff=None, request=None, **outcome):
        number = next(self.numbers)
        asked = {"text": goal or f"make test_{number} pass", "folder": str(self.project)} | (request or {})
        id = transitions.submit(self.tx, Submission("fix", "command", request=RepoRequest("fix", **asked))).id
        return self.work(id, shape=RepoResult, diff=diff or diff_of(path, number), **outcome)

    def dead(self, error):
        id = transitions.submit(self.tx, Submission("solve", "command", Task(f"Write f{next(self.numbers)}()"))).id
        transitions.abandon(self.tx, id, error)
        return id

    def work(self, id, shape=Result, language="python", passes=True, reason=None, refused=(), **more):
        steps, tokens, seconds = more.pop("steps", 1), more.pop("tokens", 50), more.pop("seconds", 1.0)
        first, large, checks = more.pop("first", SMALL), more.pop("large", LARGE), more.pop("checks", 1)
        outcome = "passed" if passes else "wrong_answer"
        own = outcome if reason in (None, "second_opinion") else "wrong_answer"
        sources = [large] if reason in ("edge_skipped", "no_local_model") else [first, large] if reason else [first]
        outcomes = [own, outcome][-len(sources) :] if reason else [outcome]
        attempts = [
            Attempt(source.node, source.model, "generate", ended, seconds=seconds / len(sources))
            for source, ended in zip(sources, outcomes, strict=True)
        ]
        transitions.start(self.tx, id, "me")
        events = [Spent(sources[0], Tokens(10, tokens // steps)) for _ in range(steps)]
        events += [Gated([Gate("syntax", "passed"), Gate(name, "failed", said)], 0.5, {}) for name, said in refused]
        for event in [*events, *map(Attempted, attempts)]:
            self.tx.append(id, event.kind, {key: value for key, value in codec.dump(event).items() if key != "kind"})
        verdict = (Verdict.VERIFIED if checks else Verdict.RAN) if passes else Verdict.FAILED
        usage = Usage(**{sources[0].tier: Tokens(10, tokens)})
        head = (id, verdict, language, "", None, CheckCount(checks if passes else 0, checks), sources[-1])
        result = codec.dump(shape(*head, bool(reason), reason, attempts, usage, **more))
        transitions.finish(
            self.tx, id, "succeeded" if passes else "failed", result=result, seconds=seconds, node="laptop"
        )
        return id
