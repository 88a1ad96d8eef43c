"""How one model makes its next attempt within a stage, as a pure function of its attempts so far."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecoder.core.task import Attempt, Outcome, Step
from edgecoder.models.pool import Assignment, broke_down

_REPAIRABLE: set[Outcome] = {"syntax_error", "name_error", "refused"}
_FINAL: set[Outcome] = {"passed", "unchecked", "too_large"}


@dataclass(frozen=True)
class Sampling:
    step: Step
    temperature: float
    begin_reply: bool  # write the reply's opening for the model, and stop it where the code ends


def next_sampling(
    attempts: Sequence[Attempt], assignment: Assignment, model: str, saw_a_failure: bool, was_cut: bool
) -> Sampling | None:
    """None ends the model's turn.

    `saw_a_failure` says that its first prompt held another model's attempt, and `was_cut` that its last reply
    reached the limit of tokens.
    """
    begin_reply = model not in assignment.no_opening_for
    if not attempts:
        step: Step = "generate" if assignment.greedy_first else "resample"
        return Sampling(step, 0.0 if assignment.greedy_first else 0.8, begin_reply)
    last = attempts[-1]
    if len(attempts) >= assignment.attempts or last.outcome in _FINAL or broke_down(last):
        return None
    if assignment.patience and _failures_alike(attempts) >= assignment.patience:
        return None
    # If the first reply had no code, the server may be unable to continue an opening, so stop writing one.
    begin_reply &= attempts[0].outcome != "no_code"
    # Small models mend a named slip, but hardly ever their own logic: a fresh sample does better.
    if last.outcome in _REPAIRABLE and last.step != "repair" and not was_cut:
        return Sampling("repair", 0.2, begin_reply)
    if saw_a_failure and len(attempts) == 1:  # models copy the code they are shown, so try its own best guess
        return Sampling("resample", 0.0, begin_reply)
    return Sampling("resample", 1.0 if last.outcome == "duplicate" else 0.8, begin_reply)


def _failures_alike(attempts: Sequence[Attempt]) -> int:
    """Count the last attempts that failed with the same error, or wrote code that had failed already."""
    count, failure = 0, None
    for attempt in attempts:
        now = (attempt.outcome, attempt.detail, attempt.checks)
        if attempt.outcome == "duplicate" or (attempt.code and now == failure):
            count += 1
        else:
            count, failure = 1, now
    return count
