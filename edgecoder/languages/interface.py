"""What a language must provide. Start at `Language`, at the end. Each language's folder fills it in.

A "pattern" is the source of a regular expression. Where a language has no such thing, it gives an empty one.
A member has a default only if a language can do without it, so mypy names whatever else is left out.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter
from tree_sitter import Node

from edgecoder.languages.calls import CallSyntax
from edgecoder.languages.checks import CheckSuite, TestSource
from edgecoder.languages.examples import ExampleChecks
from edgecoder.languages.names import RepoLanguageName
from edgecoder.languages.objection import Level, Objection
from edgecoder.languages.syntax import Piece
from edgecoder.languages.toolchain import Checkout, ProjectTool, Toolchain
from edgecoder.languages.wording import Wording
from edgecoder.sandbox.base import Interpreter, Program, Run, Runtime

RunTool = Callable[[Program], Awaitable[Run]]  # runs a tool on these files, in a sandbox


@dataclass(frozen=True, kw_only=True)
class TypeChecker:
    """A tool that the user may have installed. Both functions raise MissingError if it cannot give a verdict."""

    find: Callable[[Runtime], Runtime]  # is given the language's interpreter
    errors: Callable[[str, str, RunTool], Awaitable[str | None]]  # describes an answer's errors, given the task's text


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
    is_required: bool  # whether `doctor` fails, and not only warns, when no sandbox can run it
    script_name: Callable[[str], str]  # names the file in which the given code runs as a program
    harness: tuple[Path, ...]  # the program that runs the checks; the first file is its entry point
    for_harness: Callable[[str], str]  # turns an answer into the form that the harness loads
    lacks_module: str  # ends the sentence "The tests need numpy, ..."
    calls: CallSyntax  # for comparing answers on inputs beyond the checks
    type_checker: TypeChecker | None = None  # an answer that passes the checks must then pass this too


@dataclass(frozen=True, kw_only=True)
class Outlining:
    """How to find a file's functions and statements. The strings are the grammar's names for types of node."""

    functions: Collection[str]
    declarations: Collection[str]  # the functions that have a name of their own
    classes: Collection[str] = ()
    holders: Mapping[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # nodes that name or decorate a function, and the fields that may hold it
    wrappers: Collection[str] = ()  # nodes that stand for their only child
    containers: Collection[str] = ()  # statements inside which definitions count as top-level
    bodies: Collection[str]  # nodes at which the head of a compound statement ends
    other_statements: Collection[str] = ()  # statements whose type does not end in "_statement"
    untraced: Collection[str] = ()  # statements that coverage does not report
    strings: Collection[str]
    name_noise: str = ""  # a pattern for what is dropped from a function's name, such as `module.exports.`
    full_name: Callable[[Node, str], str] = lambda node, name: name  # adds what the node belongs to, as in Cart.total
    body_start: Callable[[Node, Node], int]  # gives the first line of real code, from a function and its body
    constructor: str = ""  # the name of the method that sets an object up
    test_call: str = ""  # a pattern for the callee, where a test is a call such as `it(...)` and not a named function
    after_decorators: str = ""  # a pattern for the line that follows a function's decorators
    main_guards: tuple[str, ...] = ()  # the starts of a final block, above which a new function must go
    import_statement: str  # a pattern for a statement that only imports
    importing_line: str = ""  # a looser pattern, for a line that has an import in it


@dataclass(frozen=True, kw_only=True)
class Editing:
    """How the workflow asks a model for code and fits it into a file. It also needs `Toolchain.test_opening`."""

    gap: str  # the blank lines between top-level definitions
    function_stops: tuple[str, ...]  # stop sequences for the end of a function; "{indent}" is its indentation
    trivial_line: str  # a pattern for a line with nothing in it to get wrong
    builtin_names: Collection[str]  # the names that code may use without defining them
    known_imports: Mapping[str, str]  # for each name, the import that is added when a model forgets it
    method_frames: tuple[tuple[str, str], ...]  # text to put before and after a lone method, so that it parses
    docstring_span: Callable[[list[str]], range]  # finds the docstring among the lines above a function's body
    refit: Callable[[list[str], str], str]  # gives a new function the decorators or `export` of the old one's lines
    drops_exports: Callable[[str, str], bool]  # tells whether a file's old text has exports that the new one lacks
    exported: Callable[[str, str, str, str], str]  # exports a new function: its code and name, the file's text and path

    # Tests that a model writes.
    test_folder: str  # for a project that has no tests yet
    test_name: Callable[[str, str, list[str]], str]  # names a file, from a stem, the code's path and the other tests
    demo_line: str  # a pattern for a top-level statement that runs the tests or prints, and is dropped


@dataclass(frozen=True, kw_only=True)
class LoadingProbe:
    """A probe that reports broken files and absent imports. gates/loading.py runs it."""

    file: str
    imports: Callable[[Node, str, Collection[str]], Iterable[tuple[str, str]]]  # gives each (module, name) of a file
    needs_compiler: Callable[[Node, str], bool]  # excuses the probe's complaint about a file that is compiled first


@dataclass(frozen=True, kw_only=True)
class InlineTests:
    """For a language whose tests lie in the files of the code that they test. Each function is given a file's text."""

    lines: Callable[[str], list[range]]  # those of the code that is only for tests
    alone: Callable[[str], str]  # makes a file of the tests alone, in which to compare two versions of them
    grafted: Callable[[str, str], str]  # gives the first version with the second's tests in place of its own


