"""Describes the mesh's models as Ollama does. Peers do not tell a model's size, date or format."""

import hashlib
from typing import Any

from edgecoder.api.served_model import ServedModel
from edgecoder.models.engines.ollama import CAPABILITIES

_FAMILY = "edgecoder"
# The `ollama` program shows these as "Never" and "Forever".
_NO_DATE, _FAR_FUTURE = "0001-01-01T00:00:00Z", "2200-01-01T00:00:00Z"


def _capabilities(model: ServedModel) -> list[str]:
    """The `ollama` program will not chat with a model that can embed."""
    able = [name for name, ability in CAPABILITIES.items() if model.can(ability)]
    return [name for name in able if name != "embedding" or not model.can("chat")]


def _details(model: ServedModel) -> dict[str, Any]:
    unknown = dict.fromkeys(("parent_model", "format", "parameter_size", "quantization_level"), "")
    return unknown | {"family": _FAMILY, "families": [_FAMILY], "context_length": model.context or 0}


def _entry(model: ServedModel) -> dict[str, Any]:
    name = model.id if ":" in model.id else f"{model.id}:latest"
    digest = hashlib.sha256(f"{model.id} {model.model}".encode()).hexdigest()
    return {"name": name, "model": name, "size": 0, "digest": digest, "details": _details(model)}


def as_installed(model: ServedModel) -> dict[str, Any]:
    return _entry(model) | {"modified_at": _NO_DATE, "capabilities": _capabilities(model)}


def as_running(model: ServedModel) -> dict[str, Any]:
    """With a `size_vram` of 0, `ollama ps` would say "100% CPU". With more than `size`, it says "Unknown"."""
    return _entry(model) | {"expires_at": _FAR_FUTURE, "size_vram": 1, "context_length": model.context}


def as_shown(model: ServedModel) -> dict[str, Any]:
    # Some clients look for these variables in the template, to learn what a model can do.
    variables = [name for name, ability in {"Tools": "tools", "Suffix": "fill"}.items() if model.can(ability)]
    window = {f"{_FAMILY}.context_length": model.context} if model.context else {}
    return {
        "modelfile": "",
        "parameters": f"num_ctx {model.context}" if model.context else "",
        "template": "".join(f"{{{{ .{name} }}}}" for name in ["Prompt", *variables]),
        "details": _details(model),
        "model_info": {"general.architecture": _FAMILY, "general.basename": model.id, **window},
        "capabilities": _capabilities(model),
        "modified_at": _NO_DATE,
    }
