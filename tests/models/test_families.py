"""Each family's needs, against servers that behave as their source says. tests/real has the real templates."""

import json
from contextlib import aclosing, closing

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.api.dialects.chat import ChatCompletion
from edgecoder.core.chat import ChatRequest, Delta, Done, Message, Thought, Tool, ToolCall
from edgecoder.core.config import Config, Family, ModelConfig, load_config
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.models.answer import AnswerReader, Duties
from edgecoder.models.catalog import Catalog
from edgecoder.models.engines.base import Rejected
from edgecoder.models.families import Clues, Families, built_in
from edgecoder.models.thinking import THINKING_TOKENS
from edgecoder.models.turns import fit_turns
from tests.rig.scripted import Reply, ScriptedModel, ScriptedOllama, in_turn

HELLO = (Message("user", "Hello"),)
SHAPES = {
    "dir": {"type": "string"},
    "depth": {"type": "integer"},
    "all": {"type": "boolean"},
    "only": {"type": "array"},
}
LS = Tool("ls", "", {"type": "object", "properties": SHAPES})


@pytest.fixture
async def serve(request, monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST")
    catalogs = []

    async def start(name, script, kind=ScriptedModel, families=None, **settings):
        request.addfinalizer((server := kind(name, script)).close)
        catalogs.append(Catalog((ModelConfig(**server.config, **settings),), None, families))
        return server, (await catalogs[-1].named(name, ignore)).engine

    yield start
    for catalog in catalogs:
        await catalog.aclose()


def gathered(events):
    """The thought, the answer, the calls, and whether a limit ended the reply."""
    thought, text = ("".join(e.text for e in events if isinstance(e, kind)) for kind in (Thought, Delta))
    calls = [(event.name, event.arguments) for event in events if isinstance(event, ToolCall)]
    return thought.strip(), text, calls, events[-1].hit_limit


async def ask(engine, messages=HELLO, *arguments, **options):
    return gathered([event async for event in engine.stream(ChatRequest(messages, *arguments, **options))])


def refusal(message):
    return web.HTTPBadRequest(text=json.dumps({"error": {"message": message}}))


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("qwen2.5-coder", "qwen2.5-coder:7b Qwen/Qwen2.5-Coder-1.5B-Instruct"),
        ("qwen3", "qwen3:8b Qwen3-32B Qwen/Qwen3-8B qwen3-1.7b"),
        ("qwen3-coder", "qwen3-coder:30b Qwen3-Coder-Next unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF"),
        ("qwen3-thinking", "Qwen3-30B-A3B-Thinking-2507 qwq:32b"),
        ("qwen3.5", "qwen3.5:9b Qwen3.6-35B-A3B"),
        ("qwen3.8", "qwen/qwen3.8-27b"),
        ("devstral", "mistralai/Devstral-Small-2507 devstral-small-2:24b"),
        ("mistral", "mistral-small3.2 Ministral-3-8B-Instruct-2512 mixtral:8x7b"),
        ("gpt-oss", "gpt-oss:20b openai/gpt-oss-120b"),
        ("deepseek-r1", "deepseek-r1:8b DeepSeek-R1-Distill-Qwen-32B DeepSeek-R1-0528-Qwen3-8B"),
        ("llama3", "llama3.1:8b meta-llama/Llama-3.2-3B-Instruct"),
        ("gemma", "gemma3:4b gemma-3-4b-it gemma2"),
        ("gemma4", "gemma4:31b gemma-4-26b-a4b"),
        ("smollm3", "hf:HuggingFaceTB/SmolLM3-3B"),
        ("smollm2", "SmolLM2-360M-Instruct smollm-360m"),
        ("unknown", "phi4 /srv/qwen3/model.gguf"),
    ],
)
def test_a_family_is_known_by_name(family, names):
    assert {Families().identify(ModelConfig(name=name))[0] for name in names.split()} == {family}


def test_the_engine_is_believed_where_the_name_says_nothing():
    def family(name, **clues):
        return Families().identify(ModelConfig(name=name), Clues(**clues))

    assert family("team-coder", template="<function=example_function_name>")[0] == "qwen3-coder"
    assert family("mine", architecture="gptoss")[0] == "gpt-oss"
    assert family("qwen3:4b", title="Qwen3 Thinking")[1].thinking == "always"
    assert family("llama3-tuned", template="{% if enable_thinking %}")[1].thinking == "switch"


