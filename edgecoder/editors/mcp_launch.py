"""How an editor starts `edgecoder mcp`."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.config import config_path, home, load_config
from edgecoder.node.service_file import MODEL_VARIABLES

SERVER_NAME = "edgecoder"
CALL_SECONDS = 3600  # a fix outlasts the minute that most editors allow a tool


@dataclass(frozen=True)
class McpLaunch:
    command: str
    args: list[str]
    env: dict[str, str]

    @property
    def settings(self) -> dict[str, object]:
        """Most editors take these three keys."""
        return {"command": self.command, "args": self.args, "env": self.env}


def find_launch(config_file: Path | None) -> McpLaunch:
    """An editor has another PATH and may pass on few variables, so the interpreter and the home folder are named."""
    load_config(config_file)  # a broken file is reported now, and not in the editor's log
    # Without -P, Python would import modules from the project that the editor has open.
    args = ["-P", "-m", "edgecoder", "mcp", *(["--config", str(config_path(config_file))] if config_file else [])]
    copied = {name: os.environ[name] for name in MODEL_VARIABLES if os.environ.get(name)}
    return McpLaunch(sys.executable, args, {"EDGECODER_HOME": str(home()), **copied})
