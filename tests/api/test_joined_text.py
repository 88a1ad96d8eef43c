"""Text that arrives together leaves together, and none of it waits."""

from itertools import islice

import pytest

from edgecoder.core.chat import ChatRequest, Delta, Message, Thought, ToolCall
from edgecoder.models.engines.base import EngineError
from edgecoder.models.engines.joining import joined
from tests.rig.node import stream_of
from tests.rig.scripted import Reply

HELLO = (Message("user", "Hello"),)


def test_only_neighbouring_texts_are_joined_and_only_if_the_caller_allows():
    call = ToolCall("ls", {})
    events = [Thought("a"), Thought("b"), Delta("c"), Delta("d"), call, Delta("e")]
    together = [Thought("a"), Thought("b"), Delta("cd"), call, Delta("e")]
    assert list(joined(iter(events), ChatRequest(HELLO, joins_text=True))) == together
    assert list(joined(iter(events), ChatRequest(HELLO))) == events


def test_text_before_an_error_is_not_lost():
    def events():
        yield Delta("a")
        raise EngineError("out of memory")

    stream = joined(events(), ChatRequest(HELLO, joins_text=True))
    assert next(stream) == Delta("a")
    with pytest.raises(EngineError):
        next(stream)


@pytest.mark.parametrize("engine", ["model", "ollama"])
def test_a_burst_leaves_chunk_for_chunk_while_the_engine_is_silent(site, engine):
    model = getattr(site, engine)
    chunks, line = model._chunks, model._line
    site.says(Reply('one two "" \\é\n', stall_after=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "_chunks", lambda *given: [chunks(*given), []])
        patch.setattr(model, "_line", lambda burst: b"".join(map(line, burst)))
        with site.chat(model=model, stream=True) as response:
            texts = [chunk["choices"][0]["delta"]["content"] for chunk in islice(stream_of(response), 4)]
            assert texts == ["one ", "two ", '"" \\', "é\n"]
            assert model.generations[-1].ended is None
