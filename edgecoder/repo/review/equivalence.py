"""For a change that claims to keep behaviour, runs each function's old and new code on the same generated inputs."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from edgecoder.core import codec
from edgecoder.core.roles import acting_as
from edgecoder.core.task import Task
from edgecoder.core.text import list_some, plural
from edgecoder.languages.calls import Call
from edgecoder.languages.interface import SolveLanguage
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.repo.goal import intent_of
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import ReviewFinding
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_product, is_test
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.behaviour import Equality, Facet, is_same
from edgecoder.solver.inputs import MOST_SEEDS, inputs_like
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import Verifier, open_verifier

_MOST_FUNCTIONS = 20
_LONGEST_CALL = 400
_CLAIM = re.compile(
    r"\b(?:no|without(?: any)?) (?:\w+ )?(?:chang\w+ (?:\w+ )?behaviou?r|(?:behaviou?r|functional)\w* change)"
    r"|\b(?:same|keeps?) (?:the )?behaviou?r",
    re.I,
)
_ALTERED = re.compile(r"(?:^|[:{])[ \t]*([\w$]+)[.\[]", re.M)  # as in TABLE[key] = value, or NAMES.append(name)
_RETURNED = Equality("returned", lambda tree: tree)


def claims_same_behaviour(goal: str) -> bool:
    """The subjects of several commits are joined by semicolons, and each of them has to claim it."""
    return bool(_CLAIM.search(goal)) or all(intent_of(part) == "refactor" for part in goal.split("; "))


@dataclass
class Equivalence:
    job: RepoJob
    change: Change
    findings: list[ReviewFinding] = field(default_factory=list)
    _alike: list[str] = field(default_factory=list)
    _skipped: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        alike = f"The old and the new code agree on generated inputs: {list_some(self._alike, 8)}."
        skipped = f"These could not be compared on generated inputs: {list_some(self._skipped, 8)}."
        return [*([alike] if self._alike else []), *([skipped] if self._skipped else [])]

    async def compare(self, files: list[FileChange]) -> None:
        after = self.change.after
        functions = [(file, place) for file in files if is_product(file.path) for place in _affected(file, after)]
        functions.sort(key=lambda pair: pair[1] not in pair[0].touched)  # the limit must not cost an edited one
        async with aclosing(Sandboxes(self.job.config.sandbox)) as sandboxes:
            for number, (file, place) in enumerate(functions):
                if all(each.name != place.name for each in self.change.before.places(file.path)):
                    continue
                if number >= _MOST_FUNCTIONS or not await self._compare(file, place, sandboxes):
                    self._skipped.append(place.name)

    async def _compare(self, file: FileChange, place: Place, sandboxes: Sandboxes) -> bool:
        """Return whether the two versions could be compared."""
        name = next((name for name in SOLVABLE if name == file.new.language.name), None)
        if name is None or "." in place.name:
            return False
        language, before, after = SOLVABLE[name], self.change.before, self.change.after
        if not (seeds := await asyncio.to_thread(_seeds, place, after, language)):
            return False
        write = language.solve.calls.write
        calls = [*dict.fromkeys(map(write, seeds)), *inputs_like(seeds, after.text_of(place), write)]
        parsed = replace(parse_task(Task("Compare two versions.", name)), targets=(place.name,))
        with acting_as("evaluator"):
            verifier = await open_verifier(parsed, sandboxes, self.job.order.options.python, self.job.emit)
            if verifier.cannot_run:
                return False
            codes = [_standalone(place, side, language) for side in (before, after)]
            old, new = [await _outcomes(verifier, code, calls) for code in codes]
        # An input on which the old code raised is no promise, and may be one that the function rules out.
        valid = [call for call in calls if call in old and call in new and not old[call].is_raised]
        # What a function has begun to import may be the project's, which is not there. So its errors say nothing.
        gained_imports = _late_imports(codes[1], language) - _late_imports(codes[0], language)
        unsure = {call for call in valid if gained_imports and new[call].is_raised}
        if differing := [c for c in valid if c not in unsure and not is_same(old[c].value, new[c].value)]:
            call = min(differing, key=len)
            line = next((at for at in file.added if place.holds(at)), place.start)
            text = (
                f"The change claims to keep behaviour, but {call} gave {old[call].shown}, and now: {new[call].shown}."
            )
            text += f" They differ on {len(differing)} of {plural(len(valid), 'input')}."
            self.findings.append(ReviewFinding(file.path, line, "medium", text, "differs", old[call].check))
        elif unsure or not valid:
            return False
        else:
            self._alike.append(f"{place.name} ({len(valid)})")
        return True


def _affected(file: FileChange, after: Index) -> list[Place]:
    """Return the functions that the change touches, and then those that use a constant which it touches."""
    constants = {place.name for place in file.touched if place.kind == "statement" and place.name}
    users = (place for place in after.places(file.path) if constants and constants & _words_of(place, after))
    return [place for place in dict.fromkeys([*file.touched, *users]) if place.kind == "function"]


def _words_of(place: Place, files: Index) -> set[str]:
    return set(re.findall(r"[\w$]+", files.text_of(place)))


def _late_imports(code: str, language: SolveLanguage) -> set[str]:
    importing = language.repo.outlining.importing_line
    return {line.strip() for line in code.split("\n") if line[:1].isspace() and re.match(importing, line.strip())}


def _seeds(place: Place, files: Index, language: SolveLanguage) -> list[Call]:
    """Find calls with literal arguments, in the tests and in the function's own file."""
    paths = [place.path, *(path for path in files.paths if is_test(path))]
    calls = [call for path in paths for call in _calls_in(files.text(path), place.name, language)]
    return calls[:: 1 + len(calls) // MOST_SEEDS]


def _calls_in(text: str, name: str, language: SolveLanguage) -> Iterator[Call]:
    for start in re.finditer(rf"(?<![\w$]){re.escape(name)}\(", text):
        rest = text[start.start() : start.start() + _LONGEST_CALL]
        readings = (language.solve.calls.read(rest[: end.end()]) for end in re.finditer(r"\)", rest))
        if (call := next(filter(None, readings), None)) and call.values:
            yield call


def _standalone(function: Place, files: Index, language: SolveLanguage) -> str:
    """Return the function with all that it uses from its own file. The rest may import what cannot be loaded alone."""
    places = files.places(function.path)
    importing = language.repo.outlining.importing_line
    words = {place: _words_of(place, files) for place in places}

    own = {place.name for place in places}

    def defined(place: Place) -> set[str]:
        text = files.text_of(place)
        if place.name:
            return {place.name.partition(".")[0]}
        if re.match(importing, text):
            return words[place] - set(re.findall(r"[a-z]+", importing))
        assigned = re.findall(r"[\w$]+", text.partition("=")[0])[-1:] if "=" in text else []
        return {*assigned, *_ALTERED.findall(text)} & {*assigned, *own}

    kept, used = set[Place](), {function.name}
    while more := [place for place in places if place not in kept and defined(place) & used]:
        kept.update(more)
        used.update(*(words[place] for place in more))
    return "\n".join(files.text_of(place) for place in places if place in kept)


async def _outcomes(verifier: Verifier, code: str, calls: list[str]) -> dict[str, Facet]:
    """A function whose results vary by themselves has none."""
    reports = [each for each in (await verifier.run_harness(code, calls=calls))[1] if isinstance(each, dict)]
    behaviour: dict[str, dict[str, Facet]] = {}
    for report in () if any(each.get("is_unstable") for each in reports) else reports:
        with suppress(ValueError, LookupError, TypeError):
            behaviour[calls[report["index"]]] = codec.load(dict[str, Facet], report["facets"])
    comparable = _RETURNED.outcomes(behaviour)
    return {call: facet for call, facet in _RETURNED.facets(behaviour).items() if call in comparable}
