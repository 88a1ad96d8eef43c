"""`--repo URL` and `jobs push`, against real git at both ends."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.repo.project_file import project_file_for
from edgecoder.repo.remote import push
from edgecoder.repo.remote.clones import Clones
from edgecoder.repo.remote.url import url_in
from edgecoder.repo.remote.user_git import UserGit
from tests.jobs.helpers import shown
from tests.repo.conftest import CALC, GOAL, REST, RIGHT, Repository, fixer, run
from tests.repo.git_server import PASSWORD, USER, GitServer
from tests.rig.scripted import Reply

BRANCH = "edgecoder/0123456789ab"


def git(folder, *arguments):
    return UserGit(folder).text("-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments)


def refs(bare):
    return dict(line.split()[::-1] for line in git(bare, "show-ref").splitlines())


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Sets the user's own git settings."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda key, value: git(tmp_path, "config", "--global", key, str(value))


@pytest.fixture
def bare(tmp_path):
    return tmp_path / "served" / "calc.git"


@pytest.fixture
def own(tmp_path, bare, settings):
    """The user's checkout, whose origin is `bare`."""
    project = Repository(tmp_path / "own", CALC, sys.executable)
    project.git("clone", "-q", "--bare", ".", bare)
    project.git("remote", "add", "origin", bare)
    project.git("fetch", "-q", "origin")
    return project


@pytest.fixture
def python(repository):
    return repository(name="unused").python


@pytest.fixture
def server(bare):
    with closing(GitServer(bare.parent)) as serving:
        yield serving


def publish(own, files):
    own.write(files)
    own.commit("More")
    own.git("push", "-q", "origin", "HEAD")


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("https://example.test/a/b.git", None),
        ("https://example.test/@team/b", None),
        ("ssh://git@example.test:2222/a/b", None),
        ("ssh://[::1]/b", None),
        ("git@example.test:a/b.git", None),
        ("alias:b", None),
        ("git://example.test/b", None),
        ("file:///srv/my repos/b", None),
        ("https://ada:s3cr@t@example.test/b", "https://example.test/b"),
        ("https://s3cr3t@example.test:8443/b", "https://example.test:8443/b"),
    ],
)
def test_a_url_is_known_and_its_password_kept_apart(typed, plain):
    assert url_in(typed).plain == (plain or typed)
    assert "s3cr" not in repr(url_in(typed))


