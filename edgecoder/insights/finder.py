"""Gathers the insights that hold now, and on which the user has not decided."""

from edgecoder.core.config import Config
from edgecoder.insights.alerts import from_alerts
from edgecoder.insights.budgets import budgets_running_out
from edgecoder.insights.escalation import always_escalating
from edgecoder.insights.history import recent_jobs, without_retries
from edgecoder.insights.insight import Insight
from edgecoder.insights.lessons import lessons
from edgecoder.insights.repeats import repeated_work
from edgecoder.insights.successes import worked_well
from edgecoder.jobs.transaction import LedgerTransaction

_MOST_DECISIONS = 1_000


def find_insights(tx: LedgerTransaction, config: Config) -> list[Insight]:
    """The most pressing come first."""
    jobs = recent_jobs(tx)
    distinct = without_retries(jobs)
    found = [
        *from_alerts(tx, jobs, config),
        *budgets_running_out(distinct, config),
        *repeated_work(jobs),
        *always_escalating(distinct, config),
        *lessons(distinct),
        *worked_well(distinct),
    ]
    decided = decisions_made(tx)
    return [insight for insight in found if insight.id not in decided]


def decisions_made(tx: LedgerTransaction) -> dict[str, bool]:
    """Return whether each insight was accepted, by its id."""
    entries = tx.entries("job = '' AND kind = 'decided' ORDER BY seq DESC LIMIT ?", [_MOST_DECISIONS])
    return {entry.data["insight"]: entry.data["accepted"] for entry in entries if "insight" in entry.data}
