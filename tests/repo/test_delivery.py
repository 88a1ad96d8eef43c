"""Under any git settings, the commit holds only the edit, and both `jobs take` and the Result's git command take it."""

import os
import subprocess
import sys

import pytest

from edgecoder.repo.workspace import deliver
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.editing.revision import rewrite
from edgecoder.repo.workspace.git import GitError, open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from edgecoder.repo.workspace.take import take_commit
from tests.repo.conftest import Repository

PATH = "src/my résumé.py"
LF = b"# $Id$\nimport os  \n\n\ndef add(a, b):\n\treturn a - b \n"
CRLF = LF.replace(b"\n", b"\r\n")
MIXED = LF.replace(b"\n", b"\r\n", 2)
LATIN = b"# coding: latin-1\n# caf\xe9\n" + LF
SHOWING = {"diff.noprefix": "true", "diff.external": "false", "color.ui": "always", "diff.context": "0"}
SIGNING = {"commit.gpgsign": "true", "gpg.program": "false", "i18n.commitEncoding": "latin-1"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    files = {PATH: LF, "docs/notes.txt": "one\n", "far/away.txt": "far\n"}
    return Repository(tmp_path / "it's a $project", files, sys.executable, commit=False)


def configure(project, settings, attributes=""):
    for key, value in settings.items():
        project.git("config", key, value)
    project.write({".git/info/attributes": attributes})


async def delivered(project, more=None):
    git = await open_repository(project.folder)
    before = Index(await take_snapshot(git, project.folder.parent / "private/snapshot"))
    texts = {PATH: before.text(PATH).replace("a - b", "a + b"), **(more or {})}
    change = Change(before, before.with_overlay({p: rewrite(before, p, text).data() for p, text in texts.items()}))
    commit = await deliver.commit(change, "Mend the café\n")
    return commit, await deliver.take_command(change, commit)


async def check_delivery(project):
    file, state = project.folder / PATH, project.state()
    was, mode = file.read_bytes(), file.stat().st_mode
    commit, take = await delivered(project)
    assert project.state() == state
    assert project.at(commit, PATH) == project.at(f"{commit}^", PATH).replace(b"a - b", b"a + b")
    (entry,) = project.git("diff-tree", "-r", "--no-commit-id", commit).splitlines()
    assert entry[1:7] == entry[8:14]  # its mode
    assert project.git("cat-file", "commit", commit).encode("latin-1").endswith("\n\nMend the café\n".encode())
    assert "\nencoding " not in project.git("cat-file", "commit", commit)
    subprocess.run(take, shell=True, cwd=project.folder / "docs", check=True)
    by_git = file.read_bytes()
    file.write_bytes(was)
    await take_commit(await open_repository(project.folder / "docs"), commit)
    stored = project.git("rev-parse", f"{commit}^:{PATH}", f"{commit}:{PATH}").encode().split()
    assert by_git == file.read_bytes() == was.replace(b"a - b", b"a + b").replace(*stored)
    assert file.stat().st_mode == mode
    others = {path: value for path, value in project.state().items() if path != file}
    assert others == {path: value for path, value in state.items() if path != file}


@pytest.mark.parametrize(
    ("data", "settings", "attributes"),
    [
        (CRLF, {"core.autocrlf": "true"}, ""),
        (LF, {"core.autocrlf": "true"}, ""),
        (CRLF, {"core.autocrlf": "input"}, ""),
        (CRLF, {"core.eol": "crlf"}, "* text"),
        (CRLF, {}, "* text=auto eol=crlf"),
        (CRLF, {"apply.whitespace": "error"}, ""),
        (MIXED, {"apply.whitespace": "fix"}, "* -text -diff"),
        (LATIN, {}, "*.py working-tree-encoding=latin1"),
        (LATIN, SHOWING | SIGNING | {"core.quotePath": "true"}, ""),
        (b"\xef\xbb\xbf" + LF.rstrip(), {}, ""),
    ],
)
async def test_settings_that_the_files_were_committed_under(project, data, settings, attributes):
    project.write({PATH: data})
    (project.folder / PATH).chmod(0o755)
    configure(project, {key: value for key, value in settings.items() if key not in SIGNING}, attributes)
    project.commit()
    configure(project, settings | {"core.safecrlf": "true"}, attributes)
    await check_delivery(project)


@pytest.mark.parametrize(
    ("data", "settings", "attributes"),
    [(CRLF, {"core.autocrlf": "true"}, ""), (MIXED, {"core.autocrlf": "input"}, ""), (MIXED, {}, "* text=auto")],
)
async def test_settings_that_came_after_the_files(project, data, settings, attributes):
    project.write({PATH: data})
    project.commit()
    configure(project, settings, attributes)
    await check_delivery(project)


async def test_a_file_that_git_would_normalise_keeps_its_other_lines(project):
    project.write({PATH: CRLF})
    os.utime(project.folder / PATH, (0, 0))  # so that git takes it to be unchanged
    project.commit()
    configure(project, {}, "*.py text")
    commit, _ = await delivered(project)
    assert project.at(commit, PATH) == CRLF.replace(b"a - b", b"a + b")


async def test_an_expanded_ident(project):
    configure(project, {}, "*.py ident")
    project.commit()
    (project.folder / PATH).unlink()
    project.git("checkout", "--", PATH)
    assert b"$Id: " in (project.folder / PATH).read_bytes()
    await check_delivery(project)


async def test_staged_and_unstaged_changes_in_the_same_file_and_in_others(project):
    project.commit()
    project.write({"docs/notes.txt": "staged\n", PATH: LF + b"# staged\n"})
    project.git("add", "-A")
    project.write({PATH: LF + b"# staged\n# and not\n", "new.txt": "untracked"})
    await check_delivery(project)


async def test_a_sparse_checkout_with_links_hooks_and_a_filter(project):
    (project.folder / "src/link.py").symlink_to("../docs/notes.txt")
    project.write({"src/big.bin": "secret\n"})
    rot13 = "tr a-z n-za-m"
    configure(project, {"filter.rot.clean": rot13, "filter.rot.smudge": rot13}, "*.bin filter=rot")
    project.commit()
    project.git("sparse-checkout", "set", "--sparse-index", "src", "docs")
    for name in ("pre-commit", "commit-msg", "reference-transaction", "post-index-change"):
        project.write({f".git/hooks/{name}": f'#!/bin/sh\necho ran > "{project.folder.parent}/hook"\nexit 1\n'})
        (project.folder / ".git/hooks" / name).chmod(0o755)
    await check_delivery(project)
    assert not (project.folder.parent / "hook").exists()


async def test_the_stored_mode_stays_where_modes_are_not_trusted(project):
    project.commit()
    project.git("update-index", "--chmod=+x", PATH)
    project.git("commit", "-qm", "Executable")
    configure(project, {"core.fileMode": "false"})
    commit, _ = await delivered(project)
    assert project.git("ls-tree", commit, PATH).startswith("100755")


async def test_a_new_file_follows_the_attributes(project):
    project.write({".gitattributes": "*.py text eol=crlf\n", PATH: CRLF})
    project.commit()
    commit, take = await delivered(project, {"tests/test_new.py": "def test():\n    assert 1\n"})
    subprocess.run(take, shell=True, cwd=project.folder.parent, check=True)
    assert project.at(commit, "tests/test_new.py") == b"def test():\n\tassert 1\n"
    assert (project.folder / "tests/test_new.py").read_bytes() == b"def test():\r\n\tassert 1\r\n"


async def test_a_new_file_is_never_committed_past_its_filter(project):
    project.commit()
    configure(project, {"filter.crypt.clean": "rev"}, "tests/* filter=crypt")
    with pytest.raises(GitError, match="git filter"):
        await delivered(project, {"tests/test_new.py": "x = 1\n"})


async def test_on_a_conflict_the_command_changes_nothing(project):
    project.commit()
    _, take = await delivered(project, {"a_new.py": "x = 1\n"})
    project.write({PATH: LF.replace(b"a - b", b"a * b")})
    state = project.state()
    assert subprocess.run(take, shell=True, capture_output=True, check=False).returncode == 1
    assert project.state() == state
