"""Finds the user's Rust, and the part of Cargo's home that builds a project offline. Nothing is run to do so."""

import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from edgecoder.core.errors import MissingError
from edgecoder.languages.toolchain import CacheLayout, Checkout

_DOWNLOADS = ("registry/index", "registry/cache", "git/db")  # cargo unpacks these into the job's own home
_SOURCE_KEYS = ("replace-with", "registry", "index", "directory", "local-registry")
_PASSWORD_IN_URL = r"://[^/\s]*@"
_MAY_BE_SECRET = re.compile(rf"token|secret|password|credential|\benv\b|{_PASSWORD_IN_URL}", re.I)
_CACHE_MB = 30_000


def settings_in(text: str) -> dict[str, Any]:
    """Cargo says what is wrong with a file that does not parse."""
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}


def table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    found = settings.get(name)
    return found if isinstance(found, dict) else {}


def text_in(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def find_programs(checkout: Checkout) -> Path:
    """Return the folder of the real cargo and rustc, and not of rustup's stand-ins for them."""
    found = shutil.which("cargo") or shutil.which("cargo", path=_cargo_home() / "bin")
    if not found:
        raise MissingError("This is a Rust project, but `cargo` is not on the node's PATH. Install Rust, or add it.")
    programs = Path(found).resolve().parent
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    if not (programs / "rustup").exists() or not (rustup / "toolchains").is_dir():
        return programs
    settings = settings_in(text_in(rustup / "settings.toml"))
    wanted = os.environ.get("RUSTUP_TOOLCHAIN") or _chosen_by(checkout, settings) or settings.get("default_toolchain")
    installed = {each.name: each for each in sorted((rustup / "toolchains").iterdir())}
    # The host's name follows the channel's. A date does too, but makes another channel.
    names = (name for name in installed if re.fullmatch(rf"{re.escape(str(wanted))}(?:-\D.*)?", name))
    if name := next(names, None):
        return (installed[name] / "bin").resolve()
    raise MissingError(
        f"This project needs Rust {wanted}, which is not installed. Run `rustup toolchain install` in its folder."
        if wanted
        else "rustup has no default toolchain. Run `rustup default stable`."
    )


def _chosen_by(checkout: Checkout, rustup: dict[str, Any]) -> str | None:
    """The nearest choice wins, as it does for rustup."""
    for folder in (Path(checkout.project), *Path(checkout.project).parents):
        if override := table(rustup, "overrides").get(str(checkout.root / folder)):
            return str(override)
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            text = text_in(checkout.snapshot / folder / name).strip() if str(folder / name) in checkout.paths else ""
            channel = table(settings_in(text), "toolchain").get("channel")
            if channel or re.fullmatch(r"[\w.-]+", text):
                return str(channel or text)
    return None


def cargo_cache() -> tuple[CacheLayout, list[str]]:
    """Return a home for cargo that has the user's downloads and mirrors but no credentials, and what it must read."""
    home = _cargo_home()
    links = {f"home/{name}": str((home / name).resolve()) for name in _DOWNLOADS if (home / name).is_dir()}
    settings = settings_in(text_in(home / "config") or text_in(home / "config.toml"))
    kept = {
        kind: {name: _location(table(table(settings, kind), name), home) for name in table(settings, kind)}
        for kind in ("source", "registries")
    }
    folders = [each[key] for each in kept["source"].values() for key in ("directory", "local-registry") if key in each]
    variables = {"CARGO_HOME": "home", "CARGO_TARGET_DIR": "target", "CARGO_BUILD_BUILD_DIR": "target"}
    layout = CacheLayout(variables, links, {"home/config.toml": tomlkit.dumps(kept)}, _CACHE_MB, goes_by_time=True)
    return layout, [*links.values(), *folders]


def _location(source: dict[str, Any], home: Path) -> dict[str, str]:
    kept = {key: str(source[key]) for key in _SOURCE_KEYS if key in source}
    kept = {key: value for key, value in kept.items() if not re.search(_PASSWORD_IN_URL, value)}
    return kept | {key: str(home.parent / kept[key]) for key in ("directory", "local-registry") if key in kept}


def harmless_settings_above(folder: Path) -> list[str]:
    """Cargo stops at settings above the copy that it can see but not read, as it can in the native sandbox."""
    files = (parent / ".cargo" / name for parent in folder.parents for name in ("config", "config.toml"))
    return [str(file) for file in files if os.path.isfile(file) and not _MAY_BE_SECRET.search(text_in(file))]


def _cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute()
