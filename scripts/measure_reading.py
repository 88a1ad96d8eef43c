"""Scores how the conversation reads messages: by rule, and then with a real model.

Each line of the file is a message's `text` and its right `kind`. The messages take the projects to be shop, billing and
website. Nothing is started, and no job runs.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

from edgecoder.conversation.rules import read_by_rule
from edgecoder.core.config import Config
from edgecoder.core.events import ignore
from edgecoder.node.build import open_node

PROJECTS = ("shop", "billing", "website")
_HELD_OUT = Path(__file__).parents[1] / "tests/conversation/messages_held_out.jsonl"


async def measure(messages: list[dict[str, str]], model: str) -> None:
    settings = {"models": [{"name": model, "context": 4096}], "mesh": {"discovery": False}}
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as home:
        async with open_node(Config.model_validate(settings), Path(home, "none"), Path(home), ignore, False) as node:
            for message in messages:
                by_rule = read_by_rule(message["text"], PROJECTS)
                reading = by_rule or await node.conversation.model.read(message["text"], PROJECTS, ignore)
                kind, reader = reading.kind if reading else "unclear", "rule" if by_rule else "model"
                counts[f"read by {reader}"] += 1
                counts[f"right by {reader}"] += kind == message["kind"]
                counts["asked first"] += not (reading and reading.is_sure)
                if message["kind"] == "talk" and reading and reading.is_sure:
                    counts["talk that starts a change unasked"] += kind in ("job", "follow_up")
                    counts["talk that is looked up in the code"] += kind == "question"
                if kind != message["kind"]:
                    print(f"{message['kind']} was read by {reader} as {kind}: {message['text']!r}", flush=True)
    print(
        f"{counts['right by rule'] + counts['right by model']} of {len(messages)} right. {dict(sorted(counts.items()))}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=_HELD_OUT)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM3-3B")
    arguments = parser.parse_args()
    lines = arguments.file.read_text(encoding="utf-8-sig").splitlines()
    asyncio.run(measure([json.loads(line) for line in lines if line.strip()], arguments.model))


if __name__ == "__main__":
    main()
