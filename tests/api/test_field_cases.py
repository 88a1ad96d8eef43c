"""What goes wrong between editors and other servers. Each case runs locally and through a peer."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest
from aiohttp import web

from tests.api.conftest import CHAT_TOOLS, LS, PIXEL, WINDOW, error_of, message_of, sent, user
from tests.rig.lan import wait_for
from tests.rig.node import stream_of
from tests.rig.scripted import Reply, fenced, in_turn

SECRET = "ghp_" + "a1B2c3D4e5" * 4
STALLS = Reply("never ends", stall_after=1)


def deltas(response):
    return [chunk["choices"][0] for chunk in stream_of(response) if chunk != "[DONE]" and chunk["choices"]]


def arguments_of(choices):
    texts = {}
    for call in (call for choice in choices for call in choice["delta"].get("tool_calls", ())):
        texts[call["index"]] = texts.get(call["index"], "") + call["function"]["arguments"]
    return list(texts.values())


def test_e1_parts_on_any_role_are_one_string(site):
    plain = [{"role": role, "content": f"from {role}"} for role in ("system", "user", "assistant", "tool", "user")]
    site.chat(messages=plain)
    site.chat(messages=[each | {"content": [{"type": "text", "text": each["content"]}]} for each in plain])
    assert [generation.body["messages"] for generation in site.model.generations] == [plain, plain]


def test_e1_an_image_needs_a_model_that_sees(site):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    looking = [user([{"type": "text", "text": "What is it?"}, image])]
    refused = site.chat(messages=looking, stream=True)
    assert refused.status == 400 and "cannot see images" in json.load(refused)["error"]["message"]
    assert site.chat(model=site.gifted, messages=looking).status == 200
    assert image in sent(site.gifted)["messages"][0]["content"] and not site.model.generations


def test_e2_null_is_absent_and_ollama_gets_objects_and_names(site):
    call = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"dir": null}'}}
    history = [
        user("List"),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "a.py", "name": None},
    ]
    nulls = dict.fromkeys(["tools", "tool_choice", "stop", "stream", "seed", "response_format", "stream_options"])
    assert site.chat(model=site.ollama, messages=history, **nulls, a_new_field=1).status == 200
    _, called, answered = sent(site.ollama)["messages"]
    assert called["tool_calls"][0]["function"] == {"name": "ls", "arguments": {"dir": None}}
    assert (answered["tool_name"], answered["content"], "tools" in sent(site.ollama)) == ("ls", "a.py", False)


def test_e3_system_turns_keep_their_place(site):
    site.chat(messages=[user("a"), {"role": "developer", "content": "b"}, user("c")])
    site.post("messages", messages=[user("a"), {"role": "system", "content": "b"}, user("c")], max_tokens=9)
    site.post("responses", input=[user("a"), {"role": "developer", "content": "b"}, user("c")])
    kept = [user("a"), user("<system>\nb\n</system>"), user("c")]  # an unknown template may drop a late system turn
    assert [generation.body["messages"] for generation in site.model.generations] == [kept] * 3


def test_e4_usage_comes_after_the_finish(site):
    *_, finish, usage, end = stream_of(site.chat("12345678", stream=True, stream_options={"include_usage": True}))
    assert (finish["choices"][0]["finish_reason"], usage["choices"], end) == ("stop", [], "[DONE]")
    assert usage["usage"] == {"prompt_tokens": 2, "completion_tokens": 3, "total_tokens": 5}
    assert all(chunk["choices"] for chunk in list(stream_of(site.chat(stream=True)))[:-1])


@pytest.mark.parametrize("engine", ["model", "ollama"])
def test_e5_two_calls_with_no_index(site, engine):
    site.says(Reply("", calls=(("ls", {"dir": "a"}), ("ls", {"dir": "b"}))))
    *choices, last = deltas(site.chat(model=getattr(site, engine), tools=CHAT_TOOLS, stream=True))
    assert arguments_of(choices) == ['{"dir": "a"}', '{"dir": "b"}']
    ids = {call["id"] for choice in choices for call in choice["delta"]["tool_calls"] if "id" in call}
    assert len(ids) == 2 and last["finish_reason"] == "tool_calls"


def test_e6_a_call_written_as_text_becomes_one(site):
    call = '{"name":"ls","arguments":{"dir":"."}}'
    for text in (call, f"```json\n{call}\n```", f"<tool_call>\n{call}\n</tool_call>"):
        site.says(text)
        message = message_of(site.chat(tools=CHAT_TOOLS))
        assert (message["content"], message["tool_calls"][0]["function"]["arguments"]) == (None, '{"dir": "."}')
        assert message_of(site.chat())["content"] == text
    for text in (call.replace("ls", "rm"), f"You could send {call} to list it."):
        site.says(text)
        assert message_of(site.chat(tools=CHAT_TOOLS)) == {"role": "assistant", "content": text}


def test_e6_prose_is_not_held_back(site):
    site.says(STALLS)
    assert next(stream_of(site.chat(tools=CHAT_TOOLS, stream=True)))["choices"][0]["delta"]["content"] == "neve"


def test_e7_a_long_prompt_goes_where_it_fits_or_is_refused(site):
    long = "token " * 6000
    assert error_of(site.chat(long, stream=True)) == (400, "context_length_exceeded")
    tier = "edgecoder-edge" if site.node is site.laptop else "edgecoder-coordinator"
    assert site.laptop.chat(tier, long).headers["x-edgecoder-model"] == site.gifted.name
    assert site.gifted.generations[-1].prompt == long


def test_e7_the_engine_has_the_last_word(site):
    def refuse(prompt):
        raise web.HTTPBadRequest(text='{"error": "the input length exceeds the context length"}')

    site.ollama.script = refuse
    assert error_of(site.chat(model=site.ollama, stream=True)) == (400, "context_length_exceeded")
    assert sent(site.ollama)["truncate"] is False


def test_e8_the_window_never_changes(site):
    for words in (1000, 3000, 2000):
        site.chat("word " * words, site.ollama, max_tokens=32_000)
    site.post("completions", site.ollama, prompt="def")
    assert [generation.body["options"]["num_ctx"] for generation in site.ollama.generations] == [WINDOW] * 4


@pytest.mark.parametrize(
    ("asked", "raw"),
    [
        ({"prompt": "def add(a, b):", "suffix": "\nadd(2, 3) == 5"}, False),
        ({"prompt": "def add(a, b):", "suffix": ""}, True),
        ({"prompt": "<|fim_prefix|>def add(a, b):<|fim_suffix|>\n<|fim_middle|>"}, True),
    ],
)
def test_e9_a_completion_is_only_the_missing_text(site, asked, raw):
    site.says("\n    return a + b \n")
    whole = json.load(site.post("completions", site.ollama, **asked))["choices"][0]["text"]
    streamed = "".join(choice["text"] for choice in deltas(site.post("completions", site.ollama, **asked, stream=True)))
    assert whole == streamed == "\n    return a + b \n"
    assert sent(site.ollama).items() >= (asked | {"raw": raw}).items()


def unanswered(site, **body):
    """A request whose caller can hang up before the reply begins."""
    payload = json.dumps({"model": site.model.name, "messages": [user("Hi")], **body}).encode()
    connection = socket.create_connection(site.laptop.api_address)
    connection.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n")
    connection.sendall(b"Content-Length: %d\r\n\r\n%b" % (len(payload), payload))
    return connection


@pytest.mark.parametrize("stream", [True, False])
def test_e10_hanging_up_stops_the_model_and_leaves_the_queue(site, stream):
    site.says(STALLS)
    with ExitStack() as running:
        for _ in range(4):
            running.enter_context(unanswered(site, stream=stream))
        wait_for(lambda: len(site.model.generations) == 4, "the slots to fill")
        with unanswered(site, stream=stream):
            wait_for(lambda: site.node.call("status")["load"] == 5, "a request to queue")
        wait_for(lambda: site.node.call("status")["load"] == 4, "it to leave the queue")
    wait_for(lambda: all(generation.cancelled for generation in site.model.generations), "the model to stop")
    assert len(site.model.generations) == 4


@pytest.mark.long
def test_e10_hanging_up_stops_a_sandbox_run(cluster):
    sleeps = in_turn(fenced("import time\ndef f():\n    open('begun', 'w').close()\n    time.sleep(500)"))
    laptop, gpu = (
        cluster.add("laptop", sandbox={"timeout": 600}),
        cluster.add("gpu", None, sleeps, sandbox={"timeout": 600}),
    )
    alone = cluster.add("alone", sleeps, sandbox={"timeout": 600}).start()
    cluster.form(laptop, gpu)

    def runs(node):
        with suppress(psutil.Error):  # a short-lived child has just ended
            children = psutil.Process(node.process.pid).children(recursive=True)
            harnesses = [child for child in children if any("run_checks" in word for word in child.cmdline())]
            return harnesses * any(os.path.exists(f"/proc/{child.pid}/cwd/begun") for child in harnesses)
        return []

    for asker, worker in ((alone, alone), (laptop, gpu)):
        with asker.chat("edgecoder", "Write f(). f() == 1", stream=True):
            running = wait_for(lambda worker=worker: worker.model.generations and runs(worker), "the run to begin")
        assert not psutil.wait_procs(running, timeout=30)[1]


@pytest.mark.long
def test_e11_silence_gets_heartbeats_of_each_dialects_kind(sites):
    asked = {"chat/completions": {"messages": [user("Hi")]}, "messages": {"messages": [user("Hi")]}}
    asked["responses"] = {"input": "Hi"}
    for site in sites.values():
        site.says(Reply("Late", delay=11))
    with ThreadPoolExecutor(6) as pool:
        calls = [(site, route) for site in sites.values() for route in asked]
        texts = list(pool.map(lambda c: c[0].post(c[1], **asked[c[1]], stream=True).read().decode(), calls))
    beats = [": waiting\n\n", 'event: ping\ndata: {"type":"ping"}\n\n', "event: response.in_progress\n"] * 2
    assert all(
        text.partition("Late")[0].count(beat) >= 2 and "Late" in text for text, beat in zip(texts, beats, strict=True)
    )


def test_e12_web_pages_are_refused_and_editors_served(site):
    def ask(**headers):
        return site.laptop.request(
            "/v1/chat/completions", {"model": site.model.name, "messages": [user("Hi")]}, headers
        )

    pages = ("https://evil.example", "http://localhost:3000", "null", "chrome-extension://abc")
    refused = [ask(Host="evil.example"), ask(Host="localhost.evil.example:4304"), *(ask(Origin=p) for p in pages)]
    assert {error_of(reply) for reply in refused} == {(403, "forbidden")} and not site.model.generations
    editor = "vscode-file://vscode-app"
    asking = {"Origin": editor, "Access-Control-Request-Headers": "authorization"}
    preflight = site.laptop.request("/v1/chat/completions", headers=asking, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    served = ask(Origin=editor)
    assert (served.status, served.headers["Access-Control-Allow-Origin"]) == (200, editor)


SPELLINGS = ["/chat/completions", "/v1/v1/chat/completions", "/v1//chat/completions/", "//v1/chat//completions"]


def test_e13_a_misspelt_base_url_is_served(site):
    body = {"model": site.model.name, "messages": [user("Hi")]}
    assert [site.laptop.request(path, body).status for path in SPELLINGS] == [200] * 4
    lost = site.laptop.request("/v2/chat", body)
    assert lost.status == 404 and f"{site.laptop.url}/v1," in json.load(lost)["error"]["message"]
    fetched = site.laptop.request("/v1/chat/completions")
    assert fetched.status == 405 and "Use POST" in json.load(fetched)["error"]["message"]


def test_e13_every_spelling_has_the_same_key_check(cluster):
    node = cluster.add("laptop", in_turn("Hi"), api={"key": "sesame", "origins": ["http://localhost:3000"]}).start()
    body = {"model": "edgecoder", "messages": [user("Hi")]}
    for headers, status in (({}, 401), ({"x-api-key": "sesame"}, 200), ({"Authorization": "bearer sesame"}, 200)):
        assert [node.request(path, body, headers).status for path in SPELLINGS] == [status] * 4
    assert {node.request(p, {}, {"x-api-key": "sesame"}).status for p in ("/control/stop", "/v1//control/stop/")} == {
        401
    }
    assert node.request("/health", headers={"Origin": "http://localhost:3000"}).status == 200


@pytest.mark.parametrize("as_text", [False, True])
def test_e14_placeholders_are_restored_in_tool_arguments(site, as_text):
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 2 + "-----END PRIVATE KEY-----"
    source = f'connect(token=token)\nkey = """{key}"""\nTOKEN = "{SECRET}"'

    def echo(prompt):
        call = {"name": "ls", "arguments": {"dir": prompt}}
        return json.dumps(call) if as_text else Reply(prompt, calls=(("ls", {"dir": prompt}),), thought=prompt)

    site.model.script = echo
    choices = deltas(site.chat(source, tools=CHAT_TOOLS, stream=True))
    assert list(map(json.loads, arguments_of(choices))) == [{"dir": source}]
    for kind in ("content", "reasoning_content"):
        assert "".join(choice["delta"].get(kind, "") for choice in choices) == ("" if as_text else source)
    seen = site.model.generations[0].prompt
    assert "connect(token=token)" in seen and sent(site.model)["tools"][0]["function"]["parameters"] == LS
    assert (SECRET in seen) == ("MIIEv" in seen) == (site.node is site.laptop)
