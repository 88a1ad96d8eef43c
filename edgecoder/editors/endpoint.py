"""What an editor must be told about this node: where it listens, and what its models can do."""

import asyncio
import re
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.api.served_model import ALIASES, AUTOMATIC, ServedModel
from edgecoder.core import codec
from edgecoder.core.config import config_path, home, load_config
from edgecoder.core.errors import InputError
from edgecoder.mesh.transport.addresses import own_url
from edgecoder.models.engines.base import DEFAULT_CONTEXT
from edgecoder.models.fill import fill_template
from edgecoder.node import client, locator

# Peers choose these names, and editors expand such text as `${{ secrets.KEY }}` even inside a quoted string.
_EXPANDED = re.compile(r"[${}]")


@dataclass(frozen=True)
class EditorModel(ServedModel):
    """A served model, with the limits to write into an editor's settings."""

    @property
    def window(self) -> int:
        return self.context or DEFAULT_CONTEXT

    @property
    def reply_tokens(self) -> int:
        """The tokens to reserve for a reply. An editor's own default can exceed the whole window."""
        return min(self.window // 4, 8192)


@dataclass(frozen=True)
class Endpoint:
    root: str
    secret: str | None
    models: tuple[EditorModel, ...]
    running: bool

    @property
    def url(self) -> str:
        return f"{self.root}/v1"

    @property
    def key(self) -> str:
        """Most editors refuse to start without a key, so there is a placeholder."""
        return self.secret or "unused"

    @property
    def main(self) -> EditorModel:
        return self.aliases[0]

    @property
    def aliases(self) -> list[EditorModel]:
        """List `edgecoder`, and each other alias that has a model behind it."""
        return [model for model in self.models if model.id == AUTOMATIC or (model.id in ALIASES and model.context)]

    def able_to(self, ability: str) -> list[EditorModel]:
        """List the real models with this ability: online ones first, and then those on this machine."""
        real = (model for model in self.models if model.id not in ALIASES and model.can(ability))
        plain = (model for model in real if model.id.isprintable() and not _EXPANDED.search(model.id))
        return sorted(plain, key=lambda model: (not model.online, not model.local))

    def autocomplete_models(self) -> list[tuple[EditorModel, str]]:
        """List the models for autocomplete with their templates, since editors write the fill-in tokens themselves."""
        return [(model, template) for model in self.able_to("fill") if (template := fill_template(model.id))]

    def for_agents(self) -> "Endpoint":
        """A request with tools goes to a model that has them, which may not be the one that answers a plain chat."""
        able = next((model for model in self.models if model.online and model.can("tools")), self.main)
        return replace(
            self, models=tuple(replace(able, id=AUTOMATIC) if model.id == AUTOMATIC else model for model in self.models)
        )


async def find_endpoint(config_file: Path | None) -> Endpoint:
    api = load_config(config_file).api
    if daemon := await asyncio.to_thread(locator.find_daemon, home()):
        root = daemon.url
        if Path(daemon.config).exists():  # the key must be the one that goes with this URL
            api = load_config(Path(daemon.config)).api
    elif api.port:
        root = own_url(api.host, api.port)
    else:
        raise InputError(
            f"{config_path(config_file)} sets [api] port = 0, so the URL is not known until the daemon runs. "
            "Choose a port, or run `edgecoder node start` first."
        )
    models = tuple(codec.load(EditorModel, model) for model in await client.call("models", config_file))
    return Endpoint(root, api.key, models, running=daemon is not None)