def test_a_user_corrects_a_row_or_adds_one():
    rows = {"Devstral": {"Alternates": False}, "ours": {"names": "house", "thinking": "Always"}}
    families = Families(Config(families=rows).families)
    assert families.identify(ModelConfig(name="devstral"))[1] == built_in()["devstral"].model_copy(
        update={"alternates": False}
    )
    assert families.identify(ModelConfig(name="house-qwen3"))[1].thinking == "always"
    assert families.identify(ModelConfig(name="x", family="GPT-OSS"))[0] == "gpt-oss"
    with pytest.raises(InputError, match=r"Choose from: ours, .*gpt-oss"):
        families.identify(ModelConfig(name="x", family="gtp"))


def families_in(folder, text):
    (folder / "config.toml").write_text(text)
    config = load_config(folder / "config.toml")
    Catalog(config.models, None, config.families)
    return config.families


def test_a_familys_name_needs_no_quotes_and_has_no_letter_case(tmp_path):
    text = "[families.Qwen2.5-Coder]\ncoding = 1\n[families.qwen3]\ncoding = 2\n[families.qwen3.8]\ncoding = 3\n"
    text += '[families.ours]\ncoding = 4\n[[models]]\nname = "x"\nfamily = " Ours "'
    found = {name: row.coding for name, row in families_in(tmp_path, text).items()}
    assert found == {"qwen2.5-coder": 1, "qwen3": 2, "qwen3.8": 3, "ours": 4}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[families.devstrall]\nalternates = false", "applies to no model.* devstral,"),
        ("[families.gemma]\n[families.Gemma]", "two sections"),
        ('[[families]]\nnames = "x"', "single brackets"),
        ("[families.gemma]\nsampling = { temprature = 1 }", "sampling.temprature: the keys here are temperature"),
        ('[families.gemma]\nlevels = { xhigh = "high" }', "the keys here are none, low"),
        ('[families.gemma]\nfill = "{prefix}"', "must hold both"),
        ("[families.gemma]\nbillions = 24", "write a table"),
    ],
)
def test_a_correction_that_could_not_work_is_refused(tmp_path, text, advice):
    with pytest.raises(InputError, match=advice):
        families_in(tmp_path, text)


CALLS = (ToolCall("ls", {"dir": "first"}, "call_1"), ToolCall("ls", {"dir": "second"}, "call_2"))
TURNS = st.sampled_from(
    [
        [Message("system", "rule")],
        [Message("user", "wish")],
        [Message("assistant", "word")],
        [
            Message("assistant", "look", calls=CALLS),
            Message("tool", "seen", call_id="call_2"),
            Message("system", "rule"),
            Message("tool", "seen", call_id="call_1"),
        ],
    ]
)


