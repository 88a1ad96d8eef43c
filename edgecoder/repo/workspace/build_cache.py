"""Keeps what a compiler has built from one run to the next.

The agent's commands have a cache of their own, so that nothing that they leave can decide a gate's run. Each cache is
moved to the same place for its run, since compilers record paths, and the other is then out of the sandbox's reach.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from edgecoder.core.files import remove
from edgecoder.languages.registry import language_of
from edgecoder.languages.toolchain import CacheLayout
from edgecoder.repo.workspace.tree import Overlay

CacheUser = Literal["gates", "agent"]


class BuildCache:
    def __init__(self, layout: CacheLayout, folder: Path, shelf: Path, may_share: bool) -> None:
        """`may_share` says that the gates build nothing that the agent may not see."""
        self.folder = folder
        self._layout, self._shelf, self._may_share = layout, shelf, may_share
        self._user: CacheUser | None = None
        self._data: dict[CacheUser | None, Overlay] = {}  # the changed files other than code, at each one's last run
        shelf.mkdir()

    @property
    def environment(self) -> dict[str, str]:
        return {name: str(self.folder / part) for name, part in self._layout.variables.items()}

    def hand_to(self, user: CacheUser) -> None:
        if self._user and self.folder.is_dir() and not self.folder.is_symlink():
            self.folder.chmod(0o700)
            self.folder.rename(self._shelf / self._user)
        remove(self.folder)
        self._user = user
        if (self._shelf / user).exists():
            (self._shelf / user).rename(self.folder)
            return
        if user == "agent" and self._may_share:
            try:
                shutil.copytree(self._shelf / "gates", self.folder, symlinks=True)
                return
            except OSError:  # half a cache could pass for a whole one
                remove(self.folder)
        self._furnish()

    def outdated_by(self, overlay: Overlay, paths: Iterable[str]) -> list[str]:
        """Return the files that need a new time. A changed file has one already.

        A macro or a build script can read a file without the compiler's knowing, so a change to data renews all code.
        """
        data = {path: content for path, content in overlay.items() if not language_of(path)}
        is_same = data == self._data.get(self._user, self._data.get("gates", {}))
        self._data[self._user] = data
        return [] if is_same or not self._layout.goes_by_time else list(filter(language_of, paths))

    def _furnish(self) -> None:
        self.folder.mkdir()
        for name in (*self._layout.links, *self._layout.files):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, target in self._layout.links.items():
            (self.folder / name).symlink_to(target)
        for name, text in self._layout.files.items():
            (self.folder / name).write_text(text, encoding="utf-8")
