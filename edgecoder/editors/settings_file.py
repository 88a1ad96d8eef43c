"""Merges our settings into an editor's files, without losing anything that is there."""

import codecs
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.files import read_stream, replace_after_backup
from edgecoder.editors.changes import dotted, plain
from edgecoder.editors.formats import BY_SUFFIX, Format

_MAX_BYTES = 2_000_000
_BY_HAND = "run this without --write and copy the settings in"


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    wanted: Any

    @property
    def format(self) -> Format:
        """A variable may name a file with any ending, and then it is JSON."""
        return BY_SUFFIX.get(self.path.suffix, BY_SUFFIX[".json"])

    @property
    def text(self) -> str:
        return self.format.dump(plain(self.wanted))


@dataclass(frozen=True)
class WriteOutcome:
    changed: bool
    backup: Path | None
    replaced: list[str]  # settings that had another value


def write_all(files: list[SettingsFile]) -> list[WriteOutcome]:
    """Nothing is written unless every file can be merged."""
    merged = [_merged(file) for file in files]
    return [
        WriteOutcome(False, None, []) if data is None else WriteOutcome(True, _save(file.path, data), replaced)
        for file, (data, replaced) in zip(files, merged, strict=True)
    ]


def _merged(file: SettingsFile) -> tuple[bytes | None, list[str]]:
    try:
        with file.path.open("rb") as stream:
            old = stream.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        old = b""
    except OSError as error:
        raise InputError(f"Cannot read {file.path}: {error.strerror}. Mend that, or {_BY_HAND}.") from None
    if len(old) > _MAX_BYTES:
        raise InputError(f"{file.path} is over {_MAX_BYTES / 1e6:g} MB, so nothing was written. Instead, {_BY_HAND}.")
    text = read_stream(io.BytesIO(old), str(file.path), _MAX_BYTES)
    try:
        text, changes = file.format.merge(text, file.wanted)
    except ValueError as error:
        raise InputError(
            f"Cannot merge into {file.path}: {error}. Nothing was written. Mend the file, or {_BY_HAND}."
        ) from None
    if not changes:
        return None, []
    if file.path.exists() and not os.access(file.path, os.W_OK):
        raise InputError(f"{file.path} is read-only, so nothing was written. Make it writable, or {_BY_HAND}.")
    text = text.replace("\n", "\r\n" if b"\r\n" in old else "\n")
    data = text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
    return data, [dotted(change.place) for change in changes if change.replaces]


def _save(path: Path, data: bytes) -> Path | None:
    try:
        return replace_after_backup(path, data)
    except OSError as error:
        raise MissingError(
            f"Cannot write {path}: {error.strerror}. It is as it was. Mend that and run this again, or {_BY_HAND}."
        ) from None
