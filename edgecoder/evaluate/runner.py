"""A node's part in an evaluation: it names its models, and answers one task in one way."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import get_args

from edgecoder.core.config import Config
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit
from edgecoder.core.task import Source, Tier
from edgecoder.evaluate.answering import answer_task
from edgecoder.evaluate.generations import Generations
from edgecoder.evaluate.pool import TrialPool
from edgecoder.evaluate.replay import Replay
from edgecoder.evaluate.trial import EvalModel, EvalSetup, EvalSurvey, Trial, TrialAnswer
from edgecoder.evaluate.usage import UsageCounter
from edgecoder.evaluate.ways import BASELINES, TIERS
from edgecoder.languages.solvable import interpreter_for
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.models.local import public_name
from edgecoder.models.offer import source_of
from edgecoder.models.pool import ModelRequirements
from edgecoder.sandbox.choose import Sandboxes

# The code that an answer or its score depends on.
_SOURCES = ("solver/**/*.py", "languages/**/*.py", "languages/*/harness/*.*", "evaluate/*.py")


def _solver_digest(package: Path = Path(__file__).parent.parent) -> str:
    paths = sorted({path for pattern in _SOURCES for path in package.glob(pattern)})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def setup_of(config: Config) -> EvalSetup:
    """Returns a setup that has no models yet."""
    settings = config.model_dump(mode="json", include={"solve", "sandbox", "jobs"})
    return EvalSetup({}, settings, _solver_digest(), replays=True)


class EvalRunner:
    def __init__(self, config: Config, sandboxes: Sandboxes, dispatcher: Dispatcher, home: Path) -> None:
        self._config = config
        self._sandboxes = sandboxes
        self._dispatcher = dispatcher
        self._kept = Generations(home / "generations")
        self._setup = setup_of(config)  # now, since the files may change under a running daemon

    async def survey(self, emit: Emit) -> EvalSurvey:
        """Picks a model for each tier: this node's preferred one, or else a peer's."""
        remarks = list(await self._dispatcher.prepare(None, emit))
        await self._dispatcher.scheduler.look_again()
        nodes = sorted(
            self._dispatcher.scheduler.snapshot(ModelRequirements("solve")),
            key=lambda node: (not node.is_local, node.name),
        )
        remarks += [f"{node.name}: {node.unavailable}" for node in nodes if node.unavailable and not node.is_local]
        offered = [
            EvalModel(source_of(node.name, offer), node.is_local, offer.context)
            for node in nodes
            for offer in node.models
            if offer.takes_tasks and not node.unavailable
        ]
        first = {model.source.tier: model for model in reversed(offered)}
        models = {tier: first[tier] for tier in get_args(Tier) if tier in first}
        return EvalSurvey(replace(self._setup, models=models), remarks)

    async def answer(self, trial: Trial, listener: Emit) -> TrialAnswer:
        """Raises EdgeCoderError if a model failed, which is not the same as answering wrongly."""
        setup = trial.setup
        if (setup.settings, setup.solver) != (self._setup.settings, self._setup.solver):
            raise InputError("The daemon was restarted with other settings or code. Run the command again.")
        counter = UsageCounter(setup.models.get("coordinator"), listener)
        # Done here, since its probe would slow the first way alone.
        await self._sandboxes.choose(interpreter_for(trial.task.language), None, listener)
        replay = Replay(self._kept, self._identify, setup.replays, may_overlap=setup.effort_of(trial.way) != "quick")
        pool = TrialPool(self._dispatcher, {tier: setup.models[tier] for tier in TIERS[trial.way]}, replay)
        if trial.way not in BASELINES:
            await pool.prime_peers()
        answered = await answer_task(self._config, self._sandboxes, pool, trial, counter.hear)
        # A node with no model of its own may be served by a coordinator that the pool did not choose.
        calls = max(pool.calls["coordinator"], sum(each.source.tier == "coordinator" for each in counter.spent))
        return TrialAnswer(
            answered.code,
            answered.claim,
            counter.usage,
            used_coordinator=counter.has_escalated or calls > 0,
            used_peer=any(each.source.node != self._config.node.name for each in counter.spent),
            seconds=round(replay.seconds, 4),
            replayed_seconds=round(replay.replayed_seconds, 4),
            generations=len(counter.spent),
            replayed=replay.replayed,
            cut_off=replay.cut_off,
            attempts=answered.attempts,
            coordinator_calls=calls,
            agreement=answered.agreement,
        )

    def _identify(self, source: Source) -> object:
        """Seconds belong to a machine and an engine as much as to a model, and two files may share a name."""
        listed = [model for model in self._config.models or () if public_name(model.name) == source.model]
        return [source.node, source.model, [(model.name, model.engine, model.context) for model in listed]]
