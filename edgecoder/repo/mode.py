"""The limits that a job works under. Unless the user chose mechanic mode, they widen when the goal needs more."""

from dataclasses import dataclass

from edgecoder.models.session import ModelSession
from edgecoder.repo.request import ALLOWANCES, Allowance, Mode
from edgecoder.solver.record import TaskRecord


@dataclass
class JobMode:
    name: Mode
    may_widen: bool
    most_steps: int  # the job's own budget, which no mode exceeds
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
        before, self.name = self.allowance.steps, "genius"
        self.session.steps_left += min(self.most_steps, self.allowance.steps) - min(self.most_steps, before)
        self.record.note(f"This goal needs {need} than mechanic mode allows, so the job moved on to genius mode.")
        return True
