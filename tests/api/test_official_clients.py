"""The `openai` and `anthropic` packages, with strict validation, against a node on a private host."""

from contextlib import closing

import pydantic
import pytest

from tests.api.conftest import CHAT_TOOLS, LS, PIXEL, sent, user
from tests.conftest import NOTHING_LISTENS, need_lan
from tests.rig.node import LARGE, Cluster
from tests.rig.scripted import Reply, ScriptedModel, fenced, in_turn, vector_for

CALLS = Reply("Looking.", thought="Hmm, files.", calls=(("ls", {"dir": "é"}), ("ls", {"dir": "b"})))
TASK = "Write add(a, b). For example add(2, 3) == 5"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    need_lan()
    with Cluster(tmp_path_factory.mktemp("clients"), on_lan=True) as cluster:
        laptop, host = cluster.add("laptop", api={"key": "sesame"}), cluster.lan.add_host()
        model = cluster.enter_context(closing(ScriptedModel(LARGE, None, host)))
        abilities = ["chat", "tools", "vision", "fill", "embedding"]
        gpu = cluster.add("gpu", host=host, models=[model.config | {"abilities": abilities}])
        for node in cluster.nodes:
            node.env |= {"OLLAMA_EDGE_MODEL": "", "OLLAMA_COORDINATOR_MODEL": "", "OLLAMA_HOST": NOTHING_LISTENS}
        cluster.form(laptop, gpu)
        yield laptop, model


@pytest.fixture
def model(team):
    team[1].script = in_turn("Hello there")
    return team[1]


def connected(package, kind, laptop, path):
    settings = {"base_url": laptop.url + path, "api_key": "sesame", "max_retries": 0}
    http = package.DefaultHttpxClient(trust_env=False)
    with laptop.host.entered(), kind(**settings, http_client=http, _strict_response_validation=True) as client:
        yield client


# Each takes seconds to import, which every worker would spend while collecting.
@pytest.fixture
def openai(team):
    return pytest.importorskip("openai")


@pytest.fixture
def anthropic(team):
    return pytest.importorskip("anthropic")


@pytest.fixture
def gpt(team, openai):
    yield from connected(openai, openai.OpenAI, team[0], "/v1")


@pytest.fixture
def claude(team, anthropic):
    yield from connected(anthropic, anthropic.Anthropic, team[0], "")


def test_models(gpt, claude):
    names = ["edgecoder", "edgecoder-verified", "edgecoder-edge", "edgecoder-coordinator", LARGE]
    assert [each.id for each in gpt.models.list()] == [each.id for each in claude.models.list()] == names
    assert gpt.models.retrieve(LARGE).id == LARGE and claude.models.retrieve("edgecoder").max_input_tokens == 8192


def test_chat(gpt, model):
    asked = {"model": "edgecoder", "messages": [user("Hi")], "seed": 7, "stop": "END", "max_completion_tokens": 9}
    whole = gpt.chat.completions.create(**asked, top_p=0.5, frequency_penalty=0.1)
    assert (whole.model, whole.choices[0].message.content, whole.usage.completion_tokens) == (LARGE, "Hello there", 3)
    passed_on = {"seed": 7, "stop": ["END"], "max_tokens": 9, "top_p": 0.5, "frequency_penalty": 0.1}
    assert sent(model).items() >= passed_on.items()
    chunks = list(gpt.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True}))
    assert [chunk.choices[0].delta.content for chunk in chunks[:3]] == ["Hell", "o th", "ere"]


def test_chat_with_tools(gpt, model):
    model.script = in_turn(CALLS)
    asked = {"model": "edgecoder", "messages": [user("Hi")], "tools": CHAT_TOOLS}
    whole = gpt.chat.completions.create(**asked).choices[0].message
    with gpt.chat.completions.stream(**asked) as stream:
        streamed = stream.get_final_completion().choices[0].message.tool_calls
    for calls in (whole.tool_calls, streamed):
        assert [call.function.arguments for call in calls] == ['{"dir": "é"}', '{"dir": "b"}']
    answers = [{"role": "tool", "tool_call_id": call.id, "content": "a.py"} for call in whole.tool_calls]
    again = gpt.chat.completions.create(
        **asked | {"messages": [user("Hi"), whole, *answers]}, parallel_tool_calls=False
    )
    assert sent(model)["messages"][2:] == answers and len(again.choices[0].message.tool_calls) == 1


