"""Measures a streamed chat through each proxy in turn: its time alone, and the rate with many clients."""

import asyncio
import json
import random
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from scripts.plumbing.bodies import Chat, question
from scripts.plumbing.servers import CHAT_ROUTE, MODEL, WORDS
from scripts.plumbing.ways import CLIENTS, Way

_ROUNDS, _CHATS_A_TURN = 10, 20
_CROWD_ROUNDS, _CROWD_SECONDS = 3, 1.5
_SETTLE_SECONDS = 0.1  # what one way does after its replies must not count against the next


@dataclass
class Figures:
    seconds: list[float] = field(default_factory=list)
    processor_seconds: float = 0.0
    rates: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def _text_of(stream: bytes) -> str:
    chunks = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {")]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk.get("choices", ()))


async def chat(session: aiohttp.ClientSession, way: Way, fields: Chat = question) -> float:
    """Return the seconds to the reply's last byte."""
    body = json.dumps({"model": MODEL, "stream": True, **fields()}).encode()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {way.key}"}
    started = time.perf_counter()
    async with session.post(way.url + CHAT_ROUTE, data=body, headers=headers) as reply:
        stream = await reply.read()
    seconds = time.perf_counter() - started
    if _text_of(stream) != "".join(WORDS):
        raise ValueError(f"{way.url} answered {reply.status}: {stream[:500]!r}")
    return seconds


async def warm_up(session: aiohttp.ClientSession, way: Way, fields: Chat = question) -> None:
    for _ in range(60):  # a proxy may listen before it knows of the engine
        with suppress(ValueError):
            await chat(session, way, fields)
            break
        await asyncio.sleep(0.5)
    for _ in range(_CHATS_A_TURN):
        await chat(session, way, fields)


async def _rate(session: aiohttp.ClientSession, way: Way, fields: Chat) -> float:
    started = time.perf_counter()

    async def client() -> int:
        chats = 0
        while time.perf_counter() < started + _CROWD_SECONDS:
            await chat(session, way, fields)
            chats += 1
        return chats

    return sum(await asyncio.gather(*(client() for _ in range(CLIENTS)))) / (time.perf_counter() - started)


async def compare(ways: dict[str, Way], fields: Chat) -> dict[str, Figures]:
    figures, rng = {name: Figures() for name in ways}, random.Random(1)
    # The keep-alive is shorter than any server's, so that none closes a connection just as it is used.
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1)) as session:
        for way in ways.values():
            await warm_up(session, way, fields)
        for _ in range(_ROUNDS):
            for name, way in rng.sample(list(ways.items()), len(ways)):
                figures[name].processor_seconds -= way.processor_seconds()
                figures[name].seconds += [await chat(session, way, fields) for _ in range(_CHATS_A_TURN)]
                await asyncio.sleep(_SETTLE_SECONDS)
                figures[name].processor_seconds += way.processor_seconds()
        for _ in range(_CROWD_ROUNDS):
            for name, way in rng.sample(list(ways.items()), len(ways)):
                figures[name].rates.append(await _rate(session, way, fields))
                await asyncio.sleep(10 * _SETTLE_SECONDS)
    return figures


def table(figures: dict[str, Figures], baseline: str) -> str:
    rows = [
        f"| Way | Median | 95th percentile | Against {baseline} | Own processor time | A second, {CLIENTS} clients |",
        "|---|---|---|---|---|---|",
    ]
    for name, each in figures.items():
        times = (each.median, statistics.quantiles(each.seconds, n=20)[-1], each.processor_seconds / len(each.seconds))
        median, slow, processor = (f"{1000 * seconds:.2f} ms" for seconds in times)
        ratio, rate = each.median / figures[baseline].median, statistics.median(each.rates)
        rows.append(f"| {name} | {median} | {slow} | {ratio:.2f} | {processor} | {rate:.0f} |")
    return "\n".join(rows)
