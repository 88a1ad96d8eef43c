"""Which model answers, and what a peer is shown."""

import json

import pytest
from aiohttp import web

from tests.api.conftest import CHAT_TOOLS, error_of, message_of, sent, user
from tests.api.test_field_cases import SECRET
from tests.models.test_ollama import StandIn
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, stream_of
from tests.rig.scripted import FOREVER, Reply, in_turn


def test_a_stand_in_says_so_and_a_named_model_is_never_swapped(cluster):
    laptop, gpu = cluster.add("laptop", in_turn("small")), cluster.add("gpu", None, in_turn("large"))
    cluster.form(laptop, gpu)
    assert json.load(laptop.chat("edgecoder"))["model"] == LARGE
    gpu.kill()
    assert {chunk["model"] for chunk in list(stream_of(laptop.chat("edgecoder", stream=True)))[:-1]} == {SMALL}
    assert [error_of(laptop.chat(name)) for name in (LARGE, "edgecoder-coordinator")] == [(503, "unavailable")] * 2


def test_autocomplete_stays_here(local, peer):
    def completed(**asked):
        return local.laptop.request("/v1/completions", {"model": "edgecoder", **asked}).headers["x-edgecoder-model"]

    assert completed(prompt="a", suffix="z") == completed(prompt="a") == local.ollama.name


def test_autocomplete_goes_to_a_peer_that_can_fill_in_without_the_secret_under_the_cursor(cluster, peer):
    laptop = cluster.add("laptop", in_turn("cannot fill")).start()
    asked = {"model": "edgecoder", "prompt": 'password = "Zq8vLm', "suffix": '2pXw7r"\n'}
    assert error_of(laptop.request("/v1/completions", asked)) == (400, "unsupported_by_model")
    marked = f"<|fim_prefix|>{asked['prompt']}<|fim_suffix|>{asked['suffix']}<|fim_middle|>"
    peer.post("completions", peer.ollama, prompt=marked)
    peer.post("completions", peer.ollama, prompt=asked["prompt"], suffix=asked["suffix"])
    assert [(each.body["prompt"], each.body["suffix"]) for each in peer.ollama.generations] == [
        ('<|fim_prefix|>password = "__SECRET_2__<|fim_suffix|>__SECRET_3__"\n<|fim_middle|>', ""),
        ('password = "__SECRET_2__', '__SECRET_3__"\n'),
    ]


def test_every_model_in_ollama_is_there_by_name_but_takes_no_tasks(cluster):
    ollama = StandIn()
    cluster.callback(ollama.close)
    ollama.installed |= {"Seer:latest": {"capabilities": ["completion", "vision"]}, "far:cloud": {}}
    laptop = cluster.add("laptop")
    (laptop.home / "config.toml").write_text("[api]\nport = 0\n[node]\ncontext = 16384")
    laptop.env["OLLAMA_HOST"] = ollama.url
    listed = [model["id"] for model in json.load(laptop.start().request("/v1/models"))["data"]]
    assert listed[4:] == ["qwen2.5-coder:1.5b", "qwen2.5-coder:7b", "other:70b", "Seer:latest"]
    image = {"type": "image_url", "image_url": "data:image/png;base64,AAAA"}
    replies = [laptop.chat("edgecoder"), laptop.chat("seer"), laptop.chat("edgecoder", [image])]
    assert [json.load(reply)["model"] for reply in replies] == ["qwen2.5-coder:7b", "Seer:latest", "Seer:latest"]
    assert {chat["options"]["num_ctx"] for chat in ollama.chats} == {16384}
    assert error_of(laptop.chat("far:cloud")) == (404, "model_not_found")


def test_embeddings_never_choose_between_models(site):
    assert error_of(site.laptop.request("/v1/embeddings", {"model": "edgecoder", "input": "a"}))[0] == 400
    assert len(json.load(site.post("embeddings", site.gifted, input=["a", SECRET]))["data"]) == 2
    assert (SECRET in sent(site.gifted)["input"]) == (site.node is site.laptop)


def test_a_longer_chat_begins_with_the_same_bytes(peer):
    """So the peer's prompt cache holds."""
    peer.says(Reply("It is __SECRET_1__, then.", calls=(("ls", {"dir": "__SECRET_2__"}),)))
    history = [user(f'password = "correcthorse"; token = "{SECRET}" in /home/alice')]
    first = message_of(peer.chat(messages=history, tools=CHAT_TOOLS))
    assert first["content"] == "It is correcthorse, then."
    login = {"id": "c", "function": {"name": "login", "arguments": '{"password": "letmein"}'}}
    later = [{"role": "assistant", "tool_calls": [login]}, user('__SECRET_1__ and api_key = "k3Jd9Xq2Lp0Zr7"')]
    peer.chat(messages=[*history, first, *later], tools=CHAT_TOOLS)
    before, after = (generation.body["messages"] for generation in peer.model.generations)
    assert after[0] == before[0] and after[1]["content"] == "It is __SECRET_1__, then."
    assert not [word for word in ("correcthorse", SECRET, "alice", "letmein", "k3Jd9") if word in json.dumps(after)]


