"""Measures `review` on real bug fixes that are undone and on harmless commits, beside one plain prompt.

    python -m scripts.measure_review FOLDER --choose CLONE...
    python -m scripts.measure_review FOLDER --python PYTHON --model NAME [--url URL] [--slice K/N] [--method plain]
    python -m scripts.measure_review FOLDER --report

review_cases.py states how commits are chosen. PYTHON can run every clone's tests. With no URL, the embedded engine runs
the model. Results are appended to FOLDER/results.jsonl, so a run that is stopped goes on where it was. To read a job,
run `edgecoder jobs show ID` with EDGECODER_HOME=FOLDER/homes/METHOD-K-N.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import aclosing
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import tomlkit

from edgecoder.core.chat import ChatRequest, Delta, Message
from edgecoder.core.config import Config
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import ignore
from edgecoder.models.catalog import Catalog
from edgecoder.models.structured import json_in
from scripts.review_cases import ReviewCase, build, changed_lines, choose
from scripts.seeding import git

METHODS = ("review", "plain")
NEAR = 3  # lines
PLAIN = (
    'Review this diff.\n\n{diff}\nReply with one JSON object, whose "findings" is a list. Each has a "path", a "line" '
    '(in the new file), a "text" and a "severity" (low, medium or high).'
)
_HOURS = 4 * 3600


def prepare(folder: Path, clones: list[Path], each: int, skip: int) -> None:
    if (folder / "cases.json").exists():
        sys.exit(f"{folder} has its cases already. Name another folder.")
    cases, by_name = choose(clones, each, skip), {clone.name: clone for clone in clones}
    for case in cases:
        build(case, by_name[case.repository], folder / "cases" / case.name)
    (folder / "cases.json").write_text(json.dumps(list(map(asdict, cases)), indent=1))
    print(f"{sum(case.is_bug for case in cases)} bugs and {sum(not case.is_bug for case in cases)} harmless commits.")


def settings_for(asked: argparse.Namespace) -> dict[str, Any]:
    model = {"name": asked.model} | ({"engine": "openai", "url": asked.url} if asked.url else {})
    return {
        "models": [model | ({"context": asked.context} if asked.context else {})],
        "mesh": {"discovery": False},
        "solve": {"generation_timeout": 3600},
        "jobs": {"max_seconds": _HOURS},
    }


def by_review(repository: Path, asked: argparse.Namespace, home: Path) -> dict[str, Any]:
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.toml").write_text(tomlkit.dumps(settings_for(asked)))
    command = [sys.executable, "-m", "edgecoder", "review", "--json", "--no-escalate", "--repo", str(repository)]
    env = os.environ | {"EDGECODER_HOME": str(home)}
    ran = subprocess.run([*command, "--python", str(asked.python)], env=env, capture_output=True, text=True)
    if "findings" not in (result := json_in(ran.stdout)):
        sys.exit(f"review failed on {repository.name}: {ran.stdout}{ran.stderr}")
    if result["solved_by"] is None:  # that is no result, so a later run tries the case again
        sys.exit(f"No model answered on {repository.name}: {result['gates'][-1]['detail']}")
    return {key: result[key] for key in ("id", "verdict", "findings", "unread", "notes", "usage")}


async def by_plain_prompt(repository: Path, asked: argparse.Namespace) -> dict[str, Any]:
    request = ChatRequest((Message("user", PLAIN.format(diff=git(repository, "diff"))),), 2048, 0.0)
    async with aclosing(Catalog.for_node(Config.model_validate(settings_for(asked)))) as catalog:
        model = await catalog.named(asked.model, ignore)
        reply = "".join([each.text async for each in model.engine.stream(request) if isinstance(each, Delta)])
    start = re.search(r'\{\s*"findings"', reply)
    listed = json_in(reply[start.start() if start else 0 :]).get("findings")
    findings = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return {"findings": findings, "reply": reply}


def results_in(folder: Path) -> dict[tuple[str, str, str], dict[str, Any]]:
    path = folder / "results.jsonl"
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {(row["model"], row["method"], row["case"]): row for row in rows}


def measure(cases: list[ReviewCase], asked: argparse.Namespace) -> None:
    part, parts = asked.slice
    if asked.first:
        kinds = ([case for case in cases if case.is_bug == kind][: asked.first] for kind in (True, False))
        cases = sorted((case for kind in kinds for case in kind), key=lambda case: case.name)
    for method in [asked.method] if asked.method else METHODS:
        for case in cases[part - 1 :: parts]:
            if (asked.model, method, case.name) in results_in(asked.folder):
                continue
            repository, started = asked.folder / "cases" / case.name, time.monotonic()
            if method == "plain":
                row = asyncio.run(by_plain_prompt(repository, asked))
            else:
                row = by_review(repository, asked, asked.folder / "homes" / f"{method}-{part}-{parts}")
            row |= {"model": asked.model, "method": method, "case": case.name, "seconds": time.monotonic() - started}
            with (asked.folder / "results.jsonl").open(
                "ab", buffering=0
            ) as results:  # one write, since slices share it
                results.write(f"{json.dumps(row)}\n".encode())
            print(f"{method} {case.name} is done.", flush=True)


def is_near(finding: dict[str, Any], lines: dict[str, list[int]]) -> bool:
    number, named = re.match(r"\d+", str(finding.get("line"))), re.sub(r"^[ab]/", "", str(finding.get("path")))
    known = (line for path in lines if f"/{path}".endswith(f"/{named}") for line in lines[path])
    return number is not None and any(abs(int(number[0]) - line) <= NEAR for line in known)


def report(folder: Path, cases: list[ReviewCase]) -> None:
    results = results_in(folder)
    for model, method in sorted({key[:2] for key in results}):
        rows = [(case, results[key]) for case in cases if (key := (model, method, case.name)) in results]
        hits, alarms = dict[str, list[dict[str, Any]]](), dict[str, list[str]]()
        for case, row in rows:
            if case.is_bug:
                lines = changed_lines(folder / "cases" / case.name, case.paths)
                hits[case.name] = [each for each in row["findings"] if is_near(each, lines)]
            else:
                alarms[case.name] = [str(each.get("severity")).lower() for each in row["findings"]]
        shown = sum(any(each.get("proof") == "shown" for each in near) for near in hits.values())
        high = [name for name, severities in alarms.items() if "high" in severities]
        print(f"{model}, {method}:")
        print(f"  within {NEAR} lines of {sum(map(bool, hits.values()))} of {len(hits)} bugs, {shown} shown by a test")
        print(f"  high on {len(high)} of {len(alarms)} harmless commits, any on {sum(map(bool, alarms.values()))}")
        print(
            f"  missed: {' '.join(name for name in hits if not hits[name]) or 'none'}; high: {' '.join(high) or 'none'}"
        )
        for verdict, is_bug in product(("failed", "unchecked"), (True, False)):
            if names := [case.name for case, row in rows if (row.get("verdict"), case.is_bug) == (verdict, is_bug)]:
                print(f"  {'bugs' if is_bug else 'harmless commits'} whose verdict is {verdict}: {' '.join(names)}")


def slice_named(text: str) -> tuple[int, int]:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise argparse.ArgumentTypeError("K must be from 1 to N")
    return part, parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--choose", nargs="+", type=Path, metavar="CLONE")
    parser.add_argument("--each", type=int, default=5, help="cases of each kind from each clone")
    parser.add_argument("--skip", type=int, default=0, help="pass over this many, to get other cases to develop on")
    parser.add_argument("--report", action="store_true")
    parser.add_argument("--python", type=lambda text: Path(text).absolute())
    parser.add_argument("--model")
    parser.add_argument("--url")
    parser.add_argument("--context", type=int)
    parser.add_argument("--method", choices=METHODS, help="default: both")
    parser.add_argument("--slice", type=slice_named, default=(1, 1), metavar="K/N")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N cases of each kind")
    asked = parser.parse_args()
    if asked.choose:
        return prepare(asked.folder, asked.choose, asked.each, asked.skip)
    if not (asked.folder / "cases.json").exists():
        parser.error("the folder has no cases yet: give --choose first")
    cases = [ReviewCase(**each) for each in json.loads((asked.folder / "cases.json").read_text())]
    if asked.report:
        return report(asked.folder, cases)
    if not (asked.model and asked.python):
        parser.error("give --model and --python")
    try:
        measure(cases, asked)
    except EdgeCoderError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
