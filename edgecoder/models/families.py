"""Finds a model's row in the table of families, `families.toml`, which the user can correct in config.toml."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from edgecoder.core.config import Family, ModelConfig
from edgecoder.core.errors import InputError

UNKNOWN = "unknown"
_BASE = re.compile(r"(?<![a-z])(?:base|pt)(?![a-z])|[:-]text(?![a-z])", re.I)


@cache
def built_in() -> dict[str, Family]:
    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Family.model_validate(row) for name, row in rows.items()}


@dataclass(frozen=True)
class Clues:
    """What an engine says of a model, beyond the name that the user knows it by."""

    title: str = ""
    template: str = ""  # its chat template
    architecture: str = ""


def clues_in(metadata: Mapping[str, Any], template: str) -> Clues:
    """Read them from a GGUF file's metadata."""
    words = (metadata.get(f"general.{key}") for key in ("name", "basename", "finetune"))
    return Clues(" ".join(map(str, filter(None, words))), template, str(metadata.get("general.architecture") or ""))


class Families:
    def __init__(self, corrections: Mapping[str, Family] | None = None) -> None:
        """A correction changes the keys that it sets in the row of its name. One with a new name is tried first."""
        corrections = {name.lower(): row for name, row in (corrections or {}).items()}
        self._corrected = {name: row.model_fields_set for name, row in corrections.items()}
        known = built_in() | {UNKNOWN: Family()}
        self._rows = {name: row for name, row in corrections.items() if name not in known} | known
        for name in corrections.keys() & known.keys():
            self._rows[name] = known[name].model_copy(update=corrections[name].model_dump(exclude_unset=True))

    def require_used(self, models: Sequence[ModelConfig]) -> None:
        """A new row that no model can belong to is a misspelt correction, which would silently do nothing."""
        known = [*built_in(), UNKNOWN]
        for name in self._corrected.keys() - {*known, *(model.family for model in models)}:
            row = self._rows[name]
            if not (row.names or row.template or row.architectures):
                raise InputError(
                    f"[families.{name}] in config.toml applies to no model. "
                    f"Give it `names`, or correct one of these: {', '.join(known)}."
                )

    def identify(self, config: ModelConfig, clues: Clues | None = None) -> tuple[str, Family]:
        clues = clues or Clues()
        name = config.family or self._name_for(config.name, clues)
        if name not in self._rows:
            raise InputError(f"{config.name} has the unknown family {name!r}. Choose from: {', '.join(self._rows)}.")
        family = self._rows[name]
        # A fine-tune keeps its parent's name, so its own template knows better than our table.
        if "enable_thinking" in clues.template and "thinking" not in self._corrected.get(name, ()):
            family = family.model_copy(update={"thinking": "switch"})
        return name, family

    def _name_for(self, model: str, clues: Clues) -> str:
        rows = self._rows.items()
        said = f"{model.rpartition('/')[2]} {clues.title}"  # a folder's name says nothing
        by_name = [name for name, row in rows if row.names and re.search(row.names, said, re.I)]
        by_template = [name for name, row in rows if row.template and row.template in clues.template]
        by_architecture = [name for name, row in rows if clues.architecture.lower() in row.architectures]
        # A row that knows nothing of thinking matched only a common word, such as "code".
        vague = [name for name in by_name if name in built_in() and self._rows[name].thinking == "unknown"]
        sure = [name for name in by_name if name not in vague]
        return next(iter([*sure, *by_template, *by_architecture, *vague]), UNKNOWN)


def is_base(model: str, family: Family) -> bool:
    """A base model continues text, and was never taught to chat."""
    name = model.rpartition("/")[2]
    return bool(_BASE.search(name) or (family.base and re.search(family.base, name, re.I)))


def usual_parameters(model: str, family: Family) -> int | None:
    """Return the size of a model whose name and server do not give one."""
    return next((int(size * 1e9) for pattern, size in family.billions.items() if re.search(pattern, model, re.I)), None)
