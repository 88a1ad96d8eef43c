import json

import pytest

from edgecoder.core.chat import Delta, Done
from edgecoder.core.config import Config
from edgecoder.core.errors import MissingError
from edgecoder.core.task import Budget, Options, Source
from edgecoder.models.engines.base import EngineError
from edgecoder.models.offer import Offer
from edgecoder.models.pool import Placement
from edgecoder.repo.ask.citations import read_answer
from edgecoder.repo.ask.excerpts import excerpts_of, leads_for
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import Chain, ChainLink, RepoRequest
from edgecoder.repo.service import RepoService
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from tests.repo.agent_rig import ToolModel, reading, write
from tests.repo.conftest import CALC

FILES = CALC | {"deep/rates.py": "def levy(n):\n    return n * 0.2\n"}
READ = ("read_file", {"path": "deep/rates.py"})
RIGHT = "A fifth, in deep/rates.py:2."


class Reader(ToolModel):
    """`plainly` is its reply when it is offered no tools."""

    plainly = json.dumps({"answer": "From the excerpts.", "sources": ["calc.py:1"]})
    breaks_with_tools = False

    async def stream(self, needs, request):
        if request.tools and self.breaks_with_tools:
            raise EngineError("It broke.")
        if request.tools:
            async for event in super().stream(needs, request):
                yield event
        else:
            self.requests.append(request)
            yield Placement(Source("box", self.offer.name, self.offer.tier), "box", True, "scripted")
            yield Delta(self.plainly)
            yield Done(1, 1)

    async def ask(self, repo, question, steps=None, **more):
        request = RepoRequest("ask", question, str(repo.folder), **more)
        order = RepoOrder("0" * 32, request, Options(budget=Budget(steps)))
        return await RepoService(Config(), self, repo.folder.parent / "work").work(order, self.events.append)

    @property
    def last_prompt(self):
        return "\n".join(message.content for message in self.requests[-1].messages)


def cited(answer):
    return [f"{each.path}:{each.line}" for each in answer.citations]


async def test_it_searches_and_reads_when_no_word_matches_and_changes_nothing(repository):
    repo = repository(FILES)
    before = repo.state()
    model = Reader([("search", {"pattern": r"0\.\d"})], [READ, write("calc.py", "")], RIGHT)
    answer = await model.ask(repo, "How high is the tax?")
    assert (answer.answer, cited(answer), answer.notes) == (RIGHT, ["deep/rates.py:2"], [])
    assert answer.solved_by.model == "coder-30b"
    for told in (
        "files are: calc.py, deep/rates.py",
        "deep/rates.py:2:",
        "def levy",
        "There is no tool called write_file",
    ):
        assert told in model.last_prompt
    assert repo.state() == before


async def test_a_false_citation_is_sent_back_once(repository):
    repo, model = repository(FILES), Reader("In deep/rates.py:40.", [READ], RIGHT)
    answer = await model.ask(repo, "How high is the levy?")
    assert (answer.answer, answer.notes) == (RIGHT, [])
    assert "do not exist: deep/rates.py:40" in model.last_prompt
    answer = await Reader("In calc.py:1 and ghost.py:1.", "I cannot say.").ask(repo, "How high is the levy?")
    assert (answer.answer, "ghost.py:1" in answer.notes[0]) == ("In calc.py:1 and [no such line].", True)


async def test_a_model_that_keeps_reading_answers_within_the_budget(repository):
    model = Reader(*([("read_file", {"path": "calc.py", "start": line})] for line in range(1, 20)))
    model.plainly = RIGHT
    answer = await model.ask(repository(FILES), "How high is the levy?", steps=4)
    assert (cited(answer), len(model.requests) <= 4) == (["deep/rates.py:2"], True)


@pytest.mark.parametrize("cause", ["no tools", "small", "it breaks", "no sandbox"])
async def test_excerpts_serve_when_the_loop_cannot(repository, monkeypatch, cause):
    async def no_sandbox(backend):
        raise MissingError("There is none.")

    model = Reader()
    model.breaks_with_tools = cause == "it breaks"
    if cause == "no tools":
        model.offer = Offer("coder-7b", "coordinator", 32768)
    elif cause == "small":
        model.offer = Offer("coder-1b", "edge", 32768, abilities=("chat", "tools"))
    elif cause == "no sandbox":
        monkeypatch.setattr("edgecoder.repo.workspace.workspace.open_project_sandbox", no_sandbox)
    answer = await model.ask(repository(FILES), "What does add do?")
    assert (answer.answer, bool(answer.notes)) == ("From the excerpts.", cause in ("it breaks", "no sandbox"))
    assert "1: def add(a, b):" in model.last_prompt


