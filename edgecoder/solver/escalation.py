"""When a job tries again, escalates or stops. `solve` and repository jobs both follow `next_stage`, which does no I/O.

A stage is a run of attempts by one kind of model. `next_stage` sets its length, and is asked again when it ends.
Until an answer passes, these always hold:
- A job escalates at most once, and never from a model that is a coordinator already.
- A job that a coordinator has worked on to the end does not go back to the first model.
- A retry is the last stage, so there are at most three.
After that, `_second_opinion` may ask for more answers. Each of its stages spends attempts from a fixed allowance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from edgecoder.core.config import Config
from edgecoder.core.task import Effort, EscalationReason, Options, Outcome, Tier
from edgecoder.models.pool import ModelRequirements
from edgecoder.solver.track_record import TrackRecord
from edgecoder.solver.vote import Vote

# How often `fix` lets the first model try to write a test, before it escalates.
TEST_ATTEMPTS = 2
# A batch's tasks and the samplers compete for the same nodes, so each takes few attempts.
_ATTEMPTS_WHEN_SPREAD = 2
# How many attempts in a row may fail in the same way: when another model can take over, and when none can.
_PATIENCE, _PATIENCE_ALONE = 2, 4


class Action(Enum):
    START = auto()
    ESCALATE = auto()
    RETRY = auto()
    SECOND_OPINION = auto()


@dataclass(frozen=True)
class Turn:
    """One model's part in a stage. It ends when the attempts are spent, or enough answers have passed."""

    attempts: int
    answers: int = 1
    greedy_first: bool = True
    patience: int | None = None


@dataclass(frozen=True)
class Stage:
    action: Action
    attempts: int | None  # None goes on until the job's budget ends
    asks_coordinator: bool = False  # otherwise it asks the first model: this node's own, or the one that the user named
    asks_peers: bool = False  # any node's small model may stand in for the first
    greedy_first: bool = True
    reason: EscalationReason | None = None
    samplers: int = 0  # idle peers that try beside the coordinator
    sampler_attempts: int = 0
    answers: int = 1
    patience: int | None = None
    alongside: Turn | None = None  # the first model's turn, at the same time as the coordinator's
    awaits_alongside: bool = False  # otherwise the coordinator's answer ends it
    first_pass_wins: bool = True  # a sampler's answer stops the coordinator
    is_optional: bool = False  # with no coordinator, it is passed over in silence

    @property
    def turn(self) -> Turn:
        assert self.attempts
        return Turn(self.attempts, self.answers, self.greedy_first, self.patience)


@dataclass(frozen=True)
class StageResult:
    stage: Stage
    answered_by: Tier | None
    is_unavailable: bool = False  # it ended because no model would take the work
    is_too_large: bool = False  # a model refused the prompt as too long
    is_settled: bool = False  # no further attempt could give a better verdict
    attempts: int = 0
    attempts_alongside: int = 0
    outcomes: tuple[Outcome, ...] = ()  # of the attempts that this node checked, in order
    vote: Vote = field(default_factory=Vote)  # of all the job's answers that have passed


@dataclass(frozen=True)
class CascadeOptions:
    may_escalate: bool
    first_attempts: int
    coordinator_attempts: int | None = None
    attempts_alone: int | None = None  # for the first model in all, if no coordinator takes over
    samplers: int = 0
    starts_on_coordinator: bool = False
    needs_first_model: bool = False  # the user named it, so its absence is an error
    can_ask_peers: bool = False  # the first stage did not ask them
    can_shorten: bool = False  # after one prompt was too long, the next may fit
    reason_by_outcomes: bool = False  # attempts that all failed alike give the escalation a reason of its own
    effort: Effort = "quick"
    tier_attempts: int = 0
    thorough_attempts: int = 0  # for the model that settles a dispute, in all
    starts_on_both: bool = False
    skips_edge: bool = False


def next_stage(history: Sequence[StageResult], options: CascadeOptions) -> Stage | None:
    """None means stop."""
    if options.effort == "quick":
        return _towards_an_answer(history, options)
    if history and history[-1].vote.winner:
        return _second_opinion(history, options)
    stage = _towards_an_answer(history, options) if history else _opening(options)
    if stage is None:
        return None
    if stage.reason == "attempts_exhausted" and _attempts_of_first(history) == options.first_attempts - 1:
        stage = replace(stage, alongside=Turn(1, greedy_first=False))
    patience = _PATIENCE_ALONE if stage.action is Action.RETRY or not options.may_escalate else _PATIENCE
    return replace(stage, patience=patience, first_pass_wins=False)


def _opening(options: CascadeOptions) -> Stage:
    attempts = options.tier_attempts
    if options.starts_on_both:
        alongside = Turn(attempts, answers=2, patience=_PATIENCE)
        return Stage(Action.START, attempts, True, reason="second_opinion", alongside=alongside, awaits_alongside=True)
    if options.skips_edge:
        return Stage(Action.START, attempts, True, reason="edge_skipped", is_optional=True)
    # With one attempt left the first model cannot give two answers, so a coordinator will be heard anyway.
    most = max(1, attempts - 1) if options.may_escalate else attempts
    return Stage(Action.START, min(options.first_attempts, most))


