"""Describes an editor, and warns its user if this node's models do not suit it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from edgecoder.core.errors import InputError
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import McpLaunch
from edgecoder.editors.settings_file import SettingsFile


@dataclass(frozen=True)
class Setup:
    files: list[SettingsFile]
    start: str
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Editor:
    title: str
    recipe: Callable[[Endpoint], Setup]
    prompt_tokens: int = 0  # the size of its own instructions and tool definitions
    needs_tools: bool = False
    mcp_recipe: Callable[[McpLaunch], Setup] | None = None

    @property
    def enough_context(self) -> int:
        """This is the least power of two that leaves half the window for files, conversation and reply."""
        return 1 << (2 * self.prompt_tokens - 1).bit_length()

    def set_up(self, endpoint: Endpoint) -> Setup:
        if self.needs_tools:
            endpoint = endpoint.for_agents()
        setup = self.recipe(endpoint)
        return Setup(setup.files, setup.start, self._warnings(endpoint) + setup.warnings)

    def add_mcp(self, launch: McpLaunch) -> Setup:
        if self.mcp_recipe is None:
            raise InputError(
                f"{self.title} cannot use MCP servers. Leave out --mcp to give it this node's models, "
                "and run `edgecoder review` for a verdict on its edits."
            )
        return self.mcp_recipe(launch)

    def _warnings(self, endpoint: Endpoint) -> list[str]:
        model = endpoint.main
        if not model.context:
            return [
                f"No model is available, so a window of {model.window} tokens and no tools are assumed. "
                "See `edgecoder doctor`, then run this again."
            ]
        warnings = []
        if self.needs_tools and not model.can("tools"):
            warnings.append(
                f"{self.title} works through tools, and no model that is online has them. "
                "Add one that does, such as qwen2.5-coder:7b, then run this again."
            )
        if model.window < 2 * self.prompt_tokens:
            warnings.append(
                f"{self.title}'s own prompt takes about {self.prompt_tokens} tokens, and the window of {model.model} "
                f"is {model.window}. Set `context = {self.enough_context}` or more on the node that has it: under "
                "[node], or under [[models]] if it is listed there. Restart that node, then run this again. If the "
                "window is still the same, the model takes no more, so choose another."
            )
        return warnings


def folder(variable: str, usual: Path) -> Path:
    """Return the folder that the environment variable names, or else the usual one."""
    chosen = os.environ.get(variable)
    return Path(chosen).expanduser().absolute() if chosen else usual


def config_home() -> Path:
    return folder("XDG_CONFIG_HOME", Path.home() / ".config")
