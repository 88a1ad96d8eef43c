"""Projects in a language that has no parser here. The user's test command runs them, and its exit status judges."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from edgecoder.languages.toolchain import Checkout, SuiteRequest, Toolchain
from edgecoder.sandbox.project import SYSTEM_PATH
from edgecoder.sandbox.readable import needed_by

# Source in a language that is not listed can still be changed, but is taken for data.
OTHER_ENDING = (
    r"(?:c|h|cc|cpp|cxx|hh|hpp|hxx|cu|m|mm|java|kt|scala|groovy|clj|cs|fs|swift|dart|zig|nim|cr|f90|rb|php|pl|pm|t|lua"
    r"|r|jl|exs?|erl|hs|mli?|sh|bash|zsh|bats|ps1|awk|tcl|el|scm|rkt)"
)
OTHER_TESTS = (
    r"(?i:(?:^|/)(?:(?:unit|integration)[-_]?tests?|test[-_]?suite|[^/]+\.tests?)/"
    r"|(?:^|/)(?:(?:run|self|unit|all)?[-_]?tests?|test[-_][^/]*|[^/]*[-_.](?:(?:unit)?tests?|spec))"
    rf"\.{OTHER_ENDING}$|\.(?:bats|t|feature)$)"
    rf"|(?:[a-z\d]Tests?|(?:^|/)Test[A-Z]\w*)\.{OTHER_ENDING}$"
)
BUILD_FILES = (
    r"(?:^|/)(?:CMakeLists\.txt|CMakePresets\.json|[^/]+\.(?:cmake|mk|[cf]sproj|cabal)|Makefile\.(?:am|in)"
    r"|configure(?:\.ac)?|meson\.build|BUILD(?:\.bazel)?|pom\.xml|(?:build|settings)\.(?:gradle(?:\.kts)?|sbt|zig)"
    r"|gradlew|mvnw|Rakefile|\.rspec|phpunit\.xml(?:\.dist)?|mix\.exs|Package\.swift|dune|\.busted|\.proverc)$"
)
# When the exit status is all that is seen, these make any run look like a pass.
OTHER_STEERING = re.compile(
    r"\b(?:_?[eE]xit|quick_exit|halt)!?[ (]+(?:0|EXIT_SUCCESS)\b|\bNDEBUG\b|\batexit\b|\bat_exit\b|\btrap .*\bexit\b"
    r"|#[ \t]*(?:define|undef)[ \t]+(?i:\w*(?:assert|expect|check)\w*|abort|exit|main)\b"
)
_NO_START = re.compile(
    r"^g?make(?:\[\d+\])?: \*\*\* (?:No rule to make target|No targets specified|.* Error 12[67]$)", re.M
)
_INSTALLED = ("bin", "include", "libexec", "share", "conf")


@dataclass(frozen=True, kw_only=True)
class CommandToolchain(Toolchain):
    is_parsed = False

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        return [self.executable, "-c", self.usual_test_command(request.repository)], {}

    def runner_part(self, path: str, text: str) -> str:
        """Nothing tells a build file's rules for the tests from its others."""
        return text


def never_started(exit_code: int | None, output: str) -> bool:
    """Tell a command that lacks a program or a make rule from one whose tests fail."""
    return exit_code in (126, 127) or bool(_NO_START.search(output))


def command_toolchain(checkout: Checkout) -> Toolchain:
    """Only the programs that the user names become readable, so a repository's scripts cannot widen the sandbox."""
    folders = [
        folder
        for folder in checkout.search_path.split(os.pathsep)
        if os.path.isabs(folder) and not Path(folder).resolve().is_relative_to(checkout.root)
    ]
    words = dict.fromkeys(word for word in re.findall(r"[\w./+-]+", checkout.test_command or "") if "/" not in word)
    found = filter(None, (shutil.which(word, path=os.pathsep.join(folders)) for word in words))
    programs = [program for program in found if os.path.dirname(program) not in SYSTEM_PATH or os.path.islink(program)]
    used = {os.path.dirname(program) for program in programs} - set(SYSTEM_PATH)
    return CommandToolchain(
        checkout=checkout,
        executable="sh",
        readable=tuple(path for program in programs for path in _needed_by(program)),
        tool_folders=tuple(folder for folder in map(os.path.normpath, folders) if folder in used),
    )


def _needed_by(program: str) -> tuple[str, ...]:
    """A program's own installation comes with it. The home folder and ~/.local hold much else, and do not."""
    real = Path(program).resolve()
    prefix, home = real.parent.parent, Path.home().resolve()
    is_shared = home.is_relative_to(prefix) or prefix in (home / ".local", Path("/usr"), Path("/usr/local"))
    if is_shared or real.parent.name != "bin":
        return needed_by(program, "/usr")
    return needed_by(program, str(prefix), *(str(prefix / name) for name in _INSTALLED))
