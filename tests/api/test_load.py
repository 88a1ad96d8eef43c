"""Many streams, slow readers and hang-ups, with the default settings."""

import asyncio
import json
import random
import signal

import aiohttp
import psutil
import pytest
from aiohttp import web

from tests.api.conftest import user
from tests.rig.lan import wait_for
from tests.rig.node import LARGE
from tests.rig.scripted import Reply, Server

COUNTS_TASKS = """
import asyncio, os, pathlib, signal
def count(*_):
    pathlib.Path(os.environ["EDGECODER_HOME"], "tasks").write_text(str(len(asyncio.all_tasks())))
signal.signal(signal.SIGUSR1, count)
"""
# On a busy machine, hundreds of handshakes at once can take longer than a node waits for a peer.
PATIENT = """
import aiohttp
from edgecoder.mesh.transport import remote, tls
remote.SILENCE_SECONDS = remote._CONNECT_SECONDS = 60
tls.BRIEF = aiohttp.ClientTimeout(total=60)
from edgecoder.models.engines import http
object.__setattr__(http._STREAMING, "sock_connect", 60)  # it is a default argument, so it cannot be replaced
"""


@pytest.fixture(params=["local", "peer"])
def team(request, cluster):
    def team(script=None, **settings):
        worker = cluster.add("gpu", None, script, **settings)
        nodes = [worker] if request.param == "local" else [cluster.add("laptop"), worker]
        for node in nodes:
            node.patch = COUNTS_TASKS + PATIENT
        cluster.form(*nodes)
        return nodes

    return team


def session_for(node):
    return aiohttp.ClientSession(node.url, connector=aiohttp.TCPConnector(limit=0, force_close=True))


def post(session, text):
    return session.post("/v1/chat/completions", json={"model": LARGE, "messages": [user(text)], "stream": True})


@pytest.mark.parametrize("slots", [1, 200])
@pytest.mark.long
async def test_200_streams_arrive_whole_and_unmixed(team, slots):
    nodes = team(lambda prompt: Reply(prompt * 10, spread=1.0 if slots > 1 else 0), node={"slots": slots})

    async def heard(session, text):
        async with post(session, text) as response:
            *chunks, end = [line[6:] async for line in response.content if line.startswith(b"data: ")]
        assert end == b"[DONE]\n", end.decode()
        return "".join(json.loads(chunk)["choices"][0]["delta"].get("content", "") for chunk in chunks)

    texts = [f"<stream {number}>" for number in range(200)]
    async with session_for(nodes[0]) as session:
        assert await asyncio.gather(*(heard(session, text) for text in texts)) == [text * 10 for text in texts]


class Endless(Server):
    def __init__(self):
        self.written = 0
        super().__init__([web.get("/v1/models", self.models), web.post("/v1/chat/completions", self.chat)])

    async def models(self, request):
        return web.json_response({"data": [{"id": LARGE}]})

    async def chat(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        line = f"data: {json.dumps({'choices': [{'delta': {'content': 'word ' * 2000}}]})}\n\n".encode()
        while self.written < 1_000_000_000:
            await response.write(line)
            self.written += len(line)
        return response


def test_a_client_that_stops_reading_stops_the_engine(team, cluster):
    engine = Endless()
    cluster.callback(engine.close)
    nodes = team(models=[{"name": LARGE, "engine": "openai", "url": engine.url}])
    memory = [psutil.Process(node.process.pid).memory_info for node in nodes]
    before, seen = [each().rss for each in memory], []
    with nodes[0].chat(LARGE, stream=True):
        wait_for(lambda: seen.append(engine.written) or seen[-50:] == [engine.written] * 50, "the engine to be held up")
        assert engine.written < 200_000_000
        assert all(each().rss - start < 20_000_000 for each, start in zip(memory, before, strict=True))


def tasks_and_sockets(node):
    report = node.home / "tasks"
    report.unlink(missing_ok=True)
    node.signal(signal.SIGUSR1)
    tasks = wait_for(lambda: report.exists() and report.read_text(), "the count")
    return int(tasks), psutil.Process(node.process.pid).num_fds()


@pytest.mark.long
async def test_1000_hang_ups_leave_nothing_behind(team):
    nodes = team(lambda prompt: Reply("never ends", stall_after=1 if prompt == "stall" else None), node={"slots": 4})
    assert nodes[0].chat(LARGE).read()
    before, rng = list(map(tasks_and_sockets, nodes)), random.Random(1)

    async def hang_up(session):
        for _ in range(50):
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(rng.uniform(0, 0.15)), post(session, "stall") as response:
                    await response.read()

    async with session_for(nodes[0]) as session:
        await asyncio.gather(*(hang_up(session) for _ in range(20)))
    for node, (tasks, sockets) in zip(nodes, before, strict=True):
        # A heartbeat may have opened a connection each way meanwhile.
        limits = (tasks + 2, sockets + 2)
        wait_for(lambda n=node, m=limits: all(map(int.__le__, tasks_and_sockets(n), m)), "tasks and sockets to end")
        assert node.call("status")["load"] == 0
    generations = nodes[-1].model.generations
    assert wait_for(lambda: all(each.cancelled for each in generations[1:]), "the engine to stop") and generations[1:]
    assert nodes[0].chat(LARGE).status == 200
