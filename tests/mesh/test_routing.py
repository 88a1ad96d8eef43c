import asyncio
from dataclasses import replace

import pytest

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.mesh.scheduling.breaker import CircuitBreaker
from edgecoder.mesh.scheduling.conversations import Conversations
from edgecoder.mesh.scheduling.routing import NodeView, RouteRequest, route
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements
from edgecoder.models.slots import Slots, Ticket

OFFER = Offer("m", "edge", 8192, True, 50, 500)
JOB = RouteRequest(ModelRequirements("solve"), 2000)


def node(name, offer=OFFER, **changes):
    return NodeView(name, name, False, [offer], **changes)


@pytest.mark.parametrize(
    ("worse", "why"),
    [
        (node("a", replace(OFFER, loaded=False)), "a: 12.0 s"),
        (node("a", replace(OFFER, tokens_per_second=10)), "a: 19.0 s"),
        (node("a", work={"solve": 1}), "a: 14.0 s"),
        (node("a", replace(OFFER, context=1000)), "do not fit its window of 1000"),
        (node("a", replace(OFFER, name="other")), "does not have m"),
        (node("a", unavailable="it is on battery"), "a: it is on battery"),
        (node("a", is_full=True), "a: busy"),
    ],
)
def test_each_fact_counts_and_is_recorded(worse, why):
    decision = route([worse, node("b")], RouteRequest(ModelRequirements("solve", model="m"), 2000))
    assert decision.choice.node.name == "b" and why in decision.reason


def test_a_fast_node_is_worth_a_queue_up_to_a_point():
    fast = replace(OFFER, tokens_per_second=500, prompt_tokens_per_second=5000)
    chosen = [
        route([node("fast", fast, work={"solve": queued}), node("slow")], JOB).choice.node.name for queued in (8, 10)
    ]
    assert chosen == ["fast", "slow"]


def test_a_batch_ahead_costs_a_chat_at_most_one_generation():
    chat = RouteRequest(ModelRequirements("interactive"), 2000)
    idle, loaded = (route([node("a", work=work)], chat).choice.seconds for work in ({}, {"batch": 30}))
    assert idle < loaded < 2 * idle


def test_a_conversation_returns_to_its_cache():
    conversations, first = Conversations(), (Message("user", "x" * 10_000),)
    conversations.remember(ChatRequest(first, 1), "b/m")
    cached = conversations.cached(ChatRequest((*first, Message("assistant", "y"), Message("user", "z")), 1))
    decision = route([node("a"), node("b")], replace(JOB, cached_tokens=cached))
    assert decision.choice.node.name == "b" and "prompt cached" in decision.reason
    assert not conversations.cached(ChatRequest((Message("user", "other"),), 1))


def test_with_no_choice_it_says_whether_waiting_would_help():
    full, small = route([node("a", is_full=True)], JOB), route([node("a", replace(OFFER, context=9))], JOB)
    assert (full.choice, full.worth_waiting, small.worth_waiting, small.too_large) == (None, True, False, True)


async def test_slots_serve_the_urgent_first_and_requesters_in_turn():
    slots, served = Slots(1, 32), []

    async def generate(requester, urgency):
        async with slots.hold(Ticket(requester, urgency), "m"):
            served.append(requester)
            await asyncio.sleep(0)

    async with slots.hold(Ticket("ann", "batch"), "m"), slots.hold(Ticket("eve", "batch"), "another"):
        wanted = [("ann", "batch")] * 3 + [("bob", "batch")] * 2 + [("gone", "solve"), ("cat", "interactive")]
        waiting = [asyncio.create_task(generate(*each)) for each in wanted]
        await asyncio.sleep(0)
        waiting[-2].cancel()
        await asyncio.sleep(0)
    await asyncio.gather(*waiting, return_exceptions=True)
    assert served == ["cat", "bob", "ann", "bob", "ann", "ann"]


def test_one_requester_cannot_fill_the_queue():
    slots, ann = Slots(1, 32), Ticket("ann", "batch")
    with slots.admit(ann), slots.admit(ann):
        assert slots.is_full(ann)
        assert not slots.is_full(Ticket("bob", "batch")) and not slots.is_full(Ticket("ann", "interactive"))
    assert slots.work() == {}


def test_a_breaker_pauses_longer_each_time_and_resets():
    now, pauses = [0.0], []
    breaker = CircuitBreaker(lambda: now[0])
    for _ in range(9):
        breaker.failed()
        breaker.failed()
        pauses.append(breaker.pause_left)
        now[0] += 100
    assert 0.75 <= pauses[0] <= 1.25 < pauses[1] < pauses[2] and 45 <= pauses[-1] <= 75 and pauses[-1] != pauses[-2]
    breaker.succeeded()
    assert not breaker.on_trial
