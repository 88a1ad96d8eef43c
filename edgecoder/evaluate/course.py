"""A run, task by task, so that wherever it stops every way has met the same tasks."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from edgecoder.config import SandboxConfig
from edgecoder.errors import EdgeCoderError, InputError, MissingError
from edgecoder.evaluate.figures import compare, figures_of
from edgecoder.evaluate.problems import Problem
from edgecoder.evaluate.results import FORMAT, Results, Scored
from edgecoder.evaluate.scoring import Marker, open_marker, scoring_sandboxes
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.trial import Answer, Setup, Trial, digest
from edgecoder.evaluate.ways import Way
from edgecoder.events import Emit, Notice

_MOST_FAULTS_IN_A_ROW = 3


@dataclass
class Course:
    name: str
    setup: Setup
    ways: list[Way]
    skipped: dict[Way, str]
    results: Results
    emit: Emit
    markers: list[Marker] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    async def choose(self, problems: Sequence[Problem], limit: int | None, needs_checks: bool) -> None:
        """The first tasks that can be scored here."""
        sandboxes = scoring_sandboxes(SandboxConfig(**self.setup.settings["sandbox"]))
        lacking: dict[str, MissingError] = {}
        for problem in problems:
            if len(self.markers) == limit:
                break
            try:
                if problem.task.language in lacking:
                    raise lacking[problem.task.language].with_traceback(None)
                marker = await open_marker(problem, sandboxes, self.emit)
                self.markers += [marker] * bool(marker.visible_checks or not needs_checks)
            except (InputError, MissingError) as error:
                self.left_out[problem.id] = str(error)
                if isinstance(error, MissingError):
                    lacking[problem.task.language] = error
        if self.markers:
            return
        if lacking:
            raise next(iter(lacking.values()))
        reasons = [f"{id}: {reason}" for id, reason in self.left_out.items()][:5]
        raise InputError("\n".join(["No task is left to score. Choose others.", *reasons]))

    @property
    def unanswered(self) -> int:
        return sum(len(self._ways_left(marker.problem)) for marker in self.markers)

    async def run(self, ask: Callable[[Trial], Awaitable[Answer]], on_scored: Callable[[int, Scored], None]) -> None:
        """A task on which a model fails is left for the next run. Raises the last such fault, at the end."""
        last_fault, in_a_row = None, 0
        for place, marker in enumerate(self.markers, 1):
            problem = marker.problem
            try:
                for way in self._ways_left(problem):
                    answer = await ask(Trial(problem.task, way, self.setup))
                    fault = await marker.fault_in(answer.code)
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
        done = [marker for marker in self.markers if not self._ways_left(marker.problem)]
        trials = {
            way: [scored for marker in done if (scored := self.results.get(marker.problem.key, way))]
            for way in (self.ways if done else ())
        }
        mesh, once = trials.get("mesh"), trials.get("coordinator-once")
        return Summary(
            format=FORMAT,
            task_set=self.name,
            setup=self.setup,
            tasks_chosen=len(self.markers),
            tasks_scored=len(done),
            without_checks=sum(not marker.visible_checks for marker in done),
            left_out=self.left_out,
            skipped=self.skipped,
            ways={way: figures_of(scored) for way, scored in trials.items()},
            mesh_against_coordinator_once=compare(mesh, once) if mesh and once else None,
            folder=str(self.results.folder),
        )

    def _ways_left(self, problem: Problem) -> list[Way]:
        """Shuffled for each task, so that no way always comes after another has warmed an engine."""
        ways = [way for way in self.ways if not self.results.get(problem.key, way)]
        return sorted(ways, key=lambda way: digest([problem.key, way]))
