"""Runs a Rust project's tests with cargo."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import MissingError
from edgecoder.languages.rust import inline_tests, installation
from edgecoder.languages.rust.installation import settings_in, table, text_in
from edgecoder.languages.rust.results import DOC_TEST, CargoLog
from edgecoder.languages.toolchain import (
    Checkout,
    ProjectTool,
    RepoFiles,
    ReportedTest,
    SuiteRequest,
    Toolchain,
    through_probes,
)
from edgecoder.sandbox.base import Run

_MOST_FILTERS = 200
_STEERING_KEYS = ("test", "doctest", "harness", "autotests", "dev-dependencies", "profile", "patch", "replace")
_MODULE_FOR_TESTS = r"#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod {};"


@dataclass(frozen=True, kw_only=True)
class CargoToolchain(Toolchain):
    workspace: str  # its folder in the repository
    scope: tuple[str, ...]  # the flags that choose all of the project's packages
    edition: str

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        command = self.checkout.test_command or shlex.join(["cargo", "test", *self.scope, *self._narrowing(request)])
        return through_probes(command, request, {})

    def _narrowing(self, request: SuiteRequest) -> list[str]:
        """Choose by name, and not by package, which would change the features and so build everything again."""
        tests = request.tests if len(request.tests) <= _MOST_FILTERS else []
        docs = {os.path.basename(test.partition("::")[0]) for test in tests if DOC_TEST in test}
        names = {test.partition("::")[2] for test in tests if DOC_TEST not in test}
        if tests:
            return [*([] if docs and names else ["--doc" if docs else "--tests"]), "--", *sorted(names | docs)]
        hanging = sorted({test.partition("::")[2] for test in request.left_out if DOC_TEST not in test} - {""})
        return ["--", *(f"--skip={name}" for name in hanging)] if hanging else []

    def usual_test_command(self, files: RepoFiles) -> str:
        return self.checkout.test_command or shlex.join(["cargo", "test", *self.scope])

    def arguments_for(self, tool: ProjectTool) -> list[str]:
        return [f"--edition={self.edition}"] if tool.gate == "format" else list(self.scope)

    def environment(self, copy: Path, probes: Path) -> dict[str, str]:
        # Line tables are enough for a backtrace, and far quicker to link than full debug information.
        tracing = {"CARGO_PROFILE_DEV_DEBUG": "1", "RUST_BACKTRACE": "1", "RUST_LIB_BACKTRACE": "0"}
        return {"CARGO_NET_OFFLINE": "true", "RUSTC_WRAPPER": "", **tracing}

    def is_support(self, path: str, files: RepoFiles) -> bool | None:
        """A module is the product's unless only tests compile it. Data is support if only tests in modules name it."""
        if not path.endswith(".rs"):
            name = os.path.basename(path)
            texts = [text for each in files.paths if each.endswith(".rs") and f'{name}"' in (text := files.text(each))]
            return True if texts and all(f'{name}"' not in inline_tests.grafted(text, "") for text in texts) else None
        if re.search(r"^#!\[cfg\(test\)\]", files.text(path), re.M):
            return True
        module = Path(path.removesuffix("/mod.rs").removesuffix(".rs"))
        for each in (module, *module.parents[:-1]):
            parents = (f"{each.parent}.rs", *(str(each.parent / name) for name in ("mod.rs", "lib.rs", "main.rs")))
            if any(re.search(_MODULE_FOR_TESTS.format(re.escape(each.name)), files.text(p)) for p in parents):
                return True
        return any(str(folder / ".cargo-checksum.json") in files.paths for folder in module.parents)  # it is vendored

    def runner_part(self, path: str, text: str) -> str:
        if os.path.basename(path) != "Cargo.toml":
            return text
        manifest = settings_in(text)
        tables = {name: table(manifest, name) for name in ("package", "lib")} | {"": manifest}
        found = {f"{name}.{key}": each[key] for name, each in tables.items() for key in _STEERING_KEYS if key in each}
        return json.dumps(found, sort_keys=True, default=str)

    def shipped_part(self, path: str, old: bytes, new: bytes) -> bytes:
        was, now = (self.runner_part(path, data.decode(errors="replace")) for data in (old, new))
        return new if was == now else old

    def read_log(self, log: str, files: RepoFiles) -> Iterable[ReportedTest]:
        return CargoLog(files, self.workspace).read(log)

    def may_have_run_unreported(self, run: Run) -> bool:
        return bool(self.checkout.test_command)


async def find_toolchain(checkout: Checkout) -> Toolchain:
    programs = installation.find_programs(checkout)
    folders = [Path(checkout.project), *Path(checkout.project).parents]
    manifests: dict[Path, dict[str, Any]] = {
        folder: settings_in(text_in(checkout.snapshot / folder / "Cargo.toml"))
        for folder in folders
        if str(folder / "Cargo.toml") in checkout.paths
    }
    if not manifests and not checkout.test_command:
        raise MissingError("There is no Cargo.toml here. Name the crate's folder with --repo, or give --test-cmd.")
    own = manifests.get(folders[0], {})
    root = next((folder for folder, manifest in manifests.items() if "workspace" in manifest), folders[0])
    shared = table(table(manifests.get(root, {}), "workspace"), "package")
    editions = (table(own, "package").get("edition"), shared.get("edition"), "2021")
    lock = str(root / "Cargo.lock")
    cache, downloads = installation.cargo_cache()
    above = installation.harmless_settings_above(checkout.snapshot)
    return CargoToolchain(
        checkout=checkout,
        executable=str(programs / "cargo"),
        readable=(str(programs), str(programs.parent / "lib"), "/usr/include", *downloads, *above),
        tool_folders=(str(programs),),
        borrowed=() if lock in checkout.paths else (lock,),
        cache=cache,
        workspace="" if root == Path() else str(root),
        scope=("--workspace",) if "workspace" in own else (),
        edition=next(each for each in editions if isinstance(each, str)),
    )
