"""A tool call's arguments reach an editor as they are written, in each dialect, here and through a peer."""

import json
import random
from dataclasses import dataclass, field

import pytest

from edgecoder.core.chat import CallDelta, ToolCall
from edgecoder.models.engines.base import EngineError
from edgecoder.models.engines.openai_stream import ChunkReader
from tests.api.conftest import CHAT_TOOLS, LS, sent, user
from tests.api.test_field_cases import SECRET
from tests.rig.node import stream_of
from tests.rig.scripted import Reply


def part(index, arguments, name=None):
    function = {"name": name, "arguments": arguments}
    return {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function}]}}]}


def letter_by_letter(arguments, index=0):
    return [part(index, "", "ls"), *(part(index, letter) for letter in arguments)]


@pytest.fixture
def writes(site):
    """Has the model send exactly these chunks."""

    def write(chunks, **reply):
        site.says(Reply("", **reply))
        patch.setattr(site.model, "_chunks", lambda *_: chunks)

    with pytest.MonkeyPatch.context() as patch:  # undone before `sites` asks the model again
        yield write


@dataclass
class Seen:
    calls: dict = field(default_factory=dict)  # each one's deltas
    text: str = ""
    ending: str = ""

    @property
    def arguments(self):
        return [json.loads("".join(deltas)) for deltas in self.calls.values()]


def ask(site, dialect, text="Hello", **more):
    body = {
        "chat/completions": {"messages": [user(text)], "tools": CHAT_TOOLS},
        "messages": {"messages": [user(text)], "tools": [{"name": "ls", "input_schema": LS}]},
        "responses": {"input": text, "tools": [{"type": "function", "name": "ls", "parameters": LS}]},
    }[dialect]
    return site.post(dialect, **body | {"stream": True} | more)


def read_chat(events, seen):
    for event in events:
        seen.ending = "error" if "error" in event else seen.ending
        for choice in event.get("choices", ()) if event != "[DONE]" else ():
            seen.text += choice["delta"].get("content") or ""
            seen.ending = {"length": "limit", "tool_calls": "calls"}.get(choice["finish_reason"], seen.ending)
            for call in choice["delta"].get("tool_calls", ()):
                assert ("id" in call) == ("name" in call["function"]) == (call["index"] not in seen.calls)
                seen.calls.setdefault(call["index"], []).append(call["function"]["arguments"])


def read_messages(events, seen):
    open_block = None
    for event in events:
        match event:
            case {"type": "content_block_start" | "content_block_stop" as kind, "index": index}:
                assert open_block == (None if kind.endswith("start") else index)
                open_block = index if open_block is None else None
            case {"delta": {"partial_json": text}, "index": index}:
                assert index == open_block
                seen.calls.setdefault(index, []).append(text)
            case {"delta": {"text": text}}:
                seen.text += text
            case {"delta": {"stop_reason": reason}}:
                assert open_block is None
                seen.ending = {"max_tokens": "limit", "tool_use": "calls"}[reason]
            case {"type": "error"}:
                seen.ending = "error"


def read_responses(events, seen):
    for event in events:
        match event:
            case {"type": "response.function_call_arguments.delta"}:
                seen.calls.setdefault(event["item_id"], []).append(event["delta"])
            case {"type": "response.output_item.done", "item": {"type": "function_call"} as item}:
                assert item["arguments"] == "".join(seen.calls[item["id"]])
                assert (item["status"] == "completed") == item["arguments"].rstrip().endswith("}")
            case {"type": "response.output_text.delta"}:
                seen.text += event["delta"]
            case {"response": {"status": status}}:
                seen.ending = {"incomplete": "limit", "completed": "calls", "failed": "error"}.get(status)


READERS = {"chat/completions": read_chat, "messages": read_messages, "responses": read_responses}
in_each_dialect = pytest.mark.parametrize("dialect", READERS)


def streamed(site, dialect, text="Hello", **more):
    READERS[dialect](stream_of(ask(site, dialect, text, **more)), seen := Seen())
    return seen


@in_each_dialect
def test_arguments_arrive_before_the_model_has_finished_them(site, writes, dialect):
    writes([part(0, '{"dir": "begun', "ls"), part(0, '"}')], stall_after=1)
    with ask(site, dialect) as response:
        assert any(b"begun" in line for line in response)
        assert site.model.generations[-1].ended is None


