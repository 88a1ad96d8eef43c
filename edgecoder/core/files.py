"""Reads users' files, replaces files whole or not at all, and removes what programs left."""

import errno
import io
import itertools
import json
import os
import secrets
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from edgecoder.core.errors import InputError

# The folder is read-only, or the file is another user's, or is mounted by itself, as in a container.
_CANNOT_RENAME = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


class NewerFormat(InputError):
    pass


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {limit / 1e6:g} MB. Pass only the part that matters.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    if "\0" in text:
        raise InputError(f"{name} holds NUL bytes, so it is not plain text. Save it as UTF-8 and try again.")
    return text


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def replace_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Leave the file whole, old or new. Links to it and its access are kept; `mode` is for a new file."""
    try:
        if _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        elif path.exists() and path.stat().st_nlink > 1:
            _overwrite(path, data)
        else:
            try:
                _rename_into_place(Path(os.path.realpath(path)), data, mode, like=path if path.exists() else None)
            except OSError as error:
                if error.errno not in _CANNOT_RENAME or not path.exists():
                    raise
                _overwrite(path, data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a finished file once it is on disk. Otherwise a power cut could leave its name on a part of it."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(target)


def back_up(path: Path, ending: str = "bak") -> Path:
    """Copy the file to a name beside it that is not in use."""
    names = (path.with_name(f"{path.name}.{ending}{number or ''}") for number in itertools.count())
    backup = next(name for name in names if not os.path.lexists(name))
    _rename_into_place(backup, path.read_bytes(), 0o600, like=path)
    return backup


def replace_after_backup(path: Path, data: bytes) -> Path | None:
    """Return the backup, if there was a file. A new file is private. A failure leaves nothing behind."""
    Path(os.path.realpath(path)).parent.mkdir(parents=True, exist_ok=True)
    backup = back_up(path) if path.exists() else None
    try:
        replace_file(path, data, 0o600)
    except OSError:
        if backup and backup.read_bytes() == path.read_bytes():
            backup.unlink()
        raise
    return backup


def _is_stream(path: Path) -> bool:
    """A name such as /dev/stdout or /dev/fd/3 means the open file, even if that is a regular one."""
    is_descriptor = os.path.realpath(path.parent) in ("/dev", os.path.realpath("/dev/fd"))
    return path.exists() and (is_descriptor or not path.is_file())


def _rename_into_place(target: Path, data: bytes, mode: int, like: Path | None) -> None:
    draft = target.with_name(f".edgecoder-{secrets.token_hex(8)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if like else mode), "wb") as stream:
            if like:
                status = like.stat()
                for owner in (-1, status.st_uid):
                    with suppress(OSError):  # only root can give a file away
                        os.chown(draft, owner, status.st_gid)
                shutil.copystat(like, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
    with suppress(OSError):  # not every file system can sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _overwrite(path: Path, data: bytes) -> None:
    """Nothing is freed until the new bytes are in, so there is room to put the old ones back."""
    with path.open("r+b", buffering=0) as file:
        old, written = file.readall(), 0
        try:
            while written < len(data):
                written += os.pwrite(file.fileno(), data[written:], written)
            os.fsync(file.fileno())
        except BaseException:
            os.pwrite(file.fileno(), old[:written], 0)
            file.truncate(len(old))
            raise
        file.truncate(len(data))


def write_private(path: Path, text: str) -> None:
    """Replace the file whole. A new one has mode 0600."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, text.encode(), 0o600)


def write_state(path: Path, version: int, state: dict[str, Any]) -> None:
    write_private(path, json.dumps({"format": version, **state}, indent=1) + "\n")


def read_state(path: Path, version: int) -> dict[str, Any]:
    """Raises ValueError if the file is damaged."""
    state = json.loads(path.read_text(encoding="utf-8-sig"))
    if not isinstance(state, dict) or not isinstance(state.get("format"), int):
        raise ValueError("it names no format")
    if state["format"] > version:
        raise NewerFormat(f"{path} was written by a newer EdgeCoder (format {state['format']}). Upgrade.")
    return state


def remove(*paths: str | Path) -> None:
    """Delete the paths. shutil.rmtree fails on folders that are locked, or nested past the recursion limit."""
    folders = [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]
    for path in set(paths) - set(folders):
        Path(path).unlink(missing_ok=True)
    if folders:
        environment = {"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])}
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, "--", *folders], env=environment, capture_output=True, check=False)