@pytest.mark.parametrize(
    "typed",
    [
        "ext::sh -c s3cr",
        "ext://s3cr/x",
        "--upload-pack=s3cr:x",
        "ssh://-oProxyCommand=s3cr/x",
        "-oProxyCommand=s3cr@example.test:x",
        "example.test:-s3cr",
        "https://example.test/s3cr\n",
        "https://ada:s3cr@example.test",
        "https://ada:s3cr/t@example.test/b",
        "https://ada:123/s3cr@example.test/b",
        "https:/ada:s3cr@example.test/b",
        "htps://ada:s3cr@example.test/b",
        "ssh://ada:s3cr@example.test/b",
        "ada:s3cr@example.test/b",
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(typed):
    with pytest.raises(InputError) as refusal:
        url_in(typed)
    assert "s3cr" not in str(refusal.value)


def test_a_folder_wins_over_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes:2024").mkdir()
    assert [url_in(typed) for typed in ("notes:2024", "./a:b", "absent", "--mirror")] == [None] * 4


@pytest.fixture
def latest(tmp_path, bare, own):
    def opened(url=f"file://{bare}", has_job=False):
        return Clones(tmp_path / "clones", url_in(url), lambda clone: has_job, opened.said.append).latest()

    opened.said = []
    return opened


def test_a_clone_is_reused_and_follows_the_default_branch(latest, own, bare):
    with latest() as first:
        (first / ".venv").mkdir()
        (first / ".venv/pyvenv.cfg").touch()
    own.git("checkout", "-q", "--orphan", "trunk")
    publish(own, {"new.py": ""})
    git(bare, "symbolic-ref", "HEAD", "refs/heads/trunk")
    with latest(f"file://{bare}/") as second:
        assert second == first and (second / "new.py").exists() and (second / ".venv/pyvenv.cfg").exists()


def test_a_clones_files_never_change_under_a_job_or_the_user(latest, own):
    with latest() as first, latest() as shared:
        publish(own, {"two.py": ""})
        with latest() as second:
            assert first == shared != second
    with latest(has_job=True) as detached:
        assert detached == second and not (first / "two.py").exists()
    (first / "calc.py").write_text("mine")
    with latest() as again:
        assert again == second and "has uncommitted changes" in "".join(latest.said)
    git(first, "commit", "-qam", "Mine")
    with latest() as again:
        assert again == second and (first / "calc.py").read_text() == "mine"


def test_a_remote_with_no_default_branch_or_no_commits(latest, bare, tmp_path):
    git(bare, "symbolic-ref", "HEAD", "refs/heads/unborn")
    for _ in range(2):
        with latest() as clone:
            assert (clone / "calc.py").exists()
    git(tmp_path, "init", "-q", "--bare", "empty")
    for name, error in (("empty", "has no commits"), ("absent", "Cannot clone")):
        with pytest.raises(InputError, match=error), latest(f"file://{tmp_path}/{name}"):
            pass
    assert [path for path in clone.parent.iterdir() if path.is_dir()] == [clone]


def test_the_users_ssh_and_url_settings_are_used(latest, bare, settings, tmp_path, monkeypatch):
    ssh = script(tmp_path / "ssh", f'echo "$1 $SSH_AUTH_SOCK" >> {tmp_path}/calls; exec sh -c "$2"')
    for name, value in {"GIT_SSH": ssh, "GIT_SSH_VARIANT": "simple", "SSH_AUTH_SOCK": "agent", "GIT_DIR": "x"}.items():
        monkeypatch.setenv(name, str(value))
    settings(f"url.git@box.test:{bare.parent}/.insteadOf", "work:")
    for url in (f"git@box.test:{bare}", f"ssh://git@box.test{bare}", "work:calc.git"):
        with latest(url) as clone:
            assert (clone / "calc.py").exists()
    assert (tmp_path / "calls").read_text() == "git@box.test agent\n" * 3


def test_a_cloned_repository_runs_no_hook_and_has_no_consent(latest, own, bare, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGECODER_HOME", str(tmp_path / "home"))
    for name in ("post-checkout", "pre-push"):
        script(own.folder / "hooks" / name, f"touch {tmp_path}/ran")
    publish(own, {".edgecoder.toml": 'bring = [".env"]', ".gitignore": ".env", ".env": "A=1"})
    (file := project_file_for(own.folder)).agree(list(file.to_bring.values()))
    settings("core.hooksPath", "hooks")
    with latest() as clone:
        assert pushed(clone, git(clone, "rev-parse", "HEAD")) == "created"
        (clone / ".env").touch()
        assert file.is_agreed and not project_file_for(clone).is_agreed
    assert not (tmp_path / "ran").exists()


def pushed(folder, tip, remote=None, say=print):
    return push.push_branch(push.destination_for(UserGit(folder), BRANCH, remote), BRANCH, tip, say)


def on_the_branch(own, start, message="Mend"):
    commit = git(own.folder, "commit-tree", "-p", start, "-m", message, f"{start}^{{tree}}")
    own.git("update-ref", f"refs/heads/{BRANCH}", commit)
    return commit


@pytest.mark.parametrize(
    "setting",
    [
        ("remote.origin.mirror", "true"),
        ("remote.origin.push", "+refs/heads/*:refs/heads/*"),
        ("remote.origin.push", "+refs/heads/*:refs/heads/other/*"),
        ("push.followTags", "true"),
        ("push.default", "matching"),
        ("push.recurseSubmodules", "only"),
    ],
    ids="=".join,
)
def test_one_ref_is_pushed_and_never_by_force(own, bare, setting):
    own.git("config", *setting)
    own.git("commit", "-q", "--allow-empty", "-m", "Mine")
    own.git("tag", "-am", "One", "v1")
    before, tip = refs(bare), on_the_branch(own, "main")
    assert [pushed(own.folder, tip) for _ in range(2)] == ["created", "unchanged"]
    with pytest.raises(EdgeCoderError, match="never pushes by force"):
        pushed(own.folder, on_the_branch(own, "main", "Rewritten"))
    assert refs(bare) == before | {f"refs/heads/{BRANCH}": tip}
    assert pushed(own.folder, on_the_branch(own, tip)) == "updated"


def test_the_remote_is_chosen_as_git_would(own, bare):
    def chosen(typed=None):
        return push.destination_for(UserGit(own.folder), BRANCH, typed)

    for name in ("upstream", "fork", "mine"):
        own.git("remote", "add", name, f"https://ada:s3cr3t@example.test/{name}")
    assert chosen().target == "origin"
    own.git("remote", "remove", "origin")
    for typed, error in ((None, "several remotes"), ("--mirror", "has no remote"), ("ext::sh", "kind of URL")):
        with pytest.raises(InputError, match=error):
            chosen(typed)
    for key, name in (
        ("branch.main.remote", "upstream"),
        ("remote.pushDefault", "fork"),
        ("branch.main.pushRemote", "mine"),
    ):
        own.git("config", key, name)
        assert (chosen().target, chosen().url) == (name, f"https://example.test/{name}")
    assert chosen(str(bare)).target == str(bare)


def test_a_refusal_by_the_server_or_the_users_hook_is_explained(own, bare):
    tip, said = on_the_branch(own, "main"), []
    script(bare / "hooks/pre-receive", "echo No robots >&2; exit 1")
    with pytest.raises(EdgeCoderError, match=rf"refused {BRANCH} \(pre-receive hook declined\)"):
        pushed(own.folder, tip, say=said.append)
    script(own.folder / ".git/hooks/pre-push", "echo Not today >&2; exit 1")
    with pytest.raises(EdgeCoderError, match="Cannot push"):
        pushed(own.folder, tip, say=said.append)
    assert all(text in "".join(said) for text in ("No robots", "Not today")) and list(refs(bare)) == ["refs/heads/main"]


def test_clone_fix_push_and_take(cluster, python, own, bare, server, settings, tmp_path):
    node = cluster.add("laptop", fixer(RIGHT))
    goal = f"""{GOAL}, it's "wrong": $(touch {tmp_path}/ran) `touch {tmp_path}/ran` ${{HOME}} \\ ; *"""
    fixed = node.cli("fix", goal, "--repo", server.url("calc.git", f"{USER}:{PASSWORD}@"), "--python", python)
    assert fixed.returncode == 0, fixed.stderr
    *_, verb, id = fixed.stderr.split()
    assert verb == "push" and goal in node.model.generations[0].prompt

    stranger = node.cli("jobs", "push", id)  # the password was not kept
    assert (stranger.returncode, "Cannot push" in stranger.stderr) == (1, True)
    script(bare / "hooks/post-receive", r"printf 'Open a request \033[2J\n' >&2")
    helper = script(tmp_path / "helper", f"echo username={USER}; echo password={PASSWORD}")
    settings("credential.helper", helper)
    sent = node.cli("jobs", "push", id, "--json")
    report = json.loads(sent.stdout)
    assert (report["status"], report["remote"], report["url"]) == ("created", "origin", server.url("calc.git"))
    assert set(refs(bare)) == {"refs/heads/main", f"refs/heads/edgecoder/{id}"}
    assert goal in git(bare, "log", "-1", "--format=%B", report["branch"]) and not (tmp_path / "ran").exists()
    assert "Open a request" in sent.stderr and "\033" not in sent.stderr
    timeline = node.cli("jobs", "show", id).stdout
    assert f"pushed edgecoder/{id} to" in timeline and "Nothing left" not in timeline
    roles = {(entry["kind"], entry["role"]) for entry in shown(node, id)["timeline"]}
    assert roles >= {("spent", "builder"), ("spent", "reviewer"), ("gated", "evaluator"), ("pushed", "coordinator")}
    stored = b"".join(path.read_bytes() for path in node.home.rglob("*") if path.is_file())
    assert PASSWORD not in stored.decode("latin-1") + fixed.stderr + stranger.stderr + sent.stderr
    assert node.cli("jobs", "check").returncode == 0

    other = Repository(tmp_path / "other", CALC | {"more.py": ""}, python)
    assert "no checkout of the same" in node.cli("jobs", "take", id, "--repo", str(other.folder)).stderr
    assert node.cli("jobs", "take", id, "--repo", str(own.folder)).returncode == 0
    assert (own.folder / "calc.py").read_text() == RIGHT + REST
    assert git(Path(report["repository"]), "status", "--porcelain") == ""


def test_uncommitted_work_and_a_moved_branch_are_pushed_only_if_the_user_says_so(cluster, python, own, bare):
    node = cluster.add("laptop", fixer(RIGHT))
    own.write({"diary.txt": "private"})
    result = run(node, own, "fix", GOAL, python=python)
    id, ref = result["id"], f"refs/heads/{result['branch']}"

    def refusal(*flags):
        ran = node.cli("jobs", "push", id, *flags)
        assert ran.returncode == 2
        return ran.stderr

    assert "uncommitted work, in diary.txt" in refusal() and ref not in refs(bare)
    assert node.cli("jobs", "push", id, "--allow-uncommitted").returncode == 0
    own.git("update-ref", ref, tip := git(own.folder, "commit-tree", "-p", ref, "-m", "Mine", f"{ref}^{{tree}}"))
    assert "has moved" in refusal() and refs(bare)[ref] == result["commit"]
    assert node.cli("jobs", "push", id, "--allow-moved").returncode == 0 and refs(bare)[ref] == tip
    own.git("update-ref", "-d", ref)
    assert "is gone" in refusal()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_clone_is_begun_again(cluster, own, server, number):
    node, asked, stopped = cluster.add("laptop", lambda prompt: "See calc.py:1"), threading.Event(), threading.Event()
    server.on_request = lambda: (asked.set(), stopped.wait(60))
    command = ("ask", "Where is add?", "--repo", server.url("calc.git", f"{USER}:{PASSWORD}@"))
    with node.spawn(*command, stderr=subprocess.DEVNULL) as process:
        assert asked.wait(60)
        process.send_signal(number)
        assert process.wait() == (130 if number == signal.SIGTERM else -number)
    stopped.set()
    ran = node.cli(*command)
    assert (ran.returncode, "calc.py:1: def add" in ran.stdout) == (0, True), ran.stderr
    assert len(list(node.home.glob("clones/*/calc.py"))) == 1


@pytest.mark.long
def test_a_detached_job_keeps_its_clone_and_can_be_continued(cluster, python, own, bare):
    url, may_answer = f"file://{bare}", threading.Event()
    publish(own, {"calc.py": CALC["calc.py"].replace("n * 2", "n * 3")})
    mend = fixer(RIGHT, REST.strip())

    def model(prompt):
        return Reply(mend(prompt), once=may_answer.is_set)

    node = cluster.add("laptop", model).start()
    id = json.loads(node.cli("fix", GOAL, "--repo", url, "--python", python, "--detach", "--json").stdout)["id"]
    publish(own, {"later.py": "import absent_package\n", "tests/test_later.py": "import later\n"})
    lacking = node.cli("fix", "make tests/test_later.py pass", "--repo", url, "--python", python)
    assert "unchecked" in lacking.stderr and "A clone has no .venv" in lacking.stderr
    may_answer.set()
    assert f"edgecoder jobs push {id[:12]}" in node.cli("jobs", "wait", id).stderr
    more = json.loads(node.cli("fix", "--continue", id, "make test_double pass", "--repo", url, "--json").stdout)
    assert node.cli("jobs", "push", more["id"]).returncode == 0
    assert git(bare, "show", f"{more['branch']}:calc.py") == (RIGHT + REST).rstrip()
    assert "later.py" not in git(bare, "ls-tree", "--name-only", more["branch"])
    assert len([name for name in os.listdir(node.home / "clones") if not name.endswith(".lock")]) == 2
