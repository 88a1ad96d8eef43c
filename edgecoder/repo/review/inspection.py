"""Looks for bugs in a change: a model reads each portion, and then its findings are put to the test."""

import asyncio
from dataclasses import dataclass, field

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.core.task import Gate
from edgecoder.core.text import list_some, plural
from edgecoder.models.pool import NothingFits
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import SEVERITIES, ReviewFinding
from edgecoder.repo.review import prompts
from edgecoder.repo.review.dialogue import ReviewDialogue
from edgecoder.repo.review.equivalence import Equivalence, claims_same_behaviour
from edgecoder.repo.review.limits import ON_THE_EDGE, USUAL
from edgecoder.repo.review.moves import with_moves_paired
from edgecoder.repo.review.portions import Portion, has_long_lines, portions_of, why_unreadable
from edgecoder.repo.review.proving import put_to_a_test
from edgecoder.repo.review.replies import Claims, claims_in, findings_schema
from edgecoder.repo.strategies.choose import survey
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.workspace import Workspace

_MOST_READING_STEPS = 15  # for one portion
_FOR_READING = 0.7  # of the steps that are left. The rest are for tests
_LARGEST_PORTION = 24_000  # characters. A window of N tokens gets at most N, which is about a quarter of it
_USUAL_WINDOW = 4096
_OUT_OF_BUDGET = "the budget ran out"


