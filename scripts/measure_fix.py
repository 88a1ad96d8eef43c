"""Seeds one-place bugs into real packages, and compares `edgecoder fix` with one plain prompt to the same model.

    python -m scripts.measure_fix FOLDER --url http://127.0.0.1:11434/v1 --model NAME

Every finding is kept in FOLDER as it comes, so a run that is stopped goes on where it was.
"""

import argparse
import ast
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.config import Config, RepoConfig
from edgecoder.core.events import ignore
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.strategies.workflow.splice import code_blocks, splices
from edgecoder.repo.workspace.editing.revision import Revision
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import places_in, whole_file
from edgecoder.repo.workspace.project import find_project
from edgecoder.repo.workspace.snapshot import take_snapshot
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.workspace import Workspace, open_workspace
from scripts.seeding import Bug, fetch, git, possible_bugs

# The workflow was tuned on the second set alone.
SETS = {
    "report": {"funcy==2.0": 14, "isodate==0.7.2": 14, "validators==0.34.0": 14},
    "tune": {"itsdangerous==2.2.0": 6, "pyhumps==3.8.0": 6, "toolz==1.0.0": 6},
}
TEST_PACKAGES = ["pytest==8.3.4", "whatever==0.7", "freezegun==1.5.1", "eth-hash[pycryptodome]==0.7.0"]
GOAL = "make the failing tests pass"
PLAIN_TOKENS = 700
_TEST_SECONDS = 10


@dataclass(frozen=True)
class Case:
    repository: Path
    bug: Bug
    failure: str

    @property
    def name(self) -> str:
        return f"{self.repository.name}/{self.bug.path}:{self.bug.line}"

    @property
    def seeded(self) -> str:
        return self.bug.seeded((self.repository / self.bug.path).read_text(encoding="utf-8"))


@asynccontextmanager
async def workspace_for(repository: Path, python: Path) -> AsyncIterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        index = Index(await take_snapshot(await open_repository(repository), Path(folder).resolve() / "snapshot"))
        request, config = RepoRequest("fix", GOAL, str(repository)), Config(repo=RepoConfig(suite_timeout=90))
        yield await open_workspace(
            index, find_project(index, repository, None, ()), request, str(python), config, ignore
        )


async def failing(workspace: Workspace, files: dict[str, bytes]) -> tuple[list[str], str]:
    """Return the failing tests and the first failure's text. They come from pytest itself, not from our gates."""
    options = ["-q", "--tb=short", "-rfE", "-p", "no:cacheprovider"]
    run = await workspace.runner.run("", [workspace.runner.toolchain.executable, "-m", "pytest", *options], files)
    lines = workspace.runner.relative(run.stdout).split("\n")
    failed = [line.split(" - ")[0].partition(" ")[2] for line in lines if line.startswith(("FAILED ", "ERROR "))]
    starts = [at for at, line in enumerate(lines) if line.startswith(("_ ", "__", "=="))]
    first = "\n".join(lines[starts[1] : starts[2]]) if len(starts) > 2 else ""
    return failed if run.exit_code in (0, 1) else ["the run broke"], first[-1500:]


async def seed(requirement: str, count: int, folder: Path, python: Path) -> list[Case]:
    repository, kept = fetch(requirement, folder), folder / f"{requirement}.json"
    if not kept.exists():
        found: list[dict[str, Any]] = []
        async with workspace_for(repository, python) as workspace:
            anyway, _ = await failing(workspace, {})
            assert not anyway, f"{requirement} fails its own tests: {anyway}"
            for bug in possible_bugs(repository, seed=1):
                if any((each["bug"]["path"], each["bug"]["line"]) == (bug.path, bug.line) for each in found):
                    continue
                failed, text = await failing(workspace, {bug.path: bug.seeded(workspace.index.text(bug.path)).encode()})
                if failed and text:
                    found.append({"bug": asdict(bug), "failure": text})
                if len(found) == count:
                    break
        kept.write_text(json.dumps(found))
    return [Case(repository, Bug(**each["bug"]), each["failure"]) for each in json.loads(kept.read_text())]


async def plain(case: Case, python: Path, url: str, model: str) -> dict[str, Any]:
    prompt = (
        f"This is {case.bug.path}:\n\n```python\n{case.seeded}```\n\nThis test fails:\n\n```\n{case.failure}\n```\n\n"
        "The bug is in one function of that file. Fix it. Reply with the corrected function in a code block."
    )
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], "temperature": 0}
    asked = json.dumps(body | {"max_tokens": PLAIN_TOKENS}).encode()
    request = urllib.request.Request(f"{url}/chat/completions", asked, {"Content-Type": "application/json"})
    with await asyncio.to_thread(urllib.request.urlopen, request) as response:
        answer = json.load(response)
    reply, source = answer["choices"][0]["message"]["content"], SourceFile(case.bug.path, case.seeded)
    # This is generous: the reply counts if it passes as a whole, or if its version of any one function does.
    places = [whole_file(source), *(each for each in places_in(source) if f"def {each.own_name}(" in reply)]
    blocks = code_blocks(reply, "", source)
    revisions = [Revision(source, each.edits) for place in places for each in splices(source, place, blocks)]
    texts = {revision.text(revision.omissions) for revision in revisions}
    async with workspace_for(case.repository, python) as workspace:
        outcomes = [await failing(workspace, {source.path: text.encode()}) for text in texts - {source.text}]
    is_fixed = any(not failed for failed, _ in outcomes)
    was_cut = answer["choices"][0]["finish_reason"] == "length"
    return {"fixed": is_fixed, "reply": reply, "was_cut": was_cut, "tokens": answer["usage"]["completion_tokens"]}


