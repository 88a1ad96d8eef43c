"""Finds the user's tsc, as a program that a sandbox can start. Its own launcher would start a second process."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.sandbox.base import Runtime
from edgecoder.sandbox.readable import SYSTEM_LIBRARIES, outermost

_ARGUMENTS = ("--pretty", "false", "--project")
_SHELL_LAUNCHER = re.compile(rb'"\$basedir/([^"\n]+)/bin/tsc"')  # pnpm's
# Go maps its heap in large steps, and starts threads by the number of cores.
_NATIVE_RESERVE_MB = 768
_NATIVE_ENV = {"GOMAXPROCS": "2"}


def find_tsc(node: Runtime) -> Runtime:
    """Its entry point is a tsconfig.json. Raises MissingError."""
    found = shutil.which("tsc")
    if found is None:
        raise MissingError("tsc is not on the PATH. To install it: npm install --global typescript")
    for package in _packages(Path(found)):
        # From version 7 the compiler is a native program, in a package of its own.
        if not (package / "lib/lib.es5.d.ts").exists():
            for modules in (package / "node_modules", package.parent):
                for program in sorted(modules.glob("@typescript/typescript-*/lib/tsc")):
                    real = program.resolve()
                    readable = outermost([*SYSTEM_LIBRARIES, str(real.parent)])
                    return Runtime(str(real), _ARGUMENTS, _NATIVE_ENV, readable, reserve_mb=_NATIVE_RESERVE_MB)
        elif (script := package / "lib/tsc.js").exists():
            readable = outermost([*node.readable, str(package / "lib"), str(package / "package.json")])
            flags = ("--max-old-space-size={memory_mb}", "--v8-pool-size=2", str(script), *_ARGUMENTS)
            return replace(node, flags=flags, readable=readable)
    raise MissingError(f"{found} does not lead to the typescript package. Put that package's bin folder on the PATH")


def _packages(command: Path) -> Iterator[Path]:
    """Yield the folders that may be the typescript package."""
    real = command.resolve()
    yield real.parent.parent
    try:
        with real.open("rb") as file:
            launcher = _SHELL_LAUNCHER.search(file.read(8192))
    except OSError:
        return
    if launcher:
        yield (real.parent / launcher[1].decode(errors="replace")).resolve()
