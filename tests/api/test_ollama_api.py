"""Ollama's API, as its Python client and its program use it."""

import base64
import json
import os
import socket
import subprocess
from contextlib import closing

import ollama
import pytest

from edgecoder.api import delivery
from edgecoder.models.engines.ollama import ollama_url
from tests.api.conftest import CHAT_TOOLS, PIXEL, WINDOW, sent, user
from tests.api.test_field_cases import SECRET
from tests.conftest import need_program
from tests.rig.lan import wait_for
from tests.rig.node import SMALL
from tests.rig.scripted import Reply, ScriptedModel, ScriptedOllama, fenced, in_turn, vector_for


@pytest.fixture(scope="module")
def client(running_sites):
    return ollama.Client(running_sites["local"].laptop.url, trust_env=False)


def post(site, route, headers=None, **body):
    response = site.laptop.request(f"/api/{route}", body, headers)
    return response.status, json.load(response)


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called_and_its_result_is_answered(site, client, stream):
    for model in (site.model, site.ollama):
        calls = (("ls", {"dir": "a"}), ("ls", {"dir": "b"}))
        site.says(Reply("", thought="I should look.", calls=calls), "Two files")
        asked = client.chat(model.name, [user("Look")], tools=CHAT_TOOLS, think=True, stream=stream)
        chunks = list(asked) if stream else [asked]
        made = [call for chunk in chunks for call in chunk.message.tool_calls or ()]
        assert [(call.function.name, call.function.arguments) for call in made] == list(calls)
        assert "".join(chunk.message.thinking or "" for chunk in chunks) == "I should look."
        assert [chunk.done for chunk in chunks] == [*(False for _ in chunks[1:]), True]

        results = [{"role": "tool", "tool_name": "ls", "content": text} for text in "12"]
        history = [user("Look"), ollama.Message(role="assistant", tool_calls=made), *results]
        last = client.chat(model.name, history, tools=CHAT_TOOLS)
        assert (last.message.content, last.done_reason, last.model) == ("Two files", "stop", model.name)
        assert last.eval_count and last.prompt_eval_count and last.total_duration > last.eval_duration > 0
        _, calling, *answers = sent(model)["messages"]
        ids = [call["id"] for call in calling["tool_calls"]]
        assert [answer["tool_call_id"] for answer in answers] == ids and len(set(ids)) == 2


def test_results_find_their_calls_by_id_then_name_then_order(local):
    calls = [{"id": str(n), "function": {"name": name}} for n, name in enumerate(["ls", "cat", "ls", "rm"])]
    results = [{"role": "Tool", **how} for how in ({"tool_call_id": "0"}, {"tool_name": "ls"}, {}, {"tool_name": "x"})]
    messages = [user("Look"), {"role": "assistant", "tool_calls": calls}, *results]
    assert post(local, "chat", model=local.model.name, messages=messages, stream=False)[0] == 200
    assert [message["tool_call_id"] for message in sent(local.model)["messages"][2:]] == ["0", "2", "1", "3"]


