"""Each family's real chat template in the embedded engine, with a puppet that writes as that family writes."""

import json
from contextlib import aclosing
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
import pytest_asyncio

from edgecoder.core.chat import ChatRequest, Message, ToolCall
from edgecoder.core.config import ModelConfig
from edgecoder.core.events import ignore
from edgecoder.models.adapter import Concession
from edgecoder.models.catalog import Catalog
from edgecoder.models.families import Clues, Families
from edgecoder.node.model_check import solve_request
from tests.api.conftest import message_of, user
from tests.models.test_families import LS, gathered
from tests.real_parts import real_part
from tests.rig.puppet import PromptLog, write_puppet
from tests.rig.templates import real_template

in_one_loop = pytest.mark.asyncio(loop_scope="module")

ANSWER, THOUGHT, SUM = "Paris it is.", "Let me see", '{"total": 5}'
CODE = "```python\ndef add(a, b):\n    return a + b\n```"
ARGUMENTS = {"dir": "src", "depth": 2}
JSON_CALL = json.dumps({"name": "ls", "arguments": ARGUMENTS})
TAGGED_CALL = f"<tool_call>\n{JSON_CALL}\n</tool_call>"
BARE_XML_CALL = "<function=ls>\n<parameter=dir>\nsrc\n</parameter>\n<parameter=depth>\n2\n</parameter>\n</function>"
XML_CALL = f"<tool_call>\n{BARE_XML_CALL}\n</tool_call>"
ANALYSIS = f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|start|>assistant"


@dataclass(frozen=True)
class Member:
    """A model of a family, and how it writes."""

    name: str
    template: str
    family: str
    calls: tuple[str, ...] = ()  # the right spelling, and then those that it slips into
    thought: str = ""  # what comes before an answer when it thinks
    always_thinks: bool = False
    json: str = SUM

    def write(self, folder):
        """A word in the prompt chooses the reply."""
        before = self.thought if self.always_thinks else ""
        cued = {"PONDER": self.thought + ANSWER, "ADDUP": before + self.json}
        cued["Return the sum"] = before + CODE if before else "    return a + b\n```"
        cued |= {f"CALL{number}": call for number, call in enumerate(self.calls)}
        return write_puppet(folder / f"{self.name}.gguf", real_template(self.template), before + ANSWER, cued)


OPENED, TAGGED = f"{THOUGHT}\n</think>\n\n", f"<think>\n{THOUGHT}\n</think>\n\n"
MEMBERS = [
    Member("Qwen2.5-Coder-7B", "qwen2_5", "qwen2.5-coder", (TAGGED_CALL, f"```json\n{JSON_CALL}\n```")),
    Member("Qwen3-8B", "qwen3", "qwen3", (TAGGED_CALL,), TAGGED),
    Member(
        "Qwen3-30B-A3B-Thinking-2507", "qwen3_thinking_2507", "qwen3-thinking", (OPENED + TAGGED_CALL,), OPENED, True
    ),
    Member("Qwen3.6-27B", "qwen3_6", "qwen3.5", (XML_CALL,), OPENED),
    Member("Qwen3.8-27B", "qwen3_8", "qwen3.8", (XML_CALL,), OPENED),
    Member(
        "Qwen3-Coder-30B", "qwen3_coder", "qwen3-coder", (XML_CALL, BARE_XML_CALL, f"{BARE_XML_CALL}\n</tool_call>")
    ),
    Member(
        "gpt-oss-20b",
        "gptoss",
        "gpt-oss",
        (f"{ANALYSIS}<|channel|>commentary to=functions.ls <|constrain|>json<|message|>{json.dumps(ARGUMENTS)}",),
        f"{ANALYSIS}<|channel|>final<|message|>",
        True,
    ),
    Member("Mistral-7B-Instruct", "mistral", "mistral"),
    Member(
        "Mistral-Medium-3.5",
        "mistral_medium_3_5_v2",
        "mistral-levels",
        (f"[TOOL_CALLS]ls[ARGS]{json.dumps(ARGUMENTS)}",),
        f"[THINK]{THOUGHT}[/THINK]",
    ),
    Member("DeepSeek-R1-Distill-Qwen-14B", "deepseek_r1_distill", "deepseek-r1", (), OPENED, True),
    Member("Llama-3.1-8B", "llama3_1", "llama3", (json.dumps({"name": "ls", "parameters": ARGUMENTS}),)),
    Member("gemma-3-12b", "gemma3", "gemma"),
    Member(
        "gemma-4-31b",
        "gemma4_v10",
        "gemma4",
        ('<|tool_call>call:ls{depth:2,dir:<|"|>src<|"|>}<tool_call|>',),
        f"<|channel>thought\n{THOUGHT}\n<channel|>",
        json=f"```json\n{SUM}\n```",
    ),
]

