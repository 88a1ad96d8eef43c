"""Defines every figure, as what one ledger entry adds to the totals. This module does no I/O."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from edgecoder.jobs.job import Entry, Job

# Times are counted in bins, each this much longer than the last.
BIN_RATIO = 1.1
COUNTED_KINDS = ("spent", "traffic", "attempted", "reported", "requeued", "finished")
# These entries say where a task's answer was written.
ORIGIN_KINDS = ("routed", "reported")
_MOST_TOKENS = 10**9  # a peer reports its own count, which must fit an SQLite integer
# The keys are the names of exception classes, as the ledger stores them.
_TRAFFIC_ERRORS = {
    "NothingFits": "its prompt fits no model's window",
    "PromptTooLarge": "its prompt does not fit the model's window",
    "NobodyAble": "no model has an ability that it needs",
    "NobodyCan": "no model could be reached",
    "AllBusy": "every node was busy",
    "Rejected": "the engine refused it",
    "StreamBroken": "the reply broke off",
}


def tallies_for(entry: Entry) -> Counter[str]:
    """Count the tokens, requests and errors. A retry takes none of these back."""
    tally: Counter[str] = Counter()
    if entry.kind not in COUNTED_KINDS:
        return tally
    data = entry.data
    if data.get("tokens") and data.get("source"):
        tally[f"{data['source']['tier']}_tokens"] = min(data["tokens"]["completion_tokens"], _MOST_TOKENS)
    for sent in data.get("sent", ()):
        tally[f"requests:{sent['node']}"] += 1
        tally[f"bytes:{sent['node']}"] += sent["bytes"]
    if error := _error_in(entry):
        tally[f"error:{re.sub(r'[0-9a-f]{12,}', '…', ' '.join(error.split()))[:200]}"] = 1
    return +tally


def outcome_of(job: Job, ending: Entry, origins: Sequence[Entry]) -> Counter[str]:
    """Count a job as a task. Only its latest ending counts. `origins` are that run's entries of the ORIGIN_KINDS."""
    data, result = ending.data, ending.data["result"]
    if job.kind not in ("solve", "fix") or data["status"] == "cancelled" or (result and not _is_a_task(data)):
        return Counter()
    tally = Counter(solves=1)
    if result:
        is_solved = data["status"] == "succeeded"
        tally["solved"] += is_solved
        tally["solved_locally"] += is_solved and _was_written_here(data, origins)
        tally["escalated"] += result["escalated"]
        tally["second_opinions"] += result["escalated"] and result.get("escalation_reason") == "second_opinion"
        tally[f"seconds:{round(math.log(max(data['seconds'], 0.001), BIN_RATIO))}"] += 1
    return +tally


def _is_a_task(ending: dict[str, Any]) -> bool:
    result = ending["result"]
    if "intent" in result:
        had_nothing_to_do = ending["status"] == "succeeded" and not result.get("diff")
        return result["intent"] not in ("review", "question") and not had_nothing_to_do
    # A job that only chose among earlier answers would count their task twice, and as solved in no time.
    return not result.get("follows") or {attempt["step"] for attempt in result["attempts"]} != {"recheck"}


def _was_written_here(ending: dict[str, Any], origins: Sequence[Entry]) -> bool:
    """Two nodes may have one name. A route's `is_local` was decided by the node's id."""
    result, author = ending["result"], ending["result"]["solved_by"]
    routes = [each.data["is_local"] for each in origins if each.kind == "routed" and each.data["source"] == author]
    if not routes:  # no model was asked for this answer in this job
        return bool((author or ending)["node"] == ending["node"])
    from_peers = [each.data["attempt"]["code"] for each in origins if each.kind == "reported"]
    if len(set(routes)) > 1 and from_peers:  # the namesake has the same model, too
        return result["code"] not in from_peers
    return bool(routes[-1])


def _error_in(entry: Entry) -> str | None:
    data = entry.data
    match entry.kind:
        case "attempted" | "reported" if data["attempt"]["outcome"] == "engine_error":
            return f"{data['attempt']['node']}: {data['attempt']['detail']}".encode(errors="replace").decode()
        case "requeued" if data["cause"] == "error":
            return str(data["text"])
        case "finished" if data["status"] == "dead":
            return str(data["error"])
        case "traffic" if data["outcome"] not in ("ok", "cancelled"):
            return f"An editor's request failed: {_TRAFFIC_ERRORS.get(data['outcome'], 'an engine failed')}."
    return None