def test_options_format_and_think_reach_the_engine(site, client):
    site.says(Reply("{}", thought="Hm", ending="length"))
    options = {"temperature": 0.5, "top_k": 7, "num_predict": 9000, "stop": ["END"], "repeat_penalty": 1.2}
    schema = {"type": "object", "required": ["a"]}
    given = options | {"num_ctx": 99, "seed": -1, "num_predict": -1, "stop": []}
    reply = client.chat(site.ollama.name, [user("Hi")], options=given, format=schema, think=False)
    assert (reply.done_reason, reply.message.thinking) == ("length", None)
    body = sent(site.ollama)
    assert body["options"].pop("num_predict") > 4000
    assert body["options"] == {"temperature": 0.5, "top_k": 7, "repeat_penalty": 1.2, "num_ctx": WINDOW}
    assert body["format"] == schema

    site.says("{}")
    client.generate(site.gifted.name, "Hi", options=options, format="json", think="high")
    body = sent(site.gifted)
    assert (body["max_tokens"], body["stop"], body["reasoning_effort"]) == (9000, ["END"], "high")
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_an_image_keeps_its_kind(site, client):
    jpeg = b"\xff\xd8\xff\xe0 and so on"
    client.generate(site.gifted.name, "What are these?", images=[PIXEL, jpeg])
    urls = [part["image_url"]["url"] for part in sent(site.gifted)["messages"][0]["content"][:2]]
    assert urls == [f"data:image/png;base64,{PIXEL}", f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"]


def test_generate_continues_a_conversation_from_its_context(site, client):
    site.says("Héllo 😀", "Again")
    *_, first = client.generate(site.model.name, f"Use {SECRET}", stream=True)
    assert client.generate(site.model.name, "More", system="Be brief", context=first.context).response == "Again"
    system, asked, answered, last = (message["content"] for message in sent(site.model)["messages"])
    assert (system, answered, last) == ("Be brief", "Héllo 😀", "More")
    assert (SECRET in asked) == (site.node is site.laptop)


@pytest.mark.parametrize(
    ("given", "suffix"), [({"raw": True}, ""), ({"template": "{{ .Prompt }}"}, ""), ({"suffix": "\nb = 2"}, "\nb = 2")]
)
def test_generate_completes_text(site, client, given, suffix):
    assert client.generate(site.ollama.name, "a = ", **given).response == "Hello there"
    assert [sent(site.ollama)[key] for key in ("prompt", "suffix", "raw")] == ["a = ", suffix, not suffix]


def test_a_task_with_checks_is_verified_under_the_name_that_is_listed(sites, client):
    for site in sites.values():
        site.says(fenced("def add(a, b):\n    return a + b"))
    reply = client.generate(client.list().models[0].model, "Write add(a, b). add(2, 3) == 5")
    assert "Verified: 1 of 1 check passed" in reply.response


def test_texts_are_embedded_and_long_ones_are_cut_between_lines(site, client):
    name, long = site.gifted.name, "a line of text\n" * 9000
    assert client.embed(name, ["a", "bb"]).embeddings == [vector_for("a"), vector_for("bb")]
    assert client.embeddings(name, "abc").embedding == vector_for("abc")
    assert client.embed(name, "").embeddings == client.embeddings(name, "").embedding == []
    client.embed(name, [long, "short"])
    cut, short = sent(site.gifted)["input"]
    assert short == "short" and long.startswith(f"{cut}\n") and 14 * WINDOW < len(cut) <= 20 * WINDOW
    with pytest.raises(ollama.ResponseError, match="too long"):
        client.embed(name, long, truncate=False)


def test_the_models_of_the_whole_mesh_are_listed_and_shown(peer, client):
    listed = [model.model for model in client.list().models]
    assert {"edgecoder:latest", "ollama-1b:latest", "ollama-7b:latest"} < set(listed)
    assert all(client.show(name).capabilities for name in listed)
    shown = client.show(peer.ollama.name)
    assert shown.capabilities == ["completion", "tools", "insert"] and ".Suffix" in shown.template
    assert shown.modelinfo[f"{shown.modelinfo['general.architecture']}.context_length"] == WINDOW
    assert ("ollama-7b:latest", WINDOW) in [(model.model, model.context_length) for model in client.ps().models]
    assert peer.laptop.chat("EdgeCoder:latest").status == 200


@pytest.mark.parametrize(("keep_alive", "reason"), [(None, "load"), ("10m", "load"), (0, "unload"), ("0s", "unload")])
def test_an_empty_request_is_answered_as_a_load_or_an_unload(local, client, keep_alive, reason):
    assert client.generate("edgecoder", keep_alive=keep_alive).done_reason == reason
    assert [each.done_reason for each in client.chat(SMALL, keep_alive=keep_alive, stream=True)] == [reason]
    assert not local.model.generations


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("chat", {"model": "absent", "messages": [user("Hi")]}, 404, "not found"),
        ("generate", {"model": "absent"}, 404, "not found"),
        ("show", {"name": "absent"}, 404, "not found"),
        ("show", {"model": ""}, 400, "Name a model"),
        ("chat", {"messages": [{"role": "pirate"}]}, 400, "messages.0.role"),
        ("chat", {"messages": [user("Hi")], "format": "yaml"}, 400, "format"),
        ("chat", {"messages": [user("Hi")], "options": {"top_k": "many"}}, 400, "options.top_k"),
        ("generate", {"prompt": "word " * 20_000}, 400, "too long"),
        ("generate", {"prompt": "Hi", "images": [PIXEL]}, 400, "No model can"),
        ("generate", {"prompt": "Hi", "images": ["file:///cat.png"]}, 400, "never fetched"),
        ("generate", {"prompt": "Hi", "raw": True, "system": "Be brief"}, 400, "raw"),
        ("generate", {"prompt": "Hi", "raw": True, "format": "json"}, 400, "format"),
        ("generate", {"prompt": "Hi", "template": "{{ .System }}"}, 400, "template"),
        ("generate", {"prompt": "Hi", "context": [151644, 872]}, 400, "context"),
        ("generate", {"prompt": "Hi", "context": [2**40]}, 400, "context"),
        ("embed", {"input": [1]}, 400, "input"),
        ("tags", {}, 405, "Use GET"),
        ("me", {}, 404, "no route"),
        *((route, {}, 403, "edgecoder models pull") for route in ("pull", "push", "create", "copy", "blobs/sha256:1")),
    ],
)
def test_errors_have_ollamas_shape(running_sites, route, body, status, words):
    got, reply = post(running_sites["local"], route, **{"model": "" if route == "show" else SMALL} | body)
    assert got == status and list(reply) == ["error"] and words in reply["error"]


