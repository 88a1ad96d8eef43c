"""Compares the built-in engine's speed with and without n-gram speculation.

python -m scripts.measure_speculation hf:HuggingFaceTB/SmolLM2-360M-Instruct
"""

import argparse
import ast
import asyncio
import inspect
import shlex
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.config import ModelConfig
from edgecoder.core.events import ignore
from edgecoder.core.task import Source
from edgecoder.evaluate.tasks import built_in
from edgecoder.models.engines.embedded import EmbeddedEngine
from edgecoder.models.families import Families
from edgecoder.models.reply import ModelReply
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.prompts import code_request
from edgecoder.solver.sampling import Sampling

MAX_TOKENS = 160
REWRITTEN: tuple[Callable[..., object], ...] = (shlex.quote, shlex.split, textwrap.indent, ast.get_docstring)


@dataclass
class Tally:
    seconds: float = 0.0
    tokens: int = 0
    replies: list[str] = field(default_factory=list)

    async def add(self, engine: EmbeddedEngine, request: ChatRequest) -> None:
        """Timing starts at the first token, since reading the prompt is the same work either way."""
        reply, started = ModelReply(Source("here", "measured", "edge")), 0.0
        async for event in engine.stream(request):
            reply.add(event)
            started = started or (time.monotonic() if reply.text else 0.0)
        self.seconds += time.monotonic() - started
        self.tokens += reply.tokens.completion_tokens
        self.replies.append(reply.text)

    @property
    def speed(self) -> float:
        return self.tokens / self.seconds


def rewrite(function: Callable[..., object]) -> ChatRequest:
    first = next(iter(inspect.signature(function).parameters))
    question = f"Rename the parameter {first} to value in this code.\n\n```python\n{inspect.getsource(function)}```"
    return ChatRequest((Message("user", question), Message("assistant", "```python")), MAX_TOKENS, 0.0, ("\n```",))


def new_code() -> list[ChatRequest]:
    move = Sampling("generate", 0.0, begin_reply=True)
    briefs = [parse_task(problem.task) for problem in built_in()[::3]]
    return [code_request(brief, move, "standard", MAX_TOKENS, None, None, "") for brief in briefs]


async def main(model: str) -> None:
    engines = [EmbeddedEngine(ModelConfig(name=model, speculate=is_on), Families()) for is_on in (False, True)]
    try:
        await engines[0].fetch(ignore)
        for work, requests in (("rewrites", list(map(rewrite, REWRITTEN))), ("new code", new_code())):
            plain, speculating = tallies = Tally(), Tally()
            for request in requests:
                for engine, tally in zip(engines, tallies, strict=True):
                    await tally.add(engine, request)
            same = sum(a == b for a, b in zip(plain.replies, speculating.replies, strict=True))
            print(
                f"{work}: {speculating.speed / plain.speed:.2f} times as fast ({speculating.speed:.1f} tokens a second,"
                f" against {plain.speed:.1f}); {same} of {len(requests)} replies are the same"
            )
    finally:
        for engine in engines:
            await engine.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="hf:OWNER/REPO, or the path of a GGUF file")
    asyncio.run(main(parser.parse_args().model))
