"""Translates our requests to OpenAI's API."""

import json
from typing import Any

from edgecoder.core.chat import (
    ChatRequest,
    FillRequest,
    Message,
    Tool,
    ToolCall,
    sampling_of,
)
from edgecoder.models.fill import fill_template


def tool_entry(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def call_entry(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def path_and_body(request: ChatRequest | FillRequest, model: str) -> tuple[str, dict[str, Any]]:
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
        return "/chat/completions", body | _chat(request)
    if request.suffix and (template := fill_template(model)):  # few servers take a suffix themselves
        return "/completions", body | {"prompt": template.format(prefix=request.prompt, suffix=request.suffix)}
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
    if request.effort == "none":
        body["chat_template_kwargs"] = {"enable_thinking": False}
    elif request.effort:
        body["reasoning_effort"] = request.effort
    if request.opening:
        # This makes vLLM and llama-server continue a message. A server that ignores it answers afresh.
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    return body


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
