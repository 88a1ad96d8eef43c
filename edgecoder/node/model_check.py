"""Tries a real model with each kind of request that a node sends, and says what follows from each result."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Literal

from edgecoder.core.chat import ChatRequest, Delta, EmbedRequest, FillRequest, Message, Request, Thought, Tool, Vector
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.task import Source, Task
from edgecoder.models.adapter import Concession
from edgecoder.models.catalog import Model
from edgecoder.models.engines.base import EngineError, ModelInfo, PromptTooLarge, Rejected
from edgecoder.models.memory import AGENT_CONTEXT
from edgecoder.models.reply import ModelReply
from edgecoder.models.structured import json_in
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.prompts import code_request
from edgecoder.solver.sampling import Sampling

_STUB = 'def add(a, b):\n    """Return the sum of a and b."""\n    pass\n'
_SCHEMA = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
_PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_READ = Tool("read_file", "Read a file", _PATH)
_REFUSAL_SECONDS = 20.0

Status = Literal["ok", "warn", "fail", "absent"]
Outcome = tuple[Status, str]


@dataclass(frozen=True)
class ProbeResult:
    name: str
    status: Status
    detail: str


def solve_request() -> ChatRequest:
    return code_request(parse_task(Task(_STUB)), Sampling("generate", 0.0, True), "standard", 32, None, None, "")


async def first_answer(model: Model, seconds: float) -> None:
    """Send what `solve` sends, and hang up once the model begins. Raises EdgeCoderError or TimeoutError."""
    request = EmbedRequest(("add",)) if "chat" not in model.info.abilities else solve_request()
    async with asyncio.timeout(seconds), aclosing(model.engine.stream(request)) as events:
        async for event in events:
            if event != Delta(""):
                return


def how_to_widen(info: ModelInfo) -> str:
    if info.engine == "openai":
        return "Load it with a wider window. If its server does not say the size, set `context` under its [[models]]."
    return "If the model and the memory allow, raise `context` under [node]."


def _asking(question: str, max_tokens: int) -> ChatRequest:
    return ChatRequest((Message("user", question),), max_tokens, 0.0)


def _shown(reply: ModelReply) -> str:
    return repr(reply.text.strip()[:60]) if reply.text.strip() else "nothing"


class ModelCheck:
    def __init__(self, model: Model, seconds: float) -> None:
        """`seconds` is the time allowed for one probe."""
        self._engine, self._info, self._seconds = model.engine, model.info, seconds
        self._has_thought = False

    async def results(self) -> AsyncIterator[ProbeResult]:
        probes: dict[str, Callable[[], Awaitable[Outcome]]] = {
            "chat": self._chat,
            "begun reply": self._begun_reply,
            "late system message": self._late_system_message,
            "JSON": self._json,
            "tool call": self._tool_call,
            "thinking": self._thinking,
            "fill-in": self._fill,
            "window": self._window,
        }
        for name, probe in (probes if "chat" in self._info.abilities else {"embedding": self._embedding}).items():
            conceded = set(self._engine.conceded)
            try:
                async with asyncio.timeout(self._seconds):
                    status, detail = await probe()
            except EdgeCoderError as error:
                status, detail = "fail", str(error)
            except TimeoutError:
                status, detail = "fail", f"No answer in {self._seconds:g} s. Raise generation_timeout under [solve]."
            for concession in self._engine.conceded - conceded:
                detail += f" The engine refused our first request, so {concession.value}."
            yield ProbeResult(name, status, detail)
            if name == "chat" and status == "fail":
                return

    async def _ask(self, request: Request) -> ModelReply:
        reply = ModelReply(Source("", self._info.name, self._info.tier))
        async with aclosing(self._engine.stream(request)) as events:
            async for event in events:
                reply.add(event)
                self._has_thought |= isinstance(event, Thought)
        return reply

    async def _chat(self) -> Outcome:
        reply = await self._ask(_asking("What is the capital of France? Answer in one word.", 16))
        if "paris" in reply.text.lower():
            return "ok", "It answers."
        if reply.thought and not reply.text.strip():
            ending = "a limit ended its reply" if reply.was_cut else "it stopped"
            return "fail", f"It thought, and {ending} before any answer. Check its server's limits and chat template."
        advice = "It is a base model: choose an instruct one." if self._info.is_base else "Check its chat template."
        return (
            "warn" if reply.text.strip() else "fail",
            f"Asked for France's capital, it said {_shown(reply)}. {advice}",
        )

    async def _begun_reply(self) -> Outcome:
        reply = await self._ask(solve_request())
        if not reply.text.strip():
            return "warn", "It wrote nothing after our opening. `solve` then asks again without one."
        if self._has_thought or Concession.OPENING in self._engine.conceded:
            return "ok", "It writes its replies from the start, and we find the code in them."
        if reply.text.lstrip("\n").startswith((" ", "\t")):
            return "ok", "It goes on from our opening."
        return "ok", "The engine starts afresh, which costs a few tokens. We find the code in the reply."

    async def _late_system_message(self) -> Outcome:
        turns = (
            *(Message("system", "Answer briefly."), Message("user", "Hello."), Message("assistant", "Hello.")),
            *(Message("system", "The project is called Mango."), Message("user", "What is the project called?")),
        )
        reply = await self._ask(ChatRequest(turns, 24, 0.0))
        how = "as it is" if self._engine.family.system == "anywhere" else "as a user's turn"
        if "mango" in reply.text.lower():
            return "ok", f"It is sent {how}, and the model heeds it."
        return "warn", f"It is sent {how}, but the model said {_shown(reply)}. It may miss an agent's instructions."

    async def _json(self) -> Outcome:
        reply = await self._ask(replace(_asking('What is 2 + 3? Reply in JSON, as {"sum": N}.', 32), schema=_SCHEMA))
        if isinstance(json_in(reply.text).get("sum"), int):
            return "ok", "It follows a schema."
        return "warn", f"It said {_shown(reply)}. `ask`, `--split` and the review of a fix need JSON, and may fail."

    async def _tool_call(self) -> Outcome:
        if "tools" not in self._info.abilities:
            return "absent", "It takes no tools, so a request with tools goes to another model."
        request = replace(_asking("Use the tool to read port.txt, and tell me the port.", 80), tools=(_READ,))
        try:
            reply = await self._ask(request)
        except Rejected as refusal:
            return (
                "fail",
                f"{refusal} Until that is mended, no coding agent works with it, and `fix` uses the workflow.",
            )
        if not reply.calls:
            return "warn", f"It called no tool, and said {_shown(reply)}. Do not use it for a coding agent."
        call = reply.calls[0]
        turns = (Message("assistant", reply.text, calls=(call,)), Message("tool", "4711", call_id=call.id))
        reply = await self._ask(replace(request, messages=(*request.messages, *turns)))
        if "4711" in reply.text:
            return "ok", "It calls a tool, and uses the result."
        return "warn", f"It calls a tool, but then said {_shown(reply)}. A coding agent will do badly with it."

    async def _thinking(self) -> Outcome:
        if self._has_thought:
            return "ok", "It thinks even when told not to, so each reply gets extra room for that."
        await self._ask(replace(_asking("Is 91 a prime?", 12), effort="low"))
        if self._has_thought:
            return "ok", "It thinks when asked to, and editors get that as reasoning. Only the agent of `fix` uses it."
        return "absent", "It does not think before it answers."

    async def _fill(self) -> Outcome:
        if "fill" not in self._info.abilities:
            return "absent", "It has no fill-in template, so autocomplete goes to another model."
        reply = await self._ask(FillRequest("def add(a, b):\n    return ", "\n\nprint(add(1, 2))\n", 12, 0.0))
        if "a+b" in reply.text.replace(" ", ""):
            return "ok", "It fills in the middle."
        remedy = f"Correct `fill` under [families.{self._info.family}]."
        if self._info.engine == "ollama":  # it uses its own template
            remedy = "For autocomplete, try this model's base version."
        return "warn", f"It gave {_shown(reply)}. {remedy}"

    async def _window(self) -> Outcome:
        size = self._info.context
        told = f"{size} tokens ({self._info.context_reason})."
        if size < AGENT_CONTEXT:
            told += f" Coding agents need {AGENT_CONTEXT}."
        try:
            async with asyncio.timeout(_REFUSAL_SECONDS):
                reply = await self._ask(_asking("7 x " * size, 1))
        except PromptTooLarge:
            told += " A longer prompt is refused, and never cut."
            if size >= AGENT_CONTEXT:
                return "ok", told
            return "warn", f"{told} {how_to_widen(self._info)}"
        except (TimeoutError, EngineError):
            return "warn", f"{told} A longer prompt was not refused as too long, so the engine may cut one silently."
        if reply.tokens.prompt_tokens > size:
            return "warn", f"{told} The engine took {reply.tokens.prompt_tokens}, so you can raise `context`."
        return "warn", f"{told} The engine cuts a longer prompt silently. Set `context` no higher than its window."

    async def _embedding(self) -> Outcome:
        vectors = [event async for event in self._engine.stream(EmbedRequest(("add",))) if isinstance(event, Vector)]
        return ("ok", f"It gives {len(vectors[0].values)} dimensions.") if vectors else ("fail", "It gave no vector.")
