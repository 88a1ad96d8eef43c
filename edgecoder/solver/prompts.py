"""What the model is asked."""

import re
from typing import Any

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.task import Attempt
from edgecoder.languages.names import LanguageName
from edgecoder.languages.objection import Level
from edgecoder.solver.demo import asks_for_program
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.sampling import Sampling

TESTS_SHOWN = 2000
PLAN_TOKENS, SPLIT_TOKENS = 200, 700
_FAILED_CODE_SHOWN = 4000
_MAY_BE_CUT_SHORT = ("syntax_error", "name_error")
_MARKDOWN = re.compile(r"```|markdown|fence|readme|code block", re.I)


def _fenced(code: str, language: LanguageName) -> str:
    marks = max(re.findall(r"^[ \t]*(```+)", code, re.M), default="``") + "`"
    return f"{marks}{language}\n{code.strip(chr(10))}\n{marks}"


def _assignment(parsed: ParsedTask) -> str:
    task = parsed.task
    if parsed.wording.stub:
        # The begun reply holds the stub too, but without it here a 1.7B model solves fewer hard tasks.
        parts = [f"Complete this {parsed.language.title} code.\n\n{_fenced(task.text, task.language)}"]
    else:
        parts = [task.text.strip()]
    tests = "\n".join(test.strip("\n") for test in task.tests)
    if len(tests) > TESTS_SHOWN:
        tests = tests[:TESTS_SHOWN].rpartition("\n")[0]
    if tests:
        parts.append(f"It must pass these tests:\n\n{_fenced(tests, task.language)}")
    if unnamed := [name for name in parsed.targets if name not in parsed.wording.words]:
        parts.append(f"Define {', '.join(unnamed)}.")
    if parsed.targets and asks_for_program(parsed):
        parts.append("The tests import your code, so the program must start only when its file is run.")
    return "\n\n".join(parts)


def plan_request(parsed: ParsedTask) -> ChatRequest:
    question = f"{_assignment(parsed)}\n\nGive a short numbered plan for this. Write no code yet."
    return ChatRequest((Message("user", question),), max_tokens=PLAN_TOKENS, temperature=0.0, stop=("```",))


def split_request(parsed: ParsedTask, schema: dict[str, Any], max_tokens: int) -> ChatRequest:
    question = (
        f"{_assignment(parsed)}\n\nBreak this into 2 to 6 small {parsed.language.title} functions that can be "
        "written separately: none may call another. Reply in JSON, as "
        '{"parts": [{"name": "...", "parameters": ["..."], "description": "exactly what it returns"}]}.'
    )
    return ChatRequest((Message("user", question),), max_tokens, temperature=0.0, schema=schema)


def code_request(
    parsed: ParsedTask,
    sampling: Sampling,
    level: Level,
    max_tokens: int,
    plan: str | None,
    failed: Attempt | None,
    given: str,
    draft: str = "",
) -> ChatRequest:
    """`failed` is the attempt to repair, or the one that a smaller model gave up on."""
    language = parsed.task.language
    rules = "Use no imports and no files." if level == "strict" else "Prefer the standard library."
    system = f"You are an expert {parsed.language.title} programmer. Reply with one block of correct code. {rules}"
    # The failure comes last, so that an engine's prefix cache serves later attempts.
    parts = [_assignment(parsed)]
    if given:
        parts.append(f"This code exists already. Use it, and do not repeat it:\n\n{_fenced(given, language)}")
    if draft:
        ask = "Write it again in full, changed so that it does all that the task now asks."
        parts.append(f"This answer was written before the task was extended:\n\n{_fenced(draft, language)}\n\n{ask}")
    if plan:
        parts.append(f"Follow this plan:\n{plan}")
    if failed and len(failed.code) <= _FAILED_CODE_SHOWN:
        ask = "Mend it." if sampling.step == "repair" else "Write a correct solution of your own."
        parts.append(f"This attempt is wrong:\n\n{_fenced(failed.code, language)}\n\nError: {failed.detail}\n\n{ask}")
    messages = [Message("system", system), Message("user", "\n\n".join(parts))]
    if not sampling.begin_reply:
        return ChatRequest(tuple(messages), max_tokens, sampling.temperature)
    stub = parsed.wording.stub
    opening = f"```{language}\n{stub.opening}" if stub and stub.opening else f"```{language}"
    stop = () if failed and failed.outcome in _MAY_BE_CUT_SHORT else _stops(parsed)
    return ChatRequest((*messages, Message("assistant", opening)), max_tokens, sampling.temperature, stop)


def _stops(parsed: ParsedTask) -> tuple[str, ...]:
    """Stopping where the code ends saves time. A stop is left out wherever it could fall inside the answer."""
    task = parsed.task
    stops = () if any(map(_MARKDOWN.search, [task.text, *task.tests])) else ("\n```\n",)
    # We can tell that prose asks for no program only if it is in English.
    if parsed.targets and (parsed.wording.stub or task.text.isascii()) and not asks_for_program(parsed):
        return (*stops, *parsed.language.solve.demo_starts)
    return stops
