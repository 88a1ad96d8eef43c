"""Finds an agent's program, and the few paths that it needs to read. Nothing of the agent's is run to learn them."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from edgecoder.sandbox.readable import needed_by

_INTERPRETER = re.compile(r"python[\d.]*|node|(?:ba|da|z)?sh|perl|ruby")
_ASSIGNMENT = re.compile(r"\w+=")


@dataclass(frozen=True)
class InstalledProgram:
    path: str  # as it was found
    words: tuple[str, ...]  # that start it. They name its own interpreter, since the project's is first on the PATH
    readable: tuple[str, ...]


def find_program(name: str, search_path: str) -> InstalledProgram | None:
    if (found := shutil.which(name, path=search_path)) is None:
        return None
    file = Path(found).resolve()
    prefix, interpreter = file.parent.parent, _interpreter_of(file, search_path)
    if (prefix / "pyvenv.cfg").is_file() and interpreter:
        # With -E, a project's own `yaml.py` or `requests/` is not imported in place of the agent's.
        python = str(prefix / "bin/python")
        own = (str(file.parent), str(prefix / "pyvenv.cfg"), str(prefix / "lib"))
        return InstalledProgram(found, (python, "-E", str(file)), (*own, *_needed_by(python)))
    # A package's dependencies may lie anywhere in the outermost node_modules.
    packages = next((folder for folder in reversed(file.parents) if folder.name == "node_modules"), None)
    if interpreter and packages:
        real = os.path.realpath(interpreter)
        return InstalledProgram(found, (real, str(file)), (str(packages), *_needed_by(real)))
    return InstalledProgram(found, (str(file),), (str(packages or file), *(_needed_by(interpreter or "/bin/sh"))))


def _interpreter_of(file: Path, search_path: str) -> str | None:
    try:
        with file.open("rb") as stream:
            line = os.fsdecode(stream.readline(1000))
    except OSError:
        return None
    words = line[2:].split() if line.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        return shutil.which(next((word for word in words[1:] if word[0] != "-"), ""), path=search_path)
    return words[0] if words else None


def _needed_by(interpreter: str) -> tuple[str, ...]:
    real = Path(interpreter).resolve()
    return needed_by(interpreter, str(real.parent.parent), str(real), "/usr/share/nodejs")


def with_users_home(command: str) -> str:
    """The agent has another home folder, so `~` is expanded here, where it names the program or its script."""
    start = rf"^\s*(?:\w+=\S*\s+)*(?:(?:{_INTERPRETER.pattern})\s+)?(?=~/)"
    found = re.match(start, command)
    return f"{found[0]}{shlex.quote(str(Path.home()))}{command[found.end() + 1 :]}" if found else command


def needed_by_command(command: str, search_path: str) -> tuple[dict[str, InstalledProgram], tuple[str, ...]]:
    """Return the program that a shell command starts with, by its name, and what else the command must read.

    An interpreter is the project's own, and only its script is added. No other word opens any path.
    """
    try:
        words = [word for word in shlex.split(command) if not _ASSIGNMENT.match(word)]
    except ValueError:  # the shell will say what is wrong, or it is a here-document
        words = command.split()
    first, *rest = words or [""]
    scripts: tuple[str, ...] = ()
    if _INTERPRETER.fullmatch(os.path.basename(first)):
        script = next((word for word in rest if not word.startswith("-")), "")
        scripts = (script,) if os.path.isabs(script) and os.path.isfile(script) else ()
        if not os.path.isabs(first):
            return {}, scripts
        return {}, (*scripts, *_needed_by(first), *_venv_of(first))
    if ("/" in first and not os.path.isabs(first)) or (program := find_program(first, search_path)) is None:
        return {}, ()
    return ({}, (first, *program.readable)) if "/" in first else ({first: program}, program.readable)


def _venv_of(python: str) -> list[str]:
    prefix = Path(python).parent.parent
    return [str(prefix / part) for part in ("bin", "lib", "pyvenv.cfg")] if (prefix / "pyvenv.cfg").is_file() else []
