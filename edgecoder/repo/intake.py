"""Reads a goal: what kind of job it is, which code and tests it is about, and whether that is enough to act on."""

import difflib
import re
from dataclasses import dataclass

from edgecoder.errors import InputError
from edgecoder.repo.index import Index, terms_in
from edgecoder.repo.outcomes import TestOutcome, TestRun
from edgecoder.repo.outline import Place
from edgecoder.repo.request import Intent
from edgecoder.repo.source import is_product, is_test, language_of

_POLITE = re.compile(r"\s*(?:(?:please|kindly|(?:can|could|would|will) you|i (?:want|need) (?:you )?to)\b[ ,]*)*", re.I)
_AS_SUBJECT = r"\(|\s+(?:returns?|is|should|never|does|doesn|fails|crashes|hangs|raises|throws|gives|must)\b"
_OPENERS: dict[Intent, str] = {
    "review": r"review\b|(?:check|look (?:at|over)) my (?:changes?|diff)",
    "question": r"(?:what|why|how|where|which|who|explain|describe)\b[^?]*\??\s*$|(?:is|are|does|do|when)\b.*\?\s*$",
    "refactor": r"(?:refactor|rename|simplify|clean ?up|tidy|extract|inline|restructure|speed up|document)\b"
    r"|add (?:a |the )?(?:docstring|type (?:hint|annotation))",
    "feature": r"(?:add|implement|create|support|allow|introduce|write|let)\b",
}
_WORD = re.compile(r"[\w$][\w$./-]*[\w$]|\w")
_TEST_NAME = re.compile(r"(?:[\w./-]+::)*\b(?:test_\w+|[tT]est[A-Z]\w*)(?:::\w+)*(?:\[[^\]\n]*\])?(?![\w/]|\.\w)")
# Words that ask for work without saying what it is.
_EMPTY = frozenset(
    terms_in(
        "better improve broken wrong work working works something thing things stuff problem issue nice good right "
        "everything refactor clean tidy simplify quality correct properly doesn app program project repo repository "
        "feature new some more there implement create write faster green suite currently crash unit need want get you"
    )
)
_MOST_NAMES = 12


@dataclass(frozen=True)
class Goal:
    text: str
    intent: Intent
    places: list[Place]  # that it names
    files: list[str]
    new_name: str | None  # written as code, and not in the repository
    substance: list[str]  # its other words that say anything


def intent_of(text: str) -> Intent:
    opening = _POLITE.sub("", text, count=1)
    if re.match(rf"\w+(?:{_AS_SUBJECT})", opening) and not re.match(_OPENERS["question"], opening, re.I | re.S):
        return "fix"  # the first word is a function's name, as in "add returns None"
    return next((intent for intent, words in _OPENERS.items() if re.match(words, opening, re.I | re.S)), "fix")


def read_goal(text: str, index: Index, answer: str | None = None) -> Goal:
    """`answer` is the end of the text, if the user was asked for more."""
    words = list(dict.fromkeys(_WORD.findall(text)))
    files = [
        path for word in words[:100] if language_of(word) for path in index.paths if f"/{path}".endswith(f"/{word}")
    ]
    names = [word for word in words if re.fullmatch(r"[\w$.]+", word) and not language_of(word) and not word.isdigit()]
    names = [name for name in names if not _TEST_NAME.fullmatch(name)]
    as_code = [name for name in names if re.search(r"_|\w\.\w\w|[a-z][A-Z]", name) or _is_marked(name, text)]
    subjects = re.findall(rf"(?:^|\bfix )(\w+)(?:{_AS_SUBJECT}|\s*$)", text, re.I | re.M)
    plain = [name for name in names if name not in as_code and (set(terms_in(name)) - _EMPTY or name in subjects)]
    found = {name: index.defining(name) for name in [*as_code, *plain][:_MOST_NAMES]}
    # A plain word is a name only if little else is called that.
    named = {name: places for name, places in found.items() if places and (name in as_code or len(places) <= 2)}
    unknown = (name for name in as_code if name in found and not found[name] and "." not in name)
    new_name = next((name for name in unknown if next(index.mentioning(name), None) is None), None)
    said = " ".join(
        word for word in _WORD.findall(_TEST_NAME.sub("", text)) if word not in named and not language_of(word)
    )
    substance = [term for term in terms_in(said) if term not in _EMPTY] + re.findall(r"\d+|\(.+\)|(?<!\w)['\"].", said)
    substance += re.findall(r"\w\(.+\)|(?<!\w)['\"].", text)
    places = [place for each in named.values() for place in each]
    intent = intent_of(text)
    if answer and intent == "fix" and intent_of(answer) in ("feature", "refactor"):
        intent = intent_of(answer)
    return Goal(text, intent, places, files, new_name, substance)


