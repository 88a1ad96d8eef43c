"""Estimates a prompt's size. Only the engine has the tokenizer, so the engine decides what fits."""

from edgecoder.core.chat import ChatRequest, EmbedRequest, FillRequest, Message, Request

_BYTES_PER_TOKEN = 3.6
_TOKENS_PER_MESSAGE = 5
_TOKENS_PER_IMAGE = 800


def fewest_tokens(text: str) -> int:
    """Estimate low, so that nothing which fits is turned away."""
    return len(text) // 5


def text_of(message: Message) -> str:
    """An object's repr is as long as its JSON, and much quicker to make."""
    calls = [f"{call.name}{call.arguments!r}" for call in message.calls]
    return "".join([message.content, *calls])


def prompt_text(request: Request) -> str:
    """Return all the text that has to fit in one window."""
    if isinstance(request, EmbedRequest):
        return max(request.texts, key=len)
    if isinstance(request, FillRequest):
        return request.prompt + request.suffix
    tools = (f"{tool.name}{tool.description}{tool.parameters!r}" for tool in request.tools)
    return "".join([*tools, *map(text_of, request.messages)])


def likely_tokens(request: ChatRequest) -> int:
    extras = sum(_TOKENS_PER_MESSAGE + _TOKENS_PER_IMAGE * len(message.images) for message in request.messages)
    return round(len(prompt_text(request).encode()) / _BYTES_PER_TOKEN) + extras
