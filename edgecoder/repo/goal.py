"""Reads a goal: what kind of job it is, which code and tests it is about, and whether that is enough to act on."""

import re
from dataclasses import dataclass, field

from edgecoder.languages.registry import language_of
from edgecoder.repo.request import Intent, RepoRequest
from edgecoder.repo.workspace.index import Index, terms_in
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_code, is_test

_POLITE = re.compile(
    r"\s*(?:(?:please|kindly|also|and|now|then|(?:can|could|would|will) you|i (?:want|need) (?:you )?to)\b[ ,]*)*", re.I
)
_AS_SUBJECT = r"\(|\s+(?:returns?|is|should|never|does|doesn|fails|crashes|hangs|raises|throws|gives|must)\b"
_OPENERS: dict[Intent, str] = {
    "review": r"review\b|(?:check|look (?:at|over)) my (?:changes?|diff)",
    "question": r"(?:what|why|how|where|which|who|explain|describe)\b[^?]*\??\s*$|(?:is|are|does|do|when)\b.*\?\s*$",
    "tests": r"(?:add|write|create)(?: (?:a|an|some|more|the|missing|unit|regression|pytest|new)){0,3}"
    r" test(?:s| cases?)? (?:for|to|of|that|which|covering)\b(?!.*\b(?:and|then) (?:fix|mend|make|implement)\b)"
    r"|(?:increase|improve|raise) (?:the )?(?:test )?coverage\b",
    "docs": r"(?:update|edit|write|(?:fix|correct) (?:a |the )?typos? in"
    r"|add (?:a |an )?(?:\w+ )?(?:section|entry|note) to)"
    r" (?:a |the )?(?:readme|changelog|docs\b|documentation|[\w./-]+\.(?:md|rst)\b)",
    "refactor": r"(?:refactor|rename|simplify|clean ?up|tidy|extract|inline|restructure|speed up|document)\b"
    r"|add (?:a |the )?(?:docstring|type (?:hint|annotation))",
    "feature": r"(?:add|implement|create|support|allow|introduce|write|let)\b",
}
_WORD = re.compile(r"[\w$][\w$./-]*[\w$]|\w")
TEST_NAME = re.compile(r"(?:[\w./-]+::)*\b(?:test_\w+|[tT]est[A-Z]\w*)(?:::\w+)*(?:\[[^\]\n]*\])?(?![\w/]|\.\w)")
# Words that ask for work without saying what it is.
_VAGUE = frozenset(
    terms_in(
        "better improve broken wrong work working works something thing things stuff problem issue nice good right "
        "everything refactor clean tidy simplify quality correct properly doesn app program project repo repository "
        "feature new some more there implement create write faster green suite currently crash unit need want get you "
        "build regression failure red pipeline again pytest unittest npm jest run broke whatever remaining these them"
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
    focus: list[str] = field(default_factory=list)  # the files that --file names
    edits_tests: bool = False  # it cannot be met unless existing tests are edited
    # Only a model's reading gives these.
    keywords: list[str] = field(default_factory=list)
    failures: list[TestOutcome] | None = None  # those that it is about
    question: str | None = None
    story: str = ""  # what earlier jobs did, if this one continues them

    @property
    def with_story(self) -> str:
        return f"{self.text}\n\n{self.story}" if self.story else self.text


def intent_of(text: str) -> Intent:
    opening = _POLITE.sub("", text, count=1)
    if re.match(rf"\w+(?:{_AS_SUBJECT})", opening) and not re.match(_OPENERS["question"], opening, re.I | re.S):
        return "fix"  # the first word is a function's name, as in "add returns None"
    return next((intent for intent, words in _OPENERS.items() if re.match(words, opening, re.I | re.S)), "fix")


def intent_of_request(request: RepoRequest) -> Intent:
    by_command: dict[str, Intent] = {"ask": "question", "review": "review"}
    return by_command.get(request.command) or intent_of(request.text)


def read_goal(text: str, index: Index, answer: str | None = None) -> Goal:
    """`answer` is the end of the text, if the user was asked for more."""
    words = list(dict.fromkeys(_WORD.findall(text)))
    files = [path for word in words[:100] if is_code(word) for path in index.paths if f"/{path}".endswith(f"/{word}")]
    names = [word for word in words if re.fullmatch(r"[\w$.]+", word) and not language_of(word) and not word.isdigit()]
    names = [name for name in names if not TEST_NAME.fullmatch(name)]
    as_code = [name for name in names if re.search(r"_|\w\.\w\w|[a-z][A-Z]", name) or _is_marked(name, text)]
    subjects = re.findall(rf"(?:^|\bfix )(\w+)(?:{_AS_SUBJECT}|\s*$)", text, re.I | re.M)
    subjects += re.findall(r"\b(?:what|how) does (\w+) (?:do|return|work)\b", text, re.I)
    plain = [name for name in names if name not in as_code and (set(terms_in(name)) - _VAGUE or name in subjects)]
    found = {name: index.defining(name) for name in [*as_code, *plain][:_MOST_NAMES]}
    # A plain word is a name only if little else is called that.
    named = {name: places for name, places in found.items() if places and (name in as_code or len(places) <= 2)}
    unknown = (name for name in as_code if name in found and not found[name] and "." not in name)
    new_name = next((name for name in unknown if next(index.mentioning(name), None) is None), None)
    said = " ".join(
        word for word in _WORD.findall(TEST_NAME.sub("", text)) if word not in named and not language_of(word)
    )
    substance = [term for term in terms_in(said) if term not in _VAGUE] + re.findall(r"\d+|\(.+\)|(?<!\w)['\"].", said)
    substance += re.findall(r"\w\(.+\)|(?<!\w)['\"].", text)
    places = [place for each in named.values() for place in each]
    intent = intent_of(text)
    if answer and intent == "fix" and intent_of(answer) in ("feature", "refactor"):
        intent = intent_of(answer)
    is_rename = intent == "refactor" and re.match(r"rename\b", _POLITE.sub("", text, count=1), re.I)
    edits_tests = bool(is_rename and places and is_used_by_tests(places[0].own_name, index))
    return Goal(text, intent, places, files, new_name, substance, edits_tests=edits_tests)


def is_used_by_tests(name: str, index: Index) -> bool:
    word = re.compile(rf"\b{re.escape(name)}\b")
    return any(word.search(index.text(path)) for path in index.paths if is_test(path))


def _is_marked(name: str, text: str) -> bool:
    return f"{name}(" in text or f"`{name}`" in text


def question_about(goal: Goal, matches: list[Place], baseline: TestRun) -> str | None:
    """Return what to ask the user, if a goal has no failing test and is too vague. Its words lead to `matches`."""
    if goal.failures is not None or goal.intent == "docs":
        return goal.question
    subject = goal.places[0].name if goal.places else goal.files[0] if goal.files else None
    state = "No failing test is about that" if baseline.failures else "Every test passes"
    state = state if baseline.tests else "There are no tests"
    if goal.intent == "tests":
        return None if subject or matches else "Which function or file should the tests be for?"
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
