"""Hands answers and checks, with their types erased, to JavaScript's gate, check reader and harness."""

from collections.abc import Iterator

from edgecoder.core.errors import InputError
from edgecoder.languages.checks import CheckSuite, TestSource, broken_test
from edgecoder.languages.javascript import checks, gate, modules, syntax
from edgecoder.languages.objection import Level, Objection
from edgecoder.languages.syntax import BadSyntax
from edgecoder.languages.typescript.commonjs import loadable
from edgecoder.languages.typescript.erasure import Erased, erase
from edgecoder.languages.wording import Wording


def objections(code: str, level: Level, packages: frozenset[str]) -> Iterator[Objection]:
    erased = erase(code)
    # As with a missing package, the model is asked to do without, unless the task itself calls for it.
    for found in erased.unsupported:
        yield Objection("refused", f"line {found.line}: {found}", found.line, missing=found.written)
    yield from gate.objections(erased.code, level, packages)


def as_javascript(code: str) -> str:
    """Raises BadSyntax."""
    erased = erase(code)
    if erased.unsupported:
        raise BadSyntax(str(erased.unsupported[0]), erased.unsupported[0].line)
    return loadable(erased.code)


def script_name(code: str) -> str:
    return syntax.script_name(as_javascript(code))


def missing_import(name: str, code: str) -> str | None:
    return f'import * as {name} from "node:{name}";' if modules.is_forgotten_module(name, code) else None


def read_suite(sources: list[TestSource], wording: Wording) -> CheckSuite:
    # One source may use what another imports.
    used = {name for source in sources for name in _erased(source, set()).used}
    return checks.read_suite([TestSource(source.name, _erased(source, used).code) for source in sources], wording)


def _erased(source: TestSource, used: set[str]) -> Erased:
    try:
        erased = erase(source.text, used)
    except BadSyntax as error:
        raise broken_test(f"{source.name}, {error}. Mend it, or name the language if it is not TypeScript.") from None
    if erased.unsupported:
        found = erased.unsupported[0]
        raise InputError(f"In {source.name}, line {found.line}: {found}.")
    return erased