@in_each_dialect
def test_a_placeholder_is_restored_however_it_is_split_or_spelt(peer, monkeypatch, dialect):
    key = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"] * 2)
    written = '{"dir": "__SECRET_1__\n\\ud83d\\ude00 \\u005f_SECRET_1__ __SEC", "__SECRET_1__": 1}'
    monkeypatch.setattr(peer.model, "_chunks", lambda *_: letter_by_letter(written))
    for secret, text in {SECRET: SECRET, key: f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----"}.items():
        seen = streamed(peer, dialect, f'Use """{text}"""')
        assert "__SECRET_1__" in json.dumps(sent(peer.model))
        assert seen.arguments == [{"dir": f"{secret}\n😀 {secret} __SEC", secret: 1}]


@in_each_dialect
def test_interleaved_calls_and_text_are_put_in_order(site, writes, dialect):
    text = {"choices": [{"delta": {"content": "Looking."}}]}
    begun = [part(0, "", "ls"), part(1, '{"dir": ', "ls"), part(2, '{"dir": ', "ls")]
    writes([*begun, text, part(2, '"c"}'), part(1, '"b"}')])
    seen = streamed(site, dialect)
    assert (seen.arguments, seen.text, seen.ending) == ([{}, {"dir": "b"}, {"dir": "c"}], "Looking.", "calls")


@in_each_dialect
def test_a_call_that_a_limit_cuts_off_ends_as_cut_off(site, writes, dialect):
    writes([*letter_by_letter('{"dir": "a"}'), *letter_by_letter('{"dir": "b', 1)], ending="length")
    seen = streamed(site, dialect)
    assert (list(map("".join, seen.calls.values())), seen.ending) == (['{"dir": "a"}', '{"dir": "b'], "limit")


@in_each_dialect
def test_a_call_that_is_not_json_ends_in_an_error(site, writes, dialect):
    writes(letter_by_letter('{"dir": a}'))
    assert streamed(site, dialect).ending == "error"
    whole = ask(site, dialect, stream=False)
    assert whole.status == 503 and "not a JSON object" in json.load(whole)["error"]["message"]


def test_a_second_call_is_left_out_when_only_one_is_allowed(site, writes):
    writes([*letter_by_letter('{"dir": "a"}'), *letter_by_letter('{"dir": "b"}', 1)])
    assert streamed(site, "chat/completions", parallel_tool_calls=False).arguments == [{"dir": "a"}]


def events_for(written, rng):
    reader, cuts = ChunkReader(""), sorted(rng.choices(range(len(written) + 1), k=rng.randrange(12)))
    chunks = [part(0, written[start:end], "ls" if not n else None) for n, (start, end) in enumerate(pairs(cuts))]
    chunks.append({"choices": [{"finish_reason": "tool_calls"}]})
    return [*(event for chunk in chunks for event in reader.read(chunk)), *reader.finish()]


def pairs(cuts):
    return zip([0, *cuts], [*cuts, None], strict=True)


def test_deltas_add_up_to_strict_json_for_the_whole_call():
    rng = random.Random(1)
    spellings = ["a", "é", "\n", "\t", " ", "}", r"\"", r"\\", r"\/", r"\n", r"\u00e9", r"\ud83d", r"\ude00", "😀"]
    for _ in range(500):
        key, value = ("".join(rng.choices(spellings, k=rng.randrange(6))) for _ in range(2))
        events = events_for(rng.choice([f' {{"{key}": ["{value}", {{"n": 1e3}}]}}\n', "", " ", "{}"]), rng)
        (call,) = [event for event in events if isinstance(event, ToolCall)]
        deltas = [event for event in events if isinstance(event, CallDelta)]
        assert json.loads("".join(delta.text for delta in deltas).encode()) == call.arguments
        assert {(delta.id, delta.name) for delta in deltas} == {(call.id, "ls")}


@pytest.mark.parametrize("written", ['{"a": "\\x and more than an escape"}', "[1]", '{"a": NaN}', "{} {}", '{"a": "'])
def test_arguments_that_are_no_json_object_are_an_error(written):
    with pytest.raises(EngineError, match="not a JSON object"):
        events_for(written, random.Random(1))
