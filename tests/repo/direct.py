"""Jobs with no daemon and no model. The strategy lays whole files over the copy, as an agent with a shell could."""

import asyncio
import time
from unittest.mock import patch

import pytest

from edgecoder.core.config import Config, SandboxConfig
from edgecoder.core.events import ignore
from edgecoder.core.task import Options, Source
from edgecoder.models.pool import NobodyCan
from edgecoder.repo import fix as fixing
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.service import RepoService
from edgecoder.repo.strategies.base import Draft, Proposal
from edgecoder.repo.workspace.outline import Place
from tests.repo.conftest import GOAL


class NoModels:
    async def prepare(self, model, emit):
        return []

    async def offers(self, need):
        return []

    def stream(self, needs, request):
        raise NobodyCan("There is none.")


class AnyFiles:
    def __init__(self, task, files):
        self.task, self.files = task, files

    async def changes(self):
        overlay = {path: text.encode() if isinstance(text, str) else text for path, text in self.files.items()}
        place, author = Place(next(iter(overlay)), "", "file", 1, 1), Source("here", "scripted", "edge")
        draft = Draft(self.task.base.with_overlay(overlay), "")
        yield Proposal([draft], self.task.base, author, "generate", place, time.monotonic())


def work(repo, command, text, python=None, backend="auto", emit=ignore, settings=None, **request):
    order = RepoOrder(
        "0" * 32, RepoRequest(command, text, str(repo.folder), **request), Options(python=str(python or repo.python))
    )
    config = Config(sandbox=SandboxConfig(backend=backend), repo=settings or {})
    service = RepoService(config, NoModels(), repo.folder.parent / "work")
    return asyncio.run(service.work(order, emit))


def fix(repo, files, goal=GOAL, **more):
    with patch("edgecoder.repo.contest.choose_strategy", lambda job, task, _: AnyFiles(task, files)):
        return work(repo, "fix", goal, **more)


def baseline(repo, **more):
    """Return the first run of the project's tests."""
    runs = []

    def stop(run, *_):
        runs.append(run)
        return "That is all."

    with patch.object(fixing, "why_untrusted", stop):
        work(repo, "fix", GOAL, **more)
    return runs[0]


def review(repo, files, **more):
    repo.write(files)
    return work(repo, "review", "", **more)


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def gate(result, name):
    return next(each for each in result.gates if each.name == name)


def notes(result):
    return "\n".join(result.notes)
