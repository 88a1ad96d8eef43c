"""Runs a model's shell command on the copy, in the sandbox, and reads back the files that it changed."""

from dataclasses import dataclass

from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.read_back import read_back
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.project import system_shell


@dataclass(frozen=True)
class ShellRun:
    output: str
    ending: str
    files: Index


async def run_shell(workspace: Workspace, files: Index, command: str, seconds: float) -> ShellRun:
    runner = workspace.runner
    overlay = {**files.overlay, **dict.fromkeys(workspace.runner.withheld)}
    seconds = min(seconds, runner.config.suite_timeout)
    words = [system_shell(), "-c", f"exec 2>&1; {command}"]
    env = {"CI": "true", "NO_COLOR": "1"}
    run = await runner.run("the agent's command", words, overlay, env, seconds=seconds, user="agent")
    after, dropped = await read_back(workspace, files)
    ending = ". ".join(filter(None, [_ending(run, seconds), dropped]))
    return ShellRun(runner.relative(run.stdout) + run.stderr, ending, after)


def _ending(run: Run, seconds: float) -> str:
    if run.outcome == "timeout":
        return f"It was stopped after {seconds:.0f} seconds"
    if run.exit_code is None or run.outcome not in ("ok", "error"):
        return f"It was stopped by the sandbox: {run.outcome.replace('_', ' ')}"
    return f"Exit status {run.exit_code}"
