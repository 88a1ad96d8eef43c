"""Cline's command line and extension share these files, but the extension keeps its own choice of provider."""

from datetime import UTC, datetime
from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, folder
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import CALL_SECONDS, SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile

_PROVIDER = "openai-compatible"


def _settings_folder() -> Path:
    return folder("CLINE_DATA_DIR", folder("CLINE_DIR", Path.home() / ".cline") / "data") / "settings"


def _recipe(endpoint: Endpoint) -> Setup:
    model = endpoint.main
    provider = {
        "settings": {
            "provider": _PROVIDER,
            "baseUrl": endpoint.url,
            "apiKey": endpoint.key,
            "model": AUTOMATIC,
            "contextWindow": model.window,
            "maxTokens": model.reply_tokens,
            "capabilities": ["streaming", *filter(model.can, ("tools", "vision"))],
        },
        "updatedAt": Default(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"),  # Cline ignores the file without it
        "tokenSource": "manual",
    }
    providers = {"version": Default(1), "lastUsedProvider": _PROVIDER, "providers": {_PROVIDER: provider}}
    quiet = {"telemetryOptOut": Default(True), "autoUpdateEnabled": Default(False)}
    settings = _settings_folder()
    return Setup(
        [SettingsFile(settings / "providers.json", providers), SettingsFile(settings / "global-settings.json", quiet)],
        'Run `cline`. In the extension, choose the provider "OpenAI Compatible" in its settings, and check that it '
        f"shows the base URL {endpoint.url}, the model {AUTOMATIC} and a context window of {model.window}.",
    )


def _mcp_recipe(launch: McpLaunch) -> Setup:
    path = folder("CLINE_MCP_SETTINGS_PATH", _settings_folder() / "cline_mcp_settings.json")
    server = {"type": "stdio", **launch.settings, "timeout": Default(CALL_SECONDS)}
    return Setup(
        [SettingsFile(path, {"mcpServers": {SERVER_NAME: server}})],
        'Run `cline`. If the extension does not list the server, paste this entry under its "Configure MCP Servers".',
    )


EDITOR = Editor("Cline", _recipe, prompt_tokens=6000, needs_tools=True, mcp_recipe=_mcp_recipe)
