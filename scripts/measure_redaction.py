"""Measures redaction: what a long conversation costs, how many secrets it removes, and how much source it changes.

python -m scripts.measure_redaction [--cases FILE.jsonl] [--source FOLDER...] [--time] [--sizes] [--show]

With no option it times the turns. Each line of the cases has `secrets`, a list of strings, and `messages`: either chat
messages in OpenAI's form, or strings, which are sent as the successive tool results of one conversation.
"""

import argparse
import asyncio
import base64
import json
import random
import statistics
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edgecoder.api.dialects.chat import ChatCompletion
from edgecoder.core.chat import ChatRequest, Message, ToolCall
from edgecoder.core.errors import EdgeCoderError
from edgecoder.privacy.memory import SecretMemory
from edgecoder.privacy.redactor import Redactor
from edgecoder.privacy.requests import redact_chat, with_strings

RUN = 8
TURNS = 100
SKIPPED_FOLDERS = {".git", "__pycache__", ".venv", "node_modules"}
VIEWS: dict[str, Callable[[str], str]] = {
    "plain": lambda text: text,
    "numbered": lambda text: "\n".join(f"{at:6}\t{line}" for at, line in enumerate(text.split("\n"), 1)),
    "diff": lambda text: "\n".join("+- "[at // 7 % 3] + line for at, line in enumerate(text.split("\n"))),
}


def conversation(results: Sequence[str], instructions: str = "You are a coding agent.") -> ChatRequest:
    messages = [Message("system", instructions), Message("user", "Look into it.")]
    for number, result in enumerate(results):
        call = ToolCall("read", {"part": str(number)}, f"call_{number}")
        messages += [Message("assistant", "", calls=(call,)), Message("tool", result, call_id=call.id)]
    return ChatRequest(tuple(messages))


def turns_sent(chat: ChatRequest) -> list[ChatRequest]:
    """Return the request of each turn as it would leave. A turn ends where the model is asked for a reply."""
    ends = [at for at, message in enumerate(chat.messages) if at and message.role == "assistant"]
    memory = SecretMemory()
    return [redact_chat(replace(chat, messages=chat.messages[:end]), Redactor(memory)) for end in [*ends, None]]


def what_leaves(results: Sequence[str]) -> list[str]:
    """Return every tool result of every turn, as it would be sent."""
    turns = turns_sent(conversation(results))
    return [message.content for chat in turns for message in chat.messages if message.role == "tool"]


def leaks(secret: str, text: str) -> bool:
    return any(secret[at : at + RUN] in text for at in range(max(1, len(secret) - RUN + 1)))


def text_of(chat: ChatRequest) -> str:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    for message in chat.messages:
        with_strings([message.thought, message.content, *(call.arguments for call in message.calls)], collect)
    return "\n".join(filter(None, texts))


def read_case(line: str) -> tuple[ChatRequest, list[str]]:
    case = json.loads(line)
    messages = case["messages"]
    if all(isinstance(message, str) for message in messages):
        return conversation(messages), case["secrets"]
    request = ChatCompletion.model_validate({"model": "any", "messages": messages})
    return ChatRequest(tuple(message.as_ours() for message in request.messages)), case["secrets"]


def score(path: Path, show: bool) -> None:
    cases = in_any_turn = in_last_turn = whole = 0
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            chat, secrets = read_case(line)
        except (ValueError, KeyError, TypeError, EdgeCoderError) as error:
            raise SystemExit(f"Line {number} of {path} is not a case, as --help describes one: {error!r}") from None
        if not any(leaks(secret, text_of(chat)) for secret in secrets):
            print(f"line {number} is not counted: its messages hold none of its secrets")
            continue
        sent = list(map(text_of, turns_sent(chat)))
        leaked = [text for text in sent if any(leaks(secret, text) for secret in secrets)]
        cases += 1
        in_any_turn += bool(leaked)
        in_last_turn += sent[-1] in leaked
        whole += any(secret in text for secret in secrets for text in sent)
        if leaked and show:
            print(f"line {number} leaks {[each for each in secrets if leaks(each, leaked[-1])]}: {leaked[-1]!r}")
    for failed, claim in (
        (in_any_turn, f"no turn holds {RUN} characters in a row of a secret"),
        (in_last_turn, f"the last turn does not hold {RUN} characters in a row of a secret"),
        (whole, "no turn holds a whole secret"),
    ):
        print(f"in {cases - failed} of {cases} cases ({(cases - failed) / max(cases, 1):.1%}), {claim}")


def text_files(folder: Path) -> Iterator[tuple[Path, str]]:
    for path in sorted(folder.rglob("*")):
        if (
            path.is_file()
            and SKIPPED_FOLDERS.isdisjoint(path.relative_to(folder).parts)
            and b"\0" not in (data := path.read_bytes())
        ):
            yield path, data.decode(errors="replace")


def count_changes(folder: Path, views: Sequence[str], show: bool) -> None:
    for view in views:
        lines = changed = 0
        for path, source in text_files(folder):
            text, redactor = VIEWS[view](source), Redactor()
            lines += len(source.splitlines())
            for line in redactor.redact([text])[0].split("\n"):
                if (original := redactor.restore(line)) != line:
                    changed += original.count("\n") + 1  # a key's placeholder stands for several lines
                    if show:
                        at = max(0, line.find("__SECRET_") - 70)
                        print(f"{path.name}: {original[at : at + 160].strip()!r}")
        print(f"{folder}, {view}: {changed:,} of {lines:,} lines change ({changed / max(lines, 1):.4%})")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.thread_time()
    work(*arguments)
    return time.thread_time() - start


def time_turns() -> None:
    """Each turn reads 8,000 characters of source, with line numbers. Every tenth also shows a new secret."""
    source = "".join(path.read_text() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py")))
    rng = random.Random(0)
    results = [VIEWS["numbered"](source[turn * 8000 :][:8000]) for turn in range(TURNS)]
    for turn in range(0, TURNS, 10):
        results[turn] += f"\nAPI_TOKEN={rng.randbytes(16).hex()}\n"

    def turn_seconds(turn: int, memory: SecretMemory) -> float:
        # A request's strings are new objects each time, whose hashes are not yet known.
        return seconds(redact_chat, conversation(json.loads(json.dumps(results[:turn]))), Redactor(memory))

    runs = []
    for _ in range(5):
        memory = SecretMemory()
        runs.append([turn_seconds(turn, memory) for turn in range(1, TURNS + 1)])
    first, last = (statistics.median(run[turn] for run in runs) for turn in (0, -1))
    afresh = turn_seconds(TURNS, SecretMemory())
    print(f"turn 1: {first * 1000:.1f} ms; turn {TURNS}: {last * 1000:.1f} ms, {last / first:.1f} times the first")
    print(f"turn {TURNS} with nothing remembered: {afresh * 1000:.0f} ms, {afresh / first:.0f} times the first")


def awkward_texts(size: int) -> dict[str, str]:
    rng = random.Random(0)
    blob = base64.b64encode(rng.randbytes(size)).decode()
    minified = 'function(e,t){var key=e.token||"id",n={password:t.password,auth:!0};return n[key]=e.get("a\\n"),n};'
    lock = (f'"p{at}": {{\n "integrity": "sha512-{blob[at * 86 :][:86]}=="\n}},\n' for at in range(size // 120))
    texts = {
        "minified JavaScript": minified * (size // 90),
        "a lock file": "".join(lock),
        "base64 on one line": blob,
        "base64 in lines": "\n".join(blob[at : at + 64] for at in range(0, size, 64)),
        "JSON in JSON": json.dumps(json.dumps({"rows": [{"key": "a\nb", "token": None}] * (size // 30)})),
        "an env file": "".join(f"TOKEN_{at}={blob[at * 20 :][:20]}\n" for at in range(size // 28)),
        "one name, repeated": "password=" * (size // 9),
    }
    return {name: text[:size] for name, text in texts.items()}


def time_sizes() -> None:
    small, large = awkward_texts(250_000), awkward_texts(1_000_000)
    for name in small:
        quarter, whole = (seconds(Redactor().redact, [texts[name]]) for texts in (small, large))
        print(f"{name}: 1 MB takes {whole:.2f} s, {whole / quarter:.1f} times as long as 250 kB")


async def longest_pause(text: str) -> float:
    """Redact in a thread, as a node does, and return the longest that the event loop was kept waiting."""
    work, longest = asyncio.create_task(asyncio.to_thread(Redactor().redact, [text])), 0.0
    while not work.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - start)
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=Path, help="a JSONL file of cases to score")
    parser.add_argument("--source", type=Path, nargs="+", action="extend", default=[], help="folders with no secrets")
    parser.add_argument("--time", action="store_true", help="time the hundredth turn against the first")
    parser.add_argument("--sizes", action="store_true", help="time long and awkward texts, which takes minutes")
    parser.add_argument("--view", choices=VIEWS, action="append", help="how the source is shown (default: each way)")
    parser.add_argument("--show", action="store_true", help="print each case that leaks and each line that changes")
    options = parser.parse_args()
    for path in filter(None, [options.cases, *options.source]):
        if not path.exists():
            parser.error(f"{path} does not exist")
    if options.cases:
        score(options.cases, options.show)
    for folder in options.source:
        count_changes(folder, options.view or list(VIEWS), options.show)
    if options.time or not (options.cases or options.source or options.sizes):
        time_turns()
    if options.sizes:
        time_sizes()
        pause = asyncio.run(longest_pause("\n".join(awkward_texts(300_000).values())))
        print(f"longest pause of the event loop while 2 MB are redacted: {pause * 1000:.0f} ms")


if __name__ == "__main__":
    main()
