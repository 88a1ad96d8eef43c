"""What the backends that use the host's own interpreter have in common."""

import marshal
import math
import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from edgecoder.sandbox import watchdog
from edgecoder.sandbox.base import Input, Limits, Run, Runtime
from edgecoder.sandbox.process import supervise

SAMPLED = f"are sampled every {watchdog.INTERVAL * 1000:.0f} ms, so a program can overshoot them briefly"

_BOOT = "import sys; sys.path.append(sys.argv[1]); from edgecoder.sandbox.launcher.main import main; main()"


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    scratch: Path
    confine: Literal["landlock", "bubblewrap", "seatbelt"]
    readable: tuple[str, ...] = ()
    wrappers: int = 0


async def launch(backend: str, plan: Launch, runtime: Runtime, stdin: Input, limits: Limits) -> Run:
    command = launcher_command(plan, limits, limits.memory_mb + runtime.reserve_mb)
    watch = partial(watchdog.watch, scratch=plan.scratch, limits=limits, depth=plan.wrappers)
    return await supervise(backend, command, stdin, limits, watch, env={})


def launcher_command(
    plan: Launch, limits: Limits, data_mb: int | None, project_folder: Path | None = None
) -> list[str]:
    rlimits = {
        "RLIMIT_CORE": 0,
        "RLIMIT_NOFILE": 4096 if project_folder else 256,
        "RLIMIT_FSIZE": limits.disk_mb << 20,
        # A backstop for when we are killed; the watchdog keeps the real limit.
        "RLIMIT_CPU": math.ceil(limits.seconds) * (os.cpu_count() or 1) + 1,
    }
    if sys.platform == "linux" and data_mb:
        rlimits["RLIMIT_DATA"] = data_mb << 20
    orders = {
        "command": plan.command,
        "env": plan.env,
        "folder": str(project_folder or plan.scratch),
        "confine": plan.confine,
        "readable": [*plan.readable, "/dev/urandom"],
        "writable": [str(plan.scratch), "/dev/null"],
        "rlimits": rlimits,
        "parent": os.getpid(),
        "is_project": project_folder is not None,
    }
    return [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parents[2]), marshal.dumps(orders).hex()]
