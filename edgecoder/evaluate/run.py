"""Runs an evaluation task by task, so that every way has met the same tasks whenever it stops."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.events import Emit, Notice
from edgecoder.evaluate.figures import compare, effort_figures, figures_of
from edgecoder.evaluate.grader import Grader, LacksPackage, open_grader, scoring_sandboxes
from edgecoder.evaluate.results import FORMAT, Results, Scored
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.tasks import EvalTask
from edgecoder.evaluate.trial import EvalSetup, Trial, TrialAnswer, digest
from edgecoder.evaluate.ways import Way, is_mesh

_MOST_FAULTS_IN_A_ROW = 3


@dataclass
class EvalRun:
    name: str
    setup: EvalSetup
    ways: list[Way]
    skipped: dict[Way, str]
    results: Results
    emit: Emit
    without_recording: int = 0
    graders: list[Grader] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    async def choose(self, problems: Sequence[EvalTask], limit: int | None, needs_checks: bool) -> None:
        """Takes the first `limit` tasks that can be scored here."""
        sandboxes = scoring_sandboxes(SandboxConfig(**self.setup.settings["sandbox"]), self.setup.python)
        lacking: dict[str, MissingError] = {}
        lacks_package = None
        for problem in problems:
            if len(self.graders) == limit:
                break
            try:
                if problem.task.language in lacking:
                    raise lacking[problem.task.language].with_traceback(None)
                grader = await open_grader(problem, sandboxes, self.emit)
                if grader.visible_checks or not needs_checks:
                    self.graders.append(grader)
            except (InputError, MissingError) as error:
                self.left_out[problem.id] = str(error)
                if isinstance(error, MissingError):
                    lacking[problem.task.language] = error
                elif isinstance(error, LacksPackage):
                    lacks_package = error
        if self.graders:
            return
        if lacking:
            raise next(iter(lacking.values()))
        if lacks_package:
            raise MissingError(f"No task can be scored. {lacks_package}")
        reasons = [f"{id}: {reason}" for id, reason in self.left_out.items()][:5]
        raise InputError("\n".join(["No task is left to score. Choose others.", *reasons]))

    @property
    def unanswered(self) -> int:
        return sum(len(self._ways_left(grader.problem)) for grader in self.graders)

    async def run(
        self, ask: Callable[[str, Trial], Awaitable[TrialAnswer]], on_scored: Callable[[int, Scored], None]
    ) -> None:
        """A task on which a model fails is left for the next run. Raises the last such fault, at the end."""
        last_fault, in_a_row = None, 0
        for place, grader in enumerate(self.graders, 1):
            problem = grader.problem
            try:
                for way in self._ways_left(problem):
                    answer = await ask(problem.id, Trial(problem.task, way, self.setup))
                    fault = await grader.fault_in(answer.code)
                    self.results.add(scored := Scored(problem.id, problem.key, way, fault is None, fault, answer))
                    on_scored(place, scored)
                in_a_row = 0
            except EdgeCoderError as error:
                last_fault, in_a_row = error, in_a_row + 1
                self.emit(Notice(f"{problem.id} is left unfinished, at {way}: {error}"))
                if in_a_row == _MOST_FAULTS_IN_A_ROW:
                    break
        if last_fault:
            raise last_fault

    def summary(self) -> Summary:
        done = [grader for grader in self.graders if not self._ways_left(grader.problem)]
        trials = {
            way: [scored for grader in done if (scored := self.results.get(grader.problem.key, way))]
            for way in (self.ways if done else ())
        }
        figures = {way: figures_of(scored) for way, scored in trials.items()}
        meshes, once = [way for way in trials if is_mesh(way)], trials.get("coordinator-once")
        # A recorded coordinator with no delay takes no time, so a ratio to it would mean nothing.
        is_timed = self.setup.recorded is None or self.setup.recorded.delays["coordinator"] > 0
        compared = {way: compare(trials[way], once, is_timed) for way in meshes} if once else {}
        return Summary(
            format=FORMAT,
            task_set=self.name,
            setup=self.setup,
            tasks_chosen=len(self.graders),
            tasks_scored=len(done),
            without_checks=sum(not grader.visible_checks for grader in done),
            left_out=self.left_out,
            skipped=self.skipped,
            ways=figures,
            mesh_against_coordinator_once=compared.get("mesh"),
            folder=str(self.results.folder),
            efforts={self.setup.effort_of(way): effort_figures(way, figures[way], compared.get(way)) for way in meshes},
            without_recording=self.without_recording,
        )

    def _ways_left(self, problem: EvalTask) -> list[Way]:
        """The order is shuffled for each task, so that no way always comes after another has warmed an engine."""
        ways = [way for way in self.ways if not self.results.get(problem.key, way)]
        return sorted(ways, key=lambda way: digest([problem.key, way]))
