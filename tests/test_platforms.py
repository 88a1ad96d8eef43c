"""What can be checked on Linux of macOS, Windows and newer Pythons."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from edgecoder.sandbox.native import seatbelt_command
from edgecoder.sandbox.readable import needed_by
from tests.real_parts import real_part

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(8, 30)))
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}
MACHINES = [
    INTEL_MAC,
    {"sys_platform": "darwin", "platform_machine": "arm64"},
    {"sys_platform": "linux", "platform_machine": "x86_64"},
]


def applying(lines, machine):
    listed = (Requirement(line) for line in lines if not line.startswith("#"))
    return [each for each in listed if not each.marker or each.marker.evaluate(machine)]


def pins(machine):
    listed = applying((ROOT / "constraints.txt").read_text().splitlines(), machine)
    versions = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in listed}
    assert len(versions) == len(listed)
    return versions


@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: " ".join(machine.values()))
def test_each_dependency_has_one_pin_that_suits_it(machine):
    pinned = pins(machine)
    for needed in applying(PROJECT["dependencies"], machine):
        assert pinned[canonicalize_name(needed.name)] in needed.specifier, needed


@pytest.mark.long
def test_an_intel_mac_with_the_newest_python_needs_no_compiler(tmp_path):
    """Of the machines that we support, this is the first that publishers drop."""
    real_part("the package index")
    pinned, waiting, compiled = pins(INTEL_MAC), applying(PROJECT["dependencies"], INTEL_MAC), set()
    while waiting:
        package = distribution(waiting.pop().name)
        waiting += applying(package.requires or (), INTEL_MAC)
        if "-none-any" not in package.read_text("WHEEL"):
            compiled.add(f"{package.name}=={pinned[canonicalize_name(package.name)]}")
    machine = ["--platform=macosx_13_0_x86_64", f"--python-version={PYTHONS[-1]}", "--only-binary=:all:"]
    command = [sys.executable, "-m", "pip", "download", "--no-deps", f"--dest={tmp_path}", *machine, *compiled]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-2000:]


def install_with(folder, **programs):
    """Run a copy of scripts/python, with these shell scripts in place of the machine's programs."""
    (folder / "scripts").mkdir()
    for name in ("scripts/python", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder / name)
    for name, text in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHON": "python3"}
    return subprocess.run([folder / "scripts/python"], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("offset", [0, 1])
def test_the_installer_takes_only_a_python_that_has_wheels(tmp_path, offset):
    minor = int(PYTHONS[-1].removeprefix("3.")) + offset
    pretend = f'[ "$1" = -c ] && exec "{sys.executable}" -S -c "import sys; sys.version_info = (3, {minor}, 0); $2"'
    ran = install_with(tmp_path, python3=pretend)
    assert (f"needs Python {PYTHONS[0]} to {PYTHONS[-1]}" in ran.stderr) == bool(offset)
    assert ("Installing" in ran.stderr) != bool(offset)


def test_git_bash_is_told_to_use_wsl2(tmp_path):
    ran = install_with(tmp_path, uname="echo MINGW64_NT-10.0", python3="exit 1")
    assert ran.returncode == 3 and "Use WSL2" in ran.stderr


def on_windows(code):
    pretend = "import runpy, sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, resource=None, pwd=None)"
    return subprocess.run([sys.executable, "-c", f"{pretend}\n{code}"], capture_output=True, text=True)


def test_windows_is_told_to_use_wsl2():
    ran = on_windows("runpy.run_module('edgecoder', run_name='__main__')")
    assert ran.returncode == 3 and "Use WSL2" in ran.stderr and "Traceback" not in ran.stderr
    caught = "import edgecoder\ntry: edgecoder.solve\nexcept edgecoder.EdgeCoderError as error: print(error)"
    assert "Use WSL2" in on_windows(caught).stdout


@pytest.mark.parametrize(("folder", "is_whole"), [("Python3.framework/Versions/3.12", True), ("Versions/3.12", False)])
def test_a_framework_python_may_read_its_library_and_its_real_program(tmp_path, folder, is_whole):
    prefix = tmp_path / folder
    files = [prefix / name for name in ("bin/python3", "Python3", "Resources/Python.app/Contents/MacOS/Python")]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    readable = needed_by(str(files[0]), str(prefix))
    assert [any(map(file.is_relative_to, readable)) for file in files] == [True, is_whole, is_whole]


def test_only_a_projects_tests_get_semaphores_and_user_names_from_seatbelt():
    project, answer = (seatbelt_command((), "/scratch", forks)[2] for forks in (True, False))
    for rule in ("ipc-posix-sem", "opendirectoryd.libinfo", "process-fork"):
        assert rule in project and rule not in answer
    assert "network" not in project and project.count("(") == project.count(")")