@given(st.lists(TURNS, min_size=1, max_size=6), st.sampled_from([Family(), *built_in().values()]))
def test_a_fitted_conversation_loses_nothing_and_keeps_its_familys_rules(turns, family):
    messages = [message for turn in turns for message in turn]
    fitted = fit_turns(messages, family)
    for word in ("rule", "wish", "word", "look", "seen", "first", "second"):
        assert repr(fitted).count(word) == repr(messages).count(word)
    roles = [message.role for message in fitted]
    assert "system" not in roles[{"none": 0, "first": 1, "anywhere": len(roles)}[family.system] :]
    assert sorted(c.id for m in fitted for c in m.calls) == sorted(m.call_id for m in fitted if m.role == "tool")
    if family.alternates:
        spoken = [m.role for m in fitted if m.role in ("user", "assistant") and not m.calls]
        assert spoken == ["user", "assistant"] * (len(spoken) // 2) + ["user"] * (len(spoken) % 2)
    if family.one_call_a_turn:
        assert all(len(message.calls) <= 1 for message in fitted)


@pytest.mark.parametrize(("name", "opening"), [("qwen2.5-coder-7b", "def f():\n"), ("smollm2", "def f():")])
async def test_an_opening_ends_where_the_models_tokenizer_would_end_a_token(serve, name, opening):
    server, engine = await serve(name, in_turn("    return 1" if opening.endswith("\n") else "\n    return 1"))
    assert (await ask(engine, (*HELLO, Message("assistant", "```python\ndef f():"))))[1] == "\n    return 1"
    assert server.generations[0].body["messages"][-1]["content"] == f"```python\n{opening}"


@pytest.mark.parametrize(("name", "requests"), [("Devstral-Small-2507", 2), ("renamed", 3)])
async def test_a_server_that_refuses_template_options_is_sent_none(serve, name, requests):
    def script(prompt):
        if "chat_template_kwargs" in server.generations[-1].body:
            raise refusal("chat_template is not supported for Mistral tokenizers.")
        return "Hi"

    server, engine = await serve(name, script)
    assert [(await ask(engine))[1] for _ in range(2)] == ["Hi", "Hi"] and len(server.generations) == requests


async def test_an_unknown_template_that_wants_alternation_gets_it(serve):
    def script(prompt):
        if len(server.generations[-1].body["messages"]) > 1:
            raise refusal("Conversation roles must alternate")
        return prompt

    server, engine = await serve("renamed", script)
    assert (await ask(engine, (*HELLO, *HELLO)))[1] == "Hello\n\nHello"


async def test_calls_are_shown_as_text_only_while_the_template_fails_on_them(serve):
    def script(prompt):
        if any(message.get("content") == "odd" for message in server.generations[-1].body["messages"]):
            raise web.HTTPInternalServerError(text="While executing If at line 12, column 13 in source")
        return "Seen"

    server, engine = await serve("qwen3-coder", script)
    for result, role in (("odd", "user"), ("plain", "tool")):
        turns = (Message("assistant", "", calls=CALLS[:1]), Message("tool", result, call_id=CALLS[0].id))
        assert (await ask(engine, (*HELLO, *turns), tools=(LS,)))[1] == "Seen"
        assert server.generations[-1].body["messages"][-1]["role"] == role


async def test_a_request_that_is_refused_whatever_we_do_gives_the_first_refusal(serve):
    def script(prompt):
        raise refusal(f"refusal {len(server.generations)}")

    server, engine = await serve("renamed", script)
    with pytest.raises(Rejected, match="refusal 1"):
        await ask(engine)
    assert not engine.conceded


@pytest.mark.parametrize(
    ("name", "effort", "level", "options"),
    [
        ("qwen3.8-27b", "high", "xhigh", {"enable_thinking": True, "reasoning_effort": "xhigh"}),
        ("qwen3.8-27b", "none", None, {"enable_thinking": False}),
        ("qwen3-8b", "high", None, {"enable_thinking": True}),
        ("gpt-oss-20b", "none", "low", {"reasoning_effort": "low"}),
        ("mistral-medium-3.5", "low", "high", None),
        ("qwen3-coder-30b", "high", None, None),
        ("qwen3.8-27b", None, None, None),
    ],
)
async def test_effort_is_given_in_the_models_own_words(serve, name, effort, level, options):
    server, engine = await serve(name, in_turn("Hi"))
    await ask(engine, effort=effort)
    body = server.generations[0].body
    assert (body.get("reasoning_effort"), body.get("chat_template_kwargs")) == (level, options)


class ThinkingOllama(ScriptedOllama):
    capabilities = ("completion", "thinking")


@pytest.mark.parametrize(("name", "think"), [("gpt-oss:20b", "low"), ("deepseek-r1:8b", True), ("qwen3:8b", False)])
async def test_ollama_is_not_told_to_stop_thinking_that_cannot_be_stopped(serve, name, think):
    server, engine = await serve(name, in_turn("Hi"), ThinkingOllama)
    await ask(engine)
    assert server.generations[0].body["think"] == think


def thinker(server, thought, answer):
    """It thinks whatever it is told, and like a real engine applies limits and stops to the thinking too."""

    def script(prompt):
        body = server().generations[-1].body
        if (body["max_tokens"] or 1e9) < len(thought) / 4 or any(stop in thought for stop in body.get("stop", ())):
            return Reply("", thought=thought[:40], ending="length")
        return Reply(answer, thought=thought)

    return script


@pytest.mark.parametrize(("name", "requests"), [("gpt-oss-20b", 2), ("ignores-the-switch", 3)])
async def test_thinking_does_not_eat_the_answer(serve, name, requests):
    thought = "Try\n```\nthis. " * 100
    server, engine = await serve(name, thinker(lambda: server, thought, "```python\nx = 1\n```\nThat is all."))
    begun = (*HELLO, Message("assistant", "```python"))
    for _ in range(2):
        assert await ask(engine, begun, 120, 0.0, ("\n```\n",)) == (thought.strip(), "\nx = 1", [], False)
    last = server.generations[-1].body
    assert len(server.generations) == requests and last["max_tokens"] == 120 + THINKING_TOKENS
    assert last["temperature"] > 0 and last["messages"][-1]["role"] == "user"


async def test_the_answer_keeps_its_limit_and_thinking_keeps_to_the_budget(serve):
    server, engine = await serve("gpt-oss-20b", thinker(lambda: server, "Hmm. " * 400, "word" * 50))
    assert (await ask(engine, max_tokens=10))[1:] == ("word" * 10, [], True)
    assert (await ask(engine, max_tokens=10, thinking_tokens=5))[1:] == ("", [], True)


async def test_json_that_comes_as_reasoning_is_the_answer(serve):
    _, engine = await serve("gpt-oss-20b", in_turn(Reply("\n\n", thought='{"sum": 5}')))
    assert (await ask(engine, schema={"type": "object"}))[1] == '{"sum": 5}'
    assert (await ask(engine))[1] == ""


@pytest.mark.parametrize("name", ["DeepSeek-R1-Distill-Qwen-32B", "Qwen3.6-27B"])
async def test_a_thought_that_the_template_opened_is_no_answer(serve, name):
    _, engine = await serve(name, in_turn("Let me see.\n</think>\n\nFour."))
    assert [(await ask(engine, effort=None))[:2] for _ in range(2)] == [("Let me see.", "Four.")] * 2


async def test_an_answer_with_no_thought_before_it_is_not_lost(serve):
    _, engine = await serve("Qwen3.5-2B", in_turn("Four, of course."))
    assert await ask(engine, effort=None) == ("", "Four, of course.", [], False)
    later = [event async for event in engine.stream(ChatRequest(HELLO, effort=None)) if isinstance(event, Delta)]
    assert later[0] == Delta("Four")


XML = "<function=ls>\n<parameter=dir>\n007\n</parameter>\n<parameter=depth>\n2\n</parameter>\n</function>"
LISTED = ("ls", {"dir": "007", "depth": 2})
CODE = "a = '</parameter>'\n  b = '</function>'\n"
JSON_CALL = json.dumps({"name": "ls", "arguments": LISTED[1]})
DEEPSEEK = (
    '<|tool_calls_begin|><|tool_call_begin|>function<|tool_sep|>ls\n```json\n{"depth": 1}\n```'
    "<|tool_call_end|><|tool_calls_end|>"
).translate({ord("|"): 0xFF5C, ord("_"): 0x2581})
REPLIES = [
    ("<think>\nHmm.\n</think>\n\nFour.", "Hmm.", "Four.", []),
    ("\n<think>\n\n</think>\n\n    indented", "", "    indented", []),
    ("[THINK]Hmm.[/THINK]Four.", "Hmm.", "Four.", []),
    ("<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>4", "Hmm.", "4", []),
    ("Strip <think> and </think> tags.", "", None, []),
    ("  <thin", "", None, []),
    (f"<tool_call>\n{XML}\n</tool_call>", "", "", [LISTED]),
    (f"I will look.\n\n{XML}\n</tool_call>\n<tool_call>\n{XML}\n</tool_call>", "", "I will look.\n\n", [LISTED] * 2),
    (f"<think>Use {XML}</think>\nLooking: {XML}", f"Use {XML}", "Looking: ", [LISTED]),
    (f"<function=ls>\n<parameter=dir>\n{CODE}\n</parameter>\n</function>", "", "", [("ls", {"dir": CODE})]),
    (
        "<function=ls><parameter=all>True</parameter><parameter=only>['a']</parameter></function>",
        *("", "", [("ls", {"all": True, "only": ["a"]})]),
    ),
    ("<function=ls>\n</function>", "", "", [("ls", {})]),
    ('<function=ls>{"dir": "a"}</function>', "", "", [("ls", {"dir": "a"})]),
    ('See.[TOOL_CALLS]ls[ARGS]{"dir": "a"}[TOOL_CALLS]ls[ARGS]{}', "", "See.", [("ls", {"dir": "a"}), ("ls", {})]),
    ('[TOOL_CALLS][{"name": "ls", "arguments": {}}]', "", "", [("ls", {})]),
    ('<|channel|>commentary to=functions.ls <|constrain|>json<|message|>{"depth": 1}', "", "", [("ls", {"depth": 1})]),
    (f"Write it so:\n```xml\n{XML}\n```\nor `<function=ls></function>`.", "", None, []),
    ("<function=rm>\n</function> and a[0] < b", "", None, []),
    ("The tag <function=ls> begins a call.", "", None, []),
    (f"I will look. <tool_call>{JSON_CALL}</tool_call>", "", "I will look. ", [LISTED]),
    (f"[1] <tool_call>{JSON_CALL}</tool_call>", "", "[1] ", [LISTED]),
    (f"See.[TOOL_CALLS][{JSON_CALL}, {JSON_CALL}]", "", "See.", [LISTED] * 2),
    (f"See.\n<|python_tag|>{JSON_CALL}; {JSON_CALL}", "", "See.\n", [LISTED] * 2),
    (f"Write `<tool_call>{JSON_CALL}</tool_call>", "", None, []),
    (XML.replace("007\n</parameter>", "007"), "", "", [LISTED]),
    (XML.replace("2\n</parameter>", "2") + f"\n</tool_call>\n<tool_call>\n{XML}", "", "", [LISTED] * 2),
    (XML.replace("\n", "\r\n"), "", "", [LISTED]),
    (
        f"<think>I will look.\n<tool_call>\n{XML}\n</tool_call>",
        f"I will look.\n<tool_call>\n{XML}\n</tool_call>",
        "",
        [LISTED],
    ),
    (f"<think>Not {XML}\nNo.</think>\n\n", f"Not {XML}\nNo.", "", []),
    (
        'See.<|tool_call>call:ls{dir:<|"|>a: "}\\\n<|"|>,only:[{all:true},-1.5]}<tool_call|>',
        *("", "See.", [("ls", {"dir": 'a: "}\\\n', "only": [{"all": True}, -1.5]})]),
    ),
    ('<|tool_call>call:ls{dir:<|"|>a}', "", None, []),
    (f"See.{DEEPSEEK}", "", "See.", [("ls", {"depth": 1})]),
    ("<|channel|>final <|constrain|>JSON<|message|>[4]", "", "[4]", []),
]


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
@pytest.mark.parametrize(("written", "thought", "answer", "calls"), REPLIES)
def test_markup_that_an_engine_left_in_the_text_is_read_however_it_is_cut(size, written, thought, answer, calls):
    reader = AnswerReader(ChatRequest(HELLO, tools=(LS,)), Family(), Duties(), is_opened=False)
    pieces = [*(Delta(written[at : at + size]) for at in range(0, len(written), size)), Done()]
    events = [event for piece in pieces for event in reader.read(piece)]
    assert gathered(events) == (thought, written if answer is None else answer, calls, False)


def test_a_call_that_a_limit_cut_short_is_not_made():
    reader = AnswerReader(ChatRequest(HELLO, tools=(LS,)), Family(), Duties(), is_opened=False)
    cut = XML.partition("<parameter=depth>")[0]
    assert gathered([*reader.read(Delta(cut)), *reader.read(Done(hit_limit=True))]) == ("", cut, [], True)


@pytest.mark.parametrize(
    ("shape", "written", "value"),
    [
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, "2", "2"),
        ({"type": "boolean"}, "FALSE", False),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "string"}, '{"a": 1}', '{"a": 1}'),
        ({"type": "array"}, '[{"code": "a\nb", "ok": true}]', [{"code": "a\nb", "ok": True}]),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, '["a"]', ["a"]),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, "12", "12"),
        ({"allOf": [{"$ref": "#/$defs/Edit"}]}, '{"a": 1}', {"a": 1}),
        ({"properties": {}}, '{"a": 1}', {"a": 1}),
        ({"anyOf": None}, "1", "1"),
    ],
)
def test_a_bare_value_gets_the_type_that_its_schema_names(shape, written, value):
    tools = (Tool("set", "", {"properties": {"it": shape}}),)
    reader = AnswerReader(ChatRequest(HELLO, tools=tools), Family(), Duties(), is_opened=False)
    call = Delta(f"<function=set>\n<parameter=it>\n{written}\n</parameter>\n</function>")
    assert gathered([*reader.read(call), *reader.read(Done())])[2] == [("set", {"it": value})]


