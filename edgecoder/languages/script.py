"""Runs one program through the gate and the sandbox, with no checks."""

from typing import Literal

from edgecoder.core.events import Emit
from edgecoder.languages import gate
from edgecoder.languages.names import LanguageName
from edgecoder.languages.objection import Level
from edgecoder.languages.solvable import SOLVABLE, interpreter_for
from edgecoder.languages.syntax import BadSyntax
from edgecoder.sandbox.base import Program, Run
from edgecoder.sandbox.choose import Sandboxes


async def run_script(
    sandboxes: Sandboxes,
    code: str,
    language: LanguageName,
    level: Level | Literal["off"],
    python: str | None,
    emit: Emit,
) -> Run:
    sandbox = await sandboxes.choose(interpreter_for(language), python, emit)
    objection = gate.check(code, language, "standard" if level == "off" else level, sandbox.runtime.packages)
    if objection and (level != "off" or objection.outcome == "syntax_error"):
        return Run(objection.outcome, sandbox.name, None, "", f"{objection.message}\n", 0.0)
    support = SOLVABLE[language].solve
    try:
        entry, runnable = support.script_name(code), support.for_harness(code)
    except BadSyntax as error:
        return Run("syntax_error", sandbox.name, None, "", f"{error}\n", 0.0)
    return await sandbox.run(Program({entry: runnable}, entry), sandboxes.limits)
