"""The limits that a job works under. Unless the user chose mechanic mode, they widen when the goal needs more."""

from dataclasses import dataclass

from edgecoder.core.config import JobsConfig
from edgecoder.core.task import Budget
from edgecoder.models.session import ModelSession
from edgecoder.repo.goal import intent_of_request
from edgecoder.repo.request import ALLOWANCES, Allowance, Mode, RepoRequest
from edgecoder.solver.record import TaskRecord


def step_limits(request: RepoRequest, asked: Budget, settings: JobsConfig) -> tuple[int, int]:
    """Return the steps that a job starts with, and the most that it can have once its mode has widened."""
    budget = asked.steps or settings.max_steps
    if intent_of_request(request) == "review":  # a change may have any number of files
        return budget, budget
    limits = {mode: min(budget, allowance.steps) for mode, allowance in ALLOWANCES.items()}
    limits["genius"] = asked.steps or limits["genius"]
    return limits[request.mode], limits["genius" if request.may_widen else request.mode]


@dataclass
class JobMode:
    name: Mode
    may_widen: bool
    steps_on_widening: int
    session: ModelSession
    record: TaskRecord
    # A small model's oversized bug fix is nearly always a slip, so it is refused until nothing else is left.
    widens_freely: bool = False

    @property
    def allowance(self) -> Allowance:
        return ALLOWANCES[self.name]

    def widen(self, need: str) -> bool:
        """Move on to genius mode, if that is allowed, and return whether it was."""
        if self.name == "genius" or not self.may_widen:
            return False
        self.name = "genius"
        self.session.steps_left += self.steps_on_widening
        self.record.note(f"This goal needs {need} than mechanic mode allows, so the job moved on to genius mode.")
        return True