async def test_a_call_is_taken_from_the_thinking_only_if_nothing_follows(serve):
    thought, real = f"I will look.\n<tool_call>\n{XML}\n</tool_call>", ("ls", {})
    replies = Reply("\n\n", thought=thought), Reply("", thought=thought, calls=(real,)), Reply("No.", thought=thought)
    _, engine = await serve("Qwen3.5-27B", in_turn(*replies))
    found = [(await ask(engine, tools=(LS,), effort=None))[1:3] for _ in replies]
    assert found == [("", [LISTED]), ("", [real]), ("No.", [])]


class Vllm(ScriptedModel):
    """After any part of a call it says "tool_calls", even if a limit ended the reply."""

    def _last(self, prompt_tokens, completion_tokens, ending="stop"):
        return super()._last(prompt_tokens, 50, "tool_calls")


async def test_a_limit_that_the_server_hides_behind_a_call_is_told(serve):
    _, engine = await serve("qwen3-coder", in_turn(Reply("", calls=(LISTED, ("ls", {"dir": "hal"})))), Vllm)
    assert (await ask(engine, max_tokens=50, tools=(LS,)))[2:] == ([LISTED], True)
    assert (await ask(engine, max_tokens=51, tools=(LS,)))[3] is False


async def test_thinking_that_the_server_hides_gets_room_too(serve):
    class Hiding(ScriptedModel):
        def _last(self, prompt_tokens, completion_tokens, ending="stop"):
            return super()._last(prompt_tokens, 120, ending)

    def script(prompt):
        return "Four." if server.generations[-1].body["max_tokens"] > 120 else Reply("", ending="length")

    server, engine = await serve("renamed", script, Hiding)
    assert await ask(engine, max_tokens=120) == ("", "Four.", [], False)


