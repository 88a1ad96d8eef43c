"""The URL and key are set only for our models, so the user's own OpenAI settings still work."""

from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Among, Default
from edgecoder.editors.editor import Editor, Setup
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.settings_file import SettingsFile


def _recipe(endpoint: Endpoint) -> Setup:
    by_name = {f"openai/{model.id}": model for model in endpoint.aliases}
    options = {
        **dict.fromkeys(("model", "weak-model", "editor-model"), f"openai/{AUTOMATIC}"),
        "show-model-warnings": Default(False),  # it would ask for OPENAI_API_KEY at every start
        "map-refresh": Default("files"),  # a map that changes with each message would spoil the prompt cache
        "analytics": Default(False),
        "check-update": Default(False),
        "set-env": Among("LITELLM_LOCAL_MODEL_COST_MAP=True"),  # or a price list is downloaded at every start
    }
    models = [
        {
            "name": name,
            "edit_format": Default("whole"),  # small models cannot keep to a diff format
            "extra_params": {"api_base": endpoint.url, "api_key": endpoint.key},
        }
        for name in by_name
    ]
    limits = {
        name: {
            "max_input_tokens": model.window - model.reply_tokens,
            "max_output_tokens": model.reply_tokens,
            "max_tokens": model.window,
            "supports_vision": model.can("vision"),
            "litellm_provider": "openai",
            "mode": "chat",
        }
        for name, model in by_name.items()
    }
    files = {".aider.conf.yml": options, ".aider.model.settings.yml": models, ".aider.model.metadata.json": limits}
    return Setup([SettingsFile(Path.home() / name, wanted) for name, wanted in files.items()], "Run `aider`.")


EDITOR = Editor("aider", _recipe, prompt_tokens=600)
