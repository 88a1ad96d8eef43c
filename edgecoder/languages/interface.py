"""What a language must provide. Each language's `__init__.py` fills this in, and mypy names what is left out.

A "pattern" is the source of a regular expression. Where a language has no such thing, it gives an empty one.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import tree_sitter

from edgecoder.languages.checks import CheckSuite, TestSource
from edgecoder.languages.examples import ExampleChecks
from edgecoder.languages.names import NAMES, LanguageName
from edgecoder.languages.objection import Level, Objection
from edgecoder.languages.syntax import Piece
from edgecoder.languages.wording import Wording
from edgecoder.sandbox.base import Interpreter


@dataclass(frozen=True, kw_only=True)
class SolveSupport:
    """What `solve` needs to write one file and check it. A function that parses code may raise BadSyntax."""

    # Reading a task or a chat message.
    telltale: str  # a pattern that shows an untagged message to be in this language, and not in the default
    assertion: str  # a pattern for the start of an assertion
    test_start: str  # a pattern for the start of a test function
    stub_ending: str  # added to a stub that stops after a function's header, so that it parses
    stub_opening: Callable[[str], str]  # cuts a stub at the point where the model should go on
    read_suite: Callable[[list[TestSource], Wording], CheckSuite]  # turns the user's tests into checks
    examples: type[ExampleChecks]  # turns the task's examples into tests

    # Reading and mending a model's answer.
    outline: Callable[[str], list[Piece]]  # splits code into its top-level statements
    fingerprint: Callable[[str], str]  # is equal for code that differs only in comments and layout
    demo_starts: tuple[str, ...]  # stop sequences, at which a model turns from the answer to showing it off
    demo_names: frozenset[str]  # a top-level statement that uses one of these is a demonstration
    test_modules: frozenset[str]  # whatever imports or uses one of these is the model's own test
    missing_import: Callable[[str, str], str | None]  # gives the import for a name that the given code forgot

    # Running it.
    objections: Callable[[str, Level, frozenset[str]], Iterable[Objection]]  # the gate: code, level, packages
    interpreter: Interpreter
    script_name: Callable[[str], str]  # names the file in which the given code runs as a program
    harness: tuple[Path, ...]  # the program that runs the checks; the first file is its entry point
    for_harness: Callable[[str], str]  # turns an answer into the form that the harness loads
    lacks_module: str  # ends the sentence "The tests need numpy, ..."
    uncollected_tests: str | None  # the complaint if the harness finds fewer tests than were read; None allows it


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    name: LanguageName  # also the tag of the code fences that we write
    fence_tags: tuple[str, ...]  # what models also call it, beyond its name and aliases
    family_endings: str  # a pattern for its file endings, and those of dialects that we do not read
    grammar: tree_sitter.Language
    comment: str  # starts a line comment
    function_keyword: str
    variable_keywords: str  # a pattern
    block_end: str  # the line that closes a function or a class, with the line break before it
    solve: SolveSupport

    @property
    def title(self) -> str:
        return NAMES[self.name].title
