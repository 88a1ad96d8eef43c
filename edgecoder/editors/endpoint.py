"""What an editor must be told about this node: where it listens, and what its models can do."""

import asyncio
import re
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.core import codec
from edgecoder.core.config import config_path, home, load_config
from edgecoder.core.errors import InputError
from edgecoder.mesh.transport.addresses import own_url
from edgecoder.models.engines.base import DEFAULT_CONTEXT
from edgecoder.models.fill import fill_template
from edgecoder.node import client, locator

MAIN = "edgecoder"
_ALIASES = (MAIN, "edgecoder-verified", "edgecoder-edge", "edgecoder-coordinator")
# Peers choose these names, and editors expand such text as `${{ secrets.KEY }}` even inside a quoted string.
_EXPANDED = re.compile(r"[${}]")


@dataclass(frozen=True)
class Card:
    id: str
    model: str | None
    context: int | None
    abilities: tuple[str, ...]
    local: bool
    online: bool

    @property
    def window(self) -> int:
        return self.context or DEFAULT_CONTEXT

    @property
    def reply_tokens(self) -> int:
        """Editors take this off the window, and their own defaults can be larger than the whole of it."""
        return min(self.window // 4, 8192)

    def can(self, ability: str) -> bool:
        return ability in self.abilities


@dataclass(frozen=True)
class Endpoint:
    root: str
    secret: str | None
    cards: tuple[Card, ...]
    running: bool

    @property
    def url(self) -> str:
        return f"{self.root}/v1"

    @property
    def key(self) -> str:
        """Most editors refuse to start with none."""
        return self.secret or "unused"

    @property
    def main(self) -> Card:
        return self.aliases[0]

    @property
    def aliases(self) -> list[Card]:
        """`edgecoder` always, and each of the others that has a model behind it."""
        return [card for card in self.cards if card.id == MAIN or (card.id in _ALIASES and card.context)]

    def able_to(self, ability: str) -> list[Card]:
        """Real models, those on this machine first."""
        real = (card for card in self.cards if card.id not in _ALIASES and card.can(ability))
        plain = (card for card in real if card.id.isprintable() and not _EXPANDED.search(card.id))
        return sorted(plain, key=lambda card: (not card.online, not card.local))

    def fillers(self) -> list[tuple[Card, str]]:
        """Models for autocomplete, each with its template: editors write the fill-in tokens themselves."""
        return [(card, template) for card in self.able_to("fill") if (template := fill_template(card.id))]

    def for_agents(self) -> "Endpoint":
        """A request with tools goes to a model that has them, which may not be the one that answers a plain chat."""
        able = next((card for card in self.cards if card.online and card.can("tools")), self.main)
        return replace(self, cards=tuple(replace(able, id=MAIN) if card.id == MAIN else card for card in self.cards))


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
    cards = tuple(codec.load(Card, card) for card in await client.call("models", config_file))
    return Endpoint(root, api.key, cards, running=daemon is not None)
