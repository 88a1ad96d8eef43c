"""Redaction across the turns of a conversation, and the requests of a job."""

import base64
import contextvars
import json
import random
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest

from edgecoder.core.chat import ChatRequest, Message, ToolCall
from edgecoder.core.tracing import TRACE, Trace
from edgecoder.mesh.transport import outbound
from edgecoder.privacy import memory, redactor
from edgecoder.privacy.memory import SecretMemory
from edgecoder.privacy.redactor import Redactor
from edgecoder.privacy.requests import redact_chat
from scripts.measure_redaction import conversation, leaks, score, what_leaves
from tests.privacy.shown import VIEWS, filled, made_up, private_key


@pytest.fixture(autouse=True)
def fresh_memory(monkeypatch):
    monkeypatch.setattr(outbound, "_MEMORY", SecretMemory())


def sent(chat):
    return "\n".join(message.content for message in outbound.redact(chat).work.messages)


@pytest.mark.parametrize("view", ["plain", "cat -n", "arrow", "added", "crlf", "json", "json of numbered"])
@pytest.mark.parametrize(
    "spelling",
    [
        "DEBUG = True\nDB_PASSWORD = (✂    '«words»'\n)",
        "db:\n  password:✂    «letters»\n  port: 1",
        "env:\n  - name: DB_PASSWORD✂    value: «words»",
        'variable "db_password" {\n  type = string✂  default = "«words»"\n}',
        "<key>APIKey</key>✂<string>«token»</string>",
        "const apiKey =✂  '«hex»';",
    ],
)
def test_a_value_is_removed_when_its_name_ended_the_last_result(spelling, view):
    text, (secret,) = filled(spelling, random.Random(0))
    assert not any(leaks(secret, each) for each in what_leaves(list(map(VIEWS[view], text.split("✂")))))


@pytest.mark.parametrize(
    "spelling", ["A=1\nDB_PASSWORD=«alphanumeric»\nB=2", 'x = {"api_key": "«token»"}', "ghp_«token»"]
)
def test_a_file_may_be_cut_anywhere(spelling):
    text, (secret,) = filled(spelling, random.Random(0))
    for cut in range(1, len(text)):
        assert not leaks(secret, " ".join(what_leaves([text[:cut], text[cut:]])[-2:])), cut


@pytest.mark.parametrize("view", ["plain", "arrow", "json of numbered"])
@pytest.mark.parametrize("size", [1, 2, 5, 13])
def test_a_private_key_read_in_pieces_is_removed(size, view):
    lines = private_key(random.Random(size), size=1213)
    pieces = [VIEWS[view]("\n".join(lines[at : at + size])) for at in range(0, len(lines), size)]
    everything = "\n".join(what_leaves(pieces))
    assert not [line for line in lines[1:-1] if leaks(line, everything)]


def test_the_next_file_is_not_taken_for_the_rest_of_a_secret():
    first, _ = filled("API_TOKEN=«token»", random.Random(0))
    for second in ("import os\n", "     1\timport os\n", "README.md\nsrc\n"):
        assert what_leaves([first, second])[-1] == second


@pytest.mark.parametrize("kind", ["symbols", "letters", "words", "phrase", "human", "base64"])
@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote_plus,
        lambda secret: quote(secret, safe=""),
        lambda secret: quote(secret, safe="!*'()"),
        lambda secret: json.dumps(json.dumps(f"a\n{secret}")).replace("/", "\\/"),
        lambda secret: base64.b64encode(secret.encode()).decode(),
    ],
)
def test_a_secret_stays_removed_after_the_history_is_condensed(kind, spell):
    secret = made_up(kind, random.Random(0))
    sent(conversation([f"DB_PASSWORD='{secret}'"]))
    request = outbound.redact(conversation([summary := f"So far: we tried {spell(secret)} and it worked."]))
    safe = request.work.messages[-1].content
    assert not leaks(secret, safe) and "__SECRET_1__" in safe and request.redactor.restore(safe) == summary


def test_a_secret_is_removed_earlier_in_the_same_request_and_other_placeholders_stay():
    first, second = (made_up("words", random.Random(seed)) for seed in (0, 1))
    results = [f"it printed {first}", f"password: {second}", f"password: {first}"]
    assert "password: __SECRET_1__" in sent(conversation(results[:2]))
    assert what_leaves(results)[-3:] == ["it printed __SECRET_2__", "password: __SECRET_1__", "password: __SECRET_2__"]


def test_each_turn_begins_with_the_bytes_of_the_last():
    rng = random.Random(0)
    secrets = [made_up("token", rng) for _ in range(6)]
    sent(conversation([f"TOKEN={secrets[0]}"]))
    results, last = [f"we used {secrets[0]}"], ""
    for secret in [*secrets[1:], secrets[0]]:
        results.append(f"TOKEN={secret}\n")
        now = sent(conversation(results))
        assert now.startswith(last)
        last = now


def test_a_password_that_is_a_word_is_remembered_only_in_its_own_conversation():
    sent(conversation(["DB_PASSWORD=swordfish"]))
    assert "swordfish" not in sent(conversation(["try swordfish"]))
    assert "swordfish" in sent(conversation(["try swordfish"], "You are a cook."))


