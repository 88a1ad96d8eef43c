"""Turns what was typed as `--repo` into a folder, by cloning it if it is a URL."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from edgecoder.cli.common import escape_controls
from edgecoder.repo.request import RepoRequest


def show_git(line: str) -> None:
    """A server's words must not drive the terminal. Only a line of progress may be written over."""
    is_progress = line.endswith("\r") and sys.stderr.isatty()
    print(escape_controls(line.rstrip("\r\n")), end="\r" if is_progress else "\n", file=sys.stderr, flush=True)


@contextmanager
def in_folder(request: RepoRequest, typed: str | None) -> Iterator[RepoRequest]:
    """Yield the request with its folder, and with absolute paths. With None, it keeps the folder that it has."""
    from edgecoder.core.config import home
    from edgecoder.repo.remote.clones import CLONES, Clones, held, is_clone_of
    from edgecoder.repo.remote.url import url_in

    url = url_in(typed) if typed else None
    if url and not (request.chain and is_clone_of(Path(request.folder), url)):  # that one has the earlier branch
        with Clones(home() / CLONES, url, _has_job, show_git, sys.stderr.isatty()).latest() as clone:
            yield replace(request, folder=str(clone)).anchored()
        return
    request = replace(request, folder=request.folder if url or typed is None else typed).anchored()
    with held(Path(request.folder)):
        yield request


def _has_job(clone: Path) -> bool:
    from edgecoder.core.config import home
    from edgecoder.jobs.job import ON_A_REPOSITORY, UNENDED
    from edgecoder.jobs.ledger import reading
    from edgecoder.jobs.views import folder_of

    with reading(home()) as tx:
        jobs = tx.jobs(f"parent = '' AND status IN {UNENDED} AND kind IN {ON_A_REPOSITORY}")
        return any(Path(folder_of(tx, job) or "").is_relative_to(clone) for job in jobs)


def clone_for(job_id: str) -> Path | None:
    """Return the folder that a job ran on, if that is a clone of ours."""
    from edgecoder.core.config import home
    from edgecoder.core.errors import EdgeCoderError
    from edgecoder.jobs.ledger import reading
    from edgecoder.jobs.views import folder_of
    from edgecoder.repo.remote.clones import CLONES, is_clone

    if not (home() / CLONES).is_dir():
        return None
    try:
        with reading(home()) as tx:
            folder = folder_of(tx, tx.find(job_id))
    except EdgeCoderError:  # a result is worth showing even if the ledger cannot be read
        return None
    return Path(folder) if folder and is_clone(Path(folder)) else None
