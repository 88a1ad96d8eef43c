"""Times the gate and a sandbox against plain Python. Both run the same fixed answer and checks, from this file."""

import asyncio
import subprocess
import time
import venv
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from edgecoder.core.config import SandboxConfig
from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import Verifier, open_verifier
from scripts.plumbing.turns import medians

_ROUNDS = 9
_PAUSE = 0.2  # stands for a model writing the next candidate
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
        yield from _compared([folder / "empty/bin/python", file], backend)


async def _time_verifier(verifier: Verifier, runs: int) -> float:
    await asyncio.sleep(_PAUSE)
    started = time.perf_counter()
    for _ in range(runs):
        assert (await verifier.judge(_ANSWER)).outcome == "passed"
    seconds = time.perf_counter() - started
    await asyncio.sleep(_PAUSE)  # so that starting the next sandbox does not count against plain Python
    return seconds / runs


def _time_plain_python(command: list[Path], runs: int) -> float:
    time.sleep(_PAUSE)
    started = time.perf_counter()
    for _ in range(runs):
        subprocess.run(command, check=True)
    return (time.perf_counter() - started) / runs


def _compared(command: list[Path], backend: str) -> Iterator[str]:
    sandboxes = Sandboxes(SandboxConfig.model_validate({"backend": backend}), starts_ahead=True)
    with asyncio.Runner() as runner, ExitStack() as stack:
        stack.callback(runner.run, sandboxes.aclose())
        verifier = runner.run(
            open_verifier(parse_task(Task("Write merge(spans)", "python", _CHECKS)), sandboxes, None, ignore)
        )
        if verifier.cannot_run:
            yield f"{backend}: {verifier.cannot_run}"
            return

        def time_verifier(runs: int) -> float:
            return runner.run(_time_verifier(verifier, runs))

        for name, runs in {f"after a pause of {_PAUSE} s": 1, "each of 8 in a row": 8}.items():
            bare, ours = medians([partial(_time_plain_python, command, runs), partial(time_verifier, runs)], _ROUNDS)
            yield f"{backend}, {name}: {1000 * ours:.1f} ms against {1000 * bare:.1f} ms, {ours / bare:.2f} times"