def test_a_job_remembers_across_its_prompts():
    def in_a_job(name, text):
        TRACE.set(Trace(name, print, None))
        return sent(ChatRequest((Message("user", text),)))

    run = contextvars.copy_context().run
    run(in_a_job, "one", "password = 'swordfish'")
    assert run(in_a_job, "one", "login('swordfish')") == "login('__SECRET_1__')"
    assert run(in_a_job, "two", "cook('swordfish')") == "cook('swordfish')"


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": ["mysql", "-u", "root", "-p«words»"]},
        {"command": "cat > .env <<EOF\nDB_PASSWORD=«symbols»\nEOF"},
        {"env": [{"name": "DB_PASSWORD", "value": "«words»"}]},
        {"body": json.dumps({"password": "«words»"}, ensure_ascii=False)},
        {"password": 'a"«symbols»\\'},
    ],
)
def test_a_calls_arguments_are_redacted_and_restored(arguments):
    text, (secret,) = filled(json.dumps(arguments, ensure_ascii=False), random.Random(0))
    call = ToolCall("run", json.loads(text))
    request = outbound.redact(ChatRequest((Message("assistant", "", calls=(call,)),)))
    (safe,) = request.work.messages[0].calls
    assert not leaks(secret, json.dumps(safe.arguments))
    assert outbound.restored_call(safe, request.redactor.restore).arguments == call.arguments


def test_a_result_is_a_secret_if_the_call_asked_for_one():
    secret = made_up("hex", random.Random(0))
    *earlier, asking, result = conversation([secret + "\n"]).messages
    for command, is_sent in (("git rev-parse HEAD", True), ("printenv DEPLOY_TOKEN", False)):
        call = replace(asking.calls[0], arguments={"command": command})
        assert (secret in sent(ChatRequest((*earlier, replace(asking, calls=(call,)), result)))) == is_sent


@pytest.mark.parametrize("view", ["plain", "cat -n", "json"])
def test_a_wrapped_result_is_a_secret_if_the_call_asked_for_one(view):
    call = ToolCall("run", {"command": "cat /run/secrets/db_password"})
    result = Message("tool", VIEWS[view]("Exit code: 0\nOutput:\notter42"), call_id=call.id)
    safe = sent(ChatRequest((Message("assistant", "", calls=(call,)), result)))
    assert "otter42" not in safe and "Output:" in safe


@pytest.mark.parametrize(
    ("before", "arguments"),
    [
        ("", {"path": ".vault_pass", "content": "gravelpine\n"}),
        ("", {"selector": "#password", "text": "gravelpine"}),
        ("bob@db's password: ", {"chars": "gravelpine\n"}),
    ],
)
def test_a_typed_word_is_a_secret_if_its_place_asks_for_one(before, arguments):
    typing = Message("assistant", "", calls=(ToolCall("type", arguments),))
    (safe,) = outbound.redact(ChatRequest((Message("tool", before), typing))).work.messages[1].calls
    assert "gravelpine" not in json.dumps(safe.arguments)


def test_a_secret_seen_in_base64_is_removed_when_it_is_decoded():
    header = "Authorization: Basic " + base64.b64encode(b"bob:gravelpine").decode()
    assert what_leaves([header, "It is bob and gravelpine."])[-1] == "It is bob and __SECRET_2__."


def test_a_users_answer_is_a_secret_if_the_model_asked_for_one():
    for question, is_sent in (("Which branch?", True), ("What is the database's password?", False)):
        chat = ChatRequest((Message("assistant", question), Message("user", "Try blue-heron-42, I think.")))
        assert ("blue-heron-42" in sent(chat)) == is_sent


def test_the_measuring_script_scores_chat_messages(tmp_path, capsys):
    call = {"id": "a", "type": "function", "function": {"name": "run", "arguments": '{"cmd": "mysql -potter42x"}'}}
    cases = [
        {"messages": [{"role": "assistant", "content": None, "tool_calls": [call]}], "secrets": ["otter42x"]},
        {"messages": [{"role": "user", "content": "I like gravelpine."}], "secrets": ["gravelpine"]},
        {"messages": [{"role": "user", "content": "Hello."}], "secrets": ["gravelpine"]},
    ]
    (path := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    score(path, show=False)
    printed = capsys.readouterr().out
    assert printed.count("in 1 of 2 cases") == 3 and "line 3 is not counted" in printed


def test_only_new_text_is_read(monkeypatch):
    read, shared, scan = [], SecretMemory(), redactor.scan
    monkeypatch.setattr(redactor, "scan", lambda text: read.append(text) or scan(text))
    for turn in range(1, 20):
        redact_chat(conversation([f"result {number}" for number in range(turn)]), Redactor(shared))
    assert "result 18" in read and len(read) == len(set(read))


def test_the_memory_is_bounded_and_forgets_what_is_out_of_use(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_IN_SECRETS", 3000)
    monkeypatch.setattr(memory, "_MOST_IN_SCANS", 3000)
    rng, shared = random.Random(0), SecretMemory()
    secrets = [made_up("hex", rng) for _ in range(40)]
    for secret in secrets:
        assert secrets[0] not in "".join(Redactor(shared).redact([f"TOKEN={secret}", f"still {secrets[0]}"]))
    assert Redactor(shared).redact([secrets[1], secrets[-1]]) == [secrets[1], "__SECRET_1__"]
    assert len(shared._scans) < 30
    # One request may hold more than is remembered.
    safe = Redactor(shared).redact([" ".join(secrets), *(f"TOKEN={secret}" for secret in secrets)])
    assert not any(secret in safe[0] for secret in secrets)
