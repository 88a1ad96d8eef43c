"""Codex CLI speaks only the Responses API."""

from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, folder
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.settings_file import SettingsFile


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
    return Setup([SettingsFile(folder("CODEX_HOME", Path.home() / ".codex") / "config.toml", settings)], "Run `codex`.")


EDITOR = Editor("Codex", _recipe, prompt_tokens=7000, needs_tools=True)
