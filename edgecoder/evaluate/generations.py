"""Generations kept on disk, so that a later run pays only for the requests that have changed."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from edgecoder.core import codec
from edgecoder.core.chat import ChatRequest, Done
from edgecoder.core.files import read_state, write_state
from edgecoder.evaluate.trial import digest

_FORMAT = 1


@dataclass(frozen=True)
class Generation:
    text: str
    done: Done
    seconds: float


def request_key(model: object, request: ChatRequest) -> str:
    return digest([model, _without_blanks(asdict(request))])


def _without_blanks(fields: dict[str, object]) -> dict[str, object]:
    """A field that requests gain later must not change the stored keys. A temperature of 0 is not blank."""
    return {name: value for name, value in fields.items() if value or type(value) in (int, float)}


@dataclass(frozen=True)
class Generations:
    """`repeat` tells apart the samples that one way draws with one request."""

    folder: Path

    def find(self, key: str, repeat: int) -> Generation | None:
        try:
            return codec.load(Generation, read_state(self._path(key, repeat), _FORMAT))
        except (FileNotFoundError, ValueError):  # a damaged one is generated again
            return None

    def keep(self, key: str, repeat: int, generation: Generation) -> None:
        with suppress(OSError):  # a full disk must not cost the answer too
            write_state(self._path(key, repeat), _FORMAT, asdict(generation))

    def _path(self, key: str, repeat: int) -> Path:
        return self.folder / f"{key}-{repeat}.json"
