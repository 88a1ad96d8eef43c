"""Gates that only read the change."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from tree_sitter import Node

from edgecoder.core.task import Gate
from edgecoder.core.text import plural
from edgecoder.languages.other import OTHER_STEERING
from edgecoder.languages.registry import COMMENT, in_any_language, language_of
from edgecoder.languages.syntax import is_docstring, line_of, statements, text_of, walk
from edgecoder.privacy import names, settings, shapes
from edgecoder.repo.gates.inline_tests import without_tests
from edgecoder.repo.request import Allowance
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.outcomes import TestRun
from edgecoder.repo.workspace.outline import Place, places_in, words_in
from edgecoder.repo.workspace.source import SourceFile, is_product, is_test, parse

_LEFT_OUT = re.compile(
    rf"{COMMENT}\s*(?:\.\.\.\s*$"
    r"|\W*(?:(?:keep|the) )*(?:existing|rest of(?: the)?) (?:code|function)\b.{0,12}$"
    r"|.*\b(?:TODO\W+implement|your (?:code|function) (?:goes )?here"
    r"|implementation (?:goes )?here))",
    re.I,
)
# Ways for code to tell that it is under test, or to end or steer the test run.
# Every language's patterns apply, since code can start a program in another language.
_STEERS = re.compile(rf"\b(?:EDGECODER_\w+|edgecoder_\w+|{in_any_language(lambda language: language.repo.steering)})\b")
_EXITS_WITH_SUCCESS = re.compile(r"\b(?:exit|quit|SystemExit)\((?:0|None|False)?\)|\braise SystemExit$", re.M)
_ONLY_FOR_TESTS = re.compile("test|jest|edgecoder|macro_rules", re.I)
_EQUALS_ALL = re.compile(r"def __eq__\(.*\s+return True\b|__eq__\W+lambda[^:]*: *True")
_DOCTEST = re.compile(r"""^[ \t]*(>>> .*(?:\n(?![ \t]*(?:$|>>>|\"\"\"|''')).*)*)""", re.M)


def gate_from_problems(name: str, problems: Iterable[str], otherwise: str = "") -> Gate:
    found = list(problems)
    more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
    return Gate(name, "failed", "; ".join(found[:3]) + more) if found else Gate(name, "passed", otherwise)


def size(change: Change, allowance: Allowance) -> Gate:
    files, lines = len(change.files), change.size
    said = f"{plural(lines, 'line')} in {plural(files, 'file')}"
    if files > (allowance.files or files) or lines > (allowance.lines or lines):
        return Gate("size", "failed", f"{said}; mechanic mode allows {allowance.lines} in {allowance.files}")
    return Gate("size", "passed", said)


def signatures(change: Change, complaint: str = "must keep its signature") -> Gate:
    def public(source: SourceFile) -> dict[tuple[str, tuple[str, ...]], Place]:
        found = (
            p for p in places_in(source) if p.kind == "function" and not re.search(r"(?:^|\.)(?:_(?!_)|#)", p.name)
        )
        return {(p.name, _signature(p, source)): p for p in found if p.name and p.start not in source.test_lines}

    files = [file for file in change.files if is_product(file.path)]
    if change.unparsed and not files:
        return Gate("signatures", "skipped")
    kept = {file.path: public(file.new) for file in files}
    changed = [place for file in files for key, place in public(file.old).items() if key not in kept[file.path]]
    return gate_from_problems("signatures", (f"{p.name}{' '.join(p.parameters.split())} {complaint}" for p in changed))


def _signature(place: Place, source: SourceFile) -> tuple[str, ...]:
    frame = source.language.repo.signature_frame
    words = " ".join(words_in(parse(frame.format(place.parameters), source.language))).replace(", )", ")")
    header = "".join(source.lines[place.start - 1 : max(place.start, place.body - 1)]).partition("(")[0]
    return words, *re.findall(r"\b(?:async|static)\b", header)


def common_gates(change: Change) -> list[Gate]:
    """The gates that `fix` and `review` apply in the same way."""
    return [secrets(change), placeholders(change)]


def _was_there(text: str, change: Change) -> bool:
    """Code that moves to another file is not new."""
    return any(text in file.old.text for file in change.files)


def secrets(change: Change) -> Gate:
    def found(text: str) -> dict[str, int]:
        spans = (*shapes.secret_spans(text), *settings.secret_spans(text, list(names.telling_names(text))))
        return {text[start:end]: start for start, end in spans}

    places = (
        f"{file.path}:{file.new.text.count(chr(10), 0, start) + 1} holds what looks like a new secret"
        for file in change.files
        for value, start in found(file.new.text).items()
        if not _was_there(value, change)
    )
    return gate_from_problems("secrets", places)


def placeholders(change: Change) -> Gate:
    problems = [problem for file in (*change.code, *change.unparsed) for problem in _stand_ins(file, change)]
    return gate_from_problems(
        "placeholders", [*problems, *(each for file in change.code for each in _unwritten(file, change))]
    )


def _stand_ins(file: FileChange, change: Change) -> Iterator[str]:
    lines = file.new.lines
    for number in file.added:
        marks = re.findall(r"__(?:SECRET|USER)_\d+__", lines[number - 1])
        is_left_out = _LEFT_OUT.search(lines[number - 1]) and not _has_moved(lines[number - 1], file, change)
        if is_left_out or not all(_was_there(mark, change) for mark in marks):
            yield f"{file.path}:{number} stands in for code"


def _unwritten(file: FileChange, change: Change) -> Iterator[str]:
    added = set(file.added)
    was_empty = {text_of(node.child_by_field_name("name")) for node in _empty_functions(file.old)}
    for function in _empty_functions(file.new) if not is_test(file.path) else ():
        name = text_of(function.child_by_field_name("name"))
        is_meant = file.new.language.repo.may_be_empty(function) or line_of(function) in file.new.test_lines
        is_rewritten = any(number in added for number in range(line_of(function), function.end_point[0] + 2))
        if not is_meant and (is_rewritten or name not in was_empty) and not _has_moved(text_of(function), file, change):
            yield f"{file.path}:{line_of(function)} {name} has no real body"


def _has_moved(text: str, to: FileChange, change: Change) -> bool:
    return any(file.old.text.count(text) > file.new.text.count(text) for file in change.files if file is not to)


def _empty_functions(source: SourceFile) -> Iterator[Node]:
    for node in walk(source.tree):
        if node.type in source.language.repo.outlining.declarations:
            body = node.child_by_field_name("body")
            inside = [each for each in statements(body) if not is_docstring(each)] if body else []
            if all(re.fullmatch(source.language.repo.unwritten, text_of(each), re.I | re.S) for each in inside):
                yield node


def steering(change: Change, before: TestRun, is_strict: bool, may_edit_examples: bool) -> Iterator[str]:
    """Yield each way in which the change tampers with the tests, rather than passes them.

    Unless `is_strict`, that leaves out what `doubtful_uses` finds.
    """
    for file in (file for file in change.unparsed if not is_test(file.path)):
        was, now = (Counter(OTHER_STEERING.findall(side.text)) for side in (file.old, file.new))
        yield from (f"{file.path} must not gain `{words}`, which can look like a pass" for words in now - was)
    # A runner that names its tests shows an early exit for what it is. An exit status alone cannot.
    trusts_status = any(each.is_file or each.is_command or each.is_group for each in before.tests.values())
    for path, word in _gained(change, _STEERS.findall):
        if is_strict or trusts_status or _ONLY_FOR_TESTS.search(word):
            yield f"{path} must not use {word}, which can steer the tests"
    for path, _ in _gained(change, _each(_EXITS_WITH_SUCCESS)) if trusts_status else ():
        yield f"{path} must not end the process, which can look like a pass"
    for path, _ in _gained(change, _each(_EQUALS_ALL)):
        yield f"{path} has an object that is equal to everything"
    for path in () if may_edit_examples else edited_examples(change):
        yield f"{path} must keep its >>> examples as they are"


def doubtful_uses(change: Change) -> list[str]:
    """Describe what could steer the tests, but has honest uses too, as a handler for signals has."""
    return [f"{path} uses {word}, which can steer the tests" for path, word in _gained(change, _STEERS.findall)]


def edited_examples(change: Change) -> list[str]:
    """Return the files in which a doctest is changed, removed or switched off."""
    backwards = Change(change.after, change.before)
    lost = _gained(backwards, lambda text: [" ".join(each.split()) for each in _DOCTEST.findall(text)])
    switched = _gained(change, lambda text: re.findall("doctest:", text))
    # Those of a deleted file have gone with the code that they showed.
    return sorted({path for path, _ in (*lost, *switched) if change.after.data(path) is not None})


def _each(pattern: re.Pattern[str]) -> Callable[[str], list[str]]:
    """Find a pattern's matches, without telling one spelling from another."""
    return lambda text: ["" for _ in pattern.finditer(text)]


def _gained(change: Change, find: Callable[[str], list[str]]) -> list[tuple[str, str]]:
    """Return what the product's code has more of, each with its file. What only moves between files is not gained."""
    files = [file for file in change.files if language_of(file.path) and not is_test(file.path)]
    counts = {file.path: Counter(find(without_tests(file.new))) for file in files}
    total = Counter[str]()
    for file in files:
        counts[file.path].subtract(find(without_tests(file.old)))
        total.update(counts[file.path])
    return [(path, found) for path, each in counts.items() for found in +each if total[found] > 0]
