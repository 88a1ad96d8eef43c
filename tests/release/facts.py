"""Facts about a surface. A later release must show each recorded one, and may show more."""

import json
from collections import defaultdict
from pathlib import Path

RECORDED = Path(__file__).parent / "recorded"

# Programs branch on these fields, so their values are held as well as their types.
_MEANINGFUL = {
    *("verdict", "status", "kind", "origin", "intent", "language", "tier", "outcome", "step", "standing", "agrees"),
    *("escalated", "escalation_reason", "budget_ended", "passed", "total", "task_id", "format", "online", "engine"),
    *("type", "object", "role", "finish_reason", "stop_reason", "secrets", "exit_code", "abilities", "stopped"),
}
# Whether these come up is the search's own business.
_BY_POLICY = ("duplicate", "resample", "repair", "no_code")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


class Facts(defaultdict[str, set[str]]):
    """For each subject, what is true of it."""

    def __init__(self):
        super().__init__(set)

    def note(self, subject, *truths):
        self[subject].update(truths)

    def shape(self, subject, value, with_values=True, field=""):
        """Notes each field of a JSON value. A null only shows that its field is there."""
        self.note(subject, *([] if value is None else [_TYPES[type(value)]]))
        if isinstance(value, dict):
            for key, inner in value.items():
                self.shape(f"{subject}.{key}", inner, with_values, key)
        elif isinstance(value, list):
            for item in value:
                self.shape(f"{subject}[{_label(item, field)}]", item, with_values, field)
        elif with_values and field in _MEANINGFUL and value not in _BY_POLICY:
            self.note(subject, f"is {json.dumps(value)}")


def _label(item, field):
    """Items of different kinds have different fields, so they are kept apart."""
    keys = ("name",) if field == "gates" else ("kind", "type")
    return next((item[key] for key in keys if key in item), "") if isinstance(item, dict) else ""


def broken(name, facts):
    """The recorded facts that no longer hold."""
    recorded = json.loads((RECORDED / f"{name}.json").read_text())
    assert recorded
    # Whether a prompt has stop sequences is our own choice. The list itself must still be there.
    gone = [f"{subject}: is gone" for subject in recorded if subject not in facts and not subject.endswith(".stop[]")]
    return gone + [
        f"{subject}: had {sorted(lost)}, and now has {sorted(facts[subject])}"
        for subject, truths in recorded.items()
        if subject in facts and (lost := set(truths) - facts[subject])
    ]


def differences(old, new, where=""):
    """Where a JSON value has lost or changed something. It may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{where}.{key} is gone" for key in old if key not in new]
        return gone + [each for key in old if key in new for each in differences(old[key], new[key], f"{where}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for at, item in enumerate(old) for each in differences(item, new[at], f"{where}[{at}]")]
    return [] if old == new else [f"{where} was {old!r}, and is {new!r}"]
