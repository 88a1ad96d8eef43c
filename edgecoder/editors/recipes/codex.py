"""Codex CLI speaks only the Responses API."""

from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, folder
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import CALL_SECONDS, SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile


def _path() -> Path:
    return folder("CODEX_HOME", Path.home() / ".codex") / "config.toml"


def _recipe(endpoint: Endpoint) -> Setup:
    provider = {
        "name": "EdgeCoder",
        "base_url": endpoint.url,
        "wire_api": "responses",
        "experimental_bearer_token": endpoint.key,
    }
    settings = {
        "model": AUTOMATIC,
        "model_provider": "edgecoder",
        "model_context_window": endpoint.main.window,
        "web_search": Default("disabled"),  # OpenAI's servers do the searching
        "check_for_update_on_startup": Default(False),
        "model_providers": {"edgecoder": provider},
        "analytics": {"enabled": Default(False)},
        "feedback": {"enabled": Default(False)},
        # The tools for agents and goals are a third of the prompt. Plugins are fetched at every start.
        "agents": {"enabled": Default(False)},
        "features": {"goals": Default(False), "plugins": Default(False), "view_image": endpoint.main.can("vision")},
    }
    return Setup([SettingsFile(_path(), settings)], "Run `codex`.")


def _mcp_recipe(launch: McpLaunch) -> Setup:
    server = {"startup_timeout_sec": Default(30), "tool_timeout_sec": Default(CALL_SECONDS), **launch.settings}
    settings = {
        "mcp_optional_startup_grace_ms": Default(15_000),  # or the first turn goes without our tools
        "mcp_servers": {SERVER_NAME: server},
    }
    return Setup([SettingsFile(_path(), settings)], "Run `codex`. `/mcp` lists the tools.")


EDITOR = Editor("Codex", _recipe, prompt_tokens=7000, needs_tools=True, mcp_recipe=_mcp_recipe)
