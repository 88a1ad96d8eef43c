"""Enforces, by sampling, the limits that an unprivileged process cannot ask the kernel for."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from edgecoder.sandbox.base import Limits
from edgecoder.sandbox.process import Breach

INTERVAL = 0.02
_FAMILY_INTERVAL, _FAMILY_DISK_EVERY = 0.2, 10
_SMALLEST_ENTRY = 4096


async def watch(pid: int, scratch: Path, limits: Limits, depth: int = 0) -> Breach:
    """`depth` is how many wrapper processes stand between `pid` and the program."""
    deadline = time.monotonic() + limits.seconds
    program: psutil.Process | None = None
    while time.monotonic() < deadline:
        await asyncio.sleep(INTERVAL)
        with suppress(psutil.Error):
            program = program or _descendant(pid, depth)
            if program and (breach := await asyncio.to_thread(_breach, program, scratch, limits)):
                return breach
    return Breach.of_time(limits)


async def watch_family(pid: int, area: Path, limits: Limits) -> Breach:
    """Watch a program that may start others, in a folder that may be large."""
    deadline, looks = time.monotonic() + limits.seconds, 0
    while time.monotonic() < deadline:
        await asyncio.sleep(_FAMILY_INTERVAL)
        if breach := await asyncio.to_thread(_family_breach, pid, limits):
            return breach
        looks += 1
        if looks % _FAMILY_DISK_EVERY == 0 and await asyncio.to_thread(_holds_more, area, limits.disk_mb << 20, False):
            return Breach("error", f"filled more than {limits.disk_mb} MB of disk")
    return Breach.of_time(limits)


def _family_breach(pid: int, limits: Limits) -> Breach | None:
    family, memory = {pid}, 0
    with suppress(psutil.Error):
        family.update(child.pid for child in psutil.Process(pid).children(recursive=True))
    for other in psutil.pids():
        with suppress(psutil.Error, OSError):
            if other in family or os.getpgid(other) == pid:  # an orphan stays in the group
                family.add(other)
                memory += psutil.Process(other).memory_info().rss
    if len(family) > limits.tasks:
        return Breach("error", f"started more than {limits.tasks} processes")
    return Breach.of_memory(limits) if memory > limits.memory_mb << 20 else None


def _descendant(pid: int, depth: int) -> psutil.Process | None:
    process = psutil.Process(pid)
    line = [process, *(process.children(recursive=True) if depth else ())]
    return line[depth] if len(line) > depth else None


def _breach(program: psutil.Process, scratch: Path, limits: Limits) -> Breach | None:
    if program.memory_info().rss > limits.memory_mb << 20:
        return Breach.of_memory(limits)
    if program.num_threads() > limits.tasks:
        return Breach("error", f"started more than {limits.tasks} threads")
    disk = limits.disk_mb << 20
    if _holds_more(scratch, disk) or _bytes_written(program) > disk + limits.output_bytes:
        return Breach("error", f"wrote more than {limits.disk_mb} MB to disk")
    return None


def _bytes_written(program: psutil.Process) -> int:
    """Counts files that were deleted while open, which no listing shows. Linux only."""
    with suppress(psutil.AccessDenied, AttributeError):
        return program.io_counters().write_chars
    return 0


def _holds_more(folder: Path, limit: int, if_unreadable: bool = True) -> bool:
    waiting = [str(folder)]
    while waiting and limit >= 0:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    limit -= max(entry.stat(follow_symlinks=False).st_size, _SMALLEST_ENTRY)
                    if limit < 0:
                        break
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            if if_unreadable:  # it could hide anything, but projects do test such folders
                return True
    return limit < 0
