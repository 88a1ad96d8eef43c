"""The daemon's routes: statuses, headers, bodies, events and metrics."""

import json
import sys
from contextlib import closing
from functools import partial

from prometheus_client.parser import text_string_to_metric_families

from tests.release import work
from tests.release.user import awaited, command, lines_of
from tests.rig.lan import wait_for
from tests.rig.scripted import ScriptedModel

_KEY, _ORIGIN = "sample-key", "http://localhost:3000"
_CLOCK = {"name": "clock", "description": "Tells the time"}
_ZONE = {"type": "object", "properties": {"zone": {"type": "string"}}}
# For each dialect, the field that has the conversation, and a tool in its spelling.
_DIALECTS = {
    "chat/completions": ("messages", {"type": "function", "function": _CLOCK | {"parameters": _ZONE}}),
    "responses": ("input", {"type": "function", **_CLOCK, "parameters": _ZONE}),
    "messages": ("messages", _CLOCK | {"input_schema": _ZONE}),
}
_HEADERS = ("x-edgecoder-node", "x-edgecoder-model", "access-control-allow-origin")
# A slow machine sends these, and a fast one may not.
_BY_CHANCE = ("ping", "writing")


def observe(facts, cluster):
    scripts = {"small-1b": work.small, "large-7b": work.large, "nomic-embed-text": work.small}
    models = [cluster.enter_context(closing(ScriptedModel(name, script))) for name, script in scripts.items()]
    listed = [models[0].config | {"abilities": ["chat", "tools", "fill"]}, *(model.config for model in models[1:])]
    node = cluster.add("laptop", models=listed, api={"key": _KEY, "origins": [_ORIGIN]}, solve={"attempts": 1}).start()
    call = partial(_call, facts, node, {"Authorization": f"Bearer {_KEY}"})
    _models(call)
    _dialects(call)
    _refusals(call, partial(_call, facts, node))
    _jobs(partial(_call, facts, node, node.bearer), node, cluster.folder)
    _metrics(facts, node)


def _call(facts, node, key, subject, path, body=None, headers=None, with_values=True):
    with closing(node.request(path, body, key | (headers or {}))) as response:
        text, kind = response.read().decode(), response.headers.get_content_type()
    facts.note(subject, f"answers {response.status}", f"as {kind}")
    # Whether the loop's progress goes out before its headers is a race.
    if not (kind == "text/event-stream" and "loop" in subject):
        facts.note(subject, *(f"{name}: {response.headers[name]}" for name in _HEADERS if name in response.headers))
        facts.note(subject, *(f"has {name}" for name in ("x-edgecoder-route", "location") if name in response.headers))
    if kind == "text/event-stream":
        return _events(facts, subject, text)
    value = json.loads(text)
    facts.shape(f"{subject}: $", value, with_values)
    if response.status >= 400:
        facts.note(subject, f"has the code {value['error'].get('code')}")
    elif "model" in value:
        facts.note(subject, f"is by {value['model']}")
    return value


def _events(facts, subject, text):
    events = [dict(line.partition(": ")[::2] for line in block.splitlines()) for block in text.split("\n\n")]
    events = [event for event in events if "data" in event and event.get("event") not in _BY_CHANCE]
    for event in events:
        name = f"{subject}: event {event.get('event', 'data')}"
        facts.note(name, *["has an id"] * ("id" in event))
        if event["data"] != "[DONE]":
            facts.shape(name, json.loads(event["data"]))
    facts.note(subject, f"begins with {events[0].get('event', 'data')}")
    facts.note(subject, f"ends with {events[-1].get('event') or events[-1]['data']}")
    return events


def _said(text, model, field="messages"):
    return {"model": model, field: [{"role": "user", "content": text}], "max_tokens": 500}


def _models(call):
    for model in call("GET /v1/models", "/v1/models")["data"]:
        call(f"GET /v1/models/{model['id']}", f"/v1/models/{model['id']}")
    for model in ("edgecoder", "edgecoder-edge", "edgecoder-coordinator", "small-1b"):
        call(f"chat with {model}", "/v1/chat/completions", _said("Hello", model))
    for path in ("/models", "/v1/v1/models", "//v1//models/"):
        call(f"GET {path}", path)


