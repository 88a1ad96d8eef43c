"""Translates our requests to OpenAI's API."""

import json
import re
from typing import Any

from edgecoder.core.chat import (
    ChatRequest,
    FillRequest,
    Message,
    Tool,
    ToolCall,
    sampling_of,
)
from edgecoder.core.config import Family


def tool_entry(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def call_entry(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def path_and_body(request: ChatRequest | FillRequest, model: str, family: Family) -> tuple[str, dict[str, Any]]:
    body: dict[str, Any] = {
        "model": model,
        "max_tokens": request.max_tokens,  # null, not absent: a completion's default is 16
        **sampling_of(request),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.stop:
        body["stop"] = list(request.stop)
    if isinstance(request, ChatRequest):
        return "/chat/completions", body | _chat(request) | _thinking(request.effort, family)
    if request.suffix and family.fill:  # few servers take a suffix themselves
        parts = {"{prefix}": request.prompt, "{suffix}": request.suffix}
        return "/completions", body | {"prompt": re.sub(r"\{(?:pre|suf)fix\}", lambda at: parts[at[0]], family.fill)}
    if request.suffix:
        return "/completions", body | {"prompt": request.prompt, "suffix": request.suffix}
    return "/completions", body | {"prompt": request.prompt}


def _chat(request: ChatRequest) -> dict[str, Any]:
    body: dict[str, Any] = {"messages": list(map(_message, request.messages))}
    if request.tools:
        body["tools"] = list(map(tool_entry, request.tools))
    if request.must_call:
        body["tool_choice"] = "required"  # with one tool this names it, in a form that llama-server takes too
    if request.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    if request.opening:
        # This makes vLLM and llama-server continue a message. A server that ignores it answers afresh.
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    return body


def _thinking(effort: str | None, family: Family) -> dict[str, Any]:
    """Send only what the family takes: vLLM refuses any template option for a Mistral model."""
    if effort is None:
        return {}
    if family.thinking == "unknown" and not family.levels:
        return (
            {"chat_template_kwargs": {"enable_thinking": False}} if effort == "none" else {"reasoning_effort": effort}
        )
    level = {"reasoning_effort": family.levels[effort]} if effort in family.levels else {}
    switch = {"enable_thinking": effort != "none"} if family.thinking == "switch" else {}
    # Older builds of llama-server give the template a level only as one of its options.
    options = {} if family.thinking == "levels" else {**switch, **level}
    return {**level, "chat_template_kwargs": options} if options else dict(level)


def _message(message: Message) -> dict[str, Any]:
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.data}"}}
        for image in message.images
    ]
    extras = {
        "content": images and [*images, {"type": "text", "text": message.content}],
        "reasoning_content": message.thought,
        "tool_calls": list(map(call_entry, message.calls)),
        "tool_call_id": message.call_id,
    }
    return {"role": message.role, "content": message.content, **{key: value for key, value in extras.items() if value}}
