import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.chat import Delta, ToolCall
from edgecoder.models.engines.base import EngineError
from edgecoder.models.engines.openai_stream import ChunkReader
from edgecoder.models.written_calls import CallReader

CALL = '{"name": "ls", "arguments": {"dir": "a \\" } \\\\"}}'
ARGUMENTS = {"dir": 'a " } \\'}
TAGGED = f"<tool_call>\n{CALL}\n</tool_call>"
CALLS = {
    CALL: ("", 1),
    f"\n```json\n{CALL}\n```\n": ("", 1),
    f"[{CALL},\n{CALL}]": ("", 2),
    f"[TOOL_CALLS][{CALL}]": ("", 1),
    f"<tools>{CALL}</tools>": ("", 1),
    f"{TAGGED}\n{TAGGED}": ("", 2),
    f"I will look.\n{TAGGED}": ("I will look.\n", 1),
    f"```sh\nls\n```\n{TAGGED}": ("```sh\nls\n```\n", 1),
    f"{TAGGED}\nI will list it.": ("\nI will list it.", 1),
    CALL.replace("arguments", "parameters"): ("", 1),
    f'{{"type": "function", "function": {CALL}}}': ("", 1),
}
TEXTS = [
    "Hello",
    CALL[:-1],
    CALL.replace("ls", "lsof"),
    f"Send {CALL}",
    f"{CALL} is how it is called.",
    f"For example:\n```json\n{CALL}\n```",
    f"For example:\n```\n{TAGGED}\n```",
    f"Like so:\n{TAGGED}\nThat is the format.",
    f"Say:\n~~~\n{TAGGED}",
    f"Say:\n````\n```\n{TAGGED}",
    '{"name": "ls", "type": "module"}',
    '{"name": "ls", "parameters": {"type": "object", "properties": {}}}',
    '{"name": "ls", "version": "1.0"}',
    '{"name": "ls", "description": "Lists", "parameters": {}}',
    '{"name": "ls", "arguments": {"a": NaN}}',
    '{"name": "ls", "arguments": ' + '{"a":' * 2000 + "1" + "}" * 2001,
    "[1, 2]\n<tool",
    " \n",
]


def read(text, size):
    reader = CallReader(["ls"])
    passed = "".join(reader.read(text[at : at + size]) for at in range(0, len(text), size))
    rest, calls = reader.finish()
    return passed + rest, [call.arguments for call in calls]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_calls_and_texts_however_they_are_cut(size):
    for text, (prose, count) in CALLS.items():
        assert read(text, size) == (prose, [ARGUMENTS] * count), text
    for text in TEXTS:
        assert read(text, size) == (text, [])


@pytest.mark.parametrize("text", ["I", "```python", '{"z', '{"name": "my', "<div", "Look:\n<tool>", f"{CALL}\nis"])
def test_text_is_passed_on_as_soon_as_it_cannot_be_a_call(text):
    assert CallReader(["ls"]).read(text) == text


@given(st.lists(st.sampled_from(["{", "}", '"', "\\", "\n", "```", "<tool_call>", "a", " ", CALL])), st.integers(1, 9))
def test_nothing_is_lost_unless_it_was_a_call(pieces, size):
    text, calls = read("".join(pieces), size)
    assert len(calls) <= pieces.count(CALL) and (calls or text == "".join(pieces))


def events(*deltas, opening="", reason="stop"):
    reader = ChunkReader(opening)
    read = [e for d in deltas for e in reader.read({"choices": [{"delta": d, "finish_reason": reason}]})]
    return [*read, *reader.finish()]


def part(arguments, name=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [part("{", "a", index=0, id="x"), part("{", "b", index=1, id="y"), part("}", index=0), part("}", index=1)],
        [part("{}", "a", index=0, id="x"), part("", "b", index=0, id="y")],
        [part("{", "a"), part("}", "a"), part({}, "b")],
        [part("", "a"), part("", "b")],
    ],
)
def test_a_servers_calls_are_told_apart(deltas):
    assert [(e.name, e.arguments) for e in events(*deltas) if isinstance(e, ToolCall)] == [("a", {}), ("b", {})]


def test_half_a_call_is_never_passed_on():
    assert events(part('{"a', "ls"), reason="length")[-1].hit_limit
    with pytest.raises(EngineError, match="not a JSON object"):
        events(part('{"a', "ls"))


@pytest.mark.parametrize(
    ("chunks", "text"), [(["one, ", "two, three"], " three"), ([" three"], " three"), (["one", " more"], "one more")]
)
def test_an_echo_of_the_opening_is_dropped(chunks, text):
    read = events(*({"content": chunk} for chunk in chunks), opening="one, two,")
    assert "".join(event.text for event in read if isinstance(event, Delta)) == text
