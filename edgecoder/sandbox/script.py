"""One program through the gate and the sandbox, with no checks."""

from typing import Literal

from edgecoder.core.events import Emit
from edgecoder.core.task import Language
from edgecoder.sandbox import gate
from edgecoder.sandbox.base import Program, Run
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.sandbox.syntax import parse_javascript


async def run_script(
    sandboxes: Sandboxes,
    code: str,
    language: Language,
    level: gate.Level | Literal["off"],
    python: str | None,
    emit: Emit,
) -> Run:
    sandbox = await sandboxes.choose(language, python, emit)
    objection = gate.check(code, language, "standard" if level == "off" else level, sandbox.runtime.packages)
    if objection and (level != "off" or objection.outcome == "syntax_error"):
        return Run(objection.outcome, sandbox.name, None, "", f"{objection.message}\n", 0.0)
    entry = "main.py"
    if language == "javascript":
        is_module = any(
            node.type in ("import_statement", "export_statement") for node in parse_javascript(code).children
        )
        entry = "main.mjs" if is_module else "main.cjs"
    return await sandbox.run(Program({entry: code}, entry), sandboxes.limits)
