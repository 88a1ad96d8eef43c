"""What a task's own text says about the code to be written. solver/wording.py reads it."""

from dataclasses import dataclass

from edgecoder.languages.syntax import Piece


@dataclass(frozen=True)
class Stub:
    unwritten: tuple[str, ...]
    pieces: list[Piece]
    opening: str | None  # the code up to where the model should go on


@dataclass(frozen=True)
class Wording:
    words: frozenset[str]
    signatures: tuple[str, ...]  # names written as `name(parameters)`
    parameters: frozenset[str]
    stub: Stub | None
