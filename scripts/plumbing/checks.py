"""The gate and a sandbox, against plain Python on the same answer and checks. The answer is this file's own."""

import asyncio
import subprocess
import venv
from collections.abc import Iterator
from pathlib import Path

from edgecoder.config import SandboxConfig
from edgecoder.events import ignore
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.brief import read_brief
from edgecoder.solver.judge import open_judge
from edgecoder.task import Task
from scripts.plumbing.turns import medians, timed

_ROUNDS = 31
_PAUSES = {"0.3 s apart": 0.3, "back to back": 0.0}  # a model takes at least that long over the next candidate
_ANSWER = """
def merge(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
"""
_CHECKS = (
    "assert merge([]) == []",
    "assert merge([(1, 3), (2, 6)]) == [(1, 6)]",
    "assert merge([(5, 6), (1, 2)]) == [(1, 2), (5, 6)]",
    "assert merge([(1, 9), (2, 3), (9, 10)]) == [(1, 10)]",
)


def checks(folder: Path) -> Iterator[str]:
    file = folder / "file.py"
    file.write_text("\n".join([_ANSWER, *_CHECKS]))
    venv.create(folder / "empty", symlinks=True)  # installed packages can slow Python's start, and flatter us
    for backend in ("bubblewrap", "native"):
        yield from _compared(folder / "empty/bin/python", file, backend)


def _compared(python: Path, file: Path, backend: str) -> Iterator[str]:
    with asyncio.Runner() as runner:
        sandboxes = Sandboxes(SandboxConfig.model_validate({"backend": backend}))
        brief = read_brief(Task("Write merge(spans)", "python", list(_CHECKS)))
        judge = runner.run(open_judge(brief, sandboxes, None, ignore))
        if judge.cannot_run:
            yield f"{backend}: {judge.cannot_run}"
            return

        def plain() -> None:
            subprocess.run([python, file], check=True)

        def judged() -> None:
            assert runner.run(judge.judge(_ANSWER)).outcome == "passed"

        for name, pause in _PAUSES.items():
            bare, ours = medians([timed(plain, pause), timed(judged, pause)], _ROUNDS)
            yield f"{backend}, {name}: {1000 * ours:.1f} ms against {1000 * bare:.1f} ms, {ours / bare:.2f} times"
