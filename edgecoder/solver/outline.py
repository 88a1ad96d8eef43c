"""Code as a list of top-level pieces."""

from edgecoder.languages.names import LanguageName
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.syntax import BadSyntax, Piece


def outline(code: str, language: LanguageName) -> list[Piece]:
    """Raises BadSyntax."""
    return SOLVABLE[language].solve.outline(code)


def outline_if_valid(code: str, language: LanguageName) -> list[Piece] | None:
    try:
        return outline(code, language)
    except BadSyntax:
        return None


def defined(pieces: list[Piece]) -> set[str]:
    return {name for piece in pieces if not piece.empty for name in piece.binds}


def undefined(pieces: list[Piece]) -> set[str]:
    """Return the names that are used and not defined, builtins included."""
    return {name for piece in pieces for name in piece.uses} - defined(pieces)