@dataclass(frozen=True, kw_only=True)
class RepoSupport:
    """What `fix`, `review` and `ask` need. All that depends on one project's installation is in its Toolchain."""

    outlining: Outlining
    workflow: Editing | None = None  # without it, `fix` leaves these files to the agent

    # Recognising a project and its files.
    project_markers: tuple[str, ...]  # files that make their folder a project
    commands: str  # a pattern for a test command that shows the project to be in this language
    test_files: str = ""  # a pattern for the paths of its tests, if the usual names would take in other code
    inline_tests: InlineTests | None = None
    test_setup: str = ""  # a pattern for the paths of code that decides which tests run, which a fix may not change
    dependency_lists: str  # a pattern for the names of files that list the project's packages
    generated_folders: tuple[str, ...] = ()  # left out of the copy, unless git tracks them
    install_markers: tuple[str, ...] = ()  # files whose folder is left out in the same way
    declares_encoding: bool = False  # whether a file can name its encoding in a comment

    # Telling the tests' support from the code under test.
    references: Callable[[Node, str], set[str]]  # the names of all that the file at this path may load
    names_for: Callable[[str, Collection[str]], set[str]]  # the names by which `references` gives this path
    test_libraries: str = ""  # a pattern for those names that only tests have a use for
    runner_settings: str  # a pattern for the paths of files, other than code, that steer a runner or the interpreter

    # Running the tests, and reading their failures.
    find_toolchain: Callable[[Checkout], Awaitable[Toolchain]]  # raises MissingError or InputError
    probes: Path | None = None  # a folder of helper programs, which is copied into the sandbox
    has_coverage: bool = True  # whether any of its runners says which lines ran
    covers_by_process: bool = True  # whether coverage is known only for a whole process, and not for each test
    innermost_frame_last: bool = False  # the order of its tracebacks
    no_module: str = ""  # a pattern for the error about a missing module, with the module as its only group
    no_name: tuple[str, ...] = ()  # patterns for a missing function, with the groups `name`, and `module` or `owner`
    imported_name: str = ""  # a pattern whose group is a name that a test imports from the module "<stem>"
    standard_modules: Collection[str] = ()  # a missing module that is spelt almost like one of these is a typing error
    environment: Mapping[str, str] = field(
        default_factory=dict
    )  # set for every project's commands, since tests may start another language's program
    chance: str = ""  # a pattern for code whose result may differ from run to run
    install_advice: str  # what the user should do about a missing package

    # The gates.
    tools: tuple[ProjectTool, ...] = ()  # for each gate, the first that the project configures is used
    settings_files: tuple[str, ...] = ()  # files that hold the settings of several tools
    loading: LoadingProbe | None = None  # without it, `Toolchain.build_command` or the grammar checks the syntax
    signature_frame: str  # makes code that parses from a parameter list, which goes at "{}"
    unwritten: str  # a pattern for a statement that stands in for a function's body
    may_be_empty: Callable[[Node], bool] = lambda function: False  # tells whether a function is meant to have no body
    steering: str = ""  # a pattern for the ways in which code can detect, end or steer a test run

    @property
    def editing(self) -> Editing:
        """For the workflow's own code, which is given only files that it can edit."""
        assert self.workflow
        return self.workflow


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """A language of repository jobs."""

    name: RepoLanguageName  # also the tag of the code fences that we write
    title: str
    fence_tags: tuple[str, ...] = ()  # what models also call it, beyond its name and endings
    endings: tuple[str, ...]  # of its files in a repository, without the dot
    family_endings: str  # a pattern for its file endings, and those of dialects that we do not read
    grammar: tree_sitter.Language
    dialects: Mapping[str, tree_sitter.Language] = field(default_factory=dict)  # endings with a grammar of their own
    comment: str  # starts a line comment
    function_keyword: str
    variable_keywords: str = ""  # a pattern
    block_end: str = ""  # the line that closes a function or a class, with the line break before it
    repo: RepoSupport

    def goes_with(self, other: "Language | None") -> bool:
        """Tell whether one toolchain runs both, so that their files can load each other."""
        return other is not None and other.repo.find_toolchain is self.repo.find_toolchain


@dataclass(frozen=True, kw_only=True, eq=False)
class SolveLanguage(Language):
    """A language in which `solve` can also write and check a single file."""

    solve: SolveSupport