async def test_a_further_question_starts_from_what_the_last_answer_cited(repository):
    chain, model = Chain("1" * 32, (ChainLink("How high is the tax?", RIGHT, None, None, True),)), Reader(RIGHT)
    answer = await model.ask(repository(FILES), "Why?", chain=chain)
    assert answer.follows == chain.follows
    for told in ("How high is the tax?", RIGHT, "2:     return n * 0.2", "Question: Why?"):
        assert told in model.last_prompt


async def test_a_goal_that_proves_to_be_a_question_is_looked_up(repository):
    model = ToolModel([("search", {"pattern": "levy"})], RIGHT, goal=reading("question"))
    answer = await model.fix(repository(FILES), "curious about the levy rate")
    assert cited(answer) == ["deep/rates.py:2"]


DEFINITIONS = {
    "settle": ("a.go", "package a\n\n", "func (c *Cart) settle(n int) {"),
    "Basket": ("a.rs", "// Basket\n", "pub struct Basket {"),
    "weigh": ("A.java", "class A {\n  int x = weigh(1);\n", "  private static List<Item> weigh(int n) throws Oops {"),
    "tally": ("a.c", "int x = tally(1);\n", "static int *tally(const char *text)"),
    "MOST": ("a.h", "", "#define MOST 3"),
    "greet": ("a.rb", "# greet\n", "  def self.greet"),
    "ceiling": ("b.py", "class B:\n", "    ceiling = 3"),
    "inner": ("c.py", "def outer():\n" + "    x = 1\n" * 300, "    def inner():"),
    "test_odd": ("tests/test_d.py", "", "def test_odd():"),
    "pool_size": ("deploy.yaml", "db:\n", "  pool_size: 4"),
    "retries": ("retry.yml", "", "retries: 5"),
    "invoices": ("schema.sql", "-- invoices\n", "CREATE TABLE IF NOT EXISTS invoices ("),
    "Zone.total": ("z.py", "def total():\n    pass\nclass Zone:\n" + "    x = 1\n" * 80, "    def total(self):"),
    "find": ("e.py", "", "def find():"),
}


async def test_a_defined_name_is_shown_however_little_room_and_whatever_else_matches(repository, tmp_path):
    noise = "".join(f"def wrong_colour_{n}():\n    return 'the wrong colour {'x' * 200}'\n" for n in range(40))
    files = {path: f"{before}{line}\n" for path, before, line in DEFINITIONS.values()}
    repo = repository(files | {"noise.py": noise, "long.js": f"const wide = [{'1, ' * 200}];\n"})
    index = Index(await take_snapshot(await open_repository(repo.folder), tmp_path / "copy"))
    for name, (path, before, line) in DEFINITIONS.items():
        asked = f"Why does {'`find`' if name == 'find' else name} give the wrong colour in noise.py?"
        excerpts = excerpts_of(leads_for(asked, index), index, 600)
        assert f"{path}:{before.count(chr(10)) + 1}" in excerpts.labels, name
        assert line in excerpts.text
    assert "long.js:1" in excerpts_of(leads_for("What is wide?", index), index, 600).labels


async def test_a_citation_is_matched_with_the_paths_that_the_repository_has(repository, tmp_path):
    paths = ["my app/calc.py", "user docs/guide.md", "docs/guide.md", "app/[id]/page.tsx", "Makefile"]
    repo = repository(dict.fromkeys(paths, "one\ntwo\n"))
    index = Index(await take_snapshot(await open_repository(repo.folder), tmp_path / "copy"))
    for path in paths:
        prose = f'It returns {{"answer": 42}} from localhost:8080 (see {path}:2).'
        for reply in (prose, f"`{path}` line 2", json.dumps({"answer": "So.", "sources": [f"{path}:2-3"]})):
            text, citations, wrong = read_answer(reply, index)
            assert (text in (reply, "So."), [(each.path, each.line) for each in citations]) == (True, [(path, 2)])
            assert not wrong
    false = "See `Makefile` line 9, or my app/calc.py:9."
    assert read_answer(false, index)[0] == "See `[no such line]`, or [no such line]."


async def test_excerpts_for_a_peer_come_with_the_files_by_which_a_secret_is_known(repository):
    settings, model = 'DB_PASSWORD = "correcthorse"\n', Reader()
    model.offer = Offer("coder-7b", "coordinator", 32768)
    await model.ask(repository(FILES | {"settings.py": settings}), "What does levy do?")
    assert settings in model.requests[0].context


async def test_the_readme_is_shown_when_only_a_stray_word_matches(repository, tmp_path):
    repo = repository({"README.md": "# Calc\n\nAdds numbers.\n", "LICENSE": "Use this software for any purpose.\n"})
    index = Index(await take_snapshot(await open_repository(repo.folder), tmp_path / "copy"))
    assert "README.md:3" in excerpts_of(leads_for("What is the purpose of this software?", index), index, 2000).labels