BY_FAMILY = {member.family: member for member in MEMBERS}

FIRST, SECOND = ToolCall("ls", {"dir": "dir-one"}), ToolCall("ls", {"dir": "dir-two"})
# Every word with a hyphen must reach the model.
CONVERSATIONS = {
    "two system messages": [("system", "rule-one"), ("system", "rule-two"), ("user", "ask-one"), ("user", "ask-two")],
    "a late system message": [
        *(("system", "rule-one"), ("user", "ask-one"), ("assistant", "said-one")),
        *(("system", "rule-two"), ("user", "ask-two")),
    ],
    "no user": [("system", "rule-one")],
    "a greeting first": [("assistant", "said-one"), ("assistant", "said-two"), ("user", "ask-one")],
    "an empty turn": [("user", "ask-one"), ("assistant", ""), ("user", "ask-two")],
    "two calls": [
        ("user", "ask-one"),
        Message("assistant", "", calls=(FIRST, SECOND)),
        Message("tool", "found-one", call_id=FIRST.id),
        Message("tool", "found-two", call_id=SECOND.id),
    ],
    "words beside a call": [
        ("user", "ask-one"),
        Message("assistant", "said-one", calls=(FIRST,), thought="hmm"),
        Message("tool", "found-one", call_id=FIRST.id),
    ],
    "a reminder after a result": [
        ("user", "ask-one"),
        Message("assistant", "", calls=(FIRST,)),
        Message("tool", "found-one", call_id=FIRST.id),
        *(("system", "rule-one"), ("user", "ask-two")),
    ],
}


