"""Links a project's installed packages into the copy, such that the repository's own packages lead to the copy."""

import json
import os
from pathlib import Path
from typing import Any

from edgecoder.languages.toolchain import Checkout


def link_packages(checkout: Checkout) -> list[str]:
    """Returns the `node_modules` folders that the links lead to."""
    root, installed = checkout.root, []
    folders = [os.path.dirname(path) for path in checkout.paths if os.path.basename(path) == "package.json"]
    manifests = {folder: _manifest(checkout.snapshot / folder) for folder in folders}
    by_name = {str(manifests[folder].get("name")): folder for folder in sorted(folders, key=len, reverse=True)}
    local = {name for manifest in manifests.values() for name in _local_dependencies(manifest)}
    for folder in folders:
        modules, links = root / folder / "node_modules", checkout.snapshot / folder / "node_modules"
        if not modules.is_dir() or os.path.lexists(links):
            continue
        installed.append(str(modules))
        # The scripts that pnpm puts in .bin find their programs in .pnpm.
        for package in [*modules.glob("[!@.]*"), *modules.glob("@*/*"), *modules.glob(".bin"), *modules.glob(".pnpm")]:
            name, real = str(package.relative_to(modules)), package.resolve()
            within = real.relative_to(root) if real.is_relative_to(root) else None
            is_link = "node_modules" not in (within or real).parts[-3:]
            # It may be linked to another checkout, or be a copy made when it was installed.
            own = by_name.get(name) if is_link or name in local else None
            if is_link and within and (own is None or (checkout.snapshot / within).is_dir()):
                own = str(within)
            link = links / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(package if own is None else os.path.relpath(checkout.snapshot / own, link.parent))
    return installed


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "package.json").read_bytes())
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _local_dependencies(manifest: dict[str, Any]) -> list[str]:
    lists = [each for key, each in manifest.items() if key.lower().endswith("dependencies") and isinstance(each, dict)]
    starts = ("file:", "link:", "workspace:", "portal:", ".")
    return [name for each in lists for name, wanted in each.items() if str(wanted).startswith(starts)]
