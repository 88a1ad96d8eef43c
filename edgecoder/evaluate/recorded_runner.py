"""Answers trials from a recording, in the command's own process. It takes the place of a node's EvalRunner."""

import time
from dataclasses import dataclass, field, replace

from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.core.task import Result, Source
from edgecoder.evaluate.answering import answer_task
from edgecoder.evaluate.recorded_pool import RecordedPool
from edgecoder.evaluate.recording import Recording
from edgecoder.evaluate.runner import setup_of
from edgecoder.evaluate.trial import EvalModel, EvalSetup, RecordedSetup, Trial, TrialAnswer
from edgecoder.evaluate.usage import UsageCounter
from edgecoder.evaluate.ways import TIERS, Way
from edgecoder.languages.solvable import interpreter_for
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.track_record import TASKS_REMEMBERED

_NODES = {"edge": "laptop", "coordinator": "box"}
_CONTEXT = 1_000_000  # no prompt is too long for a reply that is written already


@dataclass(frozen=True)
class RecordedRunner:
    config: Config
    sandboxes: Sandboxes
    recording: Recording
    chosen: RecordedSetup
    _results: dict[Way, list[Result]] = field(default_factory=dict)  # as if each way had a node of its own

    @property
    def setup(self) -> EvalSetup:
        models = {
            tier: EvalModel(Source(_NODES[tier], " + ".join(names), tier), tier == "edge", _CONTEXT)
            for tier, names in self.chosen.tiers.items()
        }
        return replace(setup_of(self._config), models=models, replays=False, recorded=self.chosen)

    def has(self, task_id: str) -> bool:
        return all(self.recording.has(task_id, names) for names in self.chosen.tiers.values())

    async def answer(self, task_id: str, trial: Trial, listener: Emit) -> TrialAnswer:
        models = {tier: trial.setup.models[tier] for tier in TIERS[trial.way]}
        queues = {tier: self.recording.queue(task_id, self.chosen.tiers[tier], self.chosen.seed) for tier in models}
        pool = RecordedPool(self._config, self.sandboxes, models, queues, self.chosen.delays)
        counter = UsageCounter(models.get("coordinator"), listener)
        # Done here, since its probe would slow the first way alone.
        await self.sandboxes.choose(interpreter_for(trial.task.language), None, listener)
        results, started = self._results.setdefault(trial.way, []), time.monotonic()
        latest = results[-TASKS_REMEMBERED:]
        answered = await answer_task(self._config, self.sandboxes, pool, trial, counter.hear, latest)
        # Beside a coordinator that takes no time, any edge would seem only to add delay.
        if answered.result and self.chosen.delays["coordinator"]:
            results.append(answered.result)
        calls = pool.calls["coordinator"]
        return TrialAnswer(
            answered.code,
            answered.claim,
            counter.usage,
            used_coordinator=calls > 0,
            used_peer=calls > 0,
            seconds=round(time.monotonic() - started, 4),
            replayed_seconds=0.0,
            generations=pool.calls.total(),
            replayed=0,
            cut_off=0,
            attempts=answered.attempts,
            coordinator_calls=calls,
            agreement=answered.agreement,
        )

    @property
    def _config(self) -> Config:
        """A request for a plan would use up a reply that holds code."""
        solve = self.config.solve.model_copy(update={"plan": "never"})
        node = self.config.node.model_copy(update={"name": _NODES["edge"]})
        return self.config.model_copy(update={"solve": solve, "node": node})
