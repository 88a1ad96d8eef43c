"""The gate refuses risky code before it runs, which gives the model quick feedback. The sandbox is the boundary."""

from edgecoder.languages.names import LanguageName
from edgecoder.languages.objection import Level, Objection
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.syntax import BadSyntax


def check(
    code: str,
    language: LanguageName,
    level: Level,
    packages: frozenset[str] = frozenset(),
    mocked: frozenset[str] = frozenset(),
) -> Objection | None:
    """Return the first objection. `packages` are the installed ones beyond the standard library.

    `mocked` are the reasons that do not apply, because the checks mock what they are about.
    """
    try:
        found = [
            each for each in SOLVABLE[language].solve.objections(code, level, packages) if each.reason not in mocked
        ]
    except BadSyntax as error:
        return Objection("syntax_error", str(error), error.line)
    return min(found, key=lambda objection: (objection.missing is not None, objection.line), default=None)
