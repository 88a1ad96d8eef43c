import asyncio

import pytest
from aiohttp import web

from edgecoder.core import serving


@pytest.fixture
async def connect():
    runners = []

    async def connect(handler):
        app = web.Application()
        app.router.add_route("*", "/", handler)
        runners.append(runner := serving.runner_for(app))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return await asyncio.open_connection(*runner.addresses[0])

    yield connect
    for runner in runners:
        await runner.cleanup()


async def hung_up_before_the_headers(request):
    request.transport.close()
    await web.StreamResponse().prepare(request)


async def reads_the_body(request):
    return web.Response(body=await request.read())


async def has_a_bug(request):
    raise KeyError


@pytest.mark.parametrize(
    ("handler", "sent", "is_logged"),
    [
        (hung_up_before_the_headers, b"GET / HTTP/1.0\r\n\r\n", False),
        (reads_the_body, b"\x16\x03\x01 a TLS greeting\r\n\r\n", False),
        (reads_the_body, b"POST / HTTP/1.0\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope", False),
        (has_a_bug, b"GET / HTTP/1.0\r\n\r\n", True),
    ],
)
async def test_only_our_own_faults_are_logged(connect, caplog, handler, sent, is_logged):
    reader, writer = await connect(handler)
    writer.write(sent)
    await reader.read()
    writer.close()
    assert bool(caplog.records) == is_logged


async def test_a_caller_that_reads_nothing_is_dropped(connect, monkeypatch):
    monkeypatch.setattr(serving, "STALL_SECONDS", 0.05)
    dropped = asyncio.Event()

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while True:
                await serving.write(request, response, bytes(100_000))
        finally:
            dropped.set()

    _, writer = await connect(endless)
    writer.write(b"GET / HTTP/1.0\r\n\r\n")
    assert await asyncio.wait_for(dropped.wait(), 30)
    writer.close()
