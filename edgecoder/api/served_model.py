"""The model names that a node serves to editors, and what each can do. `edgecoder setup` reads these too."""

from dataclasses import dataclass

from edgecoder.core.task import Tier

AUTOMATIC, VERIFIED = "edgecoder", "edgecoder-verified"
# An alias lets the node choose the model, from one tier or from any.
ALIASES: dict[str, Tier | None] = {
    AUTOMATIC: None,
    VERIFIED: None,
    "edgecoder-edge": "edge",
    "edgecoder-coordinator": "coordinator",
}


def plain_name(name: str) -> str:
    """As in Ollama, letter case and `:latest` make no difference."""
    return name.lower().removesuffix(":latest")


def alias_in(name: str) -> str | None:
    return plain if (plain := plain_name(name)) in ALIASES else None


@dataclass(frozen=True)
class ServedModel:
    id: str  # an alias, or a real model's name
    model: str | None = None  # the real model that would answer now
    context: int | None = None
    abilities: tuple[str, ...] = ()
    local: bool = False
    online: bool = False
    loaded: bool = False

    def can(self, ability: str) -> bool:
        return ability in self.abilities
