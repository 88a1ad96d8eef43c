"""Locates and fetches the GGUF files that the embedded engine runs."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from filelock import AsyncFileLock

from edgecoder.core.config import models_folder
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Notice
from edgecoder.models.weights import gguf_names, hub

_HUB_NAME = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII | re.I)


def is_hub_name(name: str) -> bool:
    return name.lower().startswith("hf:")


def is_embedded_name(name: str) -> bool:
    return is_hub_name(name) or name.lower().endswith(".gguf")


def _hub_name(name: str) -> tuple[str, str | None]:
    match = _HUB_NAME.fullmatch(name)
    if match is None:
        raise InputError(f"{name} is not a model name. Write hf:OWNER/REPO or hf:OWNER/REPO:QUANT.")
    return match[1], match[2] and match[2].upper()


def model_file(name: str) -> Path:
    """Return where the model is, or will be once fetched. Of a split model that has been fetched, its first part."""
    if not is_hub_name(name):
        return Path(name).expanduser()
    repo, quant = _hub_name(name)
    folder, stem = models_folder() / repo, "-".join(filter(None, [repo.partition("/")[2], quant]))
    return next(folder.glob(f"{stem}-00001-of-?????.gguf"), folder / f"{stem}.gguf")


def downloaded() -> list[str]:
    """List the models that `fetch` has finished."""
    names = []
    for path in sorted(models_folder().glob("*/*/*.gguf")):
        owner, repo = path.parts[-3:-1]
        name = f"hf:{owner}/{repo}" + gguf_names.stem(path.name).removeprefix(repo).replace("-", ":", 1)
        if _HUB_NAME.fullmatch(name) and model_file(name) == path:
            names.append(name)
    return names


async def fetch(name: str, emit: Emit) -> None:
    repo, quant = _hub_name(name)
    target = model_file(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(target.parent / "fetch.lock"):
        if model_file(name).exists():
            return
        async with hub.open_repository(repo) as repository:
            if gguf_names.models_among(repository.names):
                await _fetch_gguf(repository, repo, quant, target, emit)
            else:
                await _fetch_and_convert(repository, repo, quant or "Q8_0", target, emit)


async def _fetch_gguf(repository: hub.Repository, repo: str, quant: str | None, target: Path, emit: Emit) -> None:
    files = [await repository.locate(name) for name in gguf_names.choose(repo, repository.names, quant)]
    emit(Notice(f"Downloading {repo} ({_gigabytes(files)}) to {target.parent}."))
    # The first part comes last, so that a model is whole once `model_file` exists.
    places = {file: target.with_name(target.stem + gguf_names.ending(file.name)) for file in reversed(files)}
    await repository.download_all(places, emit)


async def _fetch_and_convert(repository: hub.Repository, repo: str, quant: str, target: Path, emit: Emit) -> None:
    from edgecoder.models.weights import convert, convert_encoder  # numpy is slow to import

    weights = convert.weights_files(repository.names)
    if not weights or not set(convert.DESCRIPTION_FILES) <= set(repository.names):
        raise InputError(f"{repo} has no GGUF file. Name a GGUF repository.")
    if quant not in convert.QUANTS:
        raise InputError(f"{repo} has to be converted, which can give {', '.join(convert.QUANTS)}. Name one.")
    source = target.parent / "source"
    source.mkdir(exist_ok=True)
    for name in (*convert.DESCRIPTION_FILES, convert.TEMPLATE_FILE, convert_encoder.POOLING_FILE):
        if name in repository.names:
            (source / name).parent.mkdir(exist_ok=True)
            await repository.download(await repository.locate(name), source / name, emit)
    if is_encoder := convert_encoder.is_encoder(source):
        convert_encoder.check_convertible(source, repo)
    else:
        convert.check_convertible(source, repo)
    places = {await repository.locate(name): source / name for name in weights}
    emit(Notice(f"Downloading {repo} ({_gigabytes(places)}) to {target.parent}, to convert it once."))
    await repository.download_all(places, emit)
    hub.require_space(source, sum(file.size for file in places))
    if is_encoder:
        await asyncio.to_thread(convert_encoder.convert, source, list(places.values()), target, quant)
    else:
        await convert.convert(source, list(places.values()), target, quant, emit)
    for path in places.values():
        path.unlink()


def _gigabytes(files: Iterable[hub.HubFile]) -> str:
    return f"{sum(file.size for file in files) / 1e9:.2f} GB"
