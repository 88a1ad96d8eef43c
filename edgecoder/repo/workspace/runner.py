"""Runs a command on the copy, in the sandbox, and keeps its whole output for the ledger."""

import asyncio
import os
import re
import shlex
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from edgecoder.core.config import RepoConfig
from edgecoder.core.events import Emit, Logged
from edgecoder.core.files import remove
from edgecoder.languages.registry import LANGUAGES
from edgecoder.languages.toolchain import Toolchain
from edgecoder.repo.workspace.brought import Brought
from edgecoder.repo.workspace.build_cache import BuildCache, CacheUser
from edgecoder.repo.workspace.snapshot import Snapshot
from edgecoder.repo.workspace.tree import Overlay, Tree
from edgecoder.sandbox.base import Limits, Run, environment
from edgecoder.sandbox.process import finish
from edgecoder.sandbox.project import SYSTEM_PATH, CallerWatch, Command, ProjectSandbox

_COLOUR = re.compile(r"\x1b\[[\d;]{0,40}m")
_SPARE_DISK_MB = 2048
_MOST_PROCESSES = 256
_MOST_OUTPUT = 10_000_000
_MOST_REPORTED = 300_000_000


@dataclass
class CommandRunner:
    sandbox: ProjectSandbox
    snapshot: Snapshot
    toolchain: Toolchain
    probe_source: Path | None
    project: str  # the folder in which commands run, within the repository
    config: RepoConfig
    emit: Emit
    brought: Brought

    def __post_init__(self) -> None:
        self.area = self.snapshot.folder.parent / "area"
        self.area.mkdir()
        self.reports = self.area / "reports"
        self.tree = Tree(self.snapshot.folder, self.area / "copy")
        self.probes = self.snapshot.folder.parent / "probes"
        self.probes.mkdir()
        for probe in self.probe_source.iterdir() if self.probe_source else ():
            if not probe.name.startswith("__"):
                (self.probes / probe.name).write_bytes(probe.read_bytes())
                (self.probes / probe.name).chmod(0o755)
        for location in self.toolchain.lent:
            (self.probes / os.path.basename(location)).symlink_to(location)
        for name, path in self.toolchain.aliases.items():
            (self.probes / name).symlink_to(self.tree.folder / path)
        self._stale = list(filter(self.toolchain.is_stale, [*self.snapshot.sizes, *self.brought.sizes]))
        self._cache = None
        if layout := self.toolchain.cache:
            shelf = self.snapshot.folder.parent / "caches"
            self._cache = BuildCache(layout, self.area / "cache", shelf, may_share=not self.withheld)

    @property
    def withheld(self) -> list[str]:
        """The files in the copy that no model may see. They are taken out while its command runs."""
        return [*self.brought.sizes, *self.snapshot.private]

    async def run(
        self,
        label: str,
        words: Sequence[str],
        overlay: Overlay,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        seconds: float | None = None,
        user: CacheUser = "gates",
    ) -> Run:
        await self.prepare(overlay, user)
        return await self.execute(label, self.command(words, env, stdin), seconds)

    async def prepare(self, overlay: Overlay, user: CacheUser) -> None:
        """Put the copy back with these files laid over it, and remove all else that a run has left."""
        await finish(asyncio.to_thread(self._prepare, overlay, user))

    def command(self, words: Sequence[str], env: Mapping[str, str] | None = None, stdin: bytes = b"") -> Command:
        temporary, copy = self.area / "tmp", self.tree.folder
        path = [str(copy / self.project / folder) for folder in self.toolchain.project_tool_folders]
        path += [*self.toolchain.tool_folders, *SYSTEM_PATH]
        common = {name: value for each in LANGUAGES.values() for name, value in each.repo.environment.items()}
        known = environment(str(temporary), common | self.toolchain.environment(copy, self.probes))
        known |= {"PATH": os.pathsep.join(path), "LANG": "C.UTF-8"}
        known |= self._cache.environment if self._cache else {}
        readable = (*self.toolchain.readable, str(self.probes))
        return Command(words, copy / self.project, known | dict(env or {}), self.area, temporary, readable, stdin)

    async def execute(
        self, label: str, command: Command, seconds: float | None = None, also_watch: CallerWatch | None = None
    ) -> Run:
        disk_mb = _SPARE_DISK_MB + (sum([*self.snapshot.sizes.values(), *self.brought.sizes.values()]) >> 20)
        disk_mb += self.toolchain.cache.most_mb if self.toolchain.cache else 0
        seconds = seconds or self.config.suite_timeout
        limits = Limits(seconds, self.config.memory_mb, _MOST_PROCESSES, disk_mb, _MOST_OUTPUT)
        run = await self.sandbox.run(command, limits, also_watch)
        output = self.relative(run.stdout + run.stderr)
        self.emit(Logged(label, self.relative(shlex.join(command.words)), output, run.exit_code, run.seconds))
        return replace(run, stderr=self.relative(run.stderr))

    def relative(self, text: str) -> str:
        """Make the copy's paths relative to the repository, which is also all that a peer should see.

        Colours are removed, since some projects force them on.
        """
        text = _COLOUR.sub("", text)
        copy = f"{self.tree.folder}/"
        for prefix in (f"file://{quote(copy)}", f"file://{copy}", copy):
            text = text.replace(prefix, "")
        return text.encode(errors="replace").decode()

    def from_project(self, path: str) -> str:
        """Write the path as an argument to a command, in a form that no tool can take for a flag."""
        return os.path.join(".", os.path.relpath(path, self.project or "."))

    def reported(self, pattern: str) -> list[str]:
        """Read the report files. The sandbox wrote them, so they may be links, pipes or endless."""
        texts, room = [], _MOST_REPORTED
        for path in [] if self.reports.is_symlink() else sorted(self.reports.glob(pattern)):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK) and (room := room - found.st_size) > 0:
                texts.append(path.read_text(encoding="utf-8", errors="replace"))
        return texts

    def _prepare(self, overlay: Overlay, user: CacheUser) -> None:
        self.area.chmod(0o700)
        kept = [self.tree.folder]
        if self._cache:
            self._cache.hand_to(user)
            self.tree.renew(self._cache.outdated_by(overlay, self.snapshot.sizes))
            kept.append(self._cache.folder)
        remove(*(path for path in self.area.iterdir() if path not in kept))
        self.reports.mkdir()
        Path(self.area, "tmp").mkdir()
        for name, text in self.toolchain.fences.items():
            Path(self.area, name).write_text(text, encoding="utf-8")
        stale = dict.fromkeys([*self._stale, *filter(self.toolchain.is_stale, overlay)])
        self.tree.prepare({**overlay, **stale})
