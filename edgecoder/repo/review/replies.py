"""Reads the findings in a model's reply, and keeps those that point at a line that exists."""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any

from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.repo.request import SEVERITIES, ReviewFinding, Severity
from edgecoder.repo.workspace.index import Index

_MOST_SALVAGED = 50  # from a reply that is not whole
_LONGEST_TEXT = 1500
_SAME_PLACE = 3  # lines
_LINE = re.compile(r"(?:L|lines? ?)?(\d{1,9})\b", re.I)
_FINDING = re.compile(r'\{\s*"(?:path|line|text|severity)"')
_BARE_LIST = re.compile(rf"\[\s*{_FINDING.pattern}|\A\s*(?:```\w*\s*)?(?P<empty>\[\s*\])\s*(?:```\s*)?\Z")
_OTHER_WORDS: dict[str, Severity] = {"critical": "high", "major": "high", "minor": "low", "nit": "low", "info": "low"}


class ClaimedFinding(ReplySchema):
    path: str
    line: int
    text: Annotated[str, constrained(maxLength=_LONGEST_TEXT)]
    severity: Severity  # last, so that the model has said what is wrong before it weighs that


class FindingsReply(ReplySchema):
    findings: list[ClaimedFinding]


def findings_schema(most: int) -> dict[str, Any]:
    """Not every engine follows a reference, so the schema has none."""
    schema = FindingsReply.model_json_schema()
    schema["properties"]["findings"] |= {"items": schema.pop("$defs")["ClaimedFinding"], "maxItems": most}
    return schema


@dataclass
class Claims:
    findings: list[ReviewFinding] = field(default_factory=list)
    misplaced: list[str] = field(default_factory=list)  # each a path and a line that does not exist
    on_deleted: list[str] = field(default_factory=list)  # remarks on deleted files, which have no line to point at
    is_whole: bool = True  # whether all of the reply could be read

    def mended_by(self, later: "Claims") -> "Claims":
        """A second reply adds to the first, and takes nothing back."""
        known = {(each.path, each.line, each.severity) for each in self.findings}
        new = [each for each in later.findings if (each.path, each.line, each.severity) not in known]
        are_all_mended = len(new) + len(later.misplaced) >= len(self.misplaced)
        misplaced = list(dict.fromkeys([*([] if are_all_mended else self.misplaced), *later.misplaced]))
        on_deleted = self.on_deleted or later.on_deleted
        return Claims([*self.findings, *new], misplaced, on_deleted, self.is_whole or later.is_whole)


def claims_in(reply: str, files: Index, changed: list[str], project: str) -> Claims:
    """Keep each finding that can be read, whatever is wrong with the others."""
    listed, is_whole = _listed_in(reply)
    claims, made = Claims(is_whole=is_whole), set[tuple[str, int, Severity, str]]()
    for said in listed:
        if not isinstance(said, dict) or not (text := _on_one_line(str(said.get("text") or ""))):
            claims.is_whole = False
            continue
        if len(text) > _LONGEST_TEXT:  # no word is cut, since the redactor would not know half a secret
            text = text[:_LONGEST_TEXT].rpartition(" ")[0] + " ..."
        word = str(said.get("severity")).strip().lower()
        severity = next((each for each in SEVERITIES if each == word), _OTHER_WORDS.get(word, "medium"))
        named, number = str(said.get("path") or "").strip(), _LINE.match(str(said.get("line")))
        path, line = _path_meant(named, files, changed, project), int(number[1]) if number else 0
        if (source := files.source(path)) and 1 <= line <= len(source.lines):
            # A small model may say one thing of line after line, and each would cost a test.
            if not any((path, line - back, severity, text) in made for back in range(_SAME_PLACE + 1)):
                claims.findings.append(ReviewFinding(path, line, severity, text))
            made.add((path, line, severity, text))
        elif path in changed and path not in files.paths:
            claims.on_deleted.append(f"On deleting {path} ({severity}): {text}")
        else:
            claims.misplaced.append(" ".join(f"{named[:200]}:{line}".split()))
    return claims


def _on_one_line(text: str) -> str:
    """Spaces within a line stay, since they may be the very input that shows the bug."""
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _listed_in(reply: str) -> tuple[list[Any], bool]:
    """Return the list of findings, and whether it was whole. Words before the list may hold braces of their own."""
    starts = [found.start() for found in re.finditer(r'\{\s*"findings"', reply)]
    rest = reply[starts[-1] if starts else 0 :]
    listed = json_in(rest).get("findings")
    if not starts and (bare := _BARE_LIST.search(reply)):
        items = bare["empty"] or reply[bare.start() :].rpartition("]")[0] + "]"
        listed = json_in(f'{{"findings": {items}}}').get("findings")
    if isinstance(listed, list):
        return listed, True
    return [json_in(rest[found.start() :]) for found in islice(_FINDING.finditer(rest), _MOST_SALVAGED)], False


def _path_meant(named: str, files: Index, changed: list[str], project: str) -> str:
    """A changed file is likelier than another whose path fits as well."""
    if not named and len(changed) == 1:
        return changed[0]
    spellings = [posixpath.normpath(each) for each in (named, posixpath.join(project, named))]
    spellings.append(re.sub(r"^[ab]/", "", named))
    alike = [path for path in changed if path.endswith(f"/{named}")]
    known = [*(path for path in spellings if path in changed), *(alike if len(alike) == 1 else ())]
    return next(iter([*known, *(path for path in spellings if path in files.paths)]), named)
