"""`fix`, from the goal to the commit."""

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.events import Notice
from edgecoder.core.task import BudgetName, CheckCount, Verdict
from edgecoder.models.pool import NothingFits
from edgecoder.repo.ask.command import ask
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.conclusion import Conclusion
from edgecoder.repo.contest import Contest, NothingToTry
from edgecoder.repo.gates.own_tests import own_tests
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.goal import Goal, question_about, read_goal
from edgecoder.repo.goal_reader import read_with_a_model
from edgecoder.repo.job import RepoJob
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.project_context import ProjectContext
from edgecoder.repo.request import Answer, RepoResult
from edgecoder.repo.search.nearness import NOTHING_NEAR
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.status_log import StatusLog
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.choose import MeshModels, agents_for, require_agents, survey
from edgecoder.repo.targets import named_tests, related_failures, unmet_by_skips
from edgecoder.repo.trust import Untrusted, notes_on, why_blocked, why_flaky, why_skipped, why_untrusted
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.workspace import Workspace

_MOST_IN_A_FOLDER = 30
_WORDS_OF_MEANING = 2  # something is always nearest, even to a goal that says nothing


async def fix(job: RepoJob) -> RepoResult | Answer:
    order = job.order
    text = "\n".join(filter(None, [order.request.text.strip(), order.answer]))
    goal = await asyncio.to_thread(read_goal, text, job.index, order.answer)
    focus = _files_in(order.request.files, job.index, job.record.note)
    goal = replace(goal, focus=focus, files=list(dict.fromkeys([*focus, *goal.files])), story=job.earlier.story)
    hints = [*goal.files, *(place.path for place in goal.places)] or [file.path for file in job.earlier.done.files]
    return await FixRun(job, goal, job.project(hints)).run()


def _files_in(given: Iterable[str], index: Index, note: Callable[[str], None]) -> list[str]:
    """A folder stands for its files."""
    files: list[str] = []
    for each in given:
        path = os.path.relpath(Path(each).parent.resolve() / Path(each).name, index.snapshot.git.root)
        found = [name for name in index.paths if name == path or name.startswith(f"{path}/")]
        if not found:
            why = LeftOutFiles(index).why(path) or f"{each} is not one of the repository's files."
            raise InputError(f"{why} Give --file another path, or leave it out.")
        if len(found) > _MOST_IN_A_FOLDER:
            note(f"--file puts only the first {_MOST_IN_A_FOLDER} of the {len(found)} files in {path} first.")
        files += found[:_MOST_IN_A_FOLDER]
    return files


def _files_named(goal: Goal) -> set[str]:
    """A plain word may name a helper by chance, so the goal's functions count only if they share one file."""
    holders = {place.path for place in goal.places}
    return {*goal.files, *(holders if len(holders) == 1 else ())}


