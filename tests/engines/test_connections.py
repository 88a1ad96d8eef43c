import asyncio
from contextlib import asynccontextmanager, closing

from aiohttp import web

from edgecoder.models.engines.http import EngineHttp
from tests.rig.scripted import Server


@asynccontextmanager
async def client_of(server):
    http = EngineHttp(server.url)
    try:
        yield http
    finally:
        await http.close()


async def caller(request):
    return web.json_response(request.transport.get_extra_info("peername"))


async def test_requests_in_a_row_share_a_connection():
    with closing(Server([web.post("/", caller)])) as server:
        async with client_of(server) as http:
            assert await http.json("/", {}) == await http.json("/", {})


async def test_a_request_survives_kept_connections_that_the_engine_has_given_up():
    served = set()

    async def once_for_each_connection(request):
        if request.transport in served:
            request.transport.abort()
        served.add(request.transport)
        return web.json_response("answer")

    with closing(Server([web.post("/", once_for_each_connection)])) as server:
        async with client_of(server) as http:
            await asyncio.gather(*(http.json("/", {}) for _ in range(4)))
            assert await http.json("/", {}) == "answer"
