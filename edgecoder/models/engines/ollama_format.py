"""Translates our requests to Ollama's own API, and its chunks to our events."""

from collections.abc import Iterator
from typing import Any

from edgecoder.core.chat import (
    ChatRequest,
    Delta,
    Done,
    EmbedRequest,
    FillRequest,
    Message,
    Output,
    Request,
    Thought,
    ToolCall,
    Vector,
    sampling_of,
)
from edgecoder.core.config import Family
from edgecoder.models.engines.base import ModelInfo
from edgecoder.models.engines.call_schema import any_call
from edgecoder.models.engines.openai_format import tool_entry
from edgecoder.models.tokens import fewest_tokens, prompt_text
from edgecoder.models.written_calls import arguments_in


def own_parameters(shown: dict[str, Any], name: str) -> list[str]:
    """Return the values of one PARAMETER in the model's Modelfile."""
    rows = (line.split(None, 1) for line in shown.get("parameters", "").splitlines())
    return [row[1].strip() for row in rows if len(row) == 2 and row[0] == name]


def path_and_body(
    request: Request, info: ModelInfo, family: Family, shown: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    # The window never varies: a change reloads the model.
    options: dict[str, Any] = {"num_ctx": info.context}
    body = {"model": info.name, "truncate": False, "options": options}
    if isinstance(request, EmbedRequest):
        return "/api/embed", body | {"input": request.texts, "dimensions": request.dimensions}
    # At the window's end Ollama would forget the prompt and write on. `"shift": false` would make it reload the model.
    room = max(1, info.context - fewest_tokens(prompt_text(request)))
    options |= {"num_predict": min(request.max_tokens or room, room), **sampling_of(request)}
    if not own_parameters(shown, "repeat_penalty"):
        options.setdefault("repeat_penalty", 1.0)  # older versions default to 1.1, which harms code
    if request.stop:
        # A request's stop list replaces the model's, which some templates need in order to end.
        options["stop"] = [*request.stop, *(stop[1:-1].replace("\\n", "\n") for stop in own_parameters(shown, "stop"))]
    if "thinking" in info.abilities:
        body["think"] = _think("none" if isinstance(request, FillRequest) else request.effort, family)
    if isinstance(request, FillRequest):
        # Without a suffix, Ollama would wrap the prompt in the chat template. An empty prompt only loads the model.
        prompt = request.prompt or "\n"
        return "/api/generate", body | {"prompt": prompt, "suffix": request.suffix, "raw": not request.suffix}
    return "/api/chat", body | _chat(request)


def _think(effort: str | None, family: Family) -> bool | str | None:
    """A model that always thinks is never told not to: Ollama would then leave its thinking in the answer."""
    if effort is None:
        return None
    if effort == "none" and family.thinking != "always":
        return False
    if not family.levels:
        return True
    return "low" if effort == "none" else effort  # Ollama takes our words, and knows the model's


def _chat(request: ChatRequest) -> dict[str, Any]:
    tool_names = {call.id: call.name for message in request.messages for call in message.calls}
    body: dict[str, Any] = {"messages": [_message(message, tool_names) for message in request.messages]}
    if request.tools:
        body["tools"] = list(map(tool_entry, request.tools))
    if request.must_call:
        # Ollama has no tool_choice. The model is held to writing a call, which is then read as one.
        body["format"] = any_call(request.tools)
    elif request.schema:
        body["format"] = request.schema
    return body


def _message(message: Message, tool_names: dict[str, str]) -> dict[str, Any]:
    extras = {
        "thinking": message.thought,
        "images": [image.data for image in message.images],
        "tool_calls": [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in message.calls],
        "tool_name": message.call_id and tool_names.get(message.call_id),
        "tool_call_id": message.call_id,
    }
    return {"role": message.role, "content": message.content, **{key: value for key, value in extras.items() if value}}


def events_in(chunk: dict[str, Any], window: int) -> Iterator[Output]:
    message = chunk.get("message", {})
    if thought := message.get("thinking"):
        yield Thought(thought)
    if text := message.get("content") or chunk.get("response"):
        yield Delta(text)
    for call in message.get("tool_calls") or ():
        yield ToolCall(call["function"]["name"], arguments_in(call["function"].get("arguments")) or {})
    yield from map(Vector, chunk.get("embeddings", ()))
    if chunk.get("done") or "embeddings" in chunk:
        read, written = chunk.get("prompt_eval_count", 0), chunk.get("eval_count", 0)
        yield Done(read, written, chunk.get("done_reason") == "length" or (written > 0 and read + written > window))
