"""Runs `fix` in process, with a scripted model that calls tools."""

import json

from edgecoder.api.job_endpoint import serve_job
from edgecoder.core.chat import Delta, Done, ToolCall
from edgecoder.core.config import Config
from edgecoder.core.task import Options, Source
from edgecoder.models.offer import Offer
from edgecoder.models.pool import NothingFits, Placement
from edgecoder.models.tokens import likely_tokens
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.service import RepoService
from tests.repo.conftest import APPROVAL

DONE = "It is done."
MEND = ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"})


def edit(path, old, new):
    return "edit_file", {"path": path, "old": old, "new": new}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def shell(command):
    return "run", {"command": command}


def reading(kind, edits_tests=False, failing=(), names=(), question=""):
    said = {"kind": kind, "edits_tests": edits_tests, "failing": list(failing), "names": list(names)}
    return json.dumps(said | {"question": question})


class ToolModel:
    """Each reply is text, or a list of calls. When they run out, it says that it is done."""

    def __init__(self, *replies, goal="", review=APPROVAL, context=32768, real_window=None):
        self.replies, self.goal = list(replies), goal
        self.reviews = [review] if isinstance(review, str) else list(review)  # the last one is repeated
        self.offer = Offer("coder-30b", "coordinator", context, abilities=("chat", "tools"))
        self.real_window = real_window or context
        self.requests, self.events = [], []

    async def prepare(self, model, emit):
        return []

    async def offers(self, need):
        return [] if need.tier == "edge" else [self.offer]

    async def stream(self, needs, request):
        if likely_tokens(request) > self.real_window:
            raise NothingFits("It does not fit.")
        yield Placement(Source("box", self.offer.name, "coordinator"), "box/coder", True, "scripted")
        if request.tools:
            self.requests.append(request)
            reply = self.replies.pop(0) if self.replies else DONE
        elif "kind" in request.schema["properties"]:
            reply = self.goal
        else:
            reply = self.reviews.pop(0) if self.reviews[1:] else self.reviews[0]
        for piece in [Delta(reply)] if isinstance(reply, str) else [ToolCall(*call) for call in reply]:
            yield piece
        yield Done(likely_tokens(request), 10)

    @property
    def results(self):
        return [text for event in self.events if event.kind == "stepped" for text in event.results]

    @property
    def refusals(self):
        return [event.told for event in self.events if event.kind == "stepped" and event.told]

    async def fix(self, repo, goal, budget=None, past=(), folder="", config=None, **more):
        request = RepoRequest("fix", goal, str(repo.folder / folder), **{"may_widen": True} | more).anchored()
        options = Options(python=repo.python, **({"budget": budget} if budget else {}))
        service = RepoService(config or Config(), self, repo.folder.parent / "work", serve_job)
        return await service.work(RepoOrder("0" * 32, request, options, past=past), self.events.append)


def gate(result, name):
    return next(each for each in result.gates if each.name == name)
