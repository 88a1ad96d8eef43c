"""What a run has shown so far, as `eval --json` prints it."""

from dataclasses import dataclass, field

from edgecoder.core.task import Effort
from edgecoder.evaluate.figures import Comparison, EffortFigures, WayFigures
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
    efforts: dict[Effort, EffortFigures] = field(default_factory=dict)
    without_recording: int = 0  # tasks that are left out for want of recorded replies

    @property
    def models(self) -> list[str]:
        if recorded := self.setup.recorded:
            delays = {tier: f", {seconds:g} s a reply" for tier, seconds in recorded.delays.items() if seconds}
            return [
                f"{tier}: recorded replies of {model.source.model}{delays.get(tier, '')}"
                for tier, model in self.setup.models.items()
            ]
        return [f"{tier}: {m.source.model} on {m.source.node}" for tier, m in self.setup.models.items()]
