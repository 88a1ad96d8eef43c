"""Swaps secrets for placeholders, and back."""

import itertools
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ahocorasick_rs import AhoCorasick, MatchKind

from edgecoder.privacy import settings, shapes

_PLACEHOLDER = re.compile(r"__(?:SECRET|USER)_\d{1,9}__")
_LONGEST_PLACEHOLDER = 20
_FRAGMENT = 8
# Building the matcher is quadratic in a repetitive pattern's length. A longer secret is found by its beginning.
_LONGEST_PATTERN = 100
# These account names are words of code too, and identify nobody.
_COMMON_USERS = {"user", "test", "admin", "root", "node", "ubuntu", "runner", "work", "code", "data", "project"}
_MOST_ALIKE = 20
_FIELD_NAMES = ("password", "pass", "pwd", "secret", "token")

Mark = tuple[int, int, str]


class Redactor:
    """Each exchange with a peer has its own Redactor.

    A placeholder is an identifier, numbered by first appearance, so the same text always gives the same ones
    and none says anything about its secret.
    """

    def __init__(self) -> None:
        self._originals: dict[str, str] = {}
        self._placeholders: dict[tuple[str, str], str] = {}
        self._counts = {"SECRET": 0, "USER": 0}
        self._taken: set[str] = set()
        self._harmless: set[str] = set()
        self._texts_seen = 0
        self._first_seen: dict[tuple[str, str], int] = {}  # the number of the text, by kind and value

    @property
    def counts(self) -> dict[str, int]:
        kinds = [kind for kind, _ in self._placeholders]
        return {"secrets": kinds.count("SECRET"), "user_names": kinds.count("USER")}

    def redact(self, texts: Sequence[str], replies: Collection[int] = ()) -> list[str]:
        """A secret found in any of the texts is removed from all of them.

        `replies` are the indexes of a model's earlier replies. We may have restored a secret anywhere in those.
        """
        return list(map(self._replace, texts, self._marks(texts, replies)))

    def redact_joined(self, parts: Sequence[str]) -> list[str]:
        """Redact the parts of one text. A secret that spans two parts leaves a placeholder in each."""
        (marks,) = self._marks(["".join(parts)], ())
        ends = list(itertools.accumulate(map(len, parts)))
        clipped: list[list[Mark]] = [[] for _ in parts]
        for start, end, kind in marks:
            for index in range(bisect_right(ends, start), bisect_left(ends, end) + 1):
                begins = ends[index] - len(parts[index])
                clipped[index].append((max(start - begins, 0), min(end, ends[index]) - begins, kind))
        return list(map(self._replace, parts, clipped))

    def _marks(self, texts: Sequence[str], replies: Collection[int]) -> list[list[Mark]]:
        first_number, marks = self._texts_seen, list(map(self._own_marks, texts))
        by_beginning: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for kind, value in sorted(self._first_seen, key=lambda known: -len(known[1])):
            by_beginning[value[:_LONGEST_PATTERN]].append((kind, value))
        matcher = AhoCorasick(sorted(by_beginning), MatchKind.LeftmostLongest) if by_beginning else None
        for index, text in enumerate(texts):
            done = 0
            for _, start, end in matcher.find_matches_as_indexes(text) if matcher else ():
                if start < done:
                    continue
                candidates = by_beginning[text[start:end]][:_MOST_ALIKE]
                kind, value = next((c for c in candidates if text.startswith(c[1], start)), ("SECRET", text[start:end]))
                # Only what was known before a reply can have been restored into it.
                may_be_restored = index in replies and self._first_seen.get((kind, value), 0) < first_number + index
                end = start + len(value)
                if _is_repeat(kind, text, start, end) or (
                    may_be_restored and _may_be_restored_value(kind, text, start, end)
                ):
                    marks[index].append((start, done := end, kind))
        return marks

    def _own_marks(self, text: str) -> list[Mark]:
        """Find a text's own secrets and number them now, so that nothing in a later text can change a number."""
        if text in self._harmless:  # tools' schemas repeat a few words thousands of times
            self._texts_seen += 1
            return []
        marks = [(*span, "SECRET") for span in (*shapes.secret_spans(text), *settings.secret_spans(text))]
        marks += [(*span, "USER") for span in shapes.user_spans(text)]
        for start, end, kind in marks:
            self._first_seen.setdefault((kind, text[start:end]), self._texts_seen)
        self._texts_seen += 1
        for lookalike in _PLACEHOLDER.finditer(text):
            if lookalike[0] in self._originals:
                marks.append((*lookalike.span(), "SECRET"))
            self._taken.add(lookalike[0])
        self._replace(text, marks)
        if not marks:
            self._harmless.add(text)
        return marks

    def holds_a_fragment(self, redacted: str) -> bool:
        """Tell whether part of a secret is left, as when a model copies one badly."""
        secrets = [value.lower() for kind, value in self._placeholders if kind == "SECRET"]
        fragments = {s[at : at + _FRAGMENT] for s in secrets for at in range(0, len(s) - _FRAGMENT + 1, _FRAGMENT // 2)}
        return bool(fragments and AhoCorasick(sorted(fragments)).find_matches_as_indexes(redacted.lower()))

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

    def _replace(self, text: str, marked: list[Mark]) -> str:
        parts, done = [], 0
        for start, end, kind in sorted(marked, key=lambda mark: (mark[0], -mark[1], mark[2])):
            if end > done:
                start = max(start, done)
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


def _is_plain(value: str) -> bool:
    return len(value) < 6 or bool(re.fullmatch(r"[A-Za-z_ ]+|[\d.]+", value) or re.search(r"""["'(){}\[\]]""", value))


def _stands_alone(text: str, start: int, end: int) -> bool:
    return not any(map(str.isalnum, text[max(0, start - 1) : start] + text[end : end + 1]))


def _is_repeat(kind: str, text: str, start: int, end: int) -> bool:
    """A weak password such as `admin` or `1234` is also a word of code, so it must stand alone in quotes."""
    value, before, after = text[start:end], text[max(0, start - 1) : start], text[end : end + 1]
    if kind != "SECRET":
        return False
    if before == after and before in ("'", '"', "`"):
        return value.lower() not in _FIELD_NAMES
    if len(value) >= 20 and not re.search(r"""["'(){}\[\]]""", value):
        return True
    return not _is_plain(value) and _stands_alone(text, start, end)


def _may_be_restored_value(kind: str, text: str, start: int, end: int) -> bool:
    """A model can put a placeholder anywhere, as in `-p__SECRET_1__`."""
    value = text[start:end]
    if kind == "USER":
        return len(value) > 2 and value.lower() not in _COMMON_USERS and _stands_alone(text, start, end)
    is_distinctive = len(value) >= 10 or not _is_plain(value) or text[max(0, start - 2) : start] == "-p"
    return value.lower() not in _FIELD_NAMES and (is_distinctive or _stands_alone(text, start, end))
