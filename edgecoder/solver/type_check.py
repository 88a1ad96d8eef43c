"""Runs a language's type checker on an answer, in the sandbox."""

import asyncio

from edgecoder.languages.interface import TypeChecker
from edgecoder.sandbox.base import Limits, Program, Run, Sandbox
from edgecoder.sandbox.choose import Sandboxes, for_tool

# A compiler needs more than the limits that are set for answers.
_LIMITS = Limits(seconds=30, memory_mb=1024)


async def type_errors(checker: TypeChecker, sandboxes: Sandboxes, sandbox: Sandbox, code: str, task: str) -> str | None:
    """`sandbox` is the one that runs the answers. Raises MissingError if the types cannot be checked."""
    tool = for_tool(sandbox, await asyncio.to_thread(checker.find, sandbox.runtime))

    async def run(program: Program) -> Run:
        async with sandboxes.turn:
            return await tool.run(program, _LIMITS)

    return await checker.errors(code, task, run)
