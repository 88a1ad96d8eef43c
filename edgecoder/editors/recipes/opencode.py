from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC, VERIFIED
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, config_home
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import CALL_SECONDS, SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile


def _path() -> Path:
    path = config_home() / "opencode" / "opencode.jsonc"  # opencode prefers this to opencode.json
    return path if path.exists() else path.with_suffix(".json")


def _recipe(endpoint: Endpoint) -> Setup:
    models = {
        model.id: {
            "tool_call": model.can("tools"),
            "attachment": model.can("vision"),
            "modalities": {"input": ["text", "image"] if model.can("vision") else ["text"], "output": ["text"]},
            "limit": {"context": model.window, "output": model.reply_tokens},
        }
        for model in endpoint.aliases
        if model.id != VERIFIED  # opencode offers tools in every turn
    }
    provider = {
        "name": "EdgeCoder",
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": endpoint.url, "apiKey": endpoint.key},
        "models": models,
    }
    settings = {
        "model": f"edgecoder/{AUTOMATIC}",
        "small_model": f"edgecoder/{AUTOMATIC}",
        "autoupdate": Default(False),
        "share": Default("disabled"),
        "provider": {"edgecoder": provider},
    }
    return Setup(
        [SettingsFile(_path(), settings)],
        "Run `OPENCODE_DISABLE_MODELS_FETCH=1 opencode`; the variable stops it from downloading a list of models.",
    )


def _mcp_recipe(launch: McpLaunch) -> Setup:
    server = {
        "type": "local",
        "command": [launch.command, *launch.args],
        "environment": launch.env,
        "timeout": Default(CALL_SECONDS * 1000),
    }
    start = "Run `opencode`. `opencode mcp list` shows whether it connects."
    return Setup([SettingsFile(_path(), {"mcp": {SERVER_NAME: server}})], start)


EDITOR = Editor("opencode", _recipe, prompt_tokens=8000, needs_tools=True, mcp_recipe=_mcp_recipe)
