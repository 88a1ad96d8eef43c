"""Ignored files that the user asked to bring into the copy. The tests see them; a model and a commit never do."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from edgecoder.core.errors import InputError
from edgecoder.repo.workspace.snapshot import MOST_BYTES, MOST_FILES, Snapshot

_MOST_READ = 5_000_000
_SHORTEST_HIDDEN = 8
# A runner quotes a file by the line, as a string with its line breaks escaped, or one field at a time.
_BREAKS = (
    re.compile(r"""(\\[nrt'"]|[\n\r\t'"`=]|^(?:E +| *)[+-] +|^[E>] +|(?:Error|Exception): )""", re.M),
    re.compile(r"""(\\[nrt'"]|[\n\r\t'"`=,;|<>]|: )"""),
)


@dataclass(frozen=True)
class Brought:
    sizes: dict[str, int] = field(default_factory=dict)
    pieces: frozenset[str] = frozenset()  # the lines and values that they hold

    def hidden_in(self, text: str) -> str:
        """A failure's text goes to a model, and may quote these files."""
        for breaks in _BREAKS if self.pieces else ():
            text = "".join("[ignored file]" if part.strip() in self.pieces else part for part in breaks.split(text))
        return text


def bring(paths: Iterable[str], snapshot: Snapshot, folder: str) -> Brought:
    """Copy the paths into the snapshot's folder, but not into its list of files. Raises InputError."""
    files: dict[str, Path] = {}
    for given in paths:
        for path, file in _files_under(_within(given, folder, snapshot), snapshot):
            files[path] = file
            if len(files) > MOST_FILES:
                raise InputError(f"{given} has over {MOST_FILES:,} files. Bring only what the tests need.")
    sizes = {path: file.stat().st_size for path, file in files.items()}
    if sum(sizes.values()) > MOST_BYTES:
        raise InputError("The files to bring are over 2 GB. Bring only what the tests need.")
    for path in files:
        target = snapshot.folder / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(files[path], target)
        except OSError as error:
            raise InputError(f"{path} cannot be brought: {error.strerror}.") from None
    # The tests can quote the user's other private files just as well.
    private = sizes | {path: snapshot.sizes[path] for path in snapshot.private}
    pieces, room = set[str](), _MOST_READ
    for path in sorted(private, key=private.__getitem__):
        if (room := room - private[path]) >= 0:
            text = (snapshot.folder / path).read_text(encoding="utf-8-sig", errors="replace")
            parts = (part.strip() for breaks in _BREAKS for part in breaks.split(text))
            pieces.update(part for part in parts if len(part) >= _SHORTEST_HIDDEN)
    return Brought(sizes, frozenset(pieces))


def _within(given: str, folder: str, snapshot: Snapshot) -> Path:
    """The path itself may be a link, as to data on another disk."""
    asked = Path(os.path.abspath(os.path.join(folder, given)))
    full, root = asked.parent.resolve() / asked.name, snapshot.git.root
    if not full.is_relative_to(root) or full == root or ".git" in full.relative_to(root).parts:
        raise InputError(f"{given} is not one of the repository's files or folders, so --bring cannot take it.")
    if not full.exists():
        raise InputError(f"{given} does not exist. Give --bring an ignored file or folder, such as tests/data.")
    return full.relative_to(root)


def _files_under(path: Path, snapshot: Snapshot) -> Iterator[tuple[str, Path]]:
    """Yield the regular files that the copy lacks. No link below the path is followed."""
    source, target = snapshot.git.root / path, snapshot.folder / path
    if target.is_symlink() and str(path) not in snapshot.uncommitted:
        target.unlink()
    found = [source] if source.is_file() else []
    for parent, folders, names in os.walk(source):
        folders[:] = [name for name in folders if name != ".git"]
        found += [file for file in map(Path(parent).joinpath, names) if file.is_file() and not file.is_symlink()]
    for file in found:
        name = str(file.relative_to(snapshot.git.root))
        copy = snapshot.folder / name
        if not os.path.lexists(copy) and copy.resolve() == copy:
            yield name, file
