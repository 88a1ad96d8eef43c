"""`jobs take` brings all of a change into the working tree, or none of it."""

import errno
import json
import os
import sys

import pytest

from edgecoder.core.errors import EdgeCoderError
from edgecoder.repo.workspace import deliver, take
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, Repository, fixer, run

OLD = b"# caf\xe9\nimport os\n\n\ndef add(a, b):\n    return a - b\n\n\ndef last():\n    return 0\n"
NEW = OLD.replace(b"a - b\n", b"a + b\n\n\ndef more():\n    return a - b\n")
CHANGE = {"a/new/deep.py": b"x = 1\n", "calc.py": NEW, "old/gone.py": None}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Repository(tmp_path / "project", {"calc.py": OLD, "old/gone.py": "y = 1\n"}, sys.executable)


async def committed(project, overlay=CHANGE):
    git = await open_repository(project.folder)
    before = Index(await take_snapshot(git, project.folder.parent / "private/snapshot"))
    return git, await deliver.commit(Change(before, before.with_overlay(overlay)), "Mend\n")


async def statuses(git, commit):
    return [file.status for file in await take.take_commit(git, commit)]


async def test_files_are_added_changed_and_deleted_and_only_once(project):
    job = await committed(project)
    assert await statuses(*job) == ["added", "modified", "deleted"]
    assert project.git("status", "--porcelain").split("\n") == [" M calc.py", " D old/gone.py", "?? a/", ""]
    assert (project.folder / "calc.py").read_bytes() == NEW
    assert not (project.folder / "old").exists()
    state = project.state()
    assert await statuses(*job) == ["unchanged"] * 3
    assert project.state() == state


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [(b"import os\n", b"import \xff\r\nimport os \n", "merged"), (b"\n", b"\r\n", "modified")],
)
async def test_later_edits_are_kept(project, old, new, status):
    job = await committed(project, {"calc.py": NEW})
    project.write({"calc.py": OLD.replace(old, new)})
    for expected in (status, "unchanged"):
        assert await statuses(*job) == [expected]
        assert (project.folder / "calc.py").read_bytes() == NEW.replace(old, new)


@pytest.mark.parametrize(
    "files",
    [
        {"calc.py": OLD.replace(b"a - b", b"a * b")},
        {"calc.py": OLD + b"\0"},
        {"old/gone.py": "y = 2\n"},
        {"a/new/deep.py": "mine\n"},
        {"a/new": "a file where a folder should be"},
        {"a/new/deep.py/inside": "a folder where a file should be"},
    ],
)
async def test_a_conflict_changes_nothing(project, files):
    job = await committed(project)
    project.write(files)
    state = project.state()
    assert (await statuses(*job)).count("conflict") == 1
    assert project.state() == state


async def test_nothing_is_written_through_a_link(project, tmp_path):
    job = await committed(project)
    (tmp_path / "elsewhere").mkdir()
    (project.folder / "a").symlink_to(tmp_path / "elsewhere")
    assert (await statuses(*job))[0] == "conflict"
    assert not list((tmp_path / "elsewhere").iterdir())


async def test_a_full_disk_leaves_every_file_as_it_was(project, monkeypatch):
    job, write = await committed(project, CHANGE | {"z.py": b"z = 1\n"}), take.replace_file

    def until_full(path, data):
        if path.name == "z.py":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, data)

    monkeypatch.setattr(take, "replace_file", until_full)
    with pytest.raises(EdgeCoderError, match=r"z\.py: No space"):
        await take.take_commit(*job)
    assert project.git("status", "--porcelain") == ""
    assert not (project.folder / "a").exists()


async def test_a_change_that_git_sees_as_empty_does_not_bring_the_users_last_commit(project):
    job = await committed(project, {"calc.py": OLD})
    project.write({"calc.py": b"rewritten\n"})
    assert await statuses(*job) == []


def test_a_job_with_no_change_is_refused(cluster, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT))
    ran = node.cli("jobs", "take", run(node, repo, "fix", "make test_double pass")["id"])
    assert (ran.returncode, ran.stdout, "nothing to take" in ran.stderr) == (2, "", True)


@pytest.mark.long
def test_the_command_works_from_a_subfolder_whatever_is_staged(cluster, repository):
    repo, node = repository(CALC | {"notes.txt": "one"}), cluster.add("laptop", small=fixer(RIGHT))
    id = run(node, repo, "fix", GOAL)["id"][:12]
    repo.write({"notes.txt": "staged", "calc.py": BUGGY.replace("-", "*") + REST})
    repo.git("add", "-A")
    state = repo.state()
    refused = node.cli("jobs", "take", id, "--json")
    assert (refused.returncode, json.loads(refused.stdout)["files"]) == (1, [{"path": "calc.py", "status": "conflict"}])
    assert repo.state() == state

    repo.write({"calc.py": BUGGY + REST})
    repo.folder = repo.folder.rename(repo.folder.with_name("moved"))
    lost = node.cli("jobs", "take", id)
    assert (lost.returncode, "--repo" in lost.stderr) == (2, True)
    with node.spawn("jobs", "take", id, cwd=repo.folder / "tests") as process:
        assert process.wait(60) == 0
    assert (repo.folder / "calc.py").read_text() == RIGHT + REST
    assert repo.git("status", "--porcelain") == "MM calc.py\nM  notes.txt\n"
