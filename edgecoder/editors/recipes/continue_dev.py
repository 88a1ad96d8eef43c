"""Continue guesses tool support and fill-in tokens from a model's name, so both are stated."""

from pathlib import Path
from typing import Any

from edgecoder.api.served_model import AUTOMATIC, VERIFIED
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, folder
from edgecoder.editors.endpoint import EditorModel, Endpoint
from edgecoder.editors.mcp_launch import SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile

_CAPABILITIES = {"tools": "tool_use", "vision": "image_input"}


def _recipe(endpoint: Endpoint) -> Setup:
    def entry(name: str, model: EditorModel, roles: list[str], **more: object) -> dict[str, Any]:
        where = {"provider": "openai", "model": model.id, "apiBase": endpoint.url, "apiKey": endpoint.key}
        return {"name": name, **where, "roles": Default(roles), **more}

    models = [
        entry(
            model.id,
            model,
            # The loop's reply ends with a line about its checks, which must not be applied to a file.
            ["chat"] if model.id == VERIFIED else ["chat", "edit", "apply"],
            capabilities=[theirs for ours, theirs in _CAPABILITIES.items() if model.can(ours)],
            defaultCompletionOptions={"contextLength": model.window, "maxTokens": model.reply_tokens},
        )
        for model in endpoint.aliases
    ]
    for model, template in endpoint.autocomplete_models()[:1]:
        handlebars = template.replace("{prefix}", "{{{prefix}}}").replace("{suffix}", "{{{suffix}}}")
        models.append(
            entry(
                "edgecoder autocomplete",
                model,
                ["autocomplete"],
                promptTemplates={"autocomplete": handlebars},
                defaultCompletionOptions={"contextLength": model.window, "maxTokens": min(256, model.reply_tokens)},
            )
        )
    for model in endpoint.able_to("embedding")[:1]:
        # Continue counts with another tokenizer, and we refuse a text that does not fit.
        chunks = {"maxChunkSize": min(512, model.window // 2)}
        models.append(entry("edgecoder embeddings", model, ["embed"], embedOptions=chunks))
    return _in_config({"models": models}, f"Choose {AUTOMATIC} in Continue's list of models, or run `cn`.")


def _mcp_recipe(launch: McpLaunch) -> Setup:
    servers = [{"name": SERVER_NAME, **launch.settings}]
    return _in_config({"mcpServers": servers}, "Use Continue's agent mode, or run `cn`.")


def _in_config(wanted: dict[str, Any], start: str) -> Setup:
    settings = {"name": Default("EdgeCoder"), "version": Default("1.0.0"), "schema": Default("v1"), **wanted}
    path = folder("CONTINUE_GLOBAL_DIR", Path.home() / ".continue") / "config.yaml"
    older = path.with_suffix(".json")
    warning = f"Continue stops reading {older} once {path.name} exists. Move over the settings that you still want."
    return Setup([SettingsFile(path, settings)], start, [warning] if older.exists() and not path.exists() else [])


EDITOR = Editor("Continue", _recipe, prompt_tokens=1500, mcp_recipe=_mcp_recipe)
