"""Decides what is worth a notification, from the entries that this process writes in the ledger."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from edgecoder.conversation.budgets import BudgetWatch
from edgecoder.conversation.channels import Channels, Notification
from edgecoder.conversation.history import ORIGIN, RecentTalk, latest
from edgecoder.core.config import Config
from edgecoder.core.text import printable
from edgecoder.insights.finder import find_insights
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.transaction import LedgerTransaction

_INSIGHT_SECONDS = 60
_LONGEST_TITLE = 400
# A peer's subtask is that peer's news, and an editor shows its own answer at once.
_QUIET_ORIGINS = ("editor",)


def is_news(job: Job) -> bool:
    """A batch notifies once, so its tasks do not."""
    return not job.parent and job.kind != "subtask" and job.origin not in _QUIET_ORIGINS


def _of_stop(tx: LedgerTransaction, job: Job, stop: Entry) -> Notification:
    name = f"{'Batch' if job.kind == 'batch' else 'Job'} {job.id[:8]}"
    if stop.kind == "asked":
        return Notification("question", job.id, f"{name} asks: {stop.data['text']}")
    status, result = stop.data["status"], stop.data["result"] or {}
    if status == "cancelled":
        return Notification("job_cancelled", job.id, f"{name} was cancelled: {job.summary}")
    if job.kind == "batch":
        counts = tx.counts(job.id)
        outcome = f"ended, with {counts.get('succeeded', 0)} of {sum(counts.values())} tasks solved"
    elif status != "succeeded":
        outcome = "is unchecked" if result.get("verdict") == "unchecked" else "failed"
    else:
        outcome = {"verified": "is verified", "ran": "ran, but is not proven"}.get(result["verdict"], "has its answer")
        outcome += ", but its answers differ" if (result.get("agreement") or {}).get("status") == "disputed" else ""
    title = f"{name} {outcome}: {job.summary}" + (f" ({stop.data['error']})" if stop.data["error"] else "")
    return Notification("job_completed" if status == "succeeded" else "job_failed", job.id, title)


class Notifier:
    def __init__(self, ledger: Ledger, config: Config) -> None:
        self._ledger, self._config = ledger, config
        self._channels = Channels(config.notify)
        self._budgets = BudgetWatch(ledger, config.jobs, self._warn)
        ledger.listeners.append(self._hear)

    async def recover(self) -> None:
        """Tell of the conversation's jobs that stopped just before a crash."""
        for job, stop in await self._ledger.read(lambda tx: RecentTalk(tx).unreported()):
            self._tell_of_stop(job, stop)

    async def watch_insights(self) -> None:
        seen = 0
        while True:
            await asyncio.sleep(_INSIGHT_SECONDS)
            with suppress(StorageError):
                if (head := await self._ledger.read(LedgerTransaction.head)) != seen:
                    seen = head
                    await self.look_for_insights()

    async def look_for_insights(self) -> None:
        def find(tx: LedgerTransaction) -> list[tuple[str, str]]:
            known = {entry.data["once"] for entry in latest(tx, "notified")}
            found = ((f"insight {each.id}", each.title) for each in find_insights(tx, self._config))
            return [(once, title) for once, title in found if once not in known]

        for once, title in await self._ledger.read(find):
            notification = Notification("insight", None, f"Insight: {title} See `edgecoder insights`.")
            self._ledger.write_later(partial(_record, notification, once))

    async def aclose(self) -> None:
        await self._budgets.aclose()
        for _ in ("the job's end", "its notification"):
            with suppress(StorageError):
                await self._ledger.flush()
        await self._channels.aclose()

    def _hear(self, entry: Entry, job: Job | None) -> None:
        """A notification goes out once it is in the ledger, so that none is sent twice."""
        if entry.kind == "notified" and entry.data["type"] != "job_cancelled":
            self._channels.send(Notification(entry.data["type"], entry.data["job"], entry.data["title"]))
        elif job and is_news(job):
            self._budgets.hear(entry, job)
            is_expected = job.status == "cancelled" and job.origin != ORIGIN  # the user has just done that
            if entry.kind in ("finished", "asked") and not is_expected:
                self._tell_of_stop(job, entry.seq)

    def _tell_of_stop(self, job: Job, stop: int) -> None:
        def tell(tx: LedgerTransaction) -> None:
            entry = tx.entry(stop)
            if entry.kind == "finished" or tx.find(job.id).status == "waiting_human":  # it may have its answer already
                _record(_of_stop(tx, job, entry), str(stop), tx)

        self._ledger.write_later(tell)

    def _warn(self, job: Job, budget: str) -> None:
        title = f"Job {job.id[:8]} has used 80% of its budget of {budget}: {job.summary}"
        self._ledger.write_later(partial(_record, Notification("budget_warning", job.id, title), "budget"))


def _record(notification: Notification, once: str, tx: LedgerTransaction) -> None:
    """`once` names what it is about: for a job that has stopped, the number of that entry."""
    title = printable(" ".join(notification.title.split()))
    title = title if len(title) <= _LONGEST_TITLE else f"{title[:_LONGEST_TITLE]} ..."
    tx.append("", "notified", asdict(notification) | {"title": title, "once": once})
