"""Real editors, agents and proxies, pinned, installed into the cache and run on a host with no way out."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.rig.engines import CACHE
from tests.rig.lan import Host

# The package, and a pattern for its program. Install scripts are not run, so native programs are named directly.
_PACKAGES = {
    "aider": ("aider-chat==0.86.2", "bin/aider"),
    "codex": ("@openai/codex@0.177.3", "node_modules/@openai/codex-linux-*/vendor/*/bin/codex"),
    "claude-code": ("@anthropic-ai/claude-code@2.1.358", "node_modules/@anthropic-ai/claude-code-linux-*/claude"),
    "opencode": ("opencode-ai@1.19.5", "node_modules/opencode-linux-*/bin/opencode"),
    "qwen-code": ("@qwen-code/qwen-code@0.24.4", "node_modules/.bin/qwen"),
    "gemini": ("@google/gemini-cli@0.72.0", "node_modules/.bin/gemini"),
    "cline": ("cline@3.0.76", "node_modules/@cline/cli-linux-*/bin/cline"),
    "continue": ("@continuedev/cli@1.5.47", "node_modules/.bin/cn"),
    "litellm": ("litellm[proxy]==1.108.22", "bin/litellm"),
    "ollama-herd": ("ollama-herd==0.11.4", "bin/herd"),
    "tsc-5": ("typescript@5.6.3", "node_modules/.bin/tsc"),
    "tsc-7": ("typescript@7.1.2", "node_modules/.bin/tsc"),
}


class InstallError(Exception):
    pass


def package_of(name: str) -> str:
    return _PACKAGES[name][0]


def _install(package: str, folder: Path) -> None:
    if "==" in package:
        steps = [
            [sys.executable, "-m", "venv", "--without-pip", str(folder)],
            [sys.executable, "-m", "pip", "--python", str(folder / "bin/python"), "install", "--no-compile", package],
        ]
    else:
        steps = [["npm", "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", package]]
    for step in steps:
        try:
            ran = subprocess.run(step, capture_output=True, text=True, timeout=900)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InstallError(f"{package} cannot be installed: {error}") from None
        if ran.returncode:
            raise InstallError(f"{package} cannot be installed: {ran.stderr[-500:]}")


def installed(name: str) -> Path:
    """The client's program."""
    package, pattern = _PACKAGES[name]
    folder = CACHE / "clients" / package.lstrip("@").replace("/", "-").replace("==", "@")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _install(package, folder)
        if not (programs := sorted(folder.glob(pattern))):  # npm skips a native part that fails to download
            shutil.rmtree(folder)
            raise InstallError(f"{package} came without a program for this machine")
        (folder / "complete").touch()
    return programs[0]


def run(host: Host, command: list[str], home: Path, folder: Path, seconds: float) -> subprocess.CompletedProcess[str]:
    """In a process namespace too, since some clients leave a daemon behind."""
    alone = ["unshare", "--pid", "--kill-child", "--mount-proc", "timeout", "--kill-after=5", str(seconds)]
    return subprocess.run(
        [*host.prefix, *alone, *command],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def new_node() -> Path:
    """The folder of a Node that is new enough for every agent."""
    folder = CACHE / "node22"
    with FileLock(f"{folder}.lock"):
        if not (folder / "bin/node").exists():
            command = ["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge", "nodejs=22"]
            if not shutil.which(command[0]) or subprocess.run(command).returncode:
                raise InstallError("Node 22 cannot be installed. It needs micromamba")
    return folder / "bin"