def _second_opinion(history: Sequence[StageResult], options: CascadeOptions) -> Stage | None:
    vote, is_thorough = history[-1].vote, options.effort == "thorough"
    is_alone = vote.agreement.status == "alone"
    if not vote.can_compare or vote.agreement.status == "agreed":
        return None
    own = [result for result in history if not result.stage.asks_coordinator]
    asked = [result for result in history if result.stage.asks_coordinator]
    has_first, used = not any(result.is_unavailable for result in own), _attempts_of_first(history)
    was_heard = not all(result.is_unavailable for result in asked)
    gave_up = any(each.stage.action is Action.SECOND_OPINION and "passed" not in each.outcomes for each in own)
    if is_alone and has_first and not (was_heard or gave_up) and (left := max(2, options.tier_attempts) - used) > 0:
        return Stage(Action.SECOND_OPINION, left, greedy_first=False, patience=_PATIENCE)

    is_coordinator = any(result.answered_by == "coordinator" for result in own)
    has_coordinator = options.may_escalate and not is_coordinator and not any(each.is_unavailable for each in asked)
    if has_coordinator and not asked:
        return Stage(Action.SECOND_OPINION, 1, True, reason="second_opinion", first_pass_wins=False, is_optional=True)
    if not is_alone and vote.lead >= (2 if is_thorough else 1):
        return None
    if has_coordinator:
        if is_thorough and sum(result.attempts for result in asked) < options.thorough_attempts:
            return Stage(Action.SECOND_OPINION, 1, True, greedy_first=False, first_pass_wins=False, is_optional=True)
        return None
    if has_first and (is_thorough or not is_alone) and used < options.thorough_attempts:
        return Stage(Action.SECOND_OPINION, 1, greedy_first=False)
    return None


def _attempts_of_first(history: Sequence[StageResult]) -> int:
    return sum(result.attempts_alongside if result.stage.asks_coordinator else result.attempts for result in history)


def _towards_an_answer(history: Sequence[StageResult], options: CascadeOptions) -> Stage | None:
    if not history:
        if options.starts_on_coordinator:
            return Stage(Action.START, options.coordinator_attempts, asks_coordinator=True)
        return Stage(Action.START, options.first_attempts)
    first, last = history[0], history[-1]
    if last.is_settled or last.stage.action is Action.RETRY:
        return None

    if not last.stage.asks_coordinator:
        if last.is_unavailable and options.needs_first_model and not last.is_too_large:
            return None
        if options.may_escalate and last.answered_by != "coordinator":
            return _escalation(last, options)
        return None if last.is_unavailable else _retry(options, last.attempts)

    if not last.is_unavailable:
        return None
    # No coordinator would take the job, so it goes back to the first model if that can help.
    if first is last:
        return _retry(options, last.attempts_alongside)
    if not first.is_unavailable or (first.is_too_large and options.can_shorten):
        return _retry(options, first.attempts + last.attempts_alongside)
    if options.can_ask_peers:  # a peer's small model is better than none
        return Stage(Action.RETRY, options.attempts_alone, asks_peers=True)
    return None


def _escalation(first: StageResult, options: CascadeOptions) -> Stage:
    reason, attempts = _reason(first, options), options.coordinator_attempts
    return Stage(
        Action.ESCALATE,
        attempts,
        asks_coordinator=True,
        reason=reason,
        samplers=options.samplers if reason == "attempts_exhausted" else 0,
        sampler_attempts=min(attempts or 0, _ATTEMPTS_WHEN_SPREAD),
    )


def _reason(first: StageResult, options: CascadeOptions) -> EscalationReason:
    outcomes = set(first.outcomes) - {"duplicate"} if options.reason_by_outcomes else set()
    if first.is_too_large or "too_large" in outcomes:
        return "too_large"
    if first.is_unavailable and outcomes <= {"engine_error"}:
        return "no_local_model"
    if outcomes == {"refused"}:
        return "outside_subset"
    return "timeout" if outcomes == {"timeout"} else "attempts_exhausted"


def _retry(options: CascadeOptions, used: int) -> Stage | None:
    if options.attempts_alone is None:
        return Stage(Action.RETRY, None)
    left = options.attempts_alone - used
    return Stage(Action.RETRY, left, greedy_first=not used) if left > 0 else None


def options_for_task(
    config: Config, options: Options, first: ModelRequirements, has_edge: bool = False, past: TrackRecord | None = None
) -> CascadeOptions:
    """`has_edge` says that the first model is known to be a small one, and `past` is its record."""
    settings, is_batch = config.solve, first.urgency == "batch"
    attempts = options.attempts or settings.attempts
    return CascadeOptions(
        may_escalate=options.escalate,
        first_attempts=min(attempts, _ATTEMPTS_WHEN_SPREAD) if is_batch and not options.attempts else attempts,
        coordinator_attempts=attempts,
        attempts_alone=options.attempts or max(attempts, settings.attempts_alone),
        samplers=0 if is_batch else settings.samplers,
        needs_first_model=first.model is not None,
        can_ask_peers=first.place == "here",
        reason_by_outcomes=True,
        effort=(effort := options.effort or settings.effort),
        tier_attempts=attempts,
        thorough_attempts=options.attempts or attempts + 2,
        starts_on_both=options.escalate and has_edge and effort == "thorough",
        skips_edge=options.escalate and past is not None and past.only_delays,
    )


def options_for_repository(config: Config, options: Options, wants_best_model: bool) -> CascadeOptions:
    return CascadeOptions(
        may_escalate=options.escalate,
        first_attempts=options.attempts or config.repo.edge_attempts,
        starts_on_coordinator=wants_best_model and not options.model,
        can_shorten=True,
    )
