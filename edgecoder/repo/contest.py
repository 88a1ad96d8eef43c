"""Gives each of a job's agents its turn, from the same files and before the same gates, and knows who did best."""

import asyncio
from dataclasses import dataclass, field, replace

from edgecoder.core.agents import OUTSIDE_AGENTS, AgentName
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Notice
from edgecoder.core.task import Verdict
from edgecoder.core.text import list_some, plural
from edgecoder.models.capable import is_capable
from edgecoder.models.families import Families
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.gates.runner import GateRunner
from edgecoder.repo.job import RepoJob
from edgecoder.repo.model_tests import write_tests
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.choose import MeshModels, agent_model, choose_strategy
from edgecoder.repo.strategies.driver import review_the_best, run_strategy
from edgecoder.repo.trust import why_blocked
from edgecoder.repo.workspace.outcomes import TestRun
from edgecoder.repo.workspace.source import has_workflow

_NAMES_TOLD = 3


class NothingToTry(Exception):
    """An agent's turn ends before it has begun. The message is a note for the user."""

    def __init__(self, verdict: Verdict, note: str) -> None:
        super().__init__(note)
        self.verdict = verdict


@dataclass(frozen=True)
class AgentTurn:
    agent: AgentName
    candidates: Candidates
    model_tests: list[str]

    @property
    def rank(self) -> tuple[object, ...]:
        """Of two changes that pass, one that leaves the tests alone can be `verified`, so it comes first."""
        if (best := self.candidates.best) is None:
            return (False, self.candidates.unjudged is not None)
        has_passed, score, smallness = best.report.merit
        untouched = best.report.found.get("tests untouched")
        return True, has_passed, bool(untouched and untouched.status == "passed"), score, smallness

    @property
    def outcome(self) -> str:
        if (best := self.candidates.best) is None:
            return "made no change that could be judged"
        report = best.report
        result = f"failed at {report.failed.name}" if report.failed else "passed the gates"
        return f"{result}, with a score of {report.score:.2f} and {plural(report.change.size, 'changed line')}"


@dataclass
class Contest:
    job: RepoJob
    models: MeshModels
    hints: list[str]  # what was left out, and may be why the job fails
    turns: list[AgentTurn] = field(default_factory=list)

    @property
    def best(self) -> AgentTurn | None:
        return max(self.turns, key=lambda turn: turn.rank, default=None)

    async def run(self, agents: tuple[AgentName, ...], task: FixTask, baseline: TestRun) -> None:
        job = self.job
        if task.targets:
            job.emit(Notice(f"To make pass: {list_some([each.test for each in task.targets], _NAMES_TOLD)}"))
        if task.suspects:
            job.emit(Notice(f"Likeliest places: {', '.join(each.place.label for each in task.suspects[:_NAMES_TOLD])}"))
        if len(agents) == 1:
            await self._turn(job, replace(task, agent=agents[0]), baseline)
            return
        job.mode.widen("more steps for its agents")  # now, so that the first does not get them all
        error: Exception | None = None
        for at, agent in enumerate(agents):
            job.session.ended = None  # only the last agent has all that is left of the budget
            error = await self._shared_turn(replace(task, agent=agent), baseline, 1 / (len(agents) - at))
        job.record.notes += [f"{turn.agent} {turn.outcome}." for turn in self.turns]
        if error and not self.turns:
            raise error

    async def _shared_turn(self, task: FixTask, baseline: TestRun, part: float) -> Exception | None:
        """Whatever stops one agent leaves the others their turn, and their part of the budget."""
        job, error = replace(self.job, cascade=replace(self.job.cascade)), None
        task.status.add(task.agent, "starts on a fresh copy")
        try:
            with job.session.using_only(part):
                async with asyncio.timeout(job.session.seconds_left):
                    await self._turn(job, task, baseline)
        except (BudgetEnded, TimeoutError) as stopped:
            job.session.ended = "time" if isinstance(stopped, TimeoutError) else job.session.used_up or "steps"
            job.record.note(f"{task.agent} used up its part of the budget.")
        except (EdgeCoderError, NothingToTry) as stopped:
            job.record.note(f"{task.agent}: {stopped}")
            error = stopped
        task.status.add(task.agent, *(turn.outcome for turn in self.turns if turn.agent == task.agent))
        return error

    async def _turn(self, job: RepoJob, task: FixTask, baseline: TestRun) -> None:
        task, goal, model_tests = self._fitted(task), task.goal, []
        is_guess = goal.failures is not None  # a model chose the targets, and they may be only part of the goal
        may_fail = not task.targets or is_guess
        if task.is_for_workflow and not (task.targets or goal.intent == "refactor"):
            if not (written := await write_tests(task.workspace, goal, task.suspects[0].place, baseline, job.cascade)):
                raise NothingToTry(Verdict.FAILED, "No model wrote a test that fails. Write one, and name it.")
            task, baseline = replace(task, base=written.index, targets=written.failures), written.baseline
            model_tests = list(written.index.overlay)
        kept = job.earlier.kept and job.earlier.kept.with_overlay(task.base.overlay)
        task = replace(task, done=job.earlier.done, kept=kept)
        job.mode.widens_freely = goal.intent != "fix"
        gates = GateRunner(task.workspace, baseline, task.targets, goal, job.mode, task.base)
        candidates = Candidates(gates, job.record)
        self.turns.append(AgentTurn(task.agent, candidates, model_tests))
        if not model_tests and task.agent not in OUTSIDE_AGENTS:
            await candidates.recheck(job.order.past)
        strategy = choose_strategy(job, task, candidates)
        await run_strategy(strategy, candidates)
        await review_the_best(strategy, candidates, job.cascade, may_fail)
        # A small model takes the offer every time, and only retells its change.
        if task.is_model_capable and candidates.best and candidates.has_passed:
            await task.context.learn_from(candidates.best.proposal.summary)

    def _fitted(self, task: FixTask) -> FixTask:
        """Give the task its model, and the places that this agent can work on."""
        goal, models, language = task.goal, self.models, task.workspace.project.language
        is_editable = language and language.repo.workflow
        editable = [each for each in task.suspects if is_editable and has_workflow(each.place.path)]
        model = agent_model(task.agent, models, goal, can_splice=bool(editable))
        is_large = bool(model and is_capable(model, Families(self.job.config.families)))
        task = replace(task, agent_model=model, is_model_capable=is_large)
        if not task.is_for_workflow:
            may_try_here = bool(task.targets and editable and models.has_small_one_here and not goal.edits_tests)
            may_try_here &= not self.job.earlier.kept
            return replace(task, suspects=editable or task.suspects, may_try_here=may_try_here)
        if not is_editable:
            advice = "Leave out --agent workflow." if models.for_agent else "See `edgecoder doctor`."
            raise MissingError(f"This project needs the agent, and so a model that calls tools. {advice}")
        if goal.intent in ("tests", "docs"):
            raise MissingError("This goal needs the agent, and so a model that calls tools. See `edgecoder doctor`.")
        if not editable and self.hints:
            raise NothingToTry(Verdict.UNCHECKED, "Nothing leads to code that may be changed. " + self.hints.pop(0))
        if not editable and (problem := why_blocked(task.targets, certain=False)):
            raise NothingToTry(Verdict.UNCHECKED, problem)
        if not editable:
            raise NothingToTry(Verdict.FAILED, "Nothing leads to the code at fault. Name its function or file.")
        return replace(task, suspects=editable)
