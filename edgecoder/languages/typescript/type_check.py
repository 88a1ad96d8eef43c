"""Checks an answer's types with tsc, and sets aside the errors that are not the answer's fault."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.languages.interface import RunTool
from edgecoder.languages.javascript.checks import GLOBALS
from edgecoder.languages.syntax import BadSyntax
from edgecoder.languages.typescript.parsing import parse_typescript
from edgecoder.sandbox.base import Program
from edgecoder.sandbox.process import last_line

_ERROR = re.compile(r"^\S*solution\.ts\((\d+),\d+\): error TS(\d+): (.*)", re.M)
_FENCED = re.compile(r"^ *```\w*\n(.*?)^ *```", re.M | re.S)
_SUPPRESSION = re.compile(r"@ts-(?:ignore|nocheck|expect-error)")
_ERRORS_SHOWN = 3

_NO_MODULE = {2307, 2580, 2591, 2792, 2882}  # the gate has already refused all modules but Node's own
_NO_NAME = {2304, 2503, 2552, 2584}
_NODE_TYPES = {"NodeJS", "BufferEncoding", "BodyInit", "HeadersInit", "RequestInfo", "RequestInit", "ResponseInit"}
_NODE_NAMES = GLOBALS | _NODE_TYPES | {"fetch", "FormData", "BufferSource", "CryptoKey"}
_MODULE_STYLE = {1202, 1203, 2309}  # `import x = require()` and `export =`, which the eraser accepts
_BODY_MISSING = {2355, 2378, 2389, 2390, 2391, 2394, 7010}  # any stub has these
# What tsc infers from a value whose type it lacks, as in `new Set(lines)`.
_UNINFERRED = re.compile(r"\bunknown\b|'\{\}")


@dataclass(frozen=True)
class _Diagnostic:
    code: int
    message: str
    line: int = field(compare=False)

    @property
    def is_for_want_of_node_types(self) -> bool:
        name = self.message.partition("'")[2].partition("'")[0]
        return self.code in _NO_MODULE or (self.code in _NO_NAME and name in _NODE_NAMES)


async def type_errors(code: str, task: str, run: RunTool) -> str | None:
    """Describe the first errors, if there are any. Raises MissingError if tsc gives no verdict.

    The check is strict unless the answer uses Node's own API, whose types are absent, or the task's code is not strict.
    An answer with no errors costs one run.
    """
    # A model may not silence the checker, unless the task does.
    checked = _SUPPRESSION.sub(lambda comment: comment[0] if comment[0] in task else comment[0][1:], code)
    found = await _diagnose(checked, run, is_strict=True)
    if all(each.is_for_want_of_node_types for each in found):
        return None
    uses_node = any(each.is_for_want_of_node_types for each in found)
    given = _code_in(task)
    in_task = await _own_errors(given, run, is_strict=True) if given else set()
    in_task_anyhow = await _own_errors(given, run, is_strict=False) if in_task else set()
    if uses_node or in_task - in_task_anyhow:
        found = await _diagnose(checked, run, is_strict=False)
    errors = [
        each
        for each in found
        if not (each.is_for_want_of_node_types or (uses_node and _UNINFERRED.search(each.message)))
        and not (each in in_task_anyhow and _line(code, each) in task)
    ]
    shown = (f"line {e.line}: {e.message[:300]} (TS{e.code}, in: {_line(code, e)[:120]})" for e in errors)
    return "; ".join(list(shown)[:_ERRORS_SHOWN]) or None


def _line(code: str, found: _Diagnostic) -> str:
    return "".join(code.split("\n")[found.line - 1 : found.line]).strip().removesuffix("{").rstrip()


def _code_in(task: str) -> str:
    """Return the task if it is code, or else its fenced code."""
    for code in (task, f"{task}\n}}", "\n".join(_FENCED.findall(task))):
        try:
            parse_typescript(code)
        except BadSyntax:
            continue
        return code
    return ""


async def _own_errors(given: str, run: RunTool, is_strict: bool) -> set[_Diagnostic]:
    return {each for each in await _diagnose(given, run, is_strict) if each.code not in _BODY_MISSING}


@cache
def _globals() -> str:
    return (Path(__file__).parent / "harness/globals.d.ts").read_text(encoding="utf-8")


def _as_module(code: str) -> str:
    """In a module, the answer's names cannot clash with built-in ones. But only a script can add to `Array`."""
    extended = set(re.findall(r"^interface (\w+)", code, re.M)) & set(re.findall(r"\b(\w+)\.prototype\b", code))
    return code if extended & GLOBALS else f"{code}\nexport {{}};\n"


async def _diagnose(code: str, run: RunTool, is_strict: bool) -> list[_Diagnostic]:
    sources = {"solution.ts": _as_module(code), "globals.d.ts": _globals()}
    options = {"target": "esnext", "module": "esnext", "lib": ["esnext"], "types": [], "strict": is_strict}
    settings = {"files": list(sources), "compilerOptions": options | {"noEmit": True, "skipLibCheck": True}}
    ran = await run(Program(sources | {"tsconfig.json": json.dumps(settings)}, "tsconfig.json"))
    found = [_Diagnostic(int(number), text, int(line)) for line, number, text in _ERROR.findall(ran.stdout)]
    if ran.outcome != "ok" and not (found and ran.outcome == "error"):
        raise MissingError(f"tsc did not finish: {last_line(ran.stderr) or last_line(ran.stdout) or ran.outcome}")
    return [each for each in found if each.code not in _MODULE_STYLE]
