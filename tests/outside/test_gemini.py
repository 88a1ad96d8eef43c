import json

from edgecoder.api.dialects.gemini import GenerateContent
from edgecoder.core.chat import CallDelta, Done, Thought, ToolCall


def test_results_find_their_calls_with_or_without_ids():
    calls = [{"functionCall": {"name": name, "args": {"n": n}}} for n, name in enumerate(["ls", "cat", "cat"])]
    answers = [("cat", {"output": "one"}), ("ls", {"error": "none"}), ("cat", {"lines": 2})]
    results = [{"function_response": {"name": name, "response": said}} for name, said in answers]
    contents = [
        {"parts": [{"text": "Look"}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, *calls]},
        {"role": "user", "parts": [*results, {"text": "Go on"}]},
    ]
    asked = GenerateContent.model_validate({"contents": contents, "systemInstruction": {"parts": [{"text": "Be"}]}})
    system, _, model, *tools, last = asked.as_ours().messages
    numbers = {call.id: call.arguments["n"] for call in model.calls}
    assert [(numbers[each.call_id], each.content) for each in tools] == [
        (1, "one"),
        (0, "Error: none"),
        (2, '{"lines": 2}'),
    ]
    assert (system.content, model.thought, model.content, last.content) == ("Be", "Hm", "", "Go on")


def test_googles_own_schemas_become_json_schemas():
    shape = {"type": "OBJECT", "properties": {"type": {"type": "STRING", "enum": ["A"]}}}
    body = {
        "contents": [{"parts": [{"text": "Hi"}]}],
        "tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "f", "parameters": shape}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {"responseMimeType": "application/json", "responseSchema": shape},
    }
    request = GenerateContent.model_validate(body).as_ours()
    plain = {"type": "object", "properties": {"type": {"type": "string", "enum": ["A"]}}}
    assert (request.tools[0].parameters, request.schema, request.must_call) == (plain, plain, True)


def test_every_event_of_a_stream_is_data_and_a_call_comes_whole():
    reply = GenerateContent.model_validate({"contents": [{"parts": [{"text": "Hi"}]}]}).reply("m", True)
    pieces = [Thought("Hm"), CallDelta("1", "f", "{"), ToolCall("f", {"a": 1}, "1")]
    text = reply.heartbeat() + "".join(map(reply.piece, pieces)) + reply.ending(Done(3, 4, hit_limit=True))
    _, _, call, last = (json.loads(event.removeprefix("data: ")) for event in text.strip().split("\n\n"))
    assert call["candidates"][0]["content"]["parts"] == [{"functionCall": {"id": "1", "name": "f", "args": {"a": 1}}}]
    assert (last["candidates"][0]["finishReason"], last["usageMetadata"]["totalTokenCount"]) == ("MAX_TOKENS", 7)
