"""Reads from the ledger the results that a track record is made of."""

from contextlib import suppress

from edgecoder.core import codec
from edgecoder.core.task import Result
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.solver.track_record import TASKS_REMEMBERED


def latest_results(tx: LedgerTransaction) -> list[Result]:
    """A batch's tasks are left out, since they compete for the models. So are those that could not use both in turn."""
    results = []
    where = "parent = '' AND kind = 'solve' AND verdict IS NOT NULL ORDER BY first DESC LIMIT ?"
    for job in list(tx.jobs(where, [TASKS_REMEMBERED])):
        with suppress(ValueError, LookupError):  # a damaged entry must not stop other jobs
            options = tx.entry(job.first).data["options"]
            if job.last and options["escalate"] and not options["split"] and options.get("effort") != "thorough":
                results.append(codec.load(Result, tx.entry(job.last).data["result"]))
    return results
