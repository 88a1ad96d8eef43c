"""Works out the few paths that a sandboxed interpreter must be able to read."""

import os
from collections.abc import Iterable
from pathlib import Path

SYSTEM_LIBRARIES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/nix/store"),
    *("/usr/share/zoneinfo", "/usr/share/icu"),
)


def needed_by(executable: str, prefix: str, *more: str) -> tuple[str, ...]:
    # Never the whole prefix: it may be the home folder.
    libraries = [*SYSTEM_LIBRARIES, f"{prefix}/lib", f"{prefix}/lib64", f"{prefix}/share/zoneinfo"]
    if Path(prefix).parent.name == "Versions" and Path(prefix).parent.parent.suffix == ".framework":
        libraries.append(prefix)  # a macOS framework keeps its library and its real program outside `lib`
    return outermost([*libraries, *more, *_links(executable)])


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Return the paths that exist, without those that lie inside another."""
    kept: dict[tuple[str, ...], str] = {}
    for path in sorted(set(filter(os.path.exists, paths)), key=len):
        parts = Path(path).parts
        if not any(parts[:length] in kept for length in range(1, len(parts) + 1)):
            kept[parts] = path
    return tuple(kept.values())


def _links(path: str) -> list[str]:
    """Return every step from a symbolic link to its file."""
    if not os.path.islink(path):
        return [path]
    return [path, *_links(os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path))))]