@dataclass
class Inspection:
    """It keeps what it has found as it goes, since the budget of time may cancel it."""

    job: RepoJob
    change: Change  # without the files that git ignores
    goal: str
    files: list[FileChange]  # the changed ones that it is given
    equivalence: Equivalence
    _left_out: dict[str, str]  # why each changed file, or some of it, was not read
    _waiting: list[Portion] | None = None
    _found: dict[ReviewFinding, ReviewDialogue] = field(default_factory=dict)
    _misplaced: list[str] = field(default_factory=list)
    _on_deleted: list[str] = field(default_factory=list)
    _refuted: list[str] = field(default_factory=list)
    _readers: dict[str, None] = field(default_factory=dict)  # the models that gave a usable answer
    _problem: str = _OUT_OF_BUDGET  # why the reading stopped early, if it did

    @classmethod
    async def of(cls, job: RepoJob, change: Change, goal: str, silent: list[str]) -> "Inspection":
        """`silent` are the paths that changed with no change to their text."""
        snapshot = change.after.snapshot
        # A change can take a file out of git, and ignore it.
        ignored = await snapshot.git.ignored({*change.before.overlay, *change.after.overlay})
        private = snapshot.frozen | ignored
        reasons = {f.path: "private" if f.path in private else why_unreadable(f, change.after) for f in change.files}
        files = await asyncio.to_thread(with_moves_paired, [file for file in change.files if not reasons[file.path]])
        left_out = {path: why for path, why in reasons.items() if why}
        left_out |= dict.fromkeys(silent, "only line ends, a mode, a link or the like changed")
        left_out |= {file.path: "some lines are too long" for file in files if has_long_lines(file)}
        visible = Change(*(side.with_overlay(dict.fromkeys(ignored)) for side in (change.before, change.after)))
        return cls(job, visible, goal, files, Equivalence(job, visible), left_out)

    @property
    def visible(self) -> Index:
        return self.change.after

    async def run(self, workspace: Workspace | None, can_test: bool) -> None:
        if workspace and claims_same_behaviour(self.goal):
            await self.equivalence.compare(self.files)
        try:
            await self._read_all(workspace)
            if workspace and can_test and self._found:
                for number, finding in enumerate(sorted(self._found, key=_order), 1):
                    await self._prove(finding, number, workspace)
        except BudgetEnded:
            self.job.record.note("The review's budget ran out. Raise it with --max-steps, or review a smaller change.")
        except EdgeCoderError as error:
            self._problem = str(error)
            if self._readers:
                self.job.record.note(f"The review stopped early. {error}")

    @property
    def findings(self) -> list[ReviewFinding]:
        return sorted([*self._found, *self.equivalence.findings], key=_order)

    @property
    def unread(self) -> dict[str, str]:
        waiting = self.files if self._waiting is None else [file for each in self._waiting for file in each.files]
        why = self._problem if self._problem == _OUT_OF_BUDGET else "no model answered"
        return self._left_out | dict.fromkeys((file.path for file in waiting), why)

    @property
    def gate(self) -> Gate:
        models, findings = ", ".join(self._readers), self.findings
        part = f", with {plural(len(self.unread), 'file')} not read in full" if self.unread else ""
        if findings:
            shown = sum(each.proof in ("shown", "differs") for each in findings)
            return Gate("review", "warning", f"{plural(len(findings), 'finding')}, {shown} shown by a run{part}")
        if self._on_deleted:
            return Gate("review", "warning", f"{models} objects to a deletion{part}")
        if self._misplaced:
            return Gate("review", "warning", f"{models} had a finding, but at no line that exists{part}")
        if models:
            return Gate("review", "passed", f"{models} found no bug{part}")
        if not self.files:
            return Gate("review", "skipped", "the change has no text that a model may see")
        return Gate("review", "skipped", "no model gave a usable answer" if self._waiting == [] else self._problem)

    @property
    def notes(self) -> list[str]:
        notes, unread = [*self._on_deleted, *self.equivalence.notes], self.unread
        for why in dict.fromkeys(unread.values()) if self._readers or not self.files else ():
            notes.append(f"Not read in full ({why}): {list_some([p for p in unread if unread[p] == why], 10)}")
        if self._refuted:
            notes.append(f"Dropped, since the model's own test passes on the new code: {list_some(self._refuted, 5)}")
        if self._misplaced:
            notes.append(f"Dropped, since there is no such line: {list_some(self._misplaced, 5)}")
        return notes

    async def _read_all(self, workspace: Workspace | None) -> None:
        if not self.files:
            return
        job, models = self.job, await survey(self.job)
        capable = models.for_agent if models.is_capable else None
        window = next((offer.context for offer in (capable, *models.offers) if offer), _USUAL_WINDOW)
        self._waiting = waiting = await asyncio.to_thread(portions_of, self.files, min(_LARGEST_PORTION, window))
        limits = USUAL if any(offer.tier == "coordinator" for offer in models.offers) else ON_THE_EDGE
        changed = [file.path for file in self.files]
        while waiting:
            dialogue = ReviewDialogue(job, waiting[0], self.goal, changed, self.visible, window, limits)
            steps = min(_MOST_READING_STEPS, int(job.session.steps_left * _FOR_READING) // len(waiting))
            if capable and workspace and steps > 1:
                dialogue.give_tools(capable, workspace)
            if models.offers:
                job.emit(Notice(f"Looking for bugs in {list_some([file.path for file in waiting[0].files], 4)}."))
            had_tools = dialogue.has_tools
            try:
                await self._read(dialogue, steps, workspace.project.folder if workspace else "")
            except NothingFits:
                self._left_out |= {file.path: "too large for the model" for file in waiting[0].files}
            if had_tools and not dialogue.has_tools:
                capable = None
            del waiting[0]

    async def _read(self, dialogue: ReviewDialogue, steps: int, project: str) -> None:
        schema, session = findings_schema(dialogue.limits.findings), self.job.session
        paths = [file.path for file in dialogue.portion.files]

        async def ask(text: str, steps: int, goes_on: bool) -> Claims:
            claims = claims_in(await dialogue.ask(text, steps, schema, goes_on), self.visible, paths, project)
            if claims.is_whole or claims.findings:
                assert self.job.cascade.last_source
                self._readers[self.job.cascade.last_source.model] = None
            return claims

        claims = await ask(prompts.FORM, steps, False)
        try:
            # A second try must not take the only step of a later portion.
            if (claims.misplaced or not claims.is_whole) and not session.used_up and steps > 1:
                again = prompts.misplaced(claims.misplaced) if claims.is_whole else prompts.UNREADABLE
                claims = claims.mended_by(await ask(again, 1, True))
        finally:  # whatever becomes of the second reply, the first is kept
            self._misplaced += claims.misplaced
            self._on_deleted += claims.on_deleted
            self._found |= dict.fromkeys(claims.findings, dialogue)
        if not claims.is_whole:
            self._left_out |= dict.fromkeys(paths, "the model's answer could not be read")

    async def _prove(self, finding: ReviewFinding, number: int, workspace: Workspace) -> None:
        dialogue = self._found[finding]
        tested = await put_to_a_test(finding, number, dialogue, self.change, workspace)
        del self._found[finding]
        if tested:
            self._found[tested] = dialogue
        else:
            self._refuted.append(f"{finding.path}:{finding.line}")


def _order(finding: ReviewFinding) -> tuple[int, bool, str, int]:
    return -SEVERITIES.index(finding.severity), finding.proof is None, finding.path, finding.line
