"""Records the user's decision on an insight. Nothing else here writes to a project's context.md."""

from pathlib import Path

from edgecoder.core.config import Config
from edgecoder.core.errors import InputError, MissingError
from edgecoder.insights.finder import decisions_made, find_insights
from edgecoder.insights.insight import Insight
from edgecoder.insights.wording import quoted
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.project_context import ContextFile


class NoSuchInsight(InputError):
    pass


def decide(tx: LedgerTransaction, config: Config, home: Path, insight_id: str, accept: bool) -> Insight:
    """An id covers its lesson's words, so only the line that was shown can be added. `tx` must be one that writes."""
    insight = _find(tx, config, insight_id.strip().lower())
    if accept:
        _add_lesson(insight, home)
    facts = {"title": insight.title, "project": insight.project, "lesson": insight.lesson}
    tx.append("", "decided", {"insight": insight.id, "accepted": accept, **facts})
    return insight


def _find(tx: LedgerTransaction, config: Config, id: str) -> Insight:
    for insight in find_insights(tx, config):
        if insight.id == id:
            return insight
    if (was_accepted := decisions_made(tx).get(id)) is not None:
        decision = "accepted" if was_accepted else "dismissed"
        raise NoSuchInsight(f"Insight {id} has been {decision} already. `edgecoder insights` shows the others.")
    raise NoSuchInsight(f"There is no insight {id[:100]!r}, or it no longer holds. `edgecoder insights` shows each id.")


def _add_lesson(insight: Insight, home: Path) -> None:
    if insight.lesson is None or insight.project is None:
        raise InputError(f"That insight has no lesson to accept. To hide it: edgecoder insights --dismiss {insight.id}")
    file = ContextFile.of(Path(insight.project), home)
    try:
        _, had_room = file.append([insight.lesson])
    except OSError as error:  # the ledger would take this for a fault of its own
        raise MissingError(f"Cannot write {file.path}: {error.strerror}. Check free space and permissions.") from None
    if not had_room:
        edit = f"edgecoder agents context --edit --repo {quoted(insight.project)}"
        raise InputError(f"That project's context.md is full. Shorten it, and accept again: {edit}")
