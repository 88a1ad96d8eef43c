"""A second fence, and quick feedback for the model. The sandbox is the boundary, not this."""

from edgecoder.core.task import Language
from edgecoder.sandbox.gate import javascript, python
from edgecoder.sandbox.gate.objection import Level, Objection
from edgecoder.sandbox.syntax import BadSyntax

__all__ = ["Level", "Objection", "check"]


def check(code: str, language: Language, level: Level, packages: frozenset[str] = frozenset()) -> Objection | None:
    """The first objection. `packages` are the installed ones beyond the standard library."""
    try:
        if language == "python":
            found = list(python.objections(code, level, packages))
        else:
            found = list(javascript.objections(code, level))
    except BadSyntax as error:
        return Objection("syntax_error", str(error), error.line)
    return min(found, key=lambda objection: (objection.missing is not None, objection.line), default=None)
