"""Reads what llama-server, vLLM and LM Studio each say of a model, for which OpenAI's API has no place."""

from dataclasses import dataclass, field, replace
from typing import Any

from edgecoder.core.chat import Ability
from edgecoder.models.engines.base import parameters_in
from edgecoder.models.families import Clues

LM_STUDIO_OWNER = "organization_owner"


@dataclass(frozen=True)
class Told:
    parameters: int | None = None
    window: int | None = None
    clues: Clues = field(default_factory=Clues)
    abilities: dict[Ability, bool] = field(default_factory=dict)  # those that the server affirms or denies


def told_in_list(model: dict[str, Any]) -> Told:
    """vLLM's `root` and llama-server's `id` name the weights, whatever the model is called here."""
    meta = model.get("meta") or {}
    title = str(model.get("root") or model.get("id") or "").rstrip("/").rpartition("/")[2]
    window = model.get("max_model_len") or meta.get("n_ctx") or meta.get("n_ctx_train")
    return Told(meta.get("n_params") or parameters_in(title), window, Clues(title))


def told_by_llama_server(told: Told, props: dict[str, Any]) -> Told:
    """It silently ignores tools that its template cannot show."""
    title = f"{told.clues.title} {str(props.get('model_path', '')).rpartition('/')[2]}"
    abilities: dict[Ability, bool] = {
        "vision": bool(props.get("modalities", {}).get("vision")),
        "tools": bool(props.get("chat_template_caps", {}).get("supports_tools", True)),
    }
    window = props.get("default_generation_settings", {}).get("n_ctx") or told.window
    return replace(told, window=window, clues=Clues(title, str(props.get("chat_template", ""))), abilities=abilities)


def told_by_lm_studio(name: str, listing: dict[str, Any]) -> Told:
    """Only a loaded model has a window. `max_context_length` is not what LM Studio loads it with."""
    for model in listing["models"]:
        windows = {each["id"]: each.get("config", {}).get("context_length") for each in model["loaded_instances"]}
        if name == model["key"] or name in windows:
            able = model.get("capabilities") or {}
            abilities: dict[Ability, bool] = {"vision": bool(able.get("vision"))}
            if able.get("reasoning"):
                abilities["thinking"] = True
            window = windows.get(name) or min(filter(None, windows.values()), default=None)
            clues = Clues(model["key"].rpartition("/")[2], architecture=model.get("architecture") or "")
            return Told(parameters_in(model.get("params_string") or ""), window, clues, abilities)
    return Told()
