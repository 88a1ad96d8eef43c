import asyncio

import pytest

from edgecoder.core.chat import ChatRequest, Delta, Done, Message, ToolCall
from edgecoder.core.events import Spent, ignore
from edgecoder.core.task import Budget, Source, Tokens, Usage
from edgecoder.models.engines.base import EngineError
from edgecoder.models.session import ModelSession

EDGE, BOX = Source("laptop", "small", "edge"), Source("box", "large", "coordinator")
REQUEST = ChatRequest((Message("user", "Hi"),), max_tokens=100)


def model(*events, asked=None):
    async def generate(request):
        if asked is not None:
            asked.append(request)
        for event in events:
            if isinstance(event, Exception):
                raise event
            yield event

    return generate


async def test_a_reply_is_limited_to_what_is_left_and_counted_by_tier():
    asked = []
    session = ModelSession(Budget(3, 50), ignore, past=[Spent(BOX, Tokens(7, 20))])
    reply = await session.ask(model(Delta("a"), Delta("b"), Done(5, 30), asked=asked), REQUEST, EDGE)
    assert (reply.text, asked[0].max_tokens) == ("ab", 30)
    assert (session.usage, session.steps_left, session.used_up) == (Usage(Tokens(5, 30), Tokens(7, 20)), 1, "tokens")


async def test_a_reply_keeps_its_tool_calls():
    call = ToolCall("ls", {"dir": "."})
    assert (await ModelSession(Budget(), ignore).ask(model(call, Done()), REQUEST, EDGE)).calls == [call]


@pytest.mark.parametrize(("written", "left"), [([], (2, 50)), ([Delta("a"), Delta("b")], (1, 48))])
async def test_a_reply_that_breaks_off_costs_what_was_written(written, left):
    session = ModelSession(Budget(2, 50), ignore)
    with pytest.raises(EngineError):
        await session.ask(model(Delta(""), *written, EngineError("gone")), REQUEST, EDGE)
    assert (session.steps_left, session.tokens_left) == left


async def test_shares_never_add_up_to_more_than_the_budget_and_return_what_they_did_not_spend():
    session = ModelSession(Budget(4, 1000, 60), ignore)
    async with session.running():
        async with session.share(3, 100, ignore) as first, session.share(3, 100, ignore) as second:
            assert (first.steps_left, second.steps_left, session.has_spare) == (3, 1, False)
            first.hear(Spent(BOX, Tokens(0, 10)))
        assert (session.steps_left, session.tokens_left, session.has_spare) == (3, 990, True)
    assert session.ended is None


async def test_the_work_is_cancelled_when_the_time_or_the_steps_run_out():
    timed, counted = ModelSession(Budget(seconds=0.01), ignore), ModelSession(Budget(1), ignore, [Spent(BOX, Tokens())])
    async with timed.running():
        await asyncio.Event().wait()
    async with counted.running(), counted.share(1, 1, ignore):
        pytest.fail("there was nothing to share")
    assert (timed.ended, counted.ended) == ("time", "steps")
