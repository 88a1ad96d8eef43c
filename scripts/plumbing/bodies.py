"""The requests that the benchmark sends. Their text is real code, and no two are the same."""

import argparse
import inspect
import itertools
import json
from collections.abc import Callable
from functools import cache
from typing import Any

USUAL_PROMPT = 8192
_CODE = inspect.getsource(argparse)
_TOOLS, _TURNS, _RESULT_SIZE = 12, 40, 1750
_numbers = itertools.count()

Chat = Callable[[], dict[str, Any]]  # gives a request's own fields


def question(size: int = USUAL_PROMPT) -> dict[str, Any]:
    prompt = f"Question {next(_numbers)}: what does this do?\n{_CODE * (1 + size // len(_CODE))}"[:size]
    return {"messages": [{"role": "user", "content": prompt}]}


def agent_turn() -> dict[str, Any]:
    """About 100 KB, of which only the last call and its result are new, as in an agent's session."""
    tools, history = _session()
    return {"tools": tools, "messages": [*history, *_call_and_result(_TURNS + next(_numbers))]}


@cache
def _session() -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    prose = argparse.__doc__ or ""
    properties = {name: {"type": "string", "description": prose[:80]} for name in ("path", "start", "end")}
    function = {"description": prose[:300], "parameters": {"type": "object", "properties": properties}}
    tools = [{"type": "function", "function": {"name": f"tool_{number}", **function}} for number in range(_TOOLS)]
    opening = [{"role": "system", "content": _CODE[-6000:]}, {"role": "user", "content": "Find the bug."}]
    return tools, [*opening, *(message for turn in range(_TURNS) for message in _call_and_result(turn))]


def _call_and_result(turn: int) -> list[dict[str, Any]]:
    id, start = f"call_{turn}", turn * _RESULT_SIZE % (len(_CODE) - _RESULT_SIZE)
    function = {"name": "tool_0", "arguments": json.dumps({"path": "argparse.py", "start": str(start)})}
    return [
        {"role": "assistant", "content": "I will read on.", "tool_calls": [{"id": id, "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": f"Part {turn}:\n{_CODE[start : start + _RESULT_SIZE]}"},
    ]
