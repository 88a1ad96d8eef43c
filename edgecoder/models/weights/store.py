"""Locates and fetches the GGUF files that the embedded engine runs."""

import re
from pathlib import Path

from filelock import AsyncFileLock

from edgecoder.core.config import models_folder
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Notice
from edgecoder.models.weights import hub

_HUB_NAME = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)(?::(\w+))?", re.ASCII | re.I)
_PREFERRED_QUANTS = ("Q4_K_M", "Q8_0")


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
    """Return where the model is, or will be once fetched."""
    if not is_hub_name(name):
        return Path(name).expanduser()
    repo, quant = _hub_name(name)
    return models_folder() / repo / f"{'-'.join(filter(None, [repo.partition('/')[2], quant]))}.gguf"


def downloaded() -> list[str]:
    """List the models that `fetch` has finished."""
    names = []
    for path in sorted(models_folder().glob("*/*/*.gguf")):
        owner, repo = path.parts[-3:-1]
        name = f"hf:{owner}/{repo}" + path.stem.removeprefix(repo).replace("-", ":", 1)
        if _HUB_NAME.fullmatch(name) and model_file(name) == path:
            names.append(name)
    return names


async def fetch(name: str, emit: Emit) -> None:
    repo, quant = _hub_name(name)
    target = model_file(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(target.parent / "fetch.lock"):
        if target.exists():
            return
        async with hub.open_repository(repo) as repository:
            if any(file.endswith(".gguf") for file in repository.names):
                file = await repository.locate(_choose_gguf(repo, repository.names, quant))
                emit(Notice(f"Downloading {repo} ({file.size / 1e9:.2f} GB) to {target.parent}."))
                await repository.download(file, target, emit)
            else:
                await _fetch_and_convert(repository, repo, quant or "Q8_0", target, emit)


def _choose_gguf(repo: str, names: list[str], quant: str | None) -> str:
    whole = [n for n in names if n.endswith(".gguf") and "mmproj" not in n and not re.search(r"-of-\d+\.", n)]
    for wanted in [quant] if quant else _PREFERRED_QUANTS:
        for name in whole:
            if re.search(rf"[-._]{wanted}\.gguf$", name, re.I):
                return name
    if len(whole) == 1 and quant is None:
        return whole[0]
    raise InputError(
        f"{repo} has no single {quant or 'Q4_K_M'} file. Add :QUANT for one of: {', '.join(whole) or 'none'}."
    )


async def _fetch_and_convert(repository: hub.Repository, repo: str, quant: str, target: Path, emit: Emit) -> None:
    from edgecoder.models.weights import convert  # numpy is slow to import

    if not {*convert.DESCRIPTION_FILES, convert.WEIGHTS_FILE} <= set(repository.names):
        raise InputError(f"{repo} has no GGUF file. Name a GGUF repository.")
    if quant not in convert.QUANTS:
        raise InputError(f"{repo} has to be converted, which can give {', '.join(convert.QUANTS)}. Name one.")
    source = target.parent / "source"
    source.mkdir(exist_ok=True)
    for name in convert.DESCRIPTION_FILES:
        await repository.download(await repository.locate(name), source / name, emit)
    convert.check_convertible(source, repo)
    weights = await repository.locate(convert.WEIGHTS_FILE)
    emit(Notice(f"Downloading {repo} ({weights.size / 1e9:.2f} GB) to {target.parent}, to convert it once."))
    await repository.download(weights, source / convert.WEIGHTS_FILE, emit)
    hub.require_space(source, weights.size)
    await convert.convert(source, target, quant, emit)
    (source / convert.WEIGHTS_FILE).unlink()
