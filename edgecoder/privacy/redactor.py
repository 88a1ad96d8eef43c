"""Swaps secrets for placeholders, and back."""

import itertools
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial

from ahocorasick_rs import AhoCorasick

from edgecoder.privacy import values
from edgecoder.privacy.memory import Known, Matcher, Scan, SecretMemory, decoded
from edgecoder.privacy.scan import Kind, Sighting, scan, scan_seam
from edgecoder.privacy.views import encodable

_PLACEHOLDER = re.compile(r"__(?:SECRET|USER)_\d{1,9}__")
_LONGEST_PLACEHOLDER = 20
_FRAGMENT = 8
# These account names are words of code too, and identify nobody.
_COMMON_USERS = {"user", "test", "admin", "root", "node", "ubuntu", "runner", "work", "code", "data", "project"}
_FIELD_NAMES = ("password", "pass", "pwd", "secret", "token")
# The passwords of development setups, which are also the names of what they open.
_COMMON_PASSWORD = re.compile(
    r"(?i)postgres\w*|localhost|database|username|rabbitmq|keycloak|wordpress|develop\w*|\w*admin"
)
_ENDS_WITH_A_CODE = re.compile(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9a-f]{4}|\[[\d;]*[mK]|\s-p)$")

Mark = tuple[int, int, Kind]