@dataclass
class FixRun:
    job: RepoJob
    goal: Goal
    project: Project
    contest: Contest | None = None
    targets: list[TestOutcome] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)  # what was left out, and may be why the job fails
    places: list[str] = field(default_factory=list)
    _models: MeshModels | None = None

    @property
    def candidates(self) -> Candidates | None:
        return best.candidates if self.contest and (best := self.contest.best) else None

    @property
    def model_tests(self) -> list[str]:
        return best.model_tests if self.contest and (best := self.contest.best) else []

    async def run(self) -> RepoResult | Answer:
        job = self.job
        ended: BudgetName | None = None
        await require_agents(job, job.order.request.agents)
        try:
            workspace = await job.workspace(self.project)
        except MissingError as error:
            return self._ending(Verdict.UNCHECKED, str(error))
        try:
            async with job.session.running():
                if early := await self._work(workspace):
                    return early
            if self.goal.intent == "question":
                return await ask(job, self.goal.text, workspace)
            ended = job.session.ended
        except BudgetEnded:
            ended = job.session.used_up or "steps"
        except NothingToTry as error:
            return self._ending(error.verdict, str(error))
        except Untrusted as error:
            return self._ending(Verdict.UNCHECKED, str(error))
        except NothingFits as error:
            job.record.note(f"The goal and the code are too long. {error} Shorten it, or raise a model's `context`.")
        except EdgeCoderError as error:
            if not (self.candidates and (self.candidates.best or self.candidates.unjudged)):
                raise
            job.record.note(str(error))
        if not (self.candidates and self.candidates.has_passed) and (
            problem := await self._why_stuck(workspace, ended)
        ):
            return self._ending(Verdict.UNCHECKED, problem, budget_ended=ended)
        conclusion = Conclusion(job, self.goal, self.candidates, self.targets, self.model_tests, self._ending)
        return await conclusion.result(ended)

    async def _work(self, workspace: Workspace) -> RepoResult | None:
        """Returns a result only if the job ends before any change is tried."""
        job, goal, index = self.job, self.goal, self.job.index
        job.emit(Notice("Running the tests on a copy, for a baseline."))
        baseline = await workspace.suite.run("baseline", index, (), None)
        job.emit(Notice(f"Baseline: {len(baseline.passes)} pass and {len(baseline.failures)} fail."))
        workspace.learn_roles(index, baseline, _files_named(goal))
        job.record.notes += [note for note in notes_on(baseline, workspace) if note not in job.record.notes]
        if problem := why_untrusted(baseline, baseline.failures if not baseline.passes else [], goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        goal = self.goal = await self._read_again(baseline, workspace)
        if goal.intent == "question":
            return None
        named = named_tests(goal, baseline, index) if goal.intent != "tests" else []
        targets = [each for each in named if each.has_failed]
        if not named or (not targets and goal.failures):
            targets = related_failures(goal, baseline, index)
        is_all_asked = goal.intent == "fix" and not goal.substance
        if (targets or is_all_asked) and (skipped := unmet_by_skips(named, goal)):
            return self._ending(Verdict.UNCHECKED, why_skipped(skipped[0], workspace))
        if named and not targets and is_all_asked:
            return await self._nothing_to_do(named, workspace)
        if problem := why_untrusted(baseline, targets, goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        if not named:  # a goal in general words is about the failures that a change could mend
            targets = [each for each in targets if not (each.obstacle and each.obstacle.is_certain)]
        if problem := why_blocked([each for each in targets if each.obstacle and each.obstacle.is_certain]):
            return self._ending(Verdict.UNCHECKED, problem)
        left_out = LeftOutFiles(workspace.index, workspace.runner.brought)
        if problem := await asyncio.to_thread(left_out.why_out_of_reach, goal):
            return self._ending(Verdict.UNCHECKED, problem)
        self.hints = await asyncio.to_thread(left_out.that_matter, goal, targets)
        self.targets = targets
        workspace.suite.left_out = {
            each.test for each in baseline.failures if each.status == "timeout" and each not in targets
        }

        job.suggest_by_meaning()
        nearness = await job.nearness_to(goal.text) if len(goal.substance) >= _WORDS_OF_MEANING else NOTHING_NEAR
        suspects = await find_suspects(workspace, index, goal, targets, baseline, nearness)
        self.places = [suspect.place.label for suspect in suspects]
        question = None if targets else question_about(goal, [each.place for each in suspects], baseline)
        if question and job.order.answer:
            raise InputError(f"That is still too little to act on. {question} Reply with `edgecoder jobs answer`.")
        if question:
            return self._ending(Verdict.UNCHECKED, question=question)
        await require_agents(job, agents := agents_for(job, goal.intent))
        context, node = ProjectContext(job.agents.context_file, job.record.note), job.config.node.name
        task = FixTask(goal, workspace, index, targets, suspects, context, StatusLog(job.emit), node)
        self.contest = Contest(job, await self._mesh_models(), self.hints)
        await self.contest.run(agents, replace(task, thinking=job.config.repo.thinking), baseline)
        return None

    async def _read_again(self, baseline: TestRun, workspace: Workspace) -> Goal:
        """A capable model reads the goal, unless it plainly asks for failing tests to pass."""
        job, goal = self.job, self.goal
        if goal.intent == "fix" and not goal.substance:
            return goal
        with suppress(InputError):  # it may name a test that is to be written
            if goal.intent == "fix" and any(each.has_failed for each in named_tests(goal, baseline, job.index)):
                return goal
        models = await self._mesh_models()
        if not (models.for_agent and models.is_capable) or job.order.request.agents == ("workflow",):
            return goal
        if job.session.steps_left <= 0:  # a job that resumes may have moved on before
            job.mode.widen("more steps")
        reader = replace(job.cascade)  # the job's own must not be pinned
        reader.pin(models.for_agent)
        read = await read_with_a_model(goal, baseline, job.index, reader)
        return replace(read, question=None) if job.order.answer else read

    async def _mesh_models(self) -> MeshModels:
        self._models = self._models or await survey(self.job)
        return self._models

    async def _nothing_to_do(self, named: list[TestOutcome], workspace: Workspace) -> RepoResult:
        if any(each.is_command for each in named):
            return self._ending(
                Verdict.UNCHECKED, "The test command passes already, but it does not say which tests ran."
            )
        reruns = Reruns(workspace.suite)
        if reruns.involve_chance(workspace.index, named) and (flaky := await reruns.that_vary(workspace.index, named)):
            return self._ending(Verdict.UNCHECKED, why_flaky(flaky))
        note = "That passes already, so nothing was changed."
        if doubt := (await own_tests(self.job.earlier.done, workspace.index, named, workspace)).doubt:
            return self._ending(Verdict.RAN, f"{note} {doubt}")
        return self._ending(Verdict.VERIFIED, note, checks=CheckCount(len(named), len(named)))

    def _ending(self, verdict: Verdict, note: str = "", **more: Any) -> RepoResult:
        if verdict != Verdict.VERIFIED:
            self.job.record.notes += self.hints
        self.job.record.notes += filter(None, [note])
        facts = {"intent": self.goal.intent, "places": self.places, "model_tests": self.model_tests}
        return self.job.result(verdict, self.project.language_name, **facts | more)

    async def _why_stuck(self, workspace: Workspace, ended: BudgetName | None) -> str | None:
        """Return the reason, if no change could have been shown to mend the targets."""
        if problem := why_blocked(self.targets, certain=False):
            return problem
        # A target that hangs would cost its whole time limit again.
        if ended == "steps" and self.targets and all(each.status == "failed" for each in self.targets):
            flaky = await Reruns(workspace.suite).that_vary(workspace.index, self.targets)
            return why_flaky(flaky) if len(flaky) == len(self.targets) else None
        return None
