"""A project's `.edgecoder.toml`, and the consent that its paths need."""

import os
import pty
import subprocess

import pytest

from edgecoder.core.config import home
from edgecoder.core.errors import InputError
from edgecoder.repo.project_file import project_file_for, with_project_file
from edgecoder.repo.request import RepoRequest
from tests.repo.conftest import CALC, GOAL, REST, RIGHT, TESTS, fixer, run
from tests.repo.direct import fix, gate, review

FILE = ".edgecoder.toml"
SETTINGS = 'test_command = "pytest -q"\nbring = ["data"]\n'


@pytest.fixture
def folder(tmp_path):
    for name in (".git", "data", "src"):
        (tmp_path / "project" / name).mkdir(parents=True)
    (tmp_path / "project" / FILE).write_text(SETTINGS)
    (tmp_path / "project/.env").write_text("KEY=1\n")
    return (tmp_path / "project").resolve()


def settled(folder, **flags):
    notes = []
    request = with_project_file(RepoRequest("fix", GOAL, str(folder), **flags), notes.append)
    return request.test_command, [os.path.basename(path) for path in request.bring], " ".join(notes)


def agree(folder):
    file = project_file_for(str(folder))
    file.agree(list(file.to_bring.values()))


def test_paths_count_only_while_they_are_what_the_user_agreed_to(folder):
    command, brought, said = settled(folder / "src")
    assert (command, brought, "To agree" in said) == ("pytest -q", [], True)
    agree(folder)
    assert settled(folder / "src") == ("pytest -q", ["data"], "")
    (folder / FILE).write_text('bring = ["data", ".env"]')
    assert settled(folder)[1] == []
    (folder / FILE).write_text(SETTINGS)
    (folder / "data").rmdir()
    assert "no such file" in settled(folder)[2]
    (folder / "data").symlink_to(".env")
    assert settled(folder)[1] == []


def test_consent_is_for_one_project_and_a_damaged_record_gives_none(folder):
    agree(folder)
    moved = folder.rename(folder.with_name("other"))
    assert settled(moved)[1] == []
    agree(moved)
    (home() / "consents.json").write_text("{")
    assert settled(moved)[1] == []


def test_flags_win_and_an_inner_project_has_its_own_settings(folder):
    assert settled(folder, test_command="make check", bring=("src",)) == ("make check", ["src"], "")
    (folder / "src/package.json").write_text("{}")
    assert settled(folder / "src") == (None, [], "")


def test_the_file_may_be_saved_as_on_windows(folder):
    (folder / FILE).write_bytes(b'\xef\xbb\xbf\r\nTest_Command = "pytest -q"\r\n\r\n')
    assert settled(folder) == ("pytest -q", [], "")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('test_cmd = "x"', "Did you mean 'test_command'?"),
        ('test_command = " "', "write a shell command"),
        ('test_command = "pytest\\u00a0-q"', "no-break space"),
        ('bring = "data"', "write a list"),
        ('bring = ["/etc"]', "from the project's folder"),
        ("bring = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(folder, text, said):
    (folder / FILE).write_text(text)
    with pytest.raises(InputError) as refusal:
        settled(folder)
    assert said in str(refusal.value) and FILE in str(refusal.value)


@pytest.mark.long
def test_a_change_to_it_is_a_change_to_the_runners_settings(repository):
    repo, change = repository(CALC | {FILE: 'test_command = "pytest -q"\n'}), {FILE: 'test_command = "pytest -x"\n'}
    refused = fix(repo, {"calc.py": RIGHT + REST} | change)
    assert (refused.verdict, FILE in gate(refused, "tests untouched").detail) == ("failed", True)
    assert review(repo, {"calc.py": RIGHT + REST} | change).verdict == "ran"


@pytest.mark.long
def test_the_tests_get_a_listed_file_once_the_user_has_agreed_in_a_terminal(cluster, repository):
    tests = TESTS.replace("== 5", "== int(open('.env').read())")
    repo = repository(
        CALC | {"tests/test_calc.py": tests, ".gitignore": ".env\n", ".env": "5", FILE: 'bring = [".env"]'}
    )
    node = cluster.add("laptop", small=fixer(RIGHT))
    result = run(node, repo, "fix", GOAL)
    assert (result["verdict"], "To agree" in result["notes"][0]) == ("unchecked", True)

    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    arguments = ("fix", GOAL, "--detach", "--repo", str(repo.folder))
    with node.spawn(*arguments, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL) as process:
        process.wait(60)
    assert "- .env" in os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert run(node, repo, "fix", GOAL)["verdict"] == "verified"
