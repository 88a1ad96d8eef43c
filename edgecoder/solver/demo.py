"""Removes what a model adds to show its answer off, and keeps what sets the answer up or makes it a program."""

import re

from edgecoder.languages.solvable import COMMENT, SOLVABLE
from edgecoder.languages.syntax import Piece
from edgecoder.solver.parsed_task import ParsedTask

# A model may borrow another language's habits, such as `print(...)` in JavaScript.
_TEST_TOOLS = {name for language in SOLVABLE.values() for name in language.solve.test_modules}
_DEMO_NAMES = _TEST_TOOLS.union(*(language.solve.demo_names for language in SOLVABLE.values()))
_PROGRAM = re.compile(
    r"\b(?:program(?!ming|mer)|s[ck]ript|command.line|(?:cli|argv|argparse|stdin|standard input|executable)\b|__main__"
    r"|require\.main|(?:when|if) (?:it is |the file is )?(?:run|executed)\b)",
    re.I,
)
# Such as `count.n = 0` or `show.register(...)`.
_ADDS_TO = re.compile(rf"(?:\s*{COMMENT}.*\n)*\s*([\w$]+)\.[\w$.]+(?: ?=(?!=)|\()")


def asks_for_program(parsed: ParsedTask) -> bool:
    """Then printing and reading input at the top level may be part of the answer."""
    return "main" in parsed.targets or (not parsed.wording.stub and bool(_PROGRAM.search(parsed.task.text)))


def without_demo(pieces: list[Piece], parsed: ParsedTask) -> list[Piece]:
    targets, is_program = set(parsed.targets), asks_for_program(parsed)
    definitions = [piece for piece in pieces if piece.kind == "definition"]
    tests = {name for piece in definitions for name in piece.binds if name.lower().startswith("test")} - targets
    tests -= {name for piece in definitions if not piece.binds & tests for name in piece.uses}
    needed = targets.union(*(piece.uses for piece in definitions if not piece.binds & tests))
    state = {name for piece in pieces if piece.kind == "statement" for name in piece.binds} & needed
    reach_answer, reach_state, reach_output = (_reaching(names, definitions) for names in (targets, state, _DEMO_NAMES))
    last_definition = max((at for at, piece in enumerate(pieces) if piece.kind == "definition"), default=-1)
    # What a demonstration sets up below the last definition, such as `stack = Stack()`.
    scratch = {name for piece in pieces[last_definition + 1 :] for name in piece.binds} - needed
    test_names = tests | _TEST_TOOLS

    def is_demo(piece: Piece, at: int) -> bool:
        if piece.kind != "statement":
            return bool(piece.binds & test_names or piece.uses & _TEST_TOOLS)
        if piece.uses & test_names or ("assert" in piece.uses and not piece.is_main):
            return True
        adds_to = _ADDS_TO.match(piece.text)
        if is_program or piece.is_main or piece.exports or (adds_to and adds_to[1] in targets):
            return False
        if piece.uses & _DEMO_NAMES:
            return True
        tries_it = bool(piece.uses & reach_answer)
        has_result = bool(piece.binds or piece.uses & reach_output or piece.uses & scratch)
        if at < last_definition or (piece.uses & reach_state and not (tries_it and has_result)):
            return False  # such as `register("+", add)`
        return tries_it or bool(piece.uses & scratch) or not all(map(_is_constant, piece.binds))

    kept: list[Piece] = []
    for at, piece in reversed(list(enumerate(pieces))):
        if piece.binds & needed or not is_demo(piece, at):
            needed |= piece.uses - piece.binds
            kept.append(piece)
    return kept[::-1]


def _is_constant(name: str) -> bool:
    return name.isupper() or name.startswith("__")


def _reaching(names: set[str], definitions: list[Piece]) -> set[str]:
    """Return the names, and every definition that uses one of them, however indirectly."""
    users: dict[str, list[str]] = {}
    for piece in definitions:
        for used in piece.uses:
            users.setdefault(used, []).extend(piece.binds)
    found, waiting = set(names), list(names)
    while waiting:
        new = set(users.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