@pytest.fixture(scope="module", autouse=True)
def only_with_all():
    real_part("real chat templates")


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=MEMBERS, ids=lambda member: member.name)
async def puppet(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("puppet")
    log, path = PromptLog(folder), request.param.write(folder)
    async with aclosing(Catalog((), 16384)) as catalog:
        model = await catalog.named(str(path), ignore)

        async def ask(request):
            """Return the reply, and the prompt. The table must be right, so no request may be refused first."""
            log.take()
            reply = gathered([event async for event in model.engine.stream(request)])
            conceded, model.engine.conceded = model.engine.conceded, set()
            assert not conceded
            (prompt,) = log.take()
            return reply, prompt

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", log.env["PYTHONPATH"])
            yield SimpleNamespace(member=request.param, info=model.info, ask=ask, engine=model.engine)


def conversation(name):
    return tuple(turn if isinstance(turn, Message) else Message(*turn) for turn in CONVERSATIONS[name])


def asking(text, **options):
    return ChatRequest((Message("user", text),), 200, 0.0, **options)


@in_one_loop
async def test_the_family_and_its_abilities_are_found(puppet):
    member, abilities = puppet.member, puppet.info.abilities
    assert puppet.info.family == member.family
    assert ("tools" in abilities, "thinking" in abilities) == (bool(member.calls), bool(member.thought))


@in_one_loop
@pytest.mark.parametrize("name", CONVERSATIONS)
async def test_an_agents_conversation_is_taken_and_none_of_it_is_lost(puppet, name):
    messages = conversation(name)
    tools = (LS,) if puppet.member.calls else ()
    (_, answer, _, _), prompt = await puppet.ask(ChatRequest(messages, 200, 0.0, tools=tools))
    texts = [text for m in messages for text in (m.content, *(call.arguments["dir"] for call in m.calls))]
    assert [text for text in texts if text not in prompt] == [], prompt
    assert answer == ANSWER


@in_one_loop
@pytest.mark.parametrize("effort", ["low", "medium", "high"])
async def test_every_effort_is_taken_and_thinking_is_not_the_answer(puppet, effort):
    reply, _ = await puppet.ask(asking("PONDER", effort=effort))
    assert reply == (THOUGHT if puppet.member.thought else "", ANSWER, [], False)


@in_one_loop
async def test_a_call_is_read_as_the_family_spells_it(puppet):
    for number in range(len(puppet.member.calls)):
        (_, answer, calls, _), _ = await puppet.ask(asking(f"CALL{number}", tools=(LS,)))
        assert (answer, calls) == ("", [("ls", ARGUMENTS)])


@in_one_loop
async def test_json_follows_a_schema(puppet):
    schema = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
    (_, answer, _, _), _ = await puppet.ask(asking("ADDUP", schema=schema))
    assert answer.strip() == SUM


@in_one_loop
async def test_the_reply_that_solve_begins_is_left_open(puppet):
    request = solve_request()
    (_, answer, _, _), prompt = await puppet.ask(request)
    assert "    return a + b" in answer
    assert puppet.member.always_thinks or prompt.removesuffix("\n").endswith(request.opening)
    assert prompt.endswith("\n") or not puppet.engine.family.joins_newline or puppet.member.always_thinks


@pytest.mark.parametrize(
    "family", ["qwen3.5", "qwen3.8", "qwen3-coder", "gpt-oss", "mistral-levels", "deepseek-r1", "llama3", "gemma4"]
)
def test_a_renamed_model_is_known_by_its_template(family):
    clues = Clues(template=real_template(BY_FAMILY[family].template))
    assert Families().identify(ModelConfig(name="ours"), clues)[0] == family


async def test_a_template_that_fails_on_a_tools_result_is_shown_it_as_text(tmp_path):
    """llama.cpp cannot render a result with the first template that Mistral Medium 3.5 shipped."""
    path = replace(BY_FAMILY["mistral-levels"], template="mistral_medium_3_5").write(tmp_path)
    async with aclosing(Catalog((), 16384)) as catalog:
        engine = (await catalog.named(str(path), ignore)).engine
        request = ChatRequest(conversation("two calls"), 200, 0.0, tools=(LS,))
        assert gathered([event async for event in engine.stream(request)])[1] == ANSWER
        assert engine.conceded == {Concession.CALLS}


def test_agents_and_solve_reach_a_strict_template_through_a_peer(cluster, tmp_path):
    log, path = PromptLog(tmp_path), BY_FAMILY["qwen3.8"].write(tmp_path)
    laptop = cluster.add("laptop")
    gpu = cluster.add("gpu", models=[{"name": str(path), "tier": "coordinator"}])
    gpu.env |= log.env
    cluster.form(laptop, gpu)

    def post(route, **body):
        response = laptop.request(f"/v1/{route}", {"model": "edgecoder", **body})
        assert response.status == 200, response.read()
        return json.load(response)

    # As Codex asks: instructions, and then a developer's message.
    turns = [
        {"role": "developer", "content": "rule-two"},
        user("Hello"),
        {"role": "developer", "content": "rule-three"},
    ]
    reply = post("responses", instructions="rule-one", input=[*turns, user("Go on")], reasoning={"effort": "none"})
    assert reply["output"][-1]["content"][0]["text"] == ANSWER
    (prompt,) = log.take()
    assert all(rule in prompt for rule in ("rule-one", "rule-two", "rule-three"))

    # As Claude Code asks, with an effort for which the template has another word.
    effort = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
    thought, answer = post("messages", messages=[user("PONDER")], max_tokens=200, **effort)["content"]
    assert (thought["thinking"].strip(), answer["text"]) == (THOUGHT, ANSWER)
    assert "xhigh" in log.take()[0]

    tools = [{"type": "function", "function": {"name": LS.name, "parameters": LS.parameters}}]
    (call,) = message_of(laptop.chat("edgecoder", "CALL0", tools=tools, reasoning_effort="none"))["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == ARGUMENTS

    stub = 'def add(a, b):\n    """Return the sum of a and b."""\n    pass\n'
    assert (
        json.loads(laptop.cli("solve", stub, "--test", "assert add(2, 3) == 5", "--json").stdout)["verdict"]
        == "verified"
    )