def test_structured_output(gpt, model):
    class Answer(pydantic.BaseModel):
        count: int

    model.script = in_turn('{"count": 3}')
    chat = gpt.chat.completions.parse(model=LARGE, messages=[user("Hi")], response_format=Answer)
    assert (
        chat.choices[0].message.parsed == gpt.responses.parse(model=LARGE, input="Hi", text_format=Answer).output_parsed
    )
    assert all(
        "count" in each.body["response_format"]["json_schema"]["schema"]["properties"]
        for each in model.generations[-2:]
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_completions(gpt, model):
    asked = {"model": "edgecoder", "prompt": "a", "suffix": "z"}
    assert gpt.completions.create(**asked).choices[0].text == "Hello there" and sent(model)["suffix"] == "z"
    # The package's type allows no null `finish_reason`, though OpenAI's own streams send it.
    lenient = gpt.copy()
    lenient._strict_response_validation = False
    assert "".join(chunk.choices[0].text for chunk in lenient.completions.create(**asked, stream=True)) == "Hello there"


def test_embeddings(gpt):
    asked, expected = {"model": "edgecoder", "input": ["a", "bcd"]}, [vector_for("a"), vector_for("bcd")]
    assert [each.embedding for each in gpt.embeddings.create(**asked, encoding_format="float").data] == expected
    # By default it asks for base64, which its own type does not allow.
    lenient = gpt.copy()
    lenient._strict_response_validation = False
    assert [each.embedding for each in lenient.embeddings.create(**asked).data] == expected


def test_responses(gpt, model):
    model.script = in_turn(CALLS)
    tools = [{"type": "function", "name": "ls", "parameters": LS}, {"type": "web_search"}]
    asked = {"model": "edgecoder", "input": "Hi", "instructions": "Be brief", "tools": tools}
    with gpt.responses.stream(**asked) as stream:
        events = list(stream)
        streamed = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for response in (streamed, whole := gpt.responses.create(**asked)):
        assert [item.type for item in response.output] == ["reasoning", "message", "function_call", "function_call"]
        assert (response.output_text, response.model, response.status) == ("Looking.", LARGE, "completed")
    outputs = [{"type": "function_call_output", "call_id": item.call_id, "output": "a.py"} for item in whole.output[2:]]
    gpt.responses.create(**asked | {"input": [user("Hi"), *whole.output, *outputs]})
    system, _, turn, *answers = sent(model)["messages"]
    assert (system["content"], turn["content"], turn["reasoning_content"]) == ("Be brief", "Looking.", "Hmm, files.")
    assert [call["id"] for call in turn["tool_calls"]] == [answer["tool_call_id"] for answer in answers]


def test_responses_with_custom_and_namespaced_tools(gpt, model):
    model.script = in_turn(Reply("", calls=(("patch", {"input": "*** Begin"}), ("far__ls", {"dir": "."}))))
    ls = {"type": "function", "name": "ls", "parameters": LS}
    tools = [
        {"type": "custom", "name": "patch"},
        ls,
        {"type": "namespace", "name": "far", "description": "", "tools": [ls]},
    ]
    *_, last = gpt.responses.create(model=LARGE, input="Hi", tools=tools, stream=True)
    patch, listing = last.response.output
    assert (patch.type, patch.input, listing.namespace, listing.name) == ("custom_tool_call", "*** Begin", "far", "ls")
    gpt.responses.create(model=LARGE, input=[user("Hi"), patch, listing], tools=tools)
    assert [call["function"]["name"] for call in sent(model)["messages"][1]["tool_calls"]] == ["patch", "far__ls"]


def test_messages(claude, model):
    model.script = in_turn(CALLS)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    opening = user([image, {"type": "text", "text": "Hi"}])
    asked = {"model": "edgecoder", "messages": [opening], "tools": [{"name": "ls", "input_schema": LS}]}
    thinking = {"max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024}}
    with claude.messages.stream(**asked, **thinking) as stream:
        streamed = stream.get_final_message()
    whole = claude.messages.create(**asked, **thinking)
    for message in (streamed, whole):
        thought, text, *calls = message.content
        assert (thought.thinking, text.text, [call.input["dir"] for call in calls]) == (
            "Hmm, files.",
            "Looking.",
            ["é", "b"],
        )
        assert (message.stop_reason, message.model, message.usage.output_tokens) == (
            "tool_use",
            LARGE,
            whole.usage.output_tokens,
        )
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": [{"type": "text", "text": "a"}]} for call in calls
    ]
    history = [
        opening,
        {"role": "assistant", "content": whole.content},
        user([*results, {"type": "text", "text": "Go"}]),
    ]
    plain = claude.messages.create(**asked | {"messages": history}, max_tokens=9, tool_choice={"type": "any"})
    assert [each["role"] for each in sent(model)["messages"]] == ["user", "assistant", "tool", "tool", "user"]
    assert plain.content[0].type == "text" and sent(model)["tool_choice"] == "required"
    counts = [claude.messages.count_tokens(**asked | {"messages": each}).input_tokens for each in ([opening], history)]
    assert 0 < counts[0] < counts[1]


def test_the_loop_in_every_dialect(gpt, claude, model):
    model.script = in_turn(fenced("def add(a, b):\n    return a + b"))
    chat = {"model": "edgecoder", "messages": [user(TASK)]}
    results = [
        gpt.chat.completions.create(**chat).edgecoder,
        list(gpt.chat.completions.create(**chat, stream=True))[-1].edgecoder,
        gpt.responses.create(model="edgecoder", input=TASK).edgecoder,
        list(gpt.responses.create(model="edgecoder", input=TASK, stream=True))[-1].response.edgecoder,
        claude.messages.create(**chat, max_tokens=99).edgecoder,
        list(claude.messages.create(**chat, max_tokens=99, stream=True))[-1].edgecoder,
    ]
    assert [result["verdict"] for result in results] == ["verified"] * 6


def test_errors_become_the_clients_own(gpt, claude, openai, anthropic):
    with pytest.raises(openai.NotFoundError) as unknown:
        gpt.chat.completions.create(model="gpt-4", messages=[user("Hi")])
    with pytest.raises(openai.BadRequestError, match="keeps no responses"):
        gpt.responses.create(model="edgecoder", input="Hi", previous_response_id="resp_1")
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        claude.messages.create(model="edgecoder", messages=[user("word " * 20_000)], max_tokens=9)
    with pytest.raises(anthropic.AuthenticationError) as keyless:
        claude.copy(api_key="wrong").models.list()
    assert (unknown.value.code, keyless.value.body["error"]["type"]) == ("model_not_found", "authentication_error")
