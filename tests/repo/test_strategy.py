"""A strategy other than the workflow, written against `strategies/base.py` alone, meets the same gates."""

import time

from edgecoder.core.config import Config
from edgecoder.core.events import ignore
from edgecoder.core.task import Options, Source
from edgecoder.repo import contest
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.service import RepoService
from edgecoder.repo.strategies.base import Draft, Proposal
from edgecoder.repo.workspace.outline import whole_file
from tests.repo.conftest import GOAL, REST, RIGHT, TESTS
from tests.repo.direct import NoModels


class WholeFiles:
    def __init__(self, task, files):
        self.task, self.files, self.failed_gates = task, files, []

    async def changes(self):
        base = self.task.base
        for path, text in self.files:
            draft = Draft(base.with_overlay({path: text.encode()}), text)
            author, place = Source("here", "scripted", "edge"), whole_file(base.source(path))
            judged = yield Proposal([draft], base, author, "generate", place, time.monotonic())
            self.failed_gates.append(judged.report.failed and judged.report.failed.name)


async def test_the_gates_judge_any_strategy_and_tell_it_what_they_found(repository, tmp_path, monkeypatch):
    repo, made = repository(), []
    files = [("calc.py", "def add(a, b):\n    return 0\n" + REST), ("calc.py", RIGHT + REST)]
    monkeypatch.setattr(
        contest, "choose_strategy", lambda job, task, _: made.append(WholeFiles(task, files)) or made[0]
    )
    order = RepoOrder("0" * 32, RepoRequest("fix", GOAL, str(repo.folder)), Options(python=str(repo.python)))
    result = await RepoService(Config(), NoModels(), tmp_path / "work").work(order, ignore)
    assert made[0].failed_gates == ["target tests", None]
    assert (result.verdict, result.solved_by.model) == ("verified", "scripted")
    assert repo.at(result.commit, "calc.py") == (RIGHT + REST).encode()
    assert repo.at(result.commit, "tests/test_calc.py") == TESTS.encode()
