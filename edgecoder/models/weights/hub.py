"""Downloads from Hugging Face. `huggingface_hub` is not used, because it discards a partial file."""

import asyncio
import hashlib
import os
import re
import shutil
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import aiohttp
import truststore

from edgecoder.core.events import Emit, Progress
from edgecoder.core.files import put_in_place
from edgecoder.models.engines.base import EngineError

_TRIES = 3
_SHOWN_FROM_BYTES = 5_000_000


class HubRefusal(EngineError):
    """The hub answered, and will not serve this."""


@dataclass(frozen=True)
class HubFile:
    name: str
    url: str
    size: int
    etag: str


class Repository:
    def __init__(self, session: aiohttp.ClientSession, base_url: str, names: list[str]) -> None:
        self._session = session
        self._base_url = base_url
        self.names = names

    async def locate(self, name: str) -> HubFile:
        url = f"{self._base_url}/{quote(name)}"
        async with self._session.head(url, allow_redirects=True) as response:
            _check(response, name)
            # The hub's own hop has the content's SHA-256; its file store's ETag is another hash.
            linked = next((hop.headers for hop in response.history if "X-Linked-Etag" in hop.headers), None)
            etag = linked["X-Linked-Etag"] if linked else response.headers.get("ETag", "")
            return HubFile(name, url, response.content_length or 0, re.sub(r"^W/|\W", "", etag))

    async def download_all(self, targets: dict[HubFile, Path], emit: Emit) -> None:
        """Refuses at the start if they will not all fit."""
        missing = {file: target for file, target in targets.items() if not target.exists()}
        needed = sum(file.size - _size(_partial(file, target)) for file, target in missing.items())
        for folder in {target.parent for target in missing.values()}:
            require_space(folder, needed)
        for file, target in missing.items():
            await self.download(file, target, emit)

    async def download(self, file: HubFile, target: Path, emit: Emit) -> None:
        """Carries on from where an earlier call stopped. The target appears only when whole."""
        if target.exists():
            return
        partial = _partial(file, target)
        partial.touch()
        for tries_left in reversed(range(_TRIES)):
            try:
                await self._append(file, partial, emit)
                break
            except (aiohttp.ClientError, TimeoutError):
                if not tries_left:
                    raise
        if len(file.etag) == 64 and await _sha256(partial) != file.etag:
            partial.unlink()
            raise EngineError(f"{file.name} arrived damaged and was discarded. Run the command again.")
        await asyncio.to_thread(put_in_place, partial, target)

    async def _append(self, file: HubFile, partial: Path, emit: Emit) -> None:
        done = partial.stat().st_size
        if done and done == file.size:
            return
        async with self._session.get(file.url, headers={"Range": f"bytes={done}-"} if done else {}) as response:
            _check(response, file.name)
            if response.status != 206:
                done = 0
            shown = 0.0
            with partial.open("ab" if done else "wb") as out:
                async for block in response.content.iter_any():
                    done += out.write(block)
                    if file.size > _SHOWN_FROM_BYTES and (done == file.size or time.monotonic() > shown + 0.1):
                        shown = time.monotonic()
                        emit(Progress(f"Downloading {file.name}", done, file.size))


@asynccontextmanager
async def open_repository(repo: str) -> AsyncIterator[Repository]:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    headers = {"Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    try:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=120),
            headers=headers,  # aiohttp drops the token when a redirect leaves the hub
            requote_redirect_url=False,  # the file store's signature covers the URL as it is spelled
            trust_env=True,
        ) as session:
            async with session.get(f"{endpoint}/api/models/{repo}") as response:
                _check(response, repo)
                listing = await response.json()
            names = [entry["rfilename"] for entry in listing["siblings"]]
            yield Repository(session, f"{endpoint}/{repo}/resolve/{listing['sha']}", names)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise EngineError(
            f"Cannot download {repo} from {endpoint}: {str(error) or 'timed out'}. Check the network and run "
            "the command again; the download resumes. Offline, give --model the path of a GGUF file."
        ) from None


def require_space(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size:
        raise EngineError(
            f"{folder} needs {size / 1e9:.1f} GB more. Free some space, or set EDGECODER_MODELS to another disk."
        )


def _partial(file: HubFile, target: Path) -> Path:
    return target.with_name(f"{target.name}.{file.etag[:16]}.partial")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check(response: aiohttp.ClientResponse, what: str) -> None:
    if response.status in (401, 403, 404, 451):
        raise HubRefusal(f"Hugging Face refused {what} (status {response.status}).")
    response.raise_for_status()


async def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := await asyncio.to_thread(stream.read, 1 << 24):
            await asyncio.to_thread(digest.update, block)
    return digest.hexdigest()
