"""Gives a job its one-line summary."""

import re

_LENGTH = 120
_SEARCHED = 20_000  # characters
# A stub often opens with a line that says nothing about it.
_PREAMBLE = re.compile(r"import\s|from\s+\S+\s+import\s|.*\brequire\(|@\w|#!|# -\*-|```|/\*+\s*$|[\"']use strict")
_DEFINITION = re.compile(
    r"^(?:export )?(?:default )?(?:async )?(?:def |class |function\b|const \w+ = (?:async )?\().*", re.M
)


def summary_of(text: str) -> str:
    """Use the first line. For a stub, use its last definition, since helpers come before what is to be written."""
    text = text.lstrip()[:_SEARCHED]
    line = text.partition("\n")[0][: 4 * _LENGTH]
    if _PREAMBLE.match(line) and (definitions := _DEFINITION.findall(text)):
        line = definitions[-1].rstrip(" :{")
    return " ".join(line.split())[:_LENGTH]