def _dialects(call):
    task = "Write add(a, b). add(2, 3) == 5"
    for manner, more in {"whole": {}, "streamed": {"stream": True, "stream_options": {"include_usage": True}}}.items():
        for route, (field, tool) in _DIALECTS.items():
            path = f"/v1/{route}"
            call(f"{path}, {manner}", path, _said("Hello", "small-1b", field) | more)
            call(
                f"{path}, a tool, {manner}",
                path,
                _said("What time is it?", "small-1b", field) | more | {"tools": [tool]},
            )
            model = "edgecoder-verified" if more else "edgecoder"
            call(f"{path}, the loop, {manner}", path, _said(task, model, field) | more)
        fill = {"model": "edgecoder", "prompt": "def f(", "suffix": "): pass"}
        call(f"/v1/completions, {manner}", "/v1/completions", fill | more)
    call("/v1/embeddings", "/v1/embeddings", {"model": "edgecoder", "input": ["a", "b"]})
    call("/v1/messages/count_tokens", "/v1/messages/count_tokens", _said("Hello", "edgecoder"))


def _refusals(call, call_with):
    chat = "/v1/chat/completions"
    call_with({}, "GET /health", "/health")
    call_with({}, "no key", "/v1/models")
    call_with({"x-api-key": _KEY}, "a key in x-api-key", "/v1/models/edgecoder")
    call("jobs, without the token", "/v1/jobs")
    call("a listed origin", "/v1/models/edgecoder", headers={"Origin": _ORIGIN})
    call("an editor's origin", "/v1/models/edgecoder", headers={"Origin": "vscode-file://vscode-app"})
    call("another origin", "/v1/models", headers={"Origin": "http://localhost:9"})
    call("no such model", chat, _said("Hello", "no-such-model"))
    call("no such model, for Anthropic", "/v1/messages", _said("Hello", "no-such-model"))
    call("no such route", "/v1/no-such-route")
    call("the wrong method", chat)
    call("a malformed body", chat, b"{")
    call("a prompt too long", chat, _said("word " * 50_000, "small-1b"))
    image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    call("a missing ability", chat, _said(image, "small-1b"))


def _jobs(call, node, folder):
    budget = {"steps": 20, "tokens": 5000, "seconds": 600}
    job = work.HARD | {"kind": "solve", "language": "python", "attempts": 1, "escalate": True, "split": False}
    job, key = job | {"budget": budget}, {"Idempotency-Key": "7f3c"}
    move = partial(call, with_values=False)  # the job goes on meanwhile
    id = move("POST /v1/jobs", "/v1/jobs", job, key)["id"]
    events = call("GET /v1/jobs/ID/events", f"/v1/jobs/{id}/events")
    call("GET /v1/jobs/ID/events, resumed", f"/v1/jobs/{id}/events", headers={"Last-Event-ID": events[-2]["id"]})
    call("GET /v1/jobs/ID", f"/v1/jobs/{id}")
    call("GET /v1/jobs/ID/receipt", f"/v1/jobs/{id}/receipt")
    call("the same key and job", "/v1/jobs", job, key)
    call("the same key, another job", "/v1/jobs", work.EASY, key)
    call("a job with an unknown field", "/v1/jobs", work.EASY | {"no_such_field": 1})
    call("no such job", "/v1/jobs/ffffffffffff")
    call("a move that is not allowed", f"/v1/jobs/{id}/retry", {})
    call("GET /v1/jobs", f"/v1/jobs?status=succeeded&limit=2&before={id}")

    endless = move("POST /v1/jobs", "/v1/jobs", work.ENDLESS)["id"]
    for action in ("cancel", "retry", "cancel"):
        move(f"POST /v1/jobs/ID/{action}", f"/v1/jobs/{endless}/{action}", {})
        awaited(node, endless, "cancelled" if action == "cancel" else "running")
    (batch,) = lines_of(command(node, "batch", "-", "--detach", stdin=work.json_lines([work.EASY])).stdout)
    awaited(node, batch["id"])
    call("GET /v1/jobs/ID, a batch", f"/v1/jobs/{batch['id']}")
    call("GET /v1/jobs, a batch's tasks", f"/v1/jobs?parent={batch['id']}")

    project = ("--repo", work.buggy_repository(folder / "project"), "--python", sys.executable, "--test-cmd", "true")
    vague = json.loads(command(node, "fix", "make it better", *project, "--json").stdout)["id"]
    move("POST /v1/jobs/ID/answer", f"/v1/jobs/{vague}/answer", {"answer": work.QUESTION})
    awaited(node, vague)


def _metrics(facts, node):
    def page():
        with closing(node.request("/metrics", headers={"x-api-key": _KEY})) as response:
            text = response.read().decode()
        return text if "edgecoder_first_token_seconds_count" in text else None

    for family in text_string_to_metric_families(wait_for(page, "editor traffic to be counted")):
        if family.name.startswith("edgecoder_") and not family.name.endswith("_created"):
            facts.note(f"metric {family.name}", f"is a {family.type}")
            for sample in family.samples:
                facts.note(f"metric {sample.name}", *(f"{name}={value}" for name, value in sample.labels.items()))
