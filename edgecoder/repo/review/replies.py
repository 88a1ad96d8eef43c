"""Reads the findings in a model's reply, and keeps those that point at a line that exists."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.repo.request import SEVERITIES, ReviewFinding, Severity
from edgecoder.repo.workspace.index import Index

_MOST_FINDINGS = 12  # in one reply
_LONGEST_TEXT = 1500
_OTHER_WORDS: dict[str, Severity] = {"critical": "high", "major": "high", "minor": "low", "nit": "low", "info": "low"}


class ClaimedFinding(ReplySchema):
    path: str
    line: int
    text: Annotated[str, constrained(maxLength=_LONGEST_TEXT)]
    severity: Severity  # last, so that the model has said what is wrong before it weighs that


class FindingsReply(ReplySchema):
    findings: Annotated[list[ClaimedFinding], constrained(maxItems=_MOST_FINDINGS)]


def findings_schema() -> dict[str, Any]:
    """Not every engine follows a reference, so the schema has none."""
    schema = FindingsReply.model_json_schema()
    schema["properties"]["findings"]["items"] = schema.pop("$defs")["ClaimedFinding"]
    return schema


@dataclass
class Claims:
    findings: list[ReviewFinding] = field(default_factory=list)
    misplaced: list[str] = field(default_factory=list)  # each a path and a line that does not exist


def claims_in(reply: str, files: Index, changed: list[str], project: str) -> Claims | None:
    """Return None if the reply has no list of findings. Words before the list may hold braces of their own."""
    starts = [found.start() for found in re.finditer(r'\{\s*"findings"', reply)]
    listed = json_in(reply[starts[-1] if starts else 0 :]).get("findings")
    if not isinstance(listed, list):
        return None
    claims = Claims()
    for said in listed:
        if not isinstance(said, dict) or not (text := " ".join(str(said.get("text") or "").split())):
            return None
        named, number = str(said.get("path")).strip(), re.match(r"\d{1,9}\b", str(said.get("line")))
        path, line = _path_meant(named, files, changed, project), int(number[0]) if number else 0
        if (source := files.source(path)) is None or not 1 <= line <= len(source.lines):
            claims.misplaced.append(" ".join(f"{named[:200]}:{line}".split()))
            continue
        word = str(said.get("severity")).strip().lower()
        severity = next((each for each in SEVERITIES if each == word), _OTHER_WORDS.get(word, "medium"))
        if len(text) > _LONGEST_TEXT:  # no word is cut, since the redactor would not know half a secret
            text = text[:_LONGEST_TEXT].rpartition(" ")[0] + " ..."
        claims.findings.append(ReviewFinding(path, line, severity, text))
    return claims


def _path_meant(named: str, files: Index, changed: list[str], project: str) -> str:
    spellings = [posixpath.normpath(each) for each in (named, posixpath.join(project, named))]
    spellings.append(re.sub(r"^[ab]/", "", named))
    alike = [path for path in changed if path.endswith(f"/{named}")]
    known = [*(path for path in spellings if path in changed), *(path for path in spellings if path in files.paths)]
    return known[0] if known else alike[0] if len(alike) == 1 else named
