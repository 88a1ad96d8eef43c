"""Finds a JavaScript project's Node and packages, and runs its tests."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.languages.javascript import runners, v8_coverage
from edgecoder.languages.javascript.interpreter import find_node
from edgecoder.languages.toolchain import Checkout, Coverage, RepoFiles, Status, SuiteRequest, Toolchain
from edgecoder.sandbox.process import tool_output

_FIRST_NODE_WITH_TIMEOUT = (20, 11)


@dataclass(frozen=True, kw_only=True)
class NodeToolchain(Toolchain):
    version: tuple[int, ...]

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        env = {"NODE_OPTIONS": f"--test-reporter={(request.probes / 'node_reporter.mjs').as_uri()}"}
        if request.wants_coverage:
            env["NODE_V8_COVERAGE"] = str(request.reports)
        scripts = self._package_json(request.repository).get("scripts")
        script = runners.script_for(scripts, self.checkout.test_command, request.reports, request.titles)
        plain = re.fullmatch(r"node((?: +--[\w=./-]+)*) +--test((?: +[^\s;&|]+)*) *", script)
        if not plain:
            return ["sh", "-c", script], env
        flags, rest = plain[1], plain[2]
        if self.version >= _FIRST_NODE_WITH_TIMEOUT:
            flags += f" --test-timeout={round(request.seconds * 1000)}"
        if not request.files or " -" in rest:
            return ["sh", "-c", f"node{flags} --test{rest}"], env
        patterns = [f"--test-name-pattern=^{re.escape(title)}$" for title in request.titles]
        return ["node", *flags.split(), "--test", *patterns, *request.files], env

    def read_report(self, report: str) -> Iterable[tuple[str, Status, str]]:
        return runners.outcomes_in(report)

    def read_coverage(self, report: str, copy: Path, saved_lines: Callable[[str], list[str] | None]) -> Coverage:
        return v8_coverage.read(report, copy, saved_lines)

    def module_file(self, module: str, importer: str, files: RepoFiles, goal: str, is_feature: bool) -> str | None:
        base = os.path.normpath(os.path.join(os.path.dirname(importer), module) if module.startswith(".") else module)
        choices = [os.path.normpath(base + ending) for ending in ("", ".js", ".mjs", ".cjs", "/index.js")]
        is_ours = (module.startswith(".") or files.is_product(module)) and not base.startswith(("..", "/"))
        path = next((each for each in choices if each in files.paths), base if files.is_product(base) else f"{base}.js")
        return path if is_ours and files.is_product(path) else None

    def test_opening(self, test_path: str, path: str, name: str, files: RepoFiles) -> tuple[str, str]:
        module = os.path.join(".", os.path.relpath(path, os.path.dirname(test_path) or ".")).removeprefix("./../")
        module, names = module if module.startswith(".") else f"../{module}", name.split(".")
        existing = "".join(map(files.text, self.checkout.test_files[:5]))
        has_globals = existing and "node:test" not in existing and re.search(r"\b(?:it|test)\(", existing)
        wanted = {
            "assert": "node:assert",
            **({} if has_globals else {"{ it }": "node:test"}),
            f"{{ {names[0]} }}": module,
        }
        is_module = test_path.endswith(".mjs") or (
            self._package_json(files).get("type") == "module" and test_path.endswith(".js")
        )
        form = 'import {} from "{}";\n' if is_module else 'const {} = require("{}");\n'
        return "".join(form.format(*each) for each in wanted.items()) + "\n", f'it("{names[-1]}", () => {{'

    def _package_json(self, files: RepoFiles) -> dict[str, Any]:
        path = os.path.join(self.checkout.project, "package.json")
        try:
            package = json.loads(files.text(path) or "{}")
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}. Mend that line.") from None
        return package if isinstance(package, dict) else {}


async def find_toolchain(checkout: Checkout) -> Toolchain:
    node = await find_node()
    version = (await tool_output(node.executable, "--version")).strip().lstrip("v")
    folders = [os.path.dirname(path) for path in checkout.paths if os.path.basename(path) == "package.json"]
    installed = _link_packages(checkout, folders)
    tools = [str(checkout.root / folder / "node_modules" / ".bin") for folder in (checkout.project, "")]
    tools = [*(folder for folder in tools if os.path.dirname(folder) in installed), os.path.dirname(node.executable)]
    readable = (*node.readable, *installed, *map(os.path.realpath, installed), tools[-1])
    return NodeToolchain(
        checkout=checkout,
        executable=node.executable,
        readable=readable,
        tool_folders=tuple(tools),
        project_tool_folders=("node_modules/.bin",),
        version=tuple(map(int, re.findall(r"\d+", version)[:2])),
    )


def _link_packages(checkout: Checkout, folders: Sequence[str]) -> list[str]:
    """Make one link for each package, so that a workspace's own packages lead to the copy."""
    root, installed = checkout.root, []
    for folder in folders:
        modules, links = root / folder / "node_modules", checkout.snapshot / folder / "node_modules"
        if not modules.is_dir() or os.path.lexists(links):
            continue
        installed.append(str(modules))
        for package in [*modules.glob("[!@.]*"), *modules.glob("@*/*"), *modules.glob(".bin")]:
            link, real = links / package.relative_to(modules), package.resolve()
            link.parent.mkdir(parents=True, exist_ok=True)
            is_own = real.is_relative_to(root) and "node_modules" not in real.relative_to(root).parts
            link.symlink_to(
                os.path.relpath(checkout.snapshot / real.relative_to(root), link.parent) if is_own else package
            )
    return installed
