"""The loop, as an editor sees it."""

import json

from edgecoder.api.checked_answer import _literal
from tests.api.conftest import CHAT_TOOLS, error_of, message_of, user
from tests.rig.node import LARGE, stream_of
from tests.rig.scripted import fenced

TASK = "Write add(a, b).\n```python\nassert add(2, 3) == 5\nassert add(0, 0) == 0\n```"
RIGHT, WRONG = "def add(a, b):\n    return a + b", "def add(a, b):\n    return a - b"


def test_a_task_comes_back_as_code_and_one_line(local, peer):
    local.says(fenced(WRONG))
    peer.says(fenced(RIGHT))
    response = local.laptop.chat("edgecoder", TASK)
    body = json.load(response)
    assert body["choices"][0]["message"]["content"] == (
        f"```python\n{RIGHT}\n```\n\n"
        f"Verified: 2 of 2 checks passed in the sandbox on `laptop`. Written by `{LARGE}` on `gpu`."
        " There is no second opinion on this answer."
    )
    assert (body["model"], response.headers["x-edgecoder-node"], body["edgecoder"]["escalated"]) == (LARGE, "gpu", True)
    assert body["usage"]["prompt_tokens"] < body["edgecoder"]["usage"]["edge"]["prompt_tokens"] / 3

    *chunks, last, _ = stream_of(local.laptop.chat("edgecoder", TASK, stream=True))
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    assert "".join(delta.get("content", "") for delta in deltas) == body["choices"][0]["message"]["content"]
    assert "wrong answer" in deltas[0]["reasoning_content"] and last["edgecoder"]["verdict"] == "verified"


def test_a_failure_is_called_one(local, peer):
    for site in (local, peer):
        site.says(fenced(WRONG))
    assert (
        "\n\nFailed: for this, the best attempt, 1 of 2 checks"
        in message_of(local.laptop.chat("edgecoder", TASK))["content"]
    )


def test_anything_else_streams_through_unaltered(local, peer):
    reply = f"calc.py\n```\n{RIGHT}\n```\r\n "
    peer.says(reply)
    aider = [{"role": "system", "content": "You MUST use this *file listing* format"}, user(TASK)]
    for asked in ({"messages": aider}, {"tools": CHAT_TOOLS}, {"tools": CHAT_TOOLS, "tool_choice": "none"}):
        body = json.load(local.laptop.chat("edgecoder", TASK, **asked))
        assert body["choices"][0]["message"]["content"] == reply and "edgecoder" not in body


def test_the_verified_model_always_uses_the_loop(local):
    local.says(fenced(RIGHT))
    ran = message_of(local.laptop.chat("edgecoder-verified", "add(a, b), please", tools=CHAT_TOOLS))["content"]
    assert "\n\nRan cleanly in the sandbox on `laptop`, but there were no checks." in ran
    broken = "Write add(a, b).\nassert add(2, 3 == 5"
    assert error_of(local.laptop.chat("edgecoder-verified", broken, stream=True)) == (400, "invalid_request")
    assert error_of(local.laptop.chat("edgecoder-verified", "word " * 50_000)) == (400, "context_length_exceeded")


def test_a_peers_words_cannot_become_markup():
    assert _literal("a`\n\n![x](http://y)") == "`` a` ![x](http://y) ``"