@pytest.mark.parametrize(("name", "kind", "leaks"), [("renamed", ScriptedModel, 1), ("qwq:32b", ScriptedOllama, 0)])
async def test_a_template_that_opens_a_thought_is_noticed(serve, name, kind, leaks):
    _, engine = await serve(name, in_turn("Let me see.\n</think>\n\nFour."), kind)
    replies = [(await ask(engine, effort=None))[:2] for _ in range(3)]
    assert replies[leaks:] == [("Let me see.", "Four.")] * (3 - leaks)


async def test_one_reply_with_no_thought_does_not_let_all_later_ones_leak(serve):
    _, engine = await serve("Qwen3.6-27B", in_turn("Four.", "Let me see.\n</think>\n\nFour."))
    assert [(await ask(engine, effort=None))[:2] for _ in range(3)][-1] == ("Let me see.", "Four.")


class LmStudio(ScriptedModel):
    def _own_routes(self):
        return [*super()._own_routes(), web.get("/api/v1/models", self._own_list)]

    async def _models(self, request):
        return web.json_response({"data": [{"id": self.name, "owned_by": "organization_owner"}]})

    async def _own_list(self, request):
        loaded = [{"id": self.name, "config": {"context_length": 40000}}]
        model = {
            "key": "acme/big",
            "params_string": "26B-A4B",
            "architecture": "qwen35moe",
            "max_context_length": 262144,
        }
        return web.json_response({"models": [model | {"loaded_instances": loaded}]})


async def test_lm_studio_is_asked_for_the_size_and_the_window(serve):
    info = await (await serve("mine", None, LmStudio))[1].describe()
    assert (info.tier, info.context, info.family) == ("coordinator", 40000, "qwen3.5")


@pytest.mark.parametrize(
    "name",
    ["mistralai/Devstral-Small-2507", "Qwen/Qwen3-Coder-Next", "gpt-oss", "zai-org/GLM-4.7-Flash", "DeepSeek-R1-AWQ"],
)
async def test_a_large_model_whose_name_has_no_size_is_a_coordinator(name):
    with closing(ScriptedModel(name, None)) as server:
        async with aclosing(Catalog((ModelConfig(**server.config),))) as catalog:
            assert (await catalog.survey()).ready[0].info.tier == "coordinator"


@pytest.mark.parametrize(
    ("options", "effort"),
    [({"enable_thinking": False}, "none"), ({"enable_thinking": True}, "medium"), ({"other": 1}, None)],
)
def test_an_editor_may_switch_thinking_as_it_would_with_vllm(options, effort):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "chat_template_kwargs": options}
    assert ChatCompletion.model_validate(body).reply().request.effort == effort
