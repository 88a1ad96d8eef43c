"""llama.cpp's Linux wheel needs libgomp, which a machine with no compiler may lack and only root can install."""

import ctypes
import os
import sys
from importlib.metadata import files
from pathlib import Path

_LIBRARY = "libgomp.so.1"


def environment_with_openmp(folder: Path) -> dict[str, str]:
    """Return an environment that has libgomp. If the system lacks it, pykdtree's copy is linked into `folder`."""
    env = dict(os.environ)
    if sys.platform == "linux" and not _system_has_it():
        spare = next((file for file in files("pykdtree") or () if file.name.startswith("libgomp")), None)
        if spare:
            (folder / _LIBRARY).symlink_to(str(spare.locate()))
            env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [env.get("LD_LIBRARY_PATH"), str(folder)]))
    return env


def _system_has_it() -> bool:
    try:
        ctypes.CDLL(_LIBRARY)
    except OSError:
        return False
    return True
