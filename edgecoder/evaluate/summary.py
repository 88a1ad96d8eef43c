"""What a run has shown so far, as `eval --json` prints it."""

from dataclasses import dataclass

from edgecoder.evaluate.figures import Comparison, WayFigures
from edgecoder.evaluate.trial import EvalSetup
from edgecoder.evaluate.ways import Way


@dataclass(frozen=True)
class Summary:
    format: int
    task_set: str
    setup: EvalSetup
    tasks_chosen: int
    tasks_scored: int  # those that every way has answered
    without_checks: int  # of those, the ones that give the loop nothing to check
    left_out: dict[str, str]  # why, by task
    skipped: dict[Way, str]
    ways: dict[Way, WayFigures]
    mesh_against_coordinator_once: Comparison | None
    folder: str

    @property
    def models(self) -> list[str]:
        return [f"{tier}: {m.source.model} on {m.source.node}" for tier, m in self.setup.models.items()]
