"""Warns whoever saves a receipt that holds a secret."""

from typing import Any

from edgecoder.core.text import plural
from edgecoder.privacy.redactor import Redactor


def warning_about(receipt: dict[str, Any]) -> str | None:
    redactor = Redactor()
    redactor.redact([receipt["task"]["text"], *receipt["task"]["tests"], receipt["code"]])
    if found := redactor.counts["secrets"]:
        return f"this receipt holds the task as you wrote it, with {plural(found, 'secret')}. Mind who gets it."
    return None
