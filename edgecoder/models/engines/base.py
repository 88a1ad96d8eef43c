"""Defines what an engine must do, and the errors that it may raise.

To add an engine, write a class with the methods of `Engine` in a module beside this one (`openai.py` is the
plainest example), add its name to `EngineName` in core/config.py, and construct it in `Catalog._new_engine`.
Reach its server through `EngineHttp`, which keeps prompts on the private network.
"""

import re
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import Protocol

from edgecoder.core.chat import Ability, Output, Request
from edgecoder.core.config import EngineName, Family, ModelConfig
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Tier
from edgecoder.models.families import UNKNOWN, is_base, usual_parameters

# The "7B class" begins with models such as the 6.7B ones.
COORDINATOR_PARAMETERS = 6_500_000_000
DEFAULT_CONTEXT = 8192

_EMBEDS = re.compile(r"embed|minilm|(?<![a-z])(?:bge|gte|e5)-", re.I)
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(?:(\d{1,3})x)?(\d{1,4}(?:\.\d{1,2})?)([bm])(?![a-z])", re.I)


class EngineError(MissingError):
    """The engine is unreachable, or failed."""


class ModelAbsent(EngineError):
    """The engine works, but the model has to be fetched first."""


class PromptTooLarge(EngineError):
    """The prompt does not fit the model's window."""


class Rejected(EngineError):
    """The engine works, and finds fault with this request."""


class GenerationTimeout(EngineError):
    """The model took longer than it is allowed."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    engine: EngineName
    tier: Tier
    context: int
    parameters: int | None = None
    loaded: bool = True
    abilities: tuple[Ability, ...] = ()
    other_host: str | None = None  # where the engine runs, if not on this machine
    family: str = UNKNOWN
    is_base: bool = False
    context_reason: str = ""


@dataclass(frozen=True)
class Window:
    tokens: int = DEFAULT_CONTEXT
    reason: str = "the default"


class Engine(Protocol):
    """An engine serves one model. Its methods report failure with EngineError or a subclass."""

    @property
    def family(self) -> Family:
        """The model's row, as the latest `describe` found it. `Adapter` fits each request to it."""

    async def describe(self) -> ModelInfo:
        """Check that the model is there and may be used. Fetches and loads nothing.

        Set `other_host` if the server is on another machine: the ledger then records each prompt that goes there.
        """

    async def fetch(self, emit: Emit) -> None:
        """Download the model."""

    def stream(self, request: Request) -> AsyncGenerator[Output]:
        """Answer a chat, fill-in or embedding request, ending with one `Done`. Closing the stream stops the work."""

    async def close(self) -> None: ...


def parameters_in(text: str) -> int | None:
    """Read the size in a name or a label, such as `qwen2.5-coder:7b`, `8x7B` or `361.82M`."""
    sizes = [
        int(int(experts or 1) * float(number) * (1e9 if unit.lower() == "b" else 1e6))
        for experts, number, unit in _SIZE_IN_NAME.findall(text)
    ]
    return max(sizes, default=None)


def tier_of(parameters: int | None) -> Tier:
    return "coordinator" if (parameters or 0) >= COORDINATOR_PARAMETERS else "edge"


def guessed_abilities(name: str, family: Family) -> set[Ability]:
    """Guess from the model's name, for a server that does not say."""
    if _EMBEDS.search(name):
        return {"embedding"}
    found: dict[Ability, bool] = {"fill": bool(family.fill), "thinking": family.thinking not in ("unknown", "never")}
    return {"chat", "tools", *(ability for ability, is_there in found.items() if is_there)}


def model_info(
    config: ModelConfig,
    engine: EngineName,
    identity: tuple[str, Family],
    parameters: int | None,
    abilities: Collection[Ability],
    usual: Window,
    widest: int | None,
) -> ModelInfo:
    """Combine what an engine reports with the user's settings. `widest` is the most that the model can take."""
    name, (family_name, family) = config.name, identity
    parameters = parameters or parameters_in(name) or usual_parameters(name, family)
    window = Window(config.context, "set in config.toml") if config.context else usual
    if widest and widest < window.tokens:
        window = Window(widest, "the most that the model or its server takes")
    return ModelInfo(
        name,
        engine,
        config.tier or tier_of(parameters),
        window.tokens,
        parameters,
        abilities=tuple(sorted(config.abilities or abilities)),
        family=family_name,
        is_base=is_base(name, family),
        context_reason=window.reason,
    )


def has_cloud_tag(name: str) -> bool:
    _, colon, tag = name.lower().rpartition(":")
    return bool(colon) and (tag.strip() == "cloud" or tag.strip().endswith("-cloud"))


def cloud_refusal(name: str) -> InputError:
    return InputError(f"{name} is a cloud model, and prompts never leave your LAN. Choose a local model.")
