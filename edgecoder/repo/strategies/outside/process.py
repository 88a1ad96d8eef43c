"""One round of an outside agent: its process in the sandbox, and the endpoint that lives as long as that does."""

import asyncio
import json
import os
import secrets
import shlex
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.core.pacing import cancel_all
from edgecoder.models.engines.base import DEFAULT_CONTEXT
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.outside.catalog import MODEL, RunValues
from edgecoder.repo.strategies.outside.installed import InstalledAgent
from edgecoder.repo.strategies.outside.models import AgentModels, ServeModels
from edgecoder.repo.strategies.outside.notes import NotesFolder
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.read_back import read_back
from edgecoder.repo.workspace.source import is_test
from edgecoder.repo.workspace.tree import lay
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.port import SandboxPort
from edgecoder.sandbox.process import Breach, finish
from edgecoder.sandbox.project import SYSTEM_PATH, Command

_LOOK_SECONDS = 0.3
_FILES_NAMED = 3
_GIT_SETTINGS = "[user]\nname = agent\nemail = agent@localhost\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
_START_GIT = "git init -q && git add -A -f && git commit -q --allow-empty -m 'The project before the task'"


@dataclass(frozen=True)
class RoundResult:
    run: Run
    files: Index
    dropped: str  # what was not read back, and why


@dataclass(frozen=True)
class AgentProcess:
    agent: InstalledAgent
    task: FixTask
    serve: ServeModels
    idle_seconds: float

    async def run(self, files: Index, text: str, models: AgentModels, seconds: float) -> RoundResult:
        """`text` is that of task.md."""
        workspace, runner = self.task.workspace, self.task.workspace.runner
        home = await self._lay_out(files)
        notes = NotesFolder(runner.area / "notes", text, self.task.status.text, self.task.context.text)
        with closing(notes), closing(runner.sandbox.open_port()) as port:
            window = models.offer.context if models.offer else DEFAULT_CONTEXT
            url, key = f"http://127.0.0.1:{port.number}", f"job-{secrets.token_hex(16)}"
            edit_format = "diff" if self.task.is_model_capable else "whole"  # a small model cannot keep to a diff
            values = RunValues(url, key, str(home), str(notes.folder), str(notes.task_file), window, edit_format)
            command = replace(self._command(values, notes, files, text), port=port)
            serving = asyncio.create_task(self._serve(port, key, models))
            try:
                run = await runner.execute(self.agent.name, command, seconds, lambda: self._watch(notes, models))
            finally:
                await finish(cancel_all([serving]))
                self.task.status.add(self.agent.name, *notes.new_lines("status"))
            await self.task.context.add(notes.new_lines("context"))
        return RoundResult(run, *await read_back(workspace, files, self.task.goal.text))

    async def _lay_out(self, files: Index) -> Path:
        """The agent's repository has one commit, from before its change, so that it can see that change or undo it."""
        runner, base = self.task.workspace.runner, self.task.base
        await runner.prepare({**base.overlay, **dict.fromkeys(runner.withheld)}, "agent")
        home = runner.area / "home"
        home.mkdir()
        (home / ".gitconfig").write_text(_GIT_SETTINGS, encoding="utf-8")
        start = replace(runner.command(["sh", "-c", _START_GIT], {"HOME": str(home)}), folder=runner.tree.folder)
        await runner.execute("a git repository for the agent", start)
        lay(runner.tree.folder, files.overlay)
        runner.tree.renew(files.overlay)
        return home

    def _command(self, values: RunValues, notes: NotesFolder, files: Index, text: str) -> Command:
        agent, recipe, runner = self.agent, self.agent.recipe, self.task.workspace.runner
        for name, content in values.fill(recipe.files).items():
            file = Path(values.home, name)
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(content), encoding="utf-8")
        words = [*agent.words, *map(str, values.fill(recipe.arguments))]
        if recipe.file_flag:
            words += [f"{recipe.file_flag}=./{path}" for path in self._files_to_edit(files)]
        env = {name: str(value) for name, value in values.fill(recipe.env).items()} | notes.env
        env |= {"OPENAI_BASE_URL": f"{values.url}/v1", "OPENAI_API_KEY": values.key, "OPENAI_MODEL": MODEL}
        env |= {"HOME": values.home, "TERM": "dumb"}
        command = runner.command(words, env, text.encode(errors="replace") if recipe.reads_stdin else b"")
        path = command.env["PATH"].removesuffix(os.pathsep.join(SYSTEM_PATH))
        path += os.pathsep.join([self._launchers(Path(values.home)), *SYSTEM_PATH])
        readable = (*command.readable, *agent.readable)
        return replace(command, folder=runner.tree.folder, env={**command.env, "PATH": path}, readable=readable)

    def _launchers(self, home: Path) -> str:
        """The folder that holds the user's program is not in the sandbox, since it holds other things too."""
        (folder := home / "bin").mkdir()
        for name, program in self.agent.on_path.items():
            (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(program.words)} "$@"\n'))
            (folder / name).chmod(0o755)
        return str(folder)

    def _files_to_edit(self, files: Index) -> list[str]:
        guesses = [each.place.path for each in self.task.suspects if not is_test(each.place.path)]
        named = [*self.task.goal.files, *files.overlay, *list(dict.fromkeys(guesses))[:_FILES_NAMED]]
        return [path for path in dict.fromkeys(named) if files.source(path)]

    async def _serve(self, port: SandboxPort, key: str, models: AgentModels) -> None:
        with await port.listener() as listener:
            await self.serve(listener, key, models)

    async def _watch(self, notes: NotesFolder, models: AgentModels) -> Breach:
        """Pass on what the agent adds to status.md, until there is a reason to stop it."""
        while not models.is_spent:
            await asyncio.sleep(_LOOK_SECONDS)
            if not self.task.status.is_full:
                self.task.status.add(self.agent.name, *notes.new_lines("status", has_ended=False))
            if models.idle_seconds > self.idle_seconds:
                return Breach("timeout", f"asked no model for {self.idle_seconds:g} s ([agents] idle_seconds)")
        return Breach("error", "used up the job's budget")
