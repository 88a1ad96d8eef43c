"""Reads users' files, writes state so that a crash loses nothing, and removes what programs left."""

import io
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

from edgecoder.core.errors import InputError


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


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step, with mode 0600."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def write_state(path: Path, version: int, state: dict[str, Any]) -> None:
    write_private(path, json.dumps({"format": version, **state}, indent=1) + "\n")


def read_state(path: Path, version: int) -> dict[str, Any]:
    """Raises ValueError if the file is damaged."""
    state = json.loads(path.read_text(encoding="utf-8-sig"))
    if not isinstance(state, dict) or not isinstance(state.get("format"), int):
        raise ValueError("it names no format")
    if state["format"] > version:
        raise InputError(f"{path} was written by a newer EdgeCoder (format {state['format']}). Upgrade.")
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