async def fix(case: Case, python: Path, url: str, model: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        clone, home = Path(folder, case.repository.name), Path(folder, "home")
        git(case.repository, "clone", "-q", ".", str(clone))
        (clone / case.bug.path).write_text(case.seeded, encoding="utf-8")
        git(clone, "commit", "-qa", "--amend", "--no-edit")
        home.mkdir()
        listed = f'[[models]]\nname = {json.dumps(model)}\nengine = "openai"\nurl = {json.dumps(url)}\ntier = "edge"'
        (home / "config.toml").write_text(f"[repo]\ntest_timeout = {_TEST_SECONDS}\n{listed}\n")
        command = [sys.executable, "-m", "edgecoder", "fix", GOAL, "--repo", str(clone), "--python", str(python)]
        env = os.environ | {"EDGECODER_HOME": str(home)}
        ran = await asyncio.to_thread(subprocess.run, [*command, "--json"], env=env, capture_output=True, text=True)
        assert ran.stdout, ran.stderr
        result = json.loads(ran.stdout)
        is_fixed = is_original = False
        if result["branch"]:
            mended = git(clone, "show", f"{result['branch']}:{case.bug.path}")
            original = (case.repository / case.bug.path).read_text(encoding="utf-8")
            is_original = ast.dump(ast.parse(mended)) == ast.dump(ast.parse(original))
            git(clone, "checkout", "-q", result["branch"])
            async with workspace_for(clone, python) as workspace:
                is_fixed = not (await failing(workspace, {}))[0]
    tokens = sum(tier["completion_tokens"] for tier in result["usage"].values())
    return {"fixed": is_fixed, "is_original": is_original, "tokens": tokens, "result": result}


def summary(cases: list[Case], found: dict[str, dict[str, Any]]) -> str:
    lines = []
    for way, entries in found.items():
        done = {case: entries[case.name] for case in cases if case.name in entries}
        figures = {key: sum(each.get(key, 0) for each in done.values()) for key in ("fixed", "tokens", "seconds")}
        lines.append(f"{way}: {len(done)} bugs, " + ", ".join(f"{key} {value:.0f}" for key, value in figures.items()))
        if way == "plain":
            lines.append(f"  replies cut off: {sum(each['was_cut'] for each in done.values())}")
            continue
        verified = [each for each in done.values() if each["result"]["verdict"] == "verified"]
        for top in (1, 3):
            hits = sum(_is_among(case.bug, each["result"]["places"][:top]) for case, each in done.items())
            lines.append(f"  the right function in the top {top}: {hits}")
        lines.append(f"  verified: {len(verified)}; the original code again: {sum(e['is_original'] for e in verified)}")
        lines.append(f"  verified, but the full suite fails: {sum(not each['fixed'] for each in verified)}")
    return "\n".join(lines)


def _is_among(bug: Bug, places: list[str]) -> bool:
    return any(place.startswith(f"{bug.path}:") and place.endswith(f" {bug.function}") for place in places)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible server")
    parser.add_argument("--model", required=True)
    parser.add_argument("--set", choices=SETS, default="report")
    parser.add_argument("--ways", nargs="*", choices=["plain", "fix"], default=["plain", "fix"])
    parser.add_argument("--parallel", type=int, default=1, help="bugs at once, for a server that batches")
    parser.add_argument("--first", type=int, help="only this many bugs")
    asked = parser.parse_args()
    folder = asked.folder.resolve()
    python = folder / "venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *TEST_PACKAGES], check=True)
    packages = [await seed(requirement, count, folder, python) for requirement, count in SETS[asked.set].items()]
    # The packages take turns, so that a part of a run is a fair sample.
    cases = [case for _, case in sorted((pair for each in packages for pair in enumerate(each)), key=lambda p: p[0])]
    kept = folder / "found" / asked.model.replace("/", "_")
    kept.mkdir(parents=True, exist_ok=True)
    turn = asyncio.Semaphore(asked.parallel)

    async def measured(way: str, case: Case) -> tuple[str, dict[str, Any]]:
        file = kept / f"{way}-{case.name.replace('/', '-')}.json"
        async with turn:
            if not file.exists():
                started = time.monotonic()
                entry = await {"plain": plain, "fix": fix}[way](case, python, asked.url, asked.model)
                file.write_text(json.dumps(entry | {"seconds": time.monotonic() - started}))
        entry = json.loads(file.read_text())
        print(way, case.name, case.bug.kind, "fixed" if entry["fixed"] else "-", file=sys.stderr, flush=True)
        return case.name, entry

    cases = cases[: asked.first]
    found = {way: dict(await asyncio.gather(*(measured(way, case) for case in cases))) for way in asked.ways}
    print(summary(cases, found))


if __name__ == "__main__":
    asyncio.run(main())
