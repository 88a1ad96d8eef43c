"""Holds the fill-in-the-middle template of each family of code models."""

import re

_PIPED = "<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>"
# DeepSeek's marks use the full-width bar and the lower block.
_DEEPSEEK = "<|fim_begin|>{prefix}<|fim_hole|>{suffix}<|fim_end|>".replace("|", "\uff5c").replace("_", "\u2581")
_TEMPLATES = {
    r"qwen[\d.]*-?coder|codegemma": _PIPED,
    r"starcoder|codeqwen|stable-?code|granite.*code": "<fim_prefix>{prefix}<fim_suffix>{suffix}<fim_middle>",
    r"deepseek-?coder": _DEEPSEEK,
    r"code-?llama": "<PRE> {prefix} <SUF>{suffix} <MID>",
    r"codestral": "[SUFFIX]{suffix}[PREFIX]{prefix}",
}
_MARKS = {mark.strip() for each in _TEMPLATES.values() for mark in re.split(r"\{\w+\}", each) if mark}
_MARK = re.compile(f"({'|'.join(map(re.escape, sorted(_MARKS)))})")


def fill_template(model: str) -> str | None:
    """Return the model's template, which holds `{prefix}` and `{suffix}`, or None if it has none."""
    return next((template for family, template in _TEMPLATES.items() if re.search(family, model, re.I)), None)


def split_at_marks(prompt: str) -> list[str]:
    """Split a prompt so that text has the even indexes, and the templates' marks the odd ones."""
    return _MARK.split(prompt)
