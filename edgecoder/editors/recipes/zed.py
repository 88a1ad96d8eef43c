"""Zed takes keys from its keychain or the environment, never from its settings."""

import shlex
import sys
from pathlib import Path
from typing import Any

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, config_home
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import CALL_SECONDS, SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile

# Zed has its own fill-in templates. Each is known here by the token that it starts with.
_PROMPT_FORMATS = {
    "<|fim_prefix|>": "qwen",
    "<fim_prefix>": "star_coder",
    "<PRE>": "code_llama",
    "<\uff5cfim\u2581begin\uff5c>": "deepseek_coder",
    "[SUFFIX]": "codestral",
}


def _path() -> Path:
    return (Path.home() / ".config" if sys.platform == "darwin" else config_home()) / "zed" / "settings.json"


def _predictions(endpoint: Endpoint) -> dict[str, Any]:
    for model, template in endpoint.autocomplete_models():
        for token, name in _PROMPT_FORMATS.items():
            if template.startswith(token):
                server = {"api_url": f"{endpoint.url}/completions", "model": model.id, "prompt_format": name}
                return {"edit_predictions": {"provider": "open_ai_compatible_api", "open_ai_compatible_api": server}}
    return {}


def _recipe(endpoint: Endpoint) -> Setup:
    models = [
        {
            "name": model.id,
            "max_tokens": model.window,
            "max_output_tokens": model.reply_tokens,
            "capabilities": {
                "tools": model.can("tools"),
                "images": model.can("vision"),
                "parallel_tool_calls": False,
                "prompt_cache_key": False,
            },
        }
        for model in endpoint.aliases
    ]
    predictions = _predictions(endpoint)
    settings = {
        "language_models": {"openai_compatible": {"edgecoder": {"api_url": endpoint.url, "available_models": models}}},
        "agent": {"default_model": {"provider": "edgecoder", "model": AUTOMATIC}},
        **predictions,
        "telemetry": {"diagnostics": Default(False), "metrics": Default(False)},
    }
    variables = ["EDGECODER_API_KEY"]
    if predictions and endpoint.secret:
        variables.append("ZED_OPEN_AI_COMPATIBLE_EDIT_PREDICTION_API_KEY")
    command = " ".join([*(f"{name}={shlex.quote(endpoint.key)}" for name in variables), "zed"])
    return Setup(
        [SettingsFile(_path(), settings)],
        f"Zed needs a key. Enter it once in the Agent panel's settings, or start Zed with:\n  {command}",
    )


def _mcp_recipe(launch: McpLaunch) -> Setup:
    settings = {"context_servers": {SERVER_NAME: launch.settings | {"timeout": Default(CALL_SECONDS)}}}
    return Setup(
        [SettingsFile(_path(), settings)], "Zed's list of MCP servers, in its settings, shows whether it runs."
    )


EDITOR = Editor("Zed", _recipe, mcp_recipe=_mcp_recipe)
