"""Makes the task and the options for a `solve` that goes on from an earlier one."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.task import EarlierAnswer, EarlierJob, Options, Result, Source, Task
from edgecoder.jobs import views
from edgecoder.jobs.audit import checked, checked_history
from edgecoder.jobs.job import ENDED, Entry, Job
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Conflict
from edgecoder.languages.names import LanguageName
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.solver.record import merit
from edgecoder.solver.wording import read_wording


@dataclass(frozen=True)
class FinishedTask:
    job: Job
    task: Task
    options: Options
    settings: Path  # the configuration file that it was asked under
    answers: tuple[EarlierAnswer, ...]
    draft: str

    def sequel(self, wish: str, tests: Sequence[str], language: LanguageName | None = None) -> tuple[Task, Options]:
        """The options hold all that the new job needs of this one, since the ledger forgets it in time."""
        wish, language = wish.strip(), language or self.task.language
        asks_for_more = bool(wish) or language != self.task.language
        if self.job.status == "succeeded" and not (asks_for_more or tests):
            example = f'edgecoder solve --continue {self.job.id[:12]} "also ..."'
            raise InputError(f"Say what comes next, with a wish or a check, as in: {example}")
        task = Task(_with_wish(self.task, wish), language, list(dict.fromkeys([*self.task.tests, *tests])))
        # An old answer may pass every check and still lack what is asked now.
        answers = () if asks_for_more else self.answers
        return task, replace(self.options, follows=EarlierJob(self.job.id, answers, self.draft))


def finished_task(tx: LedgerTransaction, typed: str) -> FinishedTask:
    job = tx.find(typed)
    _refuse_unless_continuable(job)
    history = checked_history(tx, job)
    asked = history[0].data
    options = codec.load(Options, asked["options"])
    inherited = options.follows or EarlierJob("")
    plain = views.full(tx, job)["result"]
    result = codec.load(Result, plain) if plain else None
    answers = _distinct_answers(result, history, inherited.answers) if result else inherited.answers
    draft = result.code if result and result.code else inherited.draft
    top = checked(tx, tx.entry(tx.find(job.parent).first)).data if job.parent else asked
    return FinishedTask(job, codec.load(Task, asked["task"]), options, Path(top["settings"]), answers, draft)


def _refuse_unless_continuable(job: Job) -> None:
    short = job.id[:12]
    if job.kind == "batch":
        raise Conflict(f"Job {short} is a batch. Continue one of its tasks: edgecoder jobs list --batch {short}")
    if job.kind == "subtask":
        raise Conflict(f"Job {short} is work that was done for {job.origin}. Continue the job there.")
    if job.kind in ("fix", "ask"):
        raise Conflict(f'Job {short} is on a repository. Use: edgecoder {job.kind} --continue {short} "..."')
    if job.kind != "solve":
        raise Conflict(f"Job {short} is a {job.kind}, which cannot be continued. `edgecoder jobs list` shows others.")
    if job.status not in ENDED:
        raise Conflict(f"Job {short} has not ended. Wait for it with: edgecoder jobs wait {short}")
    if job.status in ("cancelled", "dead"):
        raise Conflict(f"Job {short} ended with no result. Run it again with: edgecoder jobs retry {short}")


def _distinct_answers(
    result: Result, history: list[Entry], inherited: Sequence[EarlierAnswer]
) -> tuple[EarlierAnswer, ...]:
    """Return the answers with the returned one first, and then the best first."""
    writers = [codec.load(Source, entry.data["source"]) for entry in history if entry.kind in ("routed", "spent")]
    sources = {answer.code: answer.source for answer in inherited}
    attempts = [attempt for attempt in result.attempts if attempt.code and not attempt.part]
    for attempt in attempts:
        # An attempt names the node that ran it, which for a recheck did not write it.
        same_model = [writer for writer in writers if writer.model == attempt.model]
        same_node = [writer for writer in same_model if writer.node == attempt.node]
        if same_model:
            sources.setdefault(attempt.code, (same_node or same_model)[0])
    if result.solved_by:
        sources[result.code] = result.solved_by
    ranked = [result.code, *(attempt.code for attempt in sorted(attempts, key=merit, reverse=True)), *sources]
    return tuple(EarlierAnswer(code, sources[code]) for code in dict.fromkeys(ranked) if code and code in sources)


def _with_wish(task: Task, wish: str) -> str:
    if not wish:
        return task.text
    if read_wording(task.text, task.language).stub:  # as a comment above it, so that a stub is still a stub
        return f"{textwrap.indent(wish, f'{SOLVABLE[task.language].comment} ')}\n\n{task.text}"
    return f"{task.text.rstrip()}\n\n{wish}"
