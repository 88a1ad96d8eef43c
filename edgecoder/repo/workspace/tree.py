"""The copy that the sandbox may write in. Before each run it is put back, and a candidate's files are laid over it."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.files import remove

# Each path's new content, or None for a file that is deleted.
Overlay = Mapping[str, bytes | None]


class Escapes(EdgeCoderError):
    pass


def lay(folder: Path, overlay: Overlay) -> None:
    """Keeps a file's mode, even if it moves. Raises Escapes rather than write outside, or through a link."""
    programs: dict[str | bytes, int] = {}  # the modes of those that are deleted, by name and by content
    for path, data in sorted(overlay.items(), key=lambda each: each[1] is not None):  # a file may become a folder
        target, parts = folder / path, PurePosixPath(path).parts
        if {"..", ".git"} & {part.lower() for part in parts} or path.startswith("/") or target.resolve() != target:
            raise Escapes(f"{path} leads outside the copy, or through a link, so it was not written.")
        mode = target.stat().st_mode if target.is_file() else None
        if data is None and mode and mode & stat.S_IXUSR:
            programs |= {target.name: mode, target.read_bytes(): mode}
        if os.path.lexists(target):
            remove(target)  # it may be read-only
        if data is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
            target.chmod(mode or programs.get(data) or programs.get(target.name) or 0o644)


def _stamp(found: os.stat_result) -> tuple[int, ...]:
    """Return what shows that a file is untouched. No program can forge its change time."""
    if stat.S_ISDIR(found.st_mode):
        return (found.st_mode,)
    return found.st_mode, found.st_ino, found.st_size, found.st_ctime_ns


class Tree:
    def __init__(self, original: Path, folder: Path) -> None:
        self.folder = folder
        self._original = original
        self._paths = [
            os.path.relpath(os.path.join(parent, name), original)
            for parent, folders, files in os.walk(original)
            for name in (*folders, *files)
        ]
        self._stamps: dict[str, tuple[int, ...]] = {}

    def prepare(self, overlay: Overlay) -> None:
        if self.folder.is_symlink() or not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK):
            remove(self.folder)
        self.folder.mkdir(exist_ok=True)
        intact: set[str] = set()
        remove(*self._strays(intact))
        for path in self._paths:
            if path not in intact:
                old, new = f"{self._original}/{path}", f"{self.folder}/{path}"
                if os.path.isdir(old) and not os.path.islink(old):
                    os.mkdir(new)
                else:
                    shutil.copy(old, new, follow_symlinks=False)
                self._stamps[path] = _stamp(os.lstat(new))
        lay(self.folder, overlay)
        self.renew(overlay)

    def renew(self, paths: Iterable[str]) -> None:
        """Have these files written again before the next run, which gives them a new time."""
        for path in paths:
            self._stamps.pop(path, None)

    def altered(self, paths: list[str]) -> list[str]:
        """Return the paths that the last run changed."""
        return [
            path
            for path in paths
            if path in self._stamps
            and not (os.path.lexists(self.folder / path) and _stamp(os.lstat(self.folder / path)) == self._stamps[path])
        ]

    def added(self) -> list[str]:
        """Return the outermost paths that the original lacks. A folder's ends with a slash."""
        known, found, waiting = set(self._paths), [], [""]
        while waiting:
            for path in self.entries(waiting.pop()):
                if path.removesuffix("/") not in known:
                    found.append(path)
                elif path.endswith("/"):
                    waiting.append(path)
        return found

    def entries(self, folder: str) -> list[str]:
        """List a folder, whose path is empty or ends with a slash. No link is followed."""
        try:
            found = [] if self.folder.is_symlink() else list(os.scandir(self.folder / folder))
        except OSError:
            return []
        return [folder + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "") for entry in found]

    def _strays(self, intact: set[str]) -> Iterator[str]:
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            for entry in list(os.scandir(self.folder / prefix)):
                path = prefix + entry.name
                if _stamp(entry.stat(follow_symlinks=False)) != self._stamps.get(path):
                    yield entry.path
                    continue
                intact.add(path)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{path}/")