def test_a_restored_secret_keeps_a_json_reply_valid(peer):
    key = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    peer.says('{"key": "__SECRET_1__"}')
    reply = peer.chat(f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END", response_format={"type": "json_object"})
    assert json.loads(message_of(reply)["content"]) == {"key": key}


@pytest.mark.parametrize(
    ("choice", "offered", "is_forced"),
    [
        ("none", [], False),
        ("required", ["ls", "rm"], True),
        ({"type": "function", "function": {"name": "rm"}}, ["rm"], True),
    ],
)
def test_tool_choice_holds_even_for_ollama(site, choice, offered, is_forced):
    site.says('{"name": "rm", "arguments": {}}')
    tools = [*CHAT_TOOLS, {"type": "function", "function": {"name": "rm"}}]
    message = message_of(site.chat(model=site.ollama, tools=tools, tool_choice=choice))
    assert [tool["function"]["name"] for tool in sent(site.ollama).get("tools", ())] == offered
    assert ("format" in sent(site.ollama)) == ("tool_calls" in message) == is_forced


def test_a_request_that_the_engine_rejects_is_a_400_and_no_fault_of_the_peer(site):
    def reject(prompt):
        raise web.HTTPBadRequest(text='{"error": "bad grammar"}')

    site.model.script = reject
    assert [error_of(site.chat()) for _ in range(4)] == [(400, "invalid_request")] * 4


def test_a_limit_beyond_the_window_is_dropped_for_vllm(local):
    def as_vllm(prompt):
        if sent(local.model)["max_tokens"]:
            raise web.HTTPBadRequest(text="'max_tokens' is too large. This model's maximum context length is 4096")
        return "Fits"

    local.model.script = as_vllm
    assert message_of(local.chat(max_tokens=32_000))["content"] == "Fits"


def test_a_stream_that_breaks_ends_in_each_dialects_error(cluster):
    laptop = cluster.add("laptop", in_turn(Reply("never ends", stall_after=1)), node={"slots": 3}).start()
    body = {"model": SMALL, "messages": [user("Hi")], "input": "Hi", "stream": True}
    streams = [laptop.request(f"/v1/{route}", body) for route in ("chat/completions", "messages", "responses")]
    wait_for(lambda: len(laptop.model.generations) == 3, "the streams")
    laptop.model.close()
    chat, messages, responses = (list(stream_of(stream))[-1] for stream in streams)
    assert (chat["error"]["type"], messages["error"]["type"]) == ("server_error", "api_error")
    assert (responses["type"], responses["response"]["error"]["code"]) == ("response.failed", "server_error")


def test_one_failing_model_does_not_pause_its_node(peer):
    def fail(prompt):
        raise web.HTTPInternalServerError(text="out of memory")

    peer.ollama.script = fail
    assert [peer.chat(model=peer.ollama).status for _ in range(4)] == [503] * 4
    assert peer.laptop.chat("edgecoder").headers["x-edgecoder-node"] == "gpu"


def test_a_long_prompt_may_take_its_time(cluster):
    laptop = cluster.add("laptop", in_turn(Reply("Hi", delay=2)), solve={"generation_timeout": 0.5}).start()
    long = laptop.request("/v1/chat/completions", {"model": SMALL, "messages": [user("word " * 200)]})
    assert message_of(long)["content"] == "Hi"


def test_an_engine_that_never_begins_does_not_keep_its_slot(cluster):
    laptop = cluster.add(
        "laptop", in_turn(Reply("Never", delay=FOREVER), "Hi"), solve={"generation_timeout": 1}
    ).start()
    stalled = laptop.chat(SMALL)
    assert stalled.status == 503 and "sent nothing for" in json.load(stalled)["error"]["message"]
    assert message_of(laptop.chat(SMALL))["content"] == "Hi"
    wait_for(lambda: laptop.model.generations[0].cancelled, "the engine to be told")


def test_an_engine_that_never_ends_does_not_keep_its_slot(cluster):
    laptop = cluster.add("laptop", in_turn(Reply("more" * 2000, stall_after=1500), "Hi"), node={"context": 256})
    laptop.patch = "import edgecoder.models.local as local; local._LONGEST_REPLY = 0"
    choice = json.load(laptop.start().chat(SMALL))["choices"][0]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", "more" * 1024)
    assert message_of(laptop.chat(SMALL))["content"] == "Hi"
