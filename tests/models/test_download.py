"""Downloads, from a stand-in for the hub."""

import hashlib
import struct
from contextlib import aclosing

import pytest
from aiohttp import web

from edgecoder.core.errors import InputError
from edgecoder.core.events import Notice, Progress, ignore
from edgecoder.models.catalog import EMBEDDED_DEFAULT, EMBEDDED_FALLBACK, Catalog
from edgecoder.models.engines.base import EngineError
from edgecoder.models.weights import store

MODEL = struct.pack("<4sIQQ", b"GGUF", 3, 0, 0) + bytes(range(256)) * 24_000


class Hub:
    def __init__(self):
        self.refused, self.ranges, self.sends, self.content = [], [], len(MODEL), MODEL
        self.server, self.app = None, web.Application()
        self.app.add_routes(
            [
                web.get("/api/models/{owner}/{repo}", self.listing),
                web.get("/{owner}/{repo}/resolve/abc/model-q4_k_m.gguf", self.redirect),
                web.get("/store", self.file),
            ]
        )

    async def listing(self, request):
        names = ["model-q4_k_m.gguf", "model-q8_0.gguf"]
        status = 403 if request.match_info["owner"] in self.refused else 200
        return web.json_response({"sha": "abc", "siblings": [{"rfilename": name} for name in names]}, status=status)

    async def redirect(self, request):
        raise web.HTTPFound("/store", headers={"X-Linked-Etag": f'"{hashlib.sha256(MODEL).hexdigest()}"'})

    async def file(self, request):
        start = request.http_range.start or 0
        response = web.StreamResponse(status=206 if start else 200, headers={"ETag": "f" * 64})
        response.content_length = len(MODEL) - start
        await response.prepare(request)
        if request.method == "GET":
            self.ranges.append(start)
            await response.write(self.content[start : start + self.sends])
            response.force_close()
        return response


@pytest.fixture
async def hub(aiohttp_server, monkeypatch):
    hub = Hub()
    hub.server = await aiohttp_server(hub.app)
    monkeypatch.setenv("HF_ENDPOINT", str(hub.server.make_url("")))
    return hub


async def test_the_default_is_fetched_with_its_size_and_progress(hub):
    events = []
    async with aclosing(Catalog(None)) as catalog:
        (model,) = (await catalog.prepare(events.append)).ready
    assert model.info.name == EMBEDDED_DEFAULT and "(0.01 GB)" in events[0].text
    assert events[-1] == Progress("Downloading model-q4_k_m.gguf", len(MODEL), len(MODEL))


async def test_a_refused_default_is_announced_and_replaced(hub):
    hub.refused, events = ["Qwen"], []
    async with aclosing(Catalog(None)) as catalog:
        (model,) = (await catalog.prepare(events.append)).ready
        await hub.server.close()
        assert (await catalog.prepare(ignore)).ready[0].info == model.info
    assert model.info.name == EMBEDDED_FALLBACK
    assert isinstance(events[0], Notice) and "refused Qwen" in events[0].text and "SmolLM2" in events[0].text


@pytest.mark.parametrize("name", ["hf:a/b-c", "hf:a/b-c:Q4_K_M"])
async def test_a_model_that_was_pulled_is_used(hub, name):
    await store.fetch(name, ignore)
    async with aclosing(Catalog(None)) as catalog:
        assert [model.info.name for model in (await catalog.prepare(ignore)).ready] == [name]


async def test_a_broken_download_resumes_in_a_later_run(hub):
    hub.sends = 1_000_000
    with pytest.raises(EngineError, match="resumes"):
        await store.fetch("hf:a/b", ignore)
    assert not store.model_file("hf:a/b").exists()
    hub.sends = len(MODEL)
    await store.fetch("hf:a/b", ignore)
    assert store.model_file("hf:a/b").read_bytes() == MODEL and hub.ranges[-1] > 0


async def test_a_damaged_download_is_discarded(hub):
    hub.content = MODEL[::-1]
    with pytest.raises(EngineError, match="damaged"):
        await store.fetch("hf:a/b", ignore)
    assert not store.model_file("hf:a/b").exists()


@pytest.mark.parametrize(("name", "advice"), [("hf:../b", "OWNER/REPO"), ("hf:a/b:Q2_K", "model-q8_0.gguf")])
async def test_a_bad_name(hub, name, advice):
    with pytest.raises(InputError, match=advice):
        await store.fetch(name, ignore)
