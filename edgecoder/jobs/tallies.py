"""Says what each entry adds to its minute's totals, so that a chart never has to read the ledger."""

import math
import re
from collections.abc import Iterator
from typing import Any

from edgecoder.jobs.job import Entry

# Times are counted in bins, each this much longer than the last.
BIN_RATIO = 1.1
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


def tallies_for(entry: Entry) -> Iterator[tuple[str, int]]:
    if entry.kind not in ("spent", "traffic", "attempted", "reported", "requeued", "finished"):
        return
    data = entry.data
    if data.get("tokens") and data.get("source"):
        yield f"{data['source']['tier']}_tokens", max(0, min(data["tokens"]["completion_tokens"], _MOST_TOKENS))
    for sent in data.get("sent", ()):
        yield f"requests:{sent['node']}", 1
        yield f"bytes:{sent['node']}", sent["bytes"]
    if error := _error_in(entry):
        yield f"error:{re.sub(r'[0-9a-f]{12,}', '…', ' '.join(error.split()))[:200]}", 1
    if entry.kind == "finished" and (result := data["result"]) and _is_a_solve(result):
        is_solved = data["status"] == "succeeded"
        yield "solves", 1
        yield "solved", is_solved
        yield "solved_locally", is_solved and (result["solved_by"] or data)["node"] == data["node"]
        yield "escalated", result["escalated"]
        yield "second_opinions", result["escalated"] and result.get("escalation_reason") == "second_opinion"
        yield f"seconds:{round(math.log(max(data['seconds'], 0.001), BIN_RATIO))}", 1


def _is_a_solve(result: dict[str, Any]) -> bool:
    """A job that only chose among earlier answers would count their task twice, and as solved in no time."""
    if "intent" in result:
        return result["intent"] not in ("review", "question")
    return not result.get("follows") or {attempt["step"] for attempt in result["attempts"]} != {"recheck"}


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
