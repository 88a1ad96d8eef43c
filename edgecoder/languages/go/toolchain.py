"""Finds the user's Go and its module cache, and runs a project's tests."""

import json
import math
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.languages.go import profile, results
from edgecoder.languages.go.modules import GoModules, all_packages, modules_in, tests_by_folder, tests_in
from edgecoder.languages.toolchain import (
    CacheLayout,
    Checkout,
    Lines,
    ProjectTool,
    RepoFiles,
    ReportedTest,
    SuiteRequest,
    Toolchain,
    through_probes,
)
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.process import tool_output

_OLDEST = (1, 20)
_MOST_TIMEOUTS = 10  # Go limits the time of a package, and not of each test
_FOR_TESTS = re.compile(r"[^/]*(?:test|mock|fake|fixture|assert)[^/]*$")  # a package's folder
_MOCK = re.compile(r"(?:^|[/_])(?:mock|fake)s?(?:_[^/]*)?\.go$")
_TEST_LIBRARY = re.compile(r'^(?:import)?\s*(?:[\w.]+ )?"(?:testing|[^"]*/(?:testify|gomega|gomock)\b[^"]*)"', re.M)


@dataclass(frozen=True, kw_only=True)
class GoToolchain(Toolchain):
    modules: GoModules
    packages: list[str]  # patterns for all of the project's
    variables: Mapping[str, str]

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        names = self._functions(request)
        folders = sorted({os.path.join(".", os.path.dirname(os.path.normpath(path))) for path in request.files})
        chosen = [f"-run={_exactly(names)}"] if names else []
        command = self.checkout.test_command or shlex.join(["go", "test", *chosen, *(folders or self.packages)])
        is_narrowed = names and not self.checkout.test_command
        seconds = request.seconds * (min(len(names), _MOST_TIMEOUTS) if is_narrowed else _MOST_TIMEOUTS)
        hanging = {_function_of(test) for test in request.left_out if "::" in test} - names
        env = {
            "EDGECODER_TIMEOUT": f"{math.ceil(seconds)}s",
            "EDGECODER_SKIP": _exactly(hanging) if hanging else "",
            "EDGECODER_COVERED": ",".join(self.packages) if request.wants_coverage else "",
        }
        return through_probes(command, request, env)

    def _functions(self, request: SuiteRequest) -> set[str]:
        if request.tests:
            return set(map(_function_of, request.tests))
        paths = (os.path.normpath(os.path.join(self.checkout.project, path)) for path in request.files)
        return {name for path in paths for name in tests_in(request.repository.text(path))}

    def usual_test_command(self, files: RepoFiles) -> str:
        return self.checkout.test_command or shlex.join(["go", "test", *self.packages])

    def arguments_for(self, tool: ProjectTool) -> list[str]:
        return self.packages if tool.gate == "lint" else []

    def environment(self, copy: Path, probes: Path) -> dict[str, str]:
        return dict(self.variables)

    def is_support(self, path: str, files: RepoFiles) -> bool | None:
        """Go files are the product's, unless they are made for tests and no test is about them."""
        if "vendor" in path.split("/")[:-1]:
            return True
        if not path.endswith(".go"):
            return None
        if _TEST_LIBRARY.search(files.text(path)) or _MOCK.search(path):
            return f"{path.removesuffix('.go')}_test.go" not in files.paths
        folder = os.path.dirname(path)
        if not _FOR_TESTS.search(folder) or folder in tests_by_folder(files):
            return False
        imported = f'"{self.modules.import_of(folder)}"'
        users = [each for each in files.paths if each.endswith(".go") and imported in files.text(each)]
        return bool(users) and not any(map(files.is_product, users))

    def runner_part(self, path: str, text: str) -> str:
        """A `replace` could put other code in the place of a test library."""
        lines = text.splitlines() if os.path.basename(path) in ("go.mod", "go.work") else []
        return "\n".join(line.strip() for line in lines if "=>" in line)

    def shipped_part(self, path: str, old: bytes, new: bytes) -> bytes:
        was, now = (self.runner_part(path, data.decode(errors="replace")) for data in (old, new))
        return new if os.path.basename(path) == "go.mod" and was == now else old

    def read_log(self, log: str, files: RepoFiles) -> Iterable[ReportedTest]:
        return results.read(log, self.modules, self.checkout.project, files)

    def read_profile(self, text: str, files: RepoFiles) -> Lines:
        return profile.read(text, self.modules, files)

    def may_have_run_unreported(self, run: Run) -> bool:
        return bool(self.checkout.test_command)


def _function_of(test: str) -> str:
    return test.partition("::")[2].partition("[")[0]


def _exactly(names: Iterable[str]) -> str:
    return f"^({'|'.join(sorted(names))})$"


async def find_toolchain(checkout: Checkout) -> Toolchain:
    if not (found := shutil.which("go")):
        raise MissingError("This is a Go project, but `go` is not on the node's PATH. Install Go, or add it there.")
    # Asked at the root, so that no project's go.mod can make it fetch or start another Go.
    asking = 'cd / && GOTOOLCHAIN=local exec "$0" env -json GOROOT GOMODCACHE GOVERSION'
    said = json.loads(await tool_output("/bin/sh", "-c", asking, os.path.abspath(found)))
    version = tuple(map(int, re.findall(r"\d+", said.get("GOVERSION", ""))[:2]))
    if version < _OLDEST:
        raise MissingError(f"{found} is older than Go {_OLDEST[0]}.{_OLDEST[1]}. Put a newer one on the node's PATH.")
    root, downloaded = os.path.realpath(said["GOROOT"]), Path(os.path.realpath(said["GOMODCACHE"] or os.devnull))
    variables = {"GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "GO_TELEMETRY_CHILD": "2"}  # 2 starts no uploader
    if not any(os.path.basename(path) == "go.work" for path in checkout.paths):
        variables["GOWORK"] = "off"  # or one above the copy would count
    modules: list[Path] = []
    if downloaded.is_dir():
        variables["GOMODCACHE"] = str(downloaded)
        # Not cache/vcs, whose clones can have a password in their remote's address.
        modules = [*(each for each in downloaded.iterdir() if each.name != "cache"), downloaded / "cache/download"]
    return GoToolchain(
        checkout=checkout,
        executable=f"{root}/bin/go",
        readable=(root, "/usr/include", *map(str, modules)),
        tool_folders=(f"{root}/bin",),
        cache=CacheLayout({"GOCACHE": "build"}),
        modules=modules_in(checkout),
        packages=all_packages(checkout),
        variables=variables,
    )
