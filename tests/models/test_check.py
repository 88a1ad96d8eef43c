"""`models check`, `doctor` and `solve`, with models that misbehave as real ones do."""

import json

import pytest
from aiohttp import web

from tests.rig.node import SMALL
from tests.rig.scripted import Reply, ScriptedModel, fenced, in_turn


def able(prompt):
    answers = {
        "4711": "It is 4711.",
        "France": "Paris",
        "Mango": "Mango",
        "JSON": '{"sum": 5}',
        "add": "\n    return 1",
    }
    if len(prompt) > 10_000:
        raise web.HTTPBadRequest(text="the request exceeds the available context size")
    if "port.txt" in prompt and "4711" not in prompt:
        return "<function=read_file>\n<parameter=path>\nport.txt\n</parameter>\n</function>"
    return next((answer for word, answer in answers.items() if word in prompt), "<think>Hmm")


def test_check_says_what_works(cluster):
    laptop = cluster.add("laptop", able, node={"context": 32768})
    ran = laptop.cli("models", "check", "--json")
    (report,) = json.loads(ran.stdout)
    assert (ran.returncode, report["name"], report["ok"]) == (0, SMALL, True)
    assert [check["name"] for check in report["checks"] if check["status"] != "ok"] == ["fill-in"]

    laptop.model.script = in_turn("Paris")
    shown = laptop.cli("models", "check", SMALL).stdout
    assert "It called no tool" in shown and "cuts a longer prompt silently" in shown


def test_doctor_and_check_fail_when_every_request_does(cluster):
    def refuse(prompt):
        raise web.HTTPBadRequest(text="no such template")

    laptop = cluster.add("laptop", refuse)
    doctor, check = laptop.cli("doctor"), laptop.cli("models", "check")
    assert (doctor.returncode, check.returncode) == (3, 1)
    assert "no such template" in doctor.stdout and "no such template" in check.stdout
    assert laptop.model.generations[0].body["messages"][-1]["role"] == "assistant"


@pytest.mark.long
def test_doctor_warns_of_a_small_window_and_of_an_unknown_size(cluster, request):
    models = [ScriptedModel(name, in_turn("Hi")) for name in ("Devstral-Small-2507", "house-model")]
    for model in models:
        request.addfinalizer(model.close)
    ran = cluster.add("laptop", models=[model.config for model in models]).cli("doctor")
    assert "Devstral-Small-2507 has too small a window" in ran.stdout and "size of house-model is unknown" in ran.stdout


def test_long_thinking_on_a_peer_costs_no_attempt(cluster):
    def thinking(answers):
        def script(prompt):
            is_roomy = gpu.model.generations[-1].body["max_tokens"] > 2000
            return Reply(
                next(answers) if is_roomy else "", thought="Hmm." * 2000, ending="stop" if is_roomy else "length"
            )

        return script

    answers = (fenced(f"def add(a, b):\n    return {value}") for value in ("1", "2", "a + b"))
    laptop, gpu = cluster.add("laptop", in_turn("No.")), cluster.add("gpu", None, thinking(answers))
    cluster.form(laptop, gpu)
    result = json.loads(laptop.cli("solve", "Write add(a, b)", "--test", "assert add(2, 3) == 5", "--json").stdout)
    assert result["verdict"] == "verified" and result["usage"]["coordinator"]["completion_tokens"] > 6000


def test_a_limit_that_ends_the_thinking_is_named(cluster):
    laptop = cluster.add("laptop", in_turn(Reply("", thought="Hmm. " * 9, ending="length")))
    assert "still thinking" in laptop.cli("solve", "Write add(a, b)", "--attempts", "1").stderr
