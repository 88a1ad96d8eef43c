"""Gives the dashboard's three alerts their evidence, and something to do."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from edgecoder.core.config import Config
from edgecoder.core.text import plural, printable
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.escalation import reasons_for
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, short_id
from edgecoder.jobs.figures import Minutes, alerts
from edgecoder.jobs.transaction import LedgerTransaction, now

_DAY = 1440
# The minutes that each alert looks back over.
_ERRORS, _SPIKE, _RISE = 60, 10, 180
_TOKENS = ("edge_tokens", "coordinator_tokens")
_WANTED = f"(name IN {(*_TOKENS, 'solves', 'escalated', 'second_opinions')} OR name GLOB 'error:*')"


def from_alerts(tx: LedgerTransaction, jobs: list[EndedJob], config: Config) -> Iterator[Insight]:
    minute = now() // 60_000
    day = _last_day(tx, minute)
    for alert in alerts(day, minute):
        match alert["kind"]:
            case "repeated_error":
                yield _repeated_error(alert["text"], day, minute, jobs)
            case "token_spike":
                yield _token_spike(alert["text"], day, minute, jobs, config)
            case "escalation_rising":
                yield _escalation_rising(alert["text"], day, minute, jobs)


def _last_day(tx: LedgerTransaction, minute: int) -> Minutes:
    day: defaultdict[int, Counter[str]] = defaultdict(Counter)
    rows = f"SELECT minute, name, amount FROM tallies WHERE minute >= ? AND amount > 0 AND {_WANTED}"
    for at, name, amount in tx.db.execute(rows, [minute - _DAY]):
        day[at][name] = amount
    return dict(day)


def _onset(day: Minutes, minute: int, names: tuple[str, ...], pause: int) -> int | None:
    """Return the minute at which this spell began, so that one after a pause is a new insight. None is over a day."""
    start = minute
    for at in sorted((at for at, tally in day.items() if any(tally[name] for name in names)), reverse=True):
        if at < start - pause:
            break
        start = at
    return start if start - pause >= minute - _DAY else None


def _ended_within(jobs: list[EndedJob], minute: int, minutes: int) -> list[EndedJob]:
    return [job for job in jobs if job.ended // 60_000 > minute - minutes]


def _repeated_error(text: str, day: Minutes, minute: int, jobs: list[EndedJob]) -> Insight:
    fault = text.partition(": ")[2]
    met = [job for job in _ended_within(jobs, minute, _ERRORS) if fault in job.faults]
    evidence = [printable(text)]
    advice = "Run `edgecoder doctor` to check this node's engines, sandbox and peers."
    if dead := [job for job in met if job.status == "dead"]:
        evidence.append(f"{plural(len(dead), 'job')} could not be run.")
        advice += f" Then run the latest again: `edgecoder jobs retry {short_id(dead[0])}`."
    id = id_for("repeated_error", fault, _onset(day, minute, (f"error:{fault}",), _ERRORS))
    return Insight(id, "repeated_error", "The same error keeps coming back.", evidence, advice, ids(met))


def _token_spike(text: str, day: Minutes, minute: int, jobs: list[EndedJob], config: Config) -> Insight:
    spenders = sorted((job for job in _ended_within(jobs, minute, _SPIKE) if job.tokens), key=lambda job: -job.tokens)
    evidence = [text]
    if spenders:
        most = spenders[0]
        evidence.append(f"Of the jobs that ended in that time, {short_id(most)} generated the most: {most.tokens:,}.")
    advice = (
        "If you did not expect it, see what is at work with `edgecoder jobs list --status running`. "
        f"To hold each job to less, lower `[jobs] max_tokens` from {config.jobs.max_tokens}."
    )
    id = id_for("token_spike", _onset(day, minute, _TOKENS, _SPIKE))
    return Insight(id, "token_spike", "Models are generating far more than usual.", evidence, advice, ids(spenders))


def _escalation_rising(text: str, day: Minutes, minute: int, jobs: list[EndedJob]) -> Insight:
    escalated = [job for job in _ended_within(jobs, minute, _RISE) if job.escalated_for]
    advice = "Check that the small model still answers, with `edgecoder models check`."
    if escalated:
        advice += f" To see how it failed: `edgecoder jobs show {short_id(escalated[0])}`."
    id = id_for("escalation_rising", _onset(day, minute, ("solves",), _RISE))
    title = "More tasks need the large model than earlier in the day."
    return Insight(id, "escalation_rising", title, [text, *reasons_for(escalated)], advice, ids(escalated))
