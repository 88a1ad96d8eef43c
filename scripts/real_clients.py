"""The official clients and a real agent use tools through a two-node mesh, with real SmolLM3 on the peer.

Each of the openai, anthropic and ollama clients gets a tool call, returns its result and gets an answer, with thinking
off and on. Everything runs in private network namespaces. Needs root, and git, npm, ip and nft on PATH. The first run
downloads 6 GB. On two cores it takes about eight minutes.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anthropic
import ollama
import openai

from edgecoder.core.errors import EdgeCoderError
from scripts.real_editors import Failure, run_client
from tests.rig import clients
from tests.rig.engines import CACHE
from tests.rig.lan import lan_problem
from tests.rig.node import Cluster, Node
from tests.rig.scripted import in_turn

MODEL = "hf:HuggingFaceTB/SmolLM3-3B"
KEY = "sesame"
QUESTION = {"role": "user", "content": "How many apples are in stock?"}
RESULT, COUNT = '{"item": "apples", "count": 417}', "417"
NAME, DESCRIPTION = "stock_of", "Look up how many of an item are in stock."
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
FUNCTION = {"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}
_SECONDS = 3600
_OTHER_TOOLS = "AskQuestion Bash CheckBackgroundJob Checklist Diff Edit Exit Fetch List MultiEdit Search Skills Write"


@dataclass(frozen=True)
class Exchange:
    arguments: Any
    thought: str
    answer: str


def with_openai(url: str, model: str, thinks: bool) -> Exchange:
    client: Any = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, timeout=_SECONDS, max_retries=0)
    effort = "medium" if thinks else "none"
    ask = partial(client.chat.completions.create, model=model, tools=[FUNCTION], reasoning_effort=effort)
    first = ask(messages=[QUESTION]).choices[0].message
    if not first.tool_calls:
        raise Failure(f"there was no call, but {first.content!r}")
    call = first.tool_calls[0]
    result = {"role": "tool", "tool_call_id": call.id, "content": RESULT}
    last = ask(messages=[QUESTION, first, result]).choices[0].message
    return Exchange(json.loads(call.function.arguments), getattr(first, "reasoning_content", "") or "", last.content)


def with_anthropic(url: str, model: str, thinks: bool) -> Exchange:
    client: Any = anthropic.Anthropic(base_url=url, api_key=KEY, timeout=_SECONDS, max_retries=0)
    thinking = {"type": "enabled", "budget_tokens": 2048} if thinks else {"type": "disabled"}
    tools = [{"name": NAME, "description": DESCRIPTION, "input_schema": SCHEMA}]

    def ask(*messages: object) -> Any:
        with client.messages.stream(
            model=model, max_tokens=4096, tools=tools, thinking=thinking, messages=messages
        ) as s:
            return s.get_final_message().content

    first = ask(QUESTION)
    if not (call := next((block for block in first if block.type == "tool_use"), None)):
        raise Failure(f"there was no call, but {first!r}")
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT}]}
    last = ask(QUESTION, {"role": "assistant", "content": first}, result)
    thought = "".join(block.thinking for block in first if block.type == "thinking")
    return Exchange(call.input, thought, "".join(block.text for block in last if block.type == "text"))


def with_ollama(url: str, model: str, thinks: bool) -> Exchange:
    client: Any = ollama.Client(url, headers={"Authorization": f"Bearer {KEY}"}, timeout=_SECONDS)
    ask = partial(client.chat, model, tools=[FUNCTION], think=thinks)
    first = ask([QUESTION]).message
    if not first.tool_calls:
        raise Failure(f"there was no call, but {first.content!r}")
    last = ask([QUESTION, first, {"role": "tool", "tool_name": NAME, "content": RESULT}]).message
    return Exchange(first.tool_calls[0].function.arguments, first.thinking or "", last.content)


CLIENTS = {"openai": with_openai, "anthropic": with_anthropic, "ollama": with_ollama}


def use_a_tool(name: str, laptop: Node, thinks: bool) -> str:
    assert laptop.host
    with laptop.host.entered():
        got = CLIENTS[name](laptop.url, MODEL, thinks)
    if "apple" not in str(got.arguments) or COUNT not in got.answer or "<" in got.answer or bool(got.thought) != thinks:
        raise Failure(str(got))
    return f"called with {got.arguments}, thought {len(got.thought.split())} words, answered {got.answer.strip()!r}"


def let_an_agent_call(laptop: Node, peer: Node, folder: Path) -> str:
    # With Read as its only tool, the prompt is short enough for a CPU, and no model's command can run.
    others = [word for tool in _OTHER_TOOLS.split() for word in ("--exclude", tool)]
    request = "Use the Read tool on calc.py, and then say in one line what it returns."
    output = run_client(
        "continue", laptop, folder, [*others, "--rule", "Be brief. /no_think", "--print", request], _SECONDS
    )
    if not re.search(r"a - b|subtract|difference", output, re.I):
        raise Failure(f"it did not read the file\n{output}\n{peer.log}")
    return f"read calc.py, and answered {' '.join(output.split())[-200:]!r}"


def _passes(title: str, check: Callable[[], str]) -> bool:
    started = time.monotonic()
    try:
        print(f"{title}: {check()} ({time.monotonic() - started:.0f} s)", flush=True)
    except (Failure, clients.InstallError, EdgeCoderError, openai.APIError, anthropic.APIError) as error:
        print(f"{title}: FAILED: {error}", flush=True)
        return False
    return True


def main() -> int:
    known = [*CLIENTS, "agent"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CLIENT", help=f"some of {', '.join(known)}; default: all")
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"cannot run {unknown[0]}. Choose from {', '.join(known)}")
    if problem := lan_problem():
        sys.exit(f"Cannot run: {problem}.")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=True) as cluster:
        slow = {"generation_timeout": _SECONDS}
        laptop = cluster.add("laptop", small=in_turn("The laptop's own model answered."), api={"key": KEY}, solve=slow)
        peer = cluster.add("gpu-box", models=[{"name": MODEL, "tier": "coordinator", "context": 32768}], solve=slow)
        # The namespaces have no way out, so the model is fetched from outside them.
        outside = Node(Path(folder, "outside"), None, [])
        for node in (outside, peer):
            node.env["EDGECODER_MODELS"] = os.environ.get("EDGECODER_MODELS") or str(CACHE)
        if (pulled := outside.cli("models", "pull", MODEL, seconds=_SECONDS)).returncode:
            sys.exit(pulled.stderr)
        cluster.form(peer, laptop)
        passed = [
            _passes(f"{name}, thinking {'on' if thinks else 'off'}", partial(use_a_tool, name, laptop, thinks))
            for thinks in (False, True)
            for name in names
            if name in CLIENTS
        ]
        if "agent" in names:
            agent = partial(let_an_agent_call, laptop, peer, Path(folder))
            passed.append(_passes(clients.package_of("continue"), agent))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
