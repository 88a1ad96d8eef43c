"""Finds a JavaScript project's Node and packages, and runs its tests."""

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.languages.javascript import runners, v8_coverage
from edgecoder.languages.javascript.interpreter import find_node
from edgecoder.languages.javascript.packages import link_packages
from edgecoder.languages.javascript.references import files_for, is_typescript, names_for
from edgecoder.languages.toolchain import Checkout, Coverage, RepoFiles, Status, SuiteRequest, Toolchain
from edgecoder.sandbox.process import tool_output

_FIRST_NODE_WITH_TIMEOUT = (20, 11)
_SHIPPED_KEYS = ("name", "version", "type", "main", "module", "exports", "bin")


@dataclass(frozen=True, kw_only=True)
class NodeToolchain(Toolchain):
    version: tuple[int, ...]

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        env = {"NODE_OPTIONS": f"--test-reporter={(request.probes / 'node_reporter.mjs').as_uri()}"}
        if request.wants_coverage:
            env["NODE_V8_COVERAGE"] = str(request.reports)
        scripts = self._package_json(request.repository).get("scripts")
        script = runners.script_for(scripts, self.checkout.test_command, request.reports, request.titles)
        script = runners.with_own_checker(script, request.probes / "vitest_checker.sh")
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

    def usual_test_command(self, files: RepoFiles) -> str:
        return runners.spelt_out(self._package_json(files).get("scripts"), self.checkout.test_command)

    def shadows(self, path: str, files: RepoFiles) -> bool:
        stems = {name for name in names_for(path, files.paths) if not name.startswith("*")}
        endings = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".json")
        others = (f"{stem}{index}{ending}" for stem in stems for index in ("", "/index") for ending in endings)
        return any(other in files.paths for other in others)

    def runner_part(self, path: str, text: str) -> str:
        if os.path.basename(path) != "package.json":
            return text if "mocha" in path or "jest" in path else ""
        try:
            package = json.loads(text)
            scripts = runners.script_for(package.get("scripts"), None, Path(), [])
            return json.dumps([scripts, *map(package.get, ("jest", "mocha", "ava"))])
        except (ValueError, TypeError, AttributeError, RecursionError):
            return ""

    def is_loaded_by_runner(self, path: str, settings: str) -> bool:
        within = re.escape(os.path.splitext(os.path.relpath(path, self.checkout.project or "."))[0])
        return bool(re.search(rf"""(?:\./|>/){within}["'\s]""", settings)) or super().is_loaded_by_runner(
            path, settings
        )

    def shipped_part(self, path: str, old: bytes, new: bytes) -> bytes:
        if os.path.basename(path) != "package.json":
            return old
        try:
            before, after = json.loads(old), json.loads(new)
            kept = {key: value for key, value in before.items() if key not in _SHIPPED_KEYS}
            package = kept | {key: after[key] for key in _SHIPPED_KEYS if key in after}
        except (ValueError, TypeError, AttributeError, RecursionError):
            return old
        return new if package == after else old if package == before else json.dumps(package).encode()

    def read_report(self, report: str) -> Iterable[tuple[str, Status, str]]:
        return runners.outcomes_in(report)

    def read_coverage(self, report: str, copy: Path, saved_lines: Callable[[str], list[str] | None]) -> Coverage:
        return v8_coverage.read(report, copy, saved_lines)

    def module_file(self, module: str, importer: str, files: RepoFiles, goal: str, is_feature: bool) -> str | None:
        base = os.path.normpath(os.path.join(os.path.dirname(importer), module) if module.startswith(".") else module)
        is_ours = (module.startswith(".") or files.is_product(module)) and not base.startswith(("..", "/"))
        new = base if files.is_product(base) else f"{base}.js"
        new = re.sub(r"js(x?)$", r"ts\1", new) if is_typescript(importer) else new
        path = next((each for each in files_for(base) if each in files.paths), new)
        return path if is_ours and files.is_product(path) else None

    def test_opening(self, test_path: str, path: str, name: str, files: RepoFiles) -> tuple[str, str]:
        module = os.path.join(".", os.path.relpath(path, os.path.dirname(test_path) or ".")).removeprefix("./../")
        module, names = module if module.startswith(".") else f"../{module}", name.split(".")
        existing = "".join(map(files.text, self.checkout.test_files[:5]))
        if is_typescript(path):
            module = _as_others_import(module, existing)
        library = re.search(r"""["'](node:test|vitest|@jest/globals)["']""", existing)
        has_globals = not library and re.search(r"\b(?:it|test)\(", existing)
        wanted = {
            "assert": "node:assert",
            **({} if has_globals else {"{ it }": library[1] if library else "node:test"}),
            f"{{ {names[0]} }}": module,
        }
        is_module = (
            test_path.endswith(".mjs")
            or is_typescript(test_path)
            or (self._package_json(files).get("type") == "module" and test_path.endswith(".js"))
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


def _as_others_import(module: str, tests: str) -> str:
    """The compiler's settings decide whether a TypeScript file is imported with `.ts`, with `.js` or with neither."""
    stem, ending = os.path.splitext(module)
    written = re.search(r"""from ["']\.[^"']*\.[cm]?([jt])sx?["']""", tests)
    return stem + ending.replace("ts", f"{written[1]}s") if written else stem


async def find_toolchain(checkout: Checkout) -> Toolchain:
    node = await find_node()
    version = (await tool_output(node.executable, "--version")).strip().lstrip("v")
    installed = link_packages(checkout)
    tools = [str(checkout.root / folder / "node_modules" / ".bin") for folder in (checkout.project, "")]
    tools = [*(folder for folder in tools if os.path.dirname(folder) in installed), os.path.dirname(node.executable)]
    readable = (*node.readable, *installed, *map(os.path.realpath, installed), tools[-1])
    has_strays = any(os.path.exists(folder / "package.json") for folder in checkout.snapshot.parents)
    return NodeToolchain(
        checkout=checkout,
        executable=node.executable,
        readable=readable,
        tool_folders=tuple(tools),
        project_tool_folders=("node_modules/.bin",),
        fences={"package.json": "{}"} if has_strays else {},
        version=tuple(map(int, re.findall(r"\d+", version)[:2])),
    )
