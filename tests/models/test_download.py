"""Downloads, from a stand-in for the hub."""

import hashlib
import shutil
import struct
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from aiohttp import web

from edgecoder.core.errors import InputError
from edgecoder.core.events import Notice, Progress, ignore
from edgecoder.models.catalog import EMBEDDED_DEFAULT, EMBEDDED_FALLBACK, Catalog
from edgecoder.models.engines.base import EngineError
from edgecoder.models.weights import store

MODEL = struct.pack("<4sIQQ", b"GGUF", 3, 0, 0) + bytes(range(256)) * 24_000
SIGNED = "?filename%2A%3DUTF-8%27%27m.gguf%3B&Signature=a%7Eb%2Fc%3A"


class Hub:
    """Like the real one, it redirects each file to a store on another origin, by a signed URL."""

    def __init__(self):
        self.files = dict.fromkeys(["model-q4_k_m.gguf", "model-q8_0.gguf"], MODEL)
        self.refused, self.ranges, self.sends, self.damaged = [], [], len(MODEL), []
        self.tokens = {"hub": set(), "store": set()}
        self.server = self.store = None

    async def start(self, serve):
        hub, store = web.Application(), web.Application()
        hub.router.add_get("/api/models/{owner}/{repo}", self.listing)
        hub.router.add_get("/{owner}/{repo}/resolve/abc/{name:.+}", self.redirect)
        store.router.add_get("/{name:.+}", self.file)
        self.server, self.store = await serve(hub), await serve(store)

    async def listing(self, request):
        status = 403 if request.match_info["owner"] in self.refused else 200
        return web.json_response({"sha": "abc", "siblings": [{"rfilename": n} for n in self.files]}, status=status)

    async def redirect(self, request):
        self.tokens["hub"].add(request.headers.get("Authorization"))
        name = request.match_info["name"]
        if name not in self.files:
            raise web.HTTPNotFound
        etag = f'"{hashlib.sha256(self.files[name]).hexdigest()}"'
        location = f"{self.store.make_url(f'/{name}')}{SIGNED}"
        return web.Response(status=302, headers={"Location": location, "X-Linked-Etag": etag})

    async def file(self, request):
        self.tokens["store"].add(request.headers.get("Authorization"))
        if not request.raw_path.endswith(SIGNED):
            raise web.HTTPForbidden
        name, start = request.match_info["name"], request.http_range.start or 0
        content = self.files[name][::-1] if name in self.damaged else self.files[name]
        response = web.StreamResponse(status=206 if start else 200, headers={"ETag": "f" * 64})
        response.content_length = len(content) - start
        await response.prepare(request)
        if request.method == "GET":
            self.ranges.append(start)
            await response.write(content[start : start + self.sends])
            response.force_close()
        return response


@pytest.fixture
async def hub(aiohttp_server, monkeypatch):
    hub = Hub()
    await hub.start(aiohttp_server)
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
    hub.damaged = ["model-q4_k_m.gguf"]
    with pytest.raises(EngineError, match="damaged"):
        await store.fetch("hf:a/b", ignore)
    assert not store.model_file("hf:a/b").exists()


@pytest.mark.parametrize(("name", "advice"), [("hf:../b", "OWNER/REPO"), ("hf:a/b:Q2_K", "model-q8_0.gguf")])
async def test_a_bad_name(hub, name, advice):
    with pytest.raises(InputError, match=advice):
        await store.fetch(name, ignore)


async def test_the_token_goes_to_the_hub_and_not_to_its_file_store(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up\n")
    await store.fetch("hf:a/b", ignore)
    assert hub.tokens == {"hub": {"Bearer hf_made_up"}, "store": {None}}


def split(stem, count):
    return [f"{stem}-{number:05}-of-{count:05}.gguf" for number in range(1, count + 1)]


PUBLISHED = [
    "README.md",
    "imatrix_unsloth.gguf",
    "mmproj-F16.gguf",
    "mtp-M-Q8_0.gguf",
    "M-30B-UD-Q4_K_M.gguf",
    "M-30B-Q4_K_M.gguf",
    *split("M-30B-Q4_K_M", 2),
    "M-30B-UD-Q4_K_XL.gguf",
    "M-30B.i1-IQ4_XS.gguf",
    "M-30B-IQ3_S-3.12bpw.gguf",
    "Q5_K_M/model.gguf",
    *split("BF16/M-30B-BF16", 3),
    *split("UD-Q8_K_XL/M-30B-UD-Q8_K_XL", 2),
]


@pytest.mark.parametrize(
    ("quant", "files"),
    [
        ("", ["M-30B-Q4_K_M.gguf"]),
        (":UD-Q4_K_M", ["M-30B-UD-Q4_K_M.gguf"]),
        (":UD-Q4_K_XL", ["M-30B-UD-Q4_K_XL.gguf"]),
        (":q4_k_xl", ["M-30B-UD-Q4_K_XL.gguf"]),
        (":i1-IQ4_XS", ["M-30B.i1-IQ4_XS.gguf"]),
        (":IQ3_S", ["M-30B-IQ3_S-3.12bpw.gguf"]),
        (":IQ3_S-3.12bpw", ["M-30B-IQ3_S-3.12bpw.gguf"]),
        (":M-30B-UD-Q4_K_XL.gguf", ["M-30B-UD-Q4_K_XL.gguf"]),
        (":Q5_K_M", ["Q5_K_M/model.gguf"]),
        (":BF16", split("BF16/M-30B-BF16", 3)),
        (":UD-Q8_K_XL", split("UD-Q8_K_XL/M-30B-UD-Q8_K_XL", 2)),
    ],
)
async def test_a_quantisation_is_found_as_publishers_name_it(hub, quant, files):
    hub.files = {name: name.encode() for name in PUBLISHED}
    await store.fetch(f"hf:a/M-GGUF{quant}", ignore)
    first = store.model_file(f"hf:a/M-GGUF{quant}")
    saved = sorted(first.parent.glob("*.gguf"))
    assert [path.read_text() for path in saved] == files and saved[0] == first
    assert store.downloaded() == [f"hf:a/M-GGUF{quant.upper()}"]


@pytest.mark.parametrize("quant", ["F16", "Q8_0", "Q4_K"])
async def test_neither_a_companion_file_nor_a_longer_name_is_taken_for_a_quantisation(hub, quant):
    hub.files = dict.fromkeys(PUBLISHED, b"x")
    with pytest.raises(InputError, match=f"no {quant} file"):
        await store.fetch(f"hf:a/b:{quant}", ignore)


async def test_a_split_model_is_absent_until_every_part_is_there(hub):
    hub.files = {name: name.encode() for name in split("model-mxfp4", 3)}
    hub.damaged = ["model-mxfp4-00002-of-00003.gguf"]
    with pytest.raises(EngineError, match="damaged"):
        await store.fetch("hf:a/b", ignore)
    assert not store.model_file("hf:a/b").exists() and store.downloaded() == []
    hub.damaged, hub.ranges = [], []
    await store.fetch("hf:a/b", ignore)
    assert store.model_file("hf:a/b").name == "b-00001-of-00003.gguf" and len(hub.ranges) == 2


async def test_parts_that_will_not_all_fit_are_refused_before_the_first(hub, monkeypatch):
    hub.files = dict.fromkeys(split("model", 2), bytes(100))
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=150))
    with pytest.raises(EngineError, match="Free some space"):
        await store.fetch("hf:a/b", ignore)
    assert hub.ranges == []
