"""Remembers what was found in each text, and each secret, so that a text is read once and a secret is never lost.

All of it is bounded, and none of it is written anywhere.
"""

import base64
import html
import itertools
import json
import re
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote, quote_plus, unquote

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from edgecoder.privacy import values
from edgecoder.privacy.scan import Kind, Sighting

# Building the matcher is quadratic in a repetitive pattern's length. A longer secret is found by its beginning.
_LONGEST_PATTERN = 100
_MOST_PATTERNS = 4000  # in one automaton, since building it holds the interpreter's lock
_MOST_ALIKE = 20
_OVERHEAD = 100  # what an entry counts for, in characters, besides its text
_MOST_IN_SCANS = 10_000_000
_MOST_IN_SECRETS = 1_000_000


@dataclass(frozen=True)
class Scan:
    findings: list[Sighting]
    time: int  # when the text was first seen, on the memory's own clock


@dataclass(frozen=True)
class Known:
    kind: Kind
    value: str
    scope: Hashable  # the conversation or job that it holds for. None means all of them


class Matcher:
    """Finds known values, in each of their spellings."""

    def __init__(self, spellings: dict[Known, frozenset[str]]) -> None:
        self._by_beginning: defaultdict[str, dict[str, list[Known]]] = defaultdict(dict)
        pairs = ((spelling, known) for known, each in spellings.items() for spelling in each)
        for spelling, known in sorted(pairs, key=lambda pair: -len(pair[0])):
            self._by_beginning[spelling[:_LONGEST_PATTERN]].setdefault(spelling, []).append(known)
        beginnings = sorted(self._by_beginning)
        self._automata = [
            AhoCorasick(
                beginnings[at : at + _MOST_PATTERNS], MatchKind.LeftmostLongest, False, Implementation.ContiguousNFA
            )
            for at in range(0, len(beginnings), _MOST_PATTERNS)
        ]

    def find(self, text: str, scope: Hashable) -> Iterator[tuple[int, int, Known]]:
        done = 0
        matches = [match for automaton in self._automata for match in automaton.find_matches_as_indexes(text)]
        for _, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            if start >= done:
                alike = self._by_beginning[text[start:end]]
                whole = next((s for s in itertools.islice(alike, _MOST_ALIKE) if text.startswith(s, start)), None)
                for known in alike[whole or next(iter(alike))]:
                    if known.scope in (None, scope):
                        yield start, (done := start + len(whole) if whole else end), known


class SecretMemory:
    """Several threads may use one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clock = itertools.count()
        self._scans: OrderedDict[Hashable, Scan] = OrderedDict()
        self._since: OrderedDict[Known, int] = OrderedDict()
        self._spellings: dict[Known, frozenset[str]] = {}
        self._in_scans = self._in_secrets = 0
        self._matcher = Matcher({})

    def scanned(self, key: Hashable, scan: Callable[[], list[Sighting]]) -> Scan:
        with self._lock:
            if key in self._scans:
                self._scans.move_to_end(key)
                return self._scans[key]
        new = Scan(scan(), next(self._clock))
        with self._lock:
            if self._scans.setdefault(key, new) is new:
                self._in_scans += _size(each.value for each in new.findings)
            while self._in_scans > _MOST_IN_SCANS:
                self._in_scans -= _size(each.value for each in self._scans.popitem(last=False)[1].findings)
        return new

    def learn(self, found: dict[Known, int]) -> Matcher:
        """Return a matcher for all of these and for what was known. Only then is the oldest forgotten, if need be."""
        with self._lock:
            new = [known for known in found if known not in self._since]
            for known, time in found.items():
                self._since.setdefault(known, time)
                self._since.move_to_end(known)
            for known in new:
                self._spellings[known] = _spellings(known)
                self._in_secrets += _size(self._spellings[known])
            if new:
                self._matcher = Matcher(self._spellings)
            while self._in_secrets > _MOST_IN_SECRETS:
                self._in_secrets -= _size(self._spellings.pop(self._since.popitem(last=False)[0]))
            return self._matcher

    def recurred(self, known: Known) -> int:
        """Keep a secret that is still in use, and return when it was first found."""
        with self._lock:
            if known in self._since:
                self._since.move_to_end(known)
            return self._since.get(known, -1)


def _size(texts: Iterable[str]) -> int:
    return _OVERHEAD + sum(_OVERHEAD + len(text) for text in texts)


def _spellings(known: Known) -> frozenset[str]:
    value = known.value
    if known.kind == "USER" or len(value) < 6:
        return frozenset([value])
    if "\n" in value:  # a private key, which may come again in part, or with gutters
        return frozenset([value, *re.findall(r"[\w+/=]{16,}", value)])
    spellings = {
        value,
        html.escape(value),
        value.replace("'", "''"),
        value.replace("$", "$$"),
        re.sub(r"([^\w.,/:@%+=-])", r"\\\1", value),
    }
    spellings.add(re.sub(r"""\\(["'\\/])""", r"\1", value))  # it may have been found with its escapes
    if "%" in value and "\ufffd" not in (unquoted := unquote(value)):
        spellings.add(value := unquoted)
    # Each language leaves a different few symbols as they are.
    encoded = {quote_plus(value), quote_plus(value, "*"), *(quote(value, safe) for safe in ("", "/", "!*'()"))}
    spellings |= encoded | {re.sub(r"%\w\w", lambda code: code[0].lower(), each) for each in encoded}
    escaped = {value}
    for _ in range(3):
        escaped = {form for each in escaped for form in _escaped(each)}
        spellings |= escaped
    if len(value) >= 8 and not values.is_code_word(value):
        spellings |= {base64.b64encode(each.encode()).decode() for each in (value, value + "\n")}
    return frozenset(spellings)


def decoded(value: str) -> list[str]:
    """Return the password in a value of base64, as a Kubernetes Secret or a Basic header holds one."""
    if len(value) % 4 or not re.fullmatch(r"[A-Za-z0-9+/]{10,400}={0,2}", value):
        return []
    password = re.fullmatch(rb"(?:[\w.@-]++:)?([!-~]{8,})\n?", base64.b64decode(value))
    return [password[1].decode()] if password else []


def _escaped(value: str) -> set[str]:
    """As in JSON, which PHP and Go write in their own ways, and as in a string between single quotes."""
    plain = json.dumps(value, ensure_ascii=False)[1:-1]
    for_html = re.sub(r"[<>&]", lambda symbol: f"\\u{ord(symbol[0]):04x}", plain)
    single = value.replace("\\", "\\\\").replace("'", "\\'")
    return {plain, json.dumps(value)[1:-1], plain.replace("/", "\\/"), for_html, single}