def test_a_stream_that_breaks_ends_with_an_error(local, client, monkeypatch):
    monkeypatch.setattr(local.model, "_last", lambda *_: {"error": "out of memory"})
    with pytest.raises(ollama.ResponseError, match="out of memory"):
        list(client.chat(SMALL, [user("Hi")], stream=True))


def test_the_root_answers_ollamas_clients_and_browsers(local):
    assert local.laptop.request("/", method="HEAD").status == 200
    assert local.laptop.request("/", headers={"Accept": "application/json, */*"}).read() == b"Ollama is running"
    assert local.laptop.request("/", headers={"Accept": "*/*"}).getheader("Location") == "/dashboard/"
    assert local.laptop.request("/", headers={"Accept": "text/html,*/*"}).getheader("Location") == "/dashboard/"


@pytest.mark.parametrize("header", [{"Origin": "https://page.example"}, {"Host": "page.example"}])
def test_web_pages_are_kept_out(local, header):
    assert post(local, "generate", header, model=SMALL, prompt="Hi")[0] == 403
    assert local.laptop.request("/api/tags", headers=header).status == 403
    assert not local.model.generations


def test_ollama_host_is_ignored_only_if_it_is_our_own_port(monkeypatch):
    for value in ("localhost:4304", "0.0.0.0:4304", "http://[::1]:4304/"):
        monkeypatch.setenv("OLLAMA_HOST", value)
        assert ollama_url(own_port=4304) == "http://127.0.0.1:11434"
    monkeypatch.setenv("OLLAMA_HOST", "box:4304")
    assert ollama_url(own_port=4304) == "http://box:4304"


def test_a_node_with_a_key_that_is_pointed_at_itself(cluster):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    own = f"http://127.0.0.1:{port}"
    engine = cluster.enter_context(closing(ScriptedOllama("real-1b", in_turn(Reply("Hello", delay=0.3)))))
    loops = [{"name": kind, "engine": kind, "url": own, "api_key": "k"} for kind in ("ollama", "openai")]
    node = cluster.add("laptop", models=[engine.config, *loops], api={"port": port, "key": "k"})
    node.env["OLLAMA_HOST"] = own
    node.patch = f"import {delivery.__name__} as delivery; delivery.HEARTBEAT_SECONDS = 0.1"
    node.start()
    with pytest.raises(ollama.ResponseError, match=r"\[api\] key.*401"):
        ollama.Client(own, trust_env=False).list()

    client = ollama.Client(own, headers={"Authorization": "Bearer k"}, trust_env=False)
    texts = [chunk.response for chunk in client.generate("real-1b", "Hi", stream=True)]
    assert texts[0] == "" and "".join(texts) == "Hello"
    for kind in ("ollama", "openai"):
        with pytest.raises(ollama.ResponseError, match="not found"):
            client.generate(kind, "Hi")
    wait_for(lambda: node.has_logged("an EdgeCoder node, and not an engine"), "the node to say why")


class ColdOllama(ScriptedOllama):
    async def _models(self, request):
        response = await super()._models(request)
        if request.match_info["list"] == "ps" and not self.generations:
            response.text = '{"models": []}'
        return response


def test_the_ollama_program(lone_host, cluster):
    need_program("ollama")
    engine = ColdOllama("cold-7b", in_turn(Reply("Hello there", thought="Hm")), lone_host)
    embedder = ScriptedModel("embedder", None, lone_host)
    models = [cluster.enter_context(closing(model)).config | {"context": WINDOW} for model in (engine, embedder)]
    node = cluster.add("laptop", host=lone_host, models=models)
    node.env["OLLAMA_HOST"] = engine.url
    node.start()

    def run(*arguments, stdin=""):
        env = {"PATH": os.environ["PATH"], "HOME": str(cluster.folder), "OLLAMA_HOST": node.url}
        command = [*lone_host.prefix, "ollama", *arguments]
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=60)
        return done.returncode, " ".join((done.stderr if done.returncode else done.stdout).split())

    assert "edgecoder:latest" in run("list")[1] and "cold-7b:latest" in run("list")[1]
    assert f"context length {WINDOW}" in run("show", "edgecoder")[1]
    assert "cold-7b" not in run("ps")[1]
    assert run("run", "cold-7b") == (0, "")  # only loads it
    wait_for(lambda: "cold-7b" in run("ps")[1], "the model to be listed as loaded")
    assert f"Unknown {WINDOW} Forever" in run("ps")[1]
    assert run("run", "--hidethinking", "edgecoder", "What is this?", stdin="a = 1") == (0, "Hello there")
    assert engine.generations[-1].prompt == "a = 1 What is this?"
    assert json.loads(run("run", "embedder", "abc")[1]) == vector_for("abc")
    assert run("stop", "cold-7b")[0] == 0
    for refused in (["pull", "other"], ["run", "other", "Hi"], ["rm", "cold-7b"], ["cp", "cold-7b", "other"]):
        status, said = run(*refused)
        assert status == 1 and "This is EdgeCoder" in said