class Redactor:
    """Each exchange with a peer has its own Redactor. Those that share a memory know each other's secrets.

    A placeholder is an identifier, numbered by first appearance, so a chat that grows keeps its placeholders
    and none says anything about its secret.
    """

    def __init__(self, memory: SecretMemory | None = None, scope: Hashable = "") -> None:
        """`scope` names the conversation or job. A secret that could be an ordinary word is remembered only there."""
        self._memory, self._scope = memory or SecretMemory(), scope
        self._originals: dict[str, str] = {}
        self._placeholders: dict[tuple[str, str], str] = {}
        self._counts = {"SECRET": 0, "USER": 0}
        self._taken: set[str] = set()

    @property
    def counts(self) -> dict[str, int]:
        kinds = [kind for kind, _ in self._placeholders]
        return {"secrets": kinds.count("SECRET"), "user_names": kinds.count("USER")}

    def redact(self, texts: Sequence[str], replies: Collection[int] = (), pieces: Sequence[int] = ()) -> list[str]:
        """A secret found in any of the texts is removed from all of them.

        `replies` are the indexes of a model's earlier replies. We may have restored a secret anywhere in those.
        `pieces` are the indexes of texts that may each go on where the last one stopped, as tools' results do.
        """
        return list(map(self._replace, texts, self._marks(texts, replies, pieces)))

    def redact_joined(self, parts: Sequence[str]) -> list[str]:
        """Redact the parts of one text. A secret that spans two parts leaves a placeholder in each."""
        (marks,) = self._marks(["".join(parts)], (), ())
        ends = list(itertools.accumulate(map(len, parts)))
        clipped: list[list[Mark]] = [[] for _ in parts]
        for start, end, kind in marks:
            for index in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
                begins = ends[index] - len(parts[index])
                clipped[index].append((max(start - begins, 0), min(end, ends[index]) - begins, kind))
        return list(map(self._replace, parts, clipped))

    def _marks(self, texts: Sequence[str], replies: Collection[int], pieces: Sequence[int]) -> list[list[Mark]]:
        originals, texts = texts, list(map(encodable, texts))
        scans = self._scans(texts, pieces)
        found_in: dict[Known, int] = {}
        for index, each in enumerate(scans):
            for _, _, kind, value in each.findings:
                for form in (value, *decoded(value)):
                    found_in.setdefault(Known(kind, form, self._scope if _is_wordlike(kind, form) else None), index)
        matcher = self._memory.learn({known: scans[index].time for known, index in found_in.items()})
        all_marks = []
        for index, (text, each) in enumerate(zip(texts, scans, strict=True)):
            marks = [(start, end, kind) for start, end, kind, _ in each.findings]
            found_later: list[Mark] = []
            for start, end, known, was_known in self._repeats(matcher, text, each, index, found_in):
                # Only what was known before a reply can have been restored into it.
                may_be_restored = was_known and index in replies and _may_be_restored(known.kind, text, start, end)
                if may_be_restored or _is_repeat(known, text, start, end):
                    is_new = found_in.get(known, index) > index and not was_known
                    (found_later if is_new else marks).append((start, end, known.kind))
            self._number(originals[index], marks)
            all_marks.append(marks + found_later)
        return all_marks

    def _scans(self, texts: Sequence[str], pieces: Sequence[int]) -> list[Scan]:
        # The hash of a string has 64 bits and a key that is random in each process.
        keys = [(len(text), hash(text)) for text in texts]
        scans = [self._memory.scanned(key, partial(scan, text)) for key, text in zip(keys, texts, strict=True)]
        for first, second in itertools.pairwise(pieces):
            seam = self._memory.scanned((keys[first], keys[second]), partial(scan_seam, texts[first], texts[second]))
            for finding in seam.findings:
                index, offset = (first, len(texts[first])) if finding.start < 0 else (second, 0)
                start, end = finding.start + offset, finding.end + offset
                if not any(own.start <= start and end <= own.end for own in scans[index].findings):
                    findings = [*scans[index].findings, Sighting(start, end, finding.kind, finding.value)]
                    scans[index] = Scan(findings, scans[index].time)
        return scans

    def _repeats(
        self, matcher: Matcher, text: str, own: Scan, index: int, found_in: dict[Known, int]
    ) -> Iterator[tuple[int, int, Known, bool]]:
        """Yield where known values recur, and whether each was known before the text was written."""
        found_here = {(start, end) for start, end, _, _ in own.findings}
        for start, end, known in matcher.find(text, self._scope):
            if (start, end) not in found_here:
                yield start, end, known, self._memory.recurred(known) < own.time or found_in.get(known, index) < index

    def _number(self, text: str, marks: list[Mark]) -> None:
        """Number a text's secrets now, so that nothing in a later text can change a number."""
        for lookalike in _PLACEHOLDER.finditer(text):
            if lookalike[0] in self._originals:
                marks.append((*lookalike.span(), "SECRET"))
            self._taken.add(lookalike[0])
        for start, end, kind in _without_overlaps(marks):
            self._placeholder(kind, text[start:end])

    def holds_a_fragment(self, redacted: str) -> bool:
        """Tell whether part of a secret is left, as when a model copies one badly."""
        secrets = [encodable(value.lower()) for kind, value in self._placeholders if kind == "SECRET"]
        fragments = {s[at : at + _FRAGMENT] for s in secrets for at in range(0, len(s) - _FRAGMENT + 1, _FRAGMENT // 2)}
        return bool(fragments and AhoCorasick(sorted(fragments)).find_matches_as_indexes(encodable(redacted.lower())))

    def restore(self, text: str, in_json: bool = False) -> str:
        def original(found: re.Match[str]) -> str:
            value = self._originals.get(found[0], found[0])
            return json.dumps(value, ensure_ascii=False)[1:-1] if in_json else value

        return _PLACEHOLDER.sub(original, text)

    def stream_restorer(self, in_json: bool = False) -> Callable[[str, bool], str]:
        """Return a function of (chunk, is_last) that restores a stream. It holds back what may begin a placeholder."""
        held = ""

        def restore(chunk: str, is_last: bool) -> str:
            nonlocal held
            text, held = held + chunk, ""
            if not self._originals:
                return text
            if not is_last:
                whole_until = max((found.end() for found in _PLACEHOLDER.finditer(text)), default=0)
                starts = range(max(whole_until, len(text) - _LONGEST_PLACEHOLDER), len(text))
                cut = next((at for at in starts if _could_become_placeholder(text[at:])), len(text))
                text, held = text[:cut], text[cut:]
            return self.restore(text, in_json)

        return restore

    def _replace(self, text: str, marks: list[Mark]) -> str:
        if not marks:
            return text
        parts, done = [], 0
        for start, end, kind in _without_overlaps(marks):
            parts += [text[done:start], self._placeholder(kind, text[start:end])]
            done = end
        return "".join(parts) + text[done:]

    def _placeholder(self, kind: str, original: str) -> str:
        while (kind, original) not in self._placeholders:
            self._counts[kind] += 1
            name = f"__{kind}_{self._counts[kind]}__"
            if name not in self._taken:
                self._placeholders[kind, original] = name
                self._originals[name] = original
        return self._placeholders[kind, original]


def _could_become_placeholder(text: str) -> bool:
    begins_one = "__SECRET_".startswith(text) or "__USER_".startswith(text)
    return begins_one or bool(re.fullmatch(r"__(?:SECRET|USER)_\d+_?", text))


def _without_overlaps(marks: list[Mark]) -> Iterator[Mark]:
    done = 0
    for start, end, kind in sorted(marks, key=lambda mark: (mark[0], -mark[1], mark[2])):
        if end > done:
            yield max(start, done), end, kind
            done = end


def _is_wordlike(kind: Kind, value: str) -> bool:
    return kind == "USER" or len(value) < 8 or (len(value) < 40 and _reads_as_words(value))


def _reads_as_words(value: str) -> bool:
    return value.replace(".", "").isdigit() or values.is_made_of_words(value)


def _is_weak(value: str) -> bool:
    """A weak password such as `admin` or `1234` is also a word of code."""
    if len(value) >= 8:
        return value.lower() in _FIELD_NAMES or bool(_COMMON_PASSWORD.fullmatch(value)) or values.is_code_word(value)
    return len(value) < 6 or bool(re.fullmatch(r"[A-Za-z_ ]+|[\d.]+", value))


def _stands_alone(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 12) : start]
    is_joined = before[-1:].isalnum() and not _ENDS_WITH_A_CODE.search(before)
    return not is_joined and not text[end : end + 1].isalnum()


def _is_repeat(known: Known, text: str, start: int, end: int) -> bool:
    value, before, after = text[start:end], text[max(0, start - 1) : start], text[end : end + 2]
    if known.kind != "SECRET":
        return False
    if before in ("'", '"', "`") and after.removeprefix("\\").startswith(before):
        return value.lower() not in _FIELD_NAMES
    if known.scope is None and len(value) >= 10:
        return True
    return not _is_weak(value) and _stands_alone(text, start, end)


def _may_be_restored(kind: Kind, text: str, start: int, end: int) -> bool:
    """A model can put a placeholder anywhere, as in `-p__SECRET_1__`."""
    value = text[start:end]
    if kind == "USER":
        return len(value) > 2 and value.lower() not in _COMMON_USERS and _stands_alone(text, start, end)
    return value.lower() not in _FIELD_NAMES and (not _is_weak(value) or _stands_alone(text, start, end))
