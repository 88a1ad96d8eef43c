"""A user service that keeps the daemon running: a systemd unit, or a launchd agent."""

import os
import plistlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.node.background import OUTPUT_FILE, daemon_command
from edgecoder.node.traces import TRACE_VARIABLES

MODEL_VARIABLES = (
    "EDGECODER_MODELS",
    "OLLAMA_HOST",
    "OLLAMA_CONTEXT_LENGTH",
    "OLLAMA_EDGE_MODEL",
    "OLLAMA_COORDINATOR_MODEL",
    "HF_ENDPOINT",
)
_COPIED = ("PATH", *MODEL_VARIABLES, *TRACE_VARIABLES)
_LABEL = "edgecoder.node"


@dataclass(frozen=True)
class ServiceFile:
    path: Path
    text: str
    enable: str  # the command that starts it, now and at each login


def service_file(system: str, home: Path, config_file: Path | None) -> ServiceFile:
    command = daemon_command(config_file)
    env = {"EDGECODER_HOME": str(home)} | {name: os.environ[name] for name in _COPIED if os.environ.get(name)}
    if not all(text.isprintable() for text in (*command, *env.values())):
        raise InputError("A path or setting holds a control character, which a service file cannot. Rename it.")
    if system == "Linux":
        return _systemd(command, env)
    if system == "Darwin":
        return _launchd(command, env, home)
    raise MissingError(f"There is no user service for {system}. Run `edgecoder node start` at login.")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemd(command: list[str], env: dict[str, str]) -> ServiceFile:
    # Variables are expanded in a command's arguments, but not in its first word.
    words = [_quoted(command[0]), *(_quoted(word).replace("$", "$$") for word in command[1:])]
    lines = [
        *("[Unit]", "Description=EdgeCoder node", ""),
        *("[Service]", f"ExecStart={' '.join(words)}"),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        *("Restart=on-failure", "RestartSec=3", "RestartPreventExitStatus=2", ""),
        *("[Install]", "WantedBy=default.target", ""),
    ]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    enable = "systemctl --user daemon-reload && systemctl --user enable --now edgecoder"
    return ServiceFile(folder / "edgecoder.service", "\n".join(lines), enable)


def _launchd(command: list[str], env: dict[str, str], home: Path) -> ServiceFile:
    agent = {
        "Label": _LABEL,
        "ProgramArguments": command,
        "EnvironmentVariables": env,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": str(home / OUTPUT_FILE),
    }
    path = Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist"
    enable = f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(path))}"
    return ServiceFile(path, plistlib.dumps(agent).decode(), enable)
