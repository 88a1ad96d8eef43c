import asyncio

import pytest
from aiohttp import web

from edgecoder.models.engines.http import EngineHttp


@pytest.fixture
async def client_of(aiohttp_raw_server):
    clients = []

    async def client_of(handler):
        server = await aiohttp_raw_server(handler)
        clients.append(EngineHttp(f"http://{server.host}:{server.port}"))
        return clients[-1]

    yield client_of
    for client in clients:
        await client.close()


async def caller(request):
    return web.json_response(request.transport.get_extra_info("peername"))


async def test_requests_in_a_row_share_a_connection(client_of):
    http = await client_of(caller)
    assert await http.json("/", {}) == await http.json("/", {})


async def test_a_request_survives_kept_connections_that_the_engine_has_given_up(client_of):
    served = set()

    async def once_for_each_connection(request):
        if request.transport in served:
            request.transport.abort()
        served.add(request.transport)
        return web.json_response("answer")

    http = await client_of(once_for_each_connection)
    await asyncio.gather(*(http.json("/", {}) for _ in range(4)))
    assert await http.json("/", {}) == "answer"
