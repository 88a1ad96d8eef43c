"""`fix --continue`. The models are scripted; git, the sandbox and the tests are real."""

import json
import os
import subprocess
import sys

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.task import Budget
from edgecoder.repo.earlier import starting_point, to_keep
from edgecoder.repo.request import Chain, ChainLink, Unfinished
from edgecoder.repo.workspace import deliver, take
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.git import open_repository
from tests.repo.agent_rig import DONE, MEND, ToolModel, edit
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, TESTS, Repository, fixer, run
from tests.repo.test_agent_mesh import box_with

LINES = "".join(f"line {number}\n" for number in range(30))
FIRST = LINES.replace("line 2\n", "first\n").replace("line 12\n", "undone later\n")
SECOND = LINES.replace("line 2\n", "first, and then second\n")
TWO_BUGS = CALC | {"calc.py": BUGGY + REST.replace("* 2", "* 3")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Repository(tmp_path / "project", {"a.txt": LINES, "old.txt": "old\n"}, sys.executable)


async def start(project, chain):
    folder = project.folder.parent / f"private-{len(list(project.folder.parent.iterdir()))}/snapshot"
    return await starting_point(await open_repository(project.folder), folder, chain, lambda note: None)


async def job(project, chain, files):
    """Commit as a job would. Return the chain that goes on from it, and its `take` command."""
    earlier = await start(project, chain)
    index, links = earlier.done.after, chain.links if chain else ()
    change = Change(index, index.with_overlay({path: text and text.encode() for path, text in files.items()}))
    commit, branch = await deliver.commit(change, "Change\n"), f"edgecoder/{len(links)}"
    await deliver.make_branch(index.snapshot.git, branch, commit)
    command = await deliver.take_command(change, commit, earlier.base)
    return Chain("id", (*links, ChainLink("goal", "", branch, commit)), earlier.base), command


def after(result, chain=None):
    links = (*(chain.links if chain else ()), ChainLink(GOAL, result.summary, result.branch, result.commit))
    return Chain(result.id, links, result.base)


@pytest.mark.parametrize("by_git", [False, True], ids=["jobs take", "the take command"])
@pytest.mark.parametrize("is_taken", [False, True], ids=["not taken", "taken"])
async def test_the_whole_chain_is_taken_and_the_users_edits_stay(project, is_taken, by_git):
    project.write({"draft.txt": "uncommitted\n"})
    one, take_one = await job(project, None, {"a.txt": FIRST, "old.txt": None, "for a while.txt": "x\n"})
    if is_taken:
        subprocess.run(take_one, shell=True, check=True)
    mine = project.folder / "a.txt"
    mine.write_text(mine.read_text().replace("line 25\n", "mine\n"))
    two, take_two = await job(project, one, {"a.txt": SECOND, "for a while.txt": None, "new.txt": "new\n"})
    commit = two.links[-1].commit
    assert project.git("rev-parse", f"{commit}^").strip() == one.links[0].commit
    if by_git:
        subprocess.run(take_two, shell=True, check=True)
    else:
        await take.take_commit(await open_repository(project.folder), commit, two.base)
    assert mine.read_text() == SECOND.replace("line 25\n", "mine\n")
    assert sorted(path.name for path in project.folder.glob("*.txt")) == ["a.txt", "draft.txt", "new.txt"]
    again = await take.take_commit(await open_repository(project.folder), commit, two.base)
    assert {file.status for file in again} == {"unchanged"}


async def test_a_conflict_with_the_first_job_does_not_bring_the_second_alone(project):
    one, _ = await job(project, None, {"a.txt": FIRST})
    two, command = await job(project, one, {"a.txt": FIRST.replace("line 25\n", "second\n")})
    project.write({"a.txt": LINES.replace("line 2\n", "mine\n")})
    state = project.state()
    files = await take.take_commit(await open_repository(project.folder), two.links[-1].commit, two.base)
    assert [file.status for file in files] == ["conflict"]
    assert subprocess.run(command, shell=True, capture_output=True, check=False).returncode
    assert project.state() == state


async def test_it_starts_from_the_tip_whatever_the_working_tree_holds(project, tmp_path):
    one, _ = await job(project, None, {"a.txt": FIRST, "deep/new.txt": "new\n"})
    project.git("checkout", "-q", "edgecoder/0")
    project.write({"by hand.txt": "mine\n"})
    project.commit("By hand")
    project.git("checkout", "-q", "main")
    project.write({"later.txt": "committed later\n", "old.txt": "changed later\n"})
    project.commit("Later")
    project.write({"untracked.txt": "x", "../outside/new.txt": "not ours"})
    (project.folder / "deep").symlink_to(tmp_path / "outside")
    earlier, state = await start(project, one), project.state()
    index = earlier.done.after
    held = {"a.txt": FIRST, "by hand.txt": "mine\n", "deep/new.txt": "new\n", "old.txt": "old\n"}
    assert {path: index.text(path) for path in index.paths} == held
    assert index.snapshot.head == project.git("rev-parse", "edgecoder/0").strip()
    assert [file.path for file in earlier.done.files] == ["a.txt", "deep/new.txt"]
    assert (tmp_path / "outside/new.txt").read_text() == "not ours" and project.state() == state
    project.git("branch", "-qD", "edgecoder/0")
    assert (await start(project, one)).done.after.snapshot.head == one.links[0].commit


async def test_a_failed_change_is_merged_with_later_edits_or_refused(project):
    index = (await start(project, None)).done.after
    kept = to_keep(Change(index, index.with_overlay({"a.txt": FIRST.encode(), "old.txt": None})))
    chain = Chain("id", unfinished=Unfinished(kept.edits, (), ""))
    project.write({"a.txt": LINES + "mine\n"})
    assert (await start(project, chain)).kept.overlay == {"a.txt": f"{FIRST}mine\n".encode(), "old.txt": None}
    project.write({"a.txt": LINES.replace("line 2\n", "mine\n")})
    with pytest.raises(InputError, match=r"a\.txt has been edited since"):
        await start(project, chain)


@pytest.mark.long
def test_a_failed_job_and_then_a_good_one_are_continued_and_taken_whole(cluster, repository, request):
    repo = repository(TWO_BUGS)
    replies = [[edit("calc.py", "a - b", "a * b")], "Multiplied.", [edit("calc.py", "a * b", "a + b")], "Mended add."]
    node = box_with(cluster, request, *replies, [edit("calc.py", "* 3", "* 2")], DONE)
    options = ["--repo", str(repo.folder), "--python", repo.python, "--test-cmd", "pytest -q", "--agent", "builtin"]
    failed = node.cli("fix", GOAL, *options, "--max-steps", "2")
    assert (failed.returncode, repo.branches) == (1, [])
    id = failed.stderr.split("edgecoder fix --continue ")[1].split()[0]

    one = json.loads(node.cli("fix", "--continue", id, "use a sum", "--max-steps", "9", "--json").stdout)
    assert (one["verdict"], one["follows"][:12], one["base"]) == ("verified", id, None)
    for told in (f"{GOAL}\nuse a sum", "target tests: ", "assert 6 == 5", "Multiplied.", "2\t    return a * b"):
        assert told in node.model.generations[2].prompt

    seen = len(node.model.generations)
    two = json.loads(node.cli("fix", "--continue", one["id"], "also make test_double pass", "--json").stdout)
    assert (two["verdict"], two["follows"]) == ("verified", one["id"])
    assert repo.git("rev-parse", f"{two['branch']}^").strip() == one["commit"]
    for told in ("use a sum", "Mended add.", "+    return a + b", "The tests run with: pytest -q"):
        assert told in node.model.generations[seen].prompt
    assert node.cli("jobs", "take", two["id"]).returncode == 0
    assert (repo.folder / "calc.py").read_text() == RIGHT + REST
    assert node.cli("fix", "--continue", two["id"]).returncode == 2


@pytest.mark.long
def test_the_workflow_builds_on_a_failed_change_that_mends_a_part(cluster, repository):
    repo, node = repository(TWO_BUGS), cluster.add("laptop", small=fixer(RIGHT, REST))
    failed = run(node, repo, "fix", "make test_add and test_double pass", "--max-steps", "2")
    assert (failed["verdict"], failed["follows"]) == ("failed", None)
    result = run(node, repo, "fix", "--continue", failed["id"])
    assert repo.at(result["branch"], "calc.py") == (RIGHT + REST).encode()


@pytest.mark.long
def test_a_further_question_knows_the_earlier_one_and_its_answer(cluster, repository):
    node = cluster.add("laptop", small=lambda prompt: json.dumps({"answer": "It subtracts.", "sources": ["calc.py:2"]}))
    first = run(node, repository(), "ask", "What does add do?")
    second = json.loads(node.cli("ask", "--continue", first["id"], "Why?", "--json").stdout)
    assert (first["follows"], second["follows"]) == (None, first["id"])
    for told in ("What does add do?", "It subtracts.", "return a - b", "Question: Why?"):
        assert told in node.model.generations[-1].prompt


@pytest.mark.long
async def test_only_the_users_own_tests_verify_a_later_job(repository):
    repo = repository(TWO_BUGS)
    added = edit(
        "tests/test_calc.py", "def test_double", "def test_zero():\n    assert add(0, 1) == 1\n\n\ndef test_double"
    )
    chain = after(await ToolModel([MEND, added]).fix(repo, GOAL))
    by_the_model = await ToolModel().fix(repo, "make test_zero pass", chain=chain)
    assert (by_the_model.verdict, "no proof" in by_the_model.notes[-1]) == ("ran", True)
    own = await ToolModel([edit("calc.py", "* 3", "* 2")]).fix(repo, "make test_double pass", chain=chain)
    assert own.verdict == "verified"


@pytest.mark.long
async def test_a_test_that_an_earlier_job_edited_proves_nothing(repository):
    repo = repository(TWO_BUGS)
    chain, _ = await job(repo, None, {"tests/test_calc.py": TESTS.replace("== 8", "== 12").replace("== 5", "== 6")})
    model = ToolModel([edit("calc.py", "a - b", "a * b")])
    result = await model.fix(repo, GOAL, Budget(steps=3), chain=chain)
    assert (result.verdict, result.checks.total) == ("ran", 0)
    assert any("tests/test_calc.py in an earlier job" in note for note in result.notes)
