"""What to do next, as pure functions of the attempts so far."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecoder.core.task import Attempt, EscalationReason, Outcome, Step

CUT_OFF = " (the reply was cut off by the budget, or by max_tokens under [solve])"
_REPAIRABLE: set[Outcome] = {"syntax_error", "name_error", "refused"}
_FINAL: set[Outcome] = {"passed", "unchecked", "too_large"}
_NEVER_RAN: set[Outcome] = {"syntax_error", "refused", "duplicate"}


@dataclass(frozen=True)
class Sampling:
    step: Step
    temperature: float
    begin_reply: bool  # write the reply's opening for the model, and stop it where the code ends


def next_move(attempts: Sequence[Attempt], budget: int, greedy_first: bool, saw_a_failure: bool) -> Sampling | None:
    """`attempts` are this model's own; `saw_a_failure` is whether its first prompt held another's. None means stop."""
    if not attempts:
        return Sampling("generate", 0.0 if greedy_first else 0.8, begin_reply=True)
    last = attempts[-1]
    if len(attempts) >= budget or last.outcome in _FINAL or broke_down(last):
        return None
    # A server that cannot continue a reply shows at once, as one with no code in it.
    begin_reply = attempts[0].outcome != "no_code"
    # Small models mend a named slip, but hardly ever their own logic: a fresh sample does better.
    if last.outcome in _REPAIRABLE and last.step != "repair" and not last.detail.endswith(CUT_OFF):
        return Sampling("repair", 0.2, begin_reply)
    if saw_a_failure and len(attempts) == 1:  # models copy the code they are shown, so try its own best guess
        return Sampling("resample", 0.0, begin_reply)
    return Sampling("resample", 1.0 if last.outcome == "duplicate" else 0.8, begin_reply)


def broke_down(attempt: Attempt) -> bool:
    """The engine failed or hung, so asking it again now would do no good."""
    return attempt.outcome == "engine_error" or (attempt.outcome == "timeout" and not attempt.code)


def is_settled(attempts: Sequence[Attempt]) -> bool:
    """No further attempt could give a better verdict."""
    return any(attempt.outcome in ("passed", "unchecked") for attempt in attempts)


def escalation_reason(attempts: Sequence[Attempt]) -> EscalationReason:
    outcomes = {attempt.outcome for attempt in attempts} - {"duplicate"}
    if outcomes <= {"engine_error"}:
        return "no_local_model"
    if "too_large" in outcomes:
        return "too_large"
    if outcomes == {"refused"}:
        return "outside_subset"
    return "timeout" if outcomes == {"timeout"} else "attempts_exhausted"


def merit(attempt: Attempt) -> tuple[bool, bool, bool, int, bool]:
    """Greater is better."""
    outcome = attempt.outcome
    return (
        outcome == "passed",
        outcome == "unchecked",
        bool(attempt.code) and outcome not in _NEVER_RAN,
        attempt.checks.passed,
        outcome == "wrong_answer",
    )
