"""Mends the slips in an answer that a program can mend, so that no attempt is spent on them."""

import re
from dataclasses import replace

from edgecoder.languages.names import LanguageName
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.syntax import BadSyntax, Piece
from edgecoder.solver.demo import without_demo
from edgecoder.solver.outline import defined, outline, undefined
from edgecoder.solver.parsed_task import ParsedTask


def mend(code: str, parsed: ParsedTask, keeps_demo: bool = False) -> str:
    try:
        pieces = outline(code, parsed.task.language)
        if parsed.targets:
            pieces = pieces if keeps_demo else without_demo(pieces, parsed)
            pieces = _with_stub_parts(_with_right_name(pieces, parsed), parsed)
        pieces = _with_imports(pieces, parsed)
        mended = "".join(p.text if p.text.endswith("\n") or not p.text else p.text + "\n" for p in pieces)
        outline(mended, parsed.task.language)
    except BadSyntax:
        return code
    return mended.lstrip("\n") or code


def _with_stub_parts(pieces: list[Piece], parsed: ParsedTask) -> list[Piece]:
    """The answer is the whole stub, filled in. A model often gives only the function."""
    written = defined(pieces)
    pieces = [piece for piece in pieces if not (piece.empty and piece.binds <= written)]
    if parsed.wording.stub is None:
        return pieces
    present = {piece.text.strip() for piece in pieces}
    above: list[Piece] = []
    below: list[Piece] = []
    side = above
    for piece in parsed.wording.stub.pieces:
        if piece.empty:
            side = below
        elif piece.text.strip() not in present and not (piece.binds and piece.binds <= written):
            side.append(piece)
    if above and pieces and not pieces[0].text.startswith("\n"):
        pieces[0] = replace(pieces[0], text="\n" + pieces[0].text)
    return [*above, *pieces, *below]


def _with_right_name(pieces: list[Piece], parsed: ParsedTask) -> list[Piece]:
    provided = defined([*pieces, *(parsed.wording.stub.pieces if parsed.wording.stub else ())])
    absent = [name for name in parsed.targets if name not in provided]
    functions = [piece for piece in pieces if piece.kind == "definition" and not piece.empty]
    if len(absent) != 1 or len(functions) != 1 or functions[0].binds & set(parsed.targets):
        return pieces
    if any(absent[0] in piece.uses for piece in pieces):
        return pieces  # the new name would capture a call to something else
    old = re.escape(min(functions[0].binds))
    name = re.compile(
        rf"(?<![\w$.]){old}(?=\s*\(|<)|(?<=const ){old}\b|(?<=class ){old}\b|(?<=exports = ){old}\b"
        rf"|(?<={{ ){old}(?= }})"
    )
    return [replace(piece, text=name.sub(absent[0], piece.text)) for piece in pieces if not piece.empty]


def _with_imports(pieces: list[Piece], parsed: ParsedTask) -> list[Piece]:
    code = "".join(piece.text for piece in pieces)
    names = sorted(undefined(pieces) - set(parsed.targets))
    lines = [line for name in names if (line := parsed.language.solve.missing_import(name, code))]
    if not lines:
        return pieces
    after = max((at + 1 for at, piece in enumerate(pieces) if piece.comes_first), default=0)
    gap = "" if pieces[after].kind == "import" else "\n"
    return [*pieces[:after], Piece("import", "\n".join(lines) + "\n" + gap, frozenset(), frozenset()), *pieces[after:]]


def joined(codes: list[str], language: LanguageName) -> str:
    """Join several files into one, with each import once at the top, and the last definition of each name."""
    try:
        pieces = [piece for code in codes for piece in outline(code, language)]
    except BadSyntax:
        return "\n\n".join(codes)
    last = {piece.binds: piece for piece in pieces if piece.kind == "definition"}
    imports = {piece.text.strip(): piece for piece in pieces if piece.kind == "import"}
    rest = [p.text.strip("\n") for p in pieces if p.kind == "statement" or last.get(p.binds) is p]
    first = "\n".join(sorted(imports, key=lambda line: not imports[line].comes_first))
    return "\n\n".join(filter(None, [first, *rest])) + "\n"


def fingerprint(code: str, language: LanguageName) -> str:
    """Return a text that is equal for code that differs only in comments and layout."""
    try:
        return SOLVABLE[language].solve.fingerprint(code)
    except (BadSyntax, RecursionError):
        return code
