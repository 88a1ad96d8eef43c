"""Reads the names of GGUF files: which are models, which quantisation each is, and which are parts of one model."""

import re
from pathlib import Path

from edgecoder.core.errors import InputError

_PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_XL", "MXFP4", "Q4_0", "Q8_0")
_ENDING = re.compile(r"(?:-\d{5}-of-(\d{5}))?\.gguf$", re.I)
# Published beside a model: its image encoder, calibration data and draft heads.
_COMPANION = re.compile(r"mmproj|(^|/)(imatrix|mtp|eagle3|dflash|dspark)[-_.]", re.I)


def stem(name: str) -> str:
    return _ENDING.sub("", name)


def ending(name: str) -> str:
    """Return `.gguf`, or such as `-00001-of-00003.gguf`, by which llama.cpp finds the other parts."""
    return name.removeprefix(stem(name)).lower()


def parts(name: str) -> list[str]:
    """List every file of the model that this file belongs to."""
    match = _ENDING.search(name)
    if match is None or match[1] is None:
        return [name]
    return [f"{stem(name)}-{number:05}-of-{match[1]}.gguf" for number in range(1, int(match[1]) + 1)]


def models_among(names: list[str]) -> dict[str, list[str]]:
    """Map each model's stem to its files. One that is published both whole and split is taken whole."""
    files = [name for name in names if _ENDING.search(name) and not _COMPANION.search(name)]
    return {stem(name): parts(name) for name in sorted(files, key=len, reverse=True)}


def choose(repo: str, names: list[str], quant: str | None) -> list[str]:
    """Return the files to download. `quant` may be in a file's name or its folder's, or be the whole name."""
    models = models_among(names)
    for wanted in [quant] if quant else _PREFERRED_QUANTS:
        pattern = re.compile(rf"(^|[-._/]){re.escape(stem(wanted))}($|[-./])", re.I)
        if found := [model for model in models if pattern.search(model)]:
            # The shortest, so that Q4_K_M is not taken to mean UD-Q4_K_M when both are there.
            return models[min(found, key=lambda model: len(Path(model).name))]
    if len(models) == 1 and quant is None:
        return next(iter(models.values()))
    choices = ", ".join(sorted(files[0] for files in models.values()))
    raise InputError(f"{repo} has no {quant or _PREFERRED_QUANTS[0]} file. Add :QUANT for one of: {choices}.")
