"""Reads and writes fill-in-the-middle prompts, with the templates in the table of families."""

import re
from functools import cache

from edgecoder.core.config import ModelConfig
from edgecoder.models.families import Families, built_in


def fill_template(model: str) -> str | None:
    """Return the model's template, which holds `{prefix}` and `{suffix}`, or None if it has none."""
    return Families().identify(ModelConfig(name=model))[1].fill or None


def split_at_marks(prompt: str) -> list[str]:
    """Split a prompt so that text has the even indexes, and the templates' marks the odd ones."""
    return _marks().split(prompt)


@cache
def _marks() -> re.Pattern[str]:
    marks = {mark.strip() for family in built_in().values() for mark in re.split(r"\{\w+\}", family.fill) if mark}
    return re.compile(f"({'|'.join(map(re.escape, sorted(marks)))})")