def _is_marked(name: str, text: str) -> bool:
    return f"{name}(" in text or f"`{name}`" in text


def named_tests(goal: Goal, baseline: TestRun, index: Index) -> list[TestOutcome]:
    """Raises InputError if it names a test that there is not."""
    tests, chosen = list(baseline.tests.values()), []
    for name in _TEST_NAME.findall(goal.text)[:_MOST_NAMES]:
        pattern = re.compile(rf"(?:^|::|/){re.escape(name)}(?:$|::|\[|\.\w+(?:$|::))", re.I)
        holds = re.compile(rf"\b{re.escape(name.rpartition('::')[2].partition('[')[0])}\b", re.I)
        found = [each for each in tests if pattern.search(each.test)]
        found = found or [
            e for e in tests if e.path not in index.paths or (e.is_group and holds.search(index.text(e.path)))
        ]
        if not found and not next(index.mentioning(name), None) and goal.intent == "fix":
            known = {each.test.rpartition("::")[2].partition("[")[0] for each in tests}
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]}?" if near else "Check its name, or give the command with --test-cmd."
            raise InputError(f"No test called {name} ran ({len(tests)} others did). {hint}")
        chosen += found
    titled = [each for each in tests if _is_titled(each.test.rpartition("::")[2], goal.text)]
    files = set(filter(is_test, goal.files))
    chosen = chosen or titled or [each for each in tests if each.path in files]
    return list({each.test: each for each in chosen}.values())


def _is_titled(title: str, text: str) -> bool:
    """A JavaScript test's name is a phrase."""
    title, text = title.lower(), text.lower()
    return (" " in title and title in text) or any(f"{quote}{title}{quote}" in text for quote in "'\"`")


def related_failures(goal: Goal, baseline: TestRun, index: Index) -> list[TestOutcome]:
    """For a goal that names no test: the failures that it is about."""
    if goal.intent == "refactor":
        return []
    names = {place.own_name for place in goal.places} | set(filter(None, [goal.new_name]))
    terms, files = set(goal.substance) | set(terms_in(" ".join(names))), set(filter(is_product, goal.files))

    def is_related(failure: TestOutcome) -> bool:
        if goal.new_name and goal.intent == "feature":
            return goal.new_name in f"{failure.test} {failure.message}"
        if not failure.lines or failure.is_group:  # it never got far enough to show what it runs
            words = set(_WORD.findall(index.text(failure.path).replace(".", " ")))
            if failure.path not in index.paths or names & words:
                return True
        runs_it = any(any(map(place.holds, failure.lines.get(place.path, ()))) for place in goal.places)
        is_in_file = not files.isdisjoint({*failure.lines, *(path for path, _ in failure.frames)})
        return runs_it or is_in_file or not terms.isdisjoint(terms_in(f"{failure.test} {failure.message[:300]}"))

    related = list(filter(is_related, baseline.failures))
    is_general = not (goal.places or files or goal.new_name or goal.intent == "feature")
    return related or (baseline.failures if is_general else [])


def question_about(goal: Goal, matches: list[Place], has_tests: bool) -> str | None:
    """For a goal with no failing test to go by. `matches` are the places that its words lead to."""
    subject = goal.places[0].name if goal.places else goal.files[0] if goal.files else None
    state = "Every test passes" if has_tests else "There are no tests"
    if goal.intent == "refactor":
        if subject or (matches and goal.substance):
            return None
        return "Which function or file should be refactored, and to what end?"
    if subject and not goal.substance:
        return f"{state}. What should {subject} do differently? Give an input, and the result that you expect."
    if subject or goal.new_name or (matches and len(goal.substance) >= 2):
        return None
    if goal.intent == "feature":
        return "What should the new function be called, and what should it return? Give one example call."
    near = f" The closest is {matches[0].label}." if matches and goal.substance else ""
    return f"{state}. Which function is wrong, and what should it return for which input?{near}"
