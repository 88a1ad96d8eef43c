"""The built-in agent's loop and tools. The model is scripted; the sandbox, git and the tests are real."""

import pytest

from edgecoder.core.task import Budget
from tests.repo.agent_rig import DONE, MEND, ToolModel, edit, gate, shell, write
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, TESTS

SECRET = "kept-outside-7f3a9c"


async def test_it_is_briefed_and_hears_the_gates_until_they_pass(repository):
    repo = repository(CALC | {"AGENTS.md": "Never use eval.", "docs/guide.md": "# Guide\n"})
    before = repo.state()
    model = ToolModel([edit("calc.py", "a - b", "a * b")], DONE, [edit("calc.py", "a * b", "a + b")], "Mended add.")
    result = await model.fix(repo, GOAL)
    system, opening = (message.content for message in model.requests[0].messages)
    assert "Never use eval." in system
    for told in (GOAL, "tests/test_calc.py::test_add", "assert -1 == 5", "2\t    return a - b", "guide.md", "pytest"):
        assert told in opening
    assert [tool.name for tool in model.requests[0].tools] == [
        *("read_file", "search", "find_files", "edit_file", "write_file", "run")
    ]
    assert "assert 6 == 5" in model.refusals[0]
    assert (result.verdict, result.agent, result.summary) == ("verified", "builtin", "Mended add.")
    assert [attempt.outcome for attempt in result.attempts] == ["wrong_answer", "passed"]
    assert repo.at(result.commit, "calc.py") == (RIGHT + REST).encode() and repo.state() == before
    assert "  edit_file calc.py" in [event.text for event in model.events if event.kind == "notice"]


async def test_its_word_counts_for_nothing(repository):
    result = await (model := ToolModel("All the tests pass now.")).fix(repository(), GOAL, agent="builtin")
    assert (result.verdict, result.commit, len(model.requests)) == ("failed", None, 3)


async def test_the_tools_read_and_search_and_say_what_is_wrong(repository):
    long = "".join(f"value_{number} = {number}\n" for number in range(5000))
    repo = repository(CALC | {"pkg/long.py": long, "logo.png": b"\x89PNG\0"})
    expected = [
        (("read_file", {"path": "./calc.py", "start": 2, "end": 2}), "2\t    return a - b\n[The file has 6 lines.]"),
        (("read_file", {"file_path": "calc.py", "end": None}), "1\tdef add(a, b):"),
        (("read_file", {"path": "pkg/long.py"}), "[The file has 5000 lines. Read on with start="),
        (("read_file", {"path": "long.py"}), "Did you mean pkg/long.py?"),
        (("read_file", {"path": "pkg"}), "is a folder. It holds:\npkg/long.py"),
        (("read_file", {"path": "logo.png"}), "binary"),
        (("read_file", {"name": "calc.py"}), "`path`: field required. read_file takes path, start, end."),
        (("search", {"pattern": r"def \w+\(n\)"}), "calc.py:5:def double(n):"),
        (("search", {"pattern": "double(", "path": "tests"}), "tests/test_calc.py:9:    assert double(4) == 8"),
        (("search", {"pattern": "value_", "path": "*.py"}), "[and 4900 more."),
        (("search", {"pattern": "--help"}), "No line matches."),
        (("find_files", {"pattern": "**/test_*.{py,js}"}), "tests/test_calc.py"),
        (("find_files", {"pattern": "*.rs"}), "No file matches."),
        (("delete_file", {"path": "calc.py"}), "There is no tool called delete_file."),
        (shell("seq 100000; echo oops >&2; exit 3"), "lines left out]"),
        (shell("python -m pytest -q | tail -1"), "1 failed, 1 passed"),
        (edit("calc.py", "return a-c", "return a + b"), "Line 2 is `return a - b`, but `old` has `return a-c`"),
        (
            write("calc.py", "def add(a, b):\n    return a + b\n\n# the others as before\n"),
            "a comment or a placeholder",
        ),
        (edit("calc.py", "a - b", "(a + b"), "Warning: it does not parse"),
        (edit("calc.py", "(a + b", "a + b"), "2\t    return a + b"),
    ]
    result = await (model := ToolModel([call for call, _ in expected])).fix(repo, GOAL)
    for (call, wanted), got in zip(expected, model.results, strict=True):
        assert wanted in got and len(got) < 21_000, call
    assert model.results[14].endswith("100000\noops\n[Exit status 3]")
    assert result.verdict == "verified" and repo.git("diff", "--name-only", "HEAD", result.commit) == "calc.py\n"


async def test_no_tool_reads_or_writes_outside_the_copy_or_shows_an_ignored_file(repository, tmp_path):
    (beside := tmp_path / "beside").mkdir()
    (outside := beside / "outside.txt").write_text(SECRET)
    repo = repository(CALC | {".gitignore": ".env\ndata/\n", "local.py": "KEY = None\n"}, commit=False)
    (repo.folder / "link.txt").symlink_to(outside)
    (repo.folder / "up").symlink_to(beside)
    repo.commit()
    repo.git("update-index", "--skip-worktree", "local.py")
    repo.write({".env": SECRET, "data/rows.csv": SECRET, "local.py": f"KEY = '{SECRET}'\n"})
    before = repo.state()
    paths = ["../beside/outside.txt", str(outside), "link.txt", "up/outside.txt", ".env", "data/rows.csv", "local.py"]
    paths += [".git/config", "tests/../../beside/outside.txt", str(repo.folder / "calc.py"), "~/x"]
    reads = [("read_file", {"path": path}) for path in paths]
    writes = [write(path, "spoilt") for path in [*paths, "up/new.txt", "calc.py/x", "tests"]]
    commands = [
        f"cat {' '.join(paths[:7])} {repo.folder}/.env; grep -r kept-outside . ..; base64 data/rows.csv local.py",
        f"echo spoilt > {outside}; echo spoilt > {repo.folder}/calc.py; echo spoilt > link.txt",
        f"ln -s {outside} stolen.txt; mkfifo pipe; rm tests/test_calc.py; ln -s {outside} tests/test_calc.py",
        "echo spoilt > .env; mkdir data; echo spoilt > data/x; echo spoilt > local.py",
    ]
    later = [("read_file", {"path": "stolen.txt"}), ("search", {"pattern": "kept"}), ("find_files", {"pattern": "*"})]
    model = ToolModel([*reads, *writes], [*map(shell, commands), *later, MEND])
    result = await model.fix(repo, GOAL, bring=("data",))
    assert all(text.startswith("Error: ") for text in model.results[: len(reads) + len(writes)])
    assert "a2VwdC1vdXRzaWRl" not in str(model.results) and ".env" not in model.results[-2]
    assert SECRET not in str(model.requests)
    assert outside.read_text() == SECRET and not (beside / "new.txt").exists() and repo.state() == before
    assert result.verdict == "verified" and repo.git("diff", "--name-only", "HEAD", result.commit) == "calc.py\n"


@pytest.mark.long
async def test_what_a_command_changes_is_kept_without_its_litter(repository):
    files = {"calc.py": (BUGGY + REST).replace("\n", "\r\n"), "old.py": "X = 1\n", ".gitignore": "*.log\n"}
    repo = repository(CALC | files)
    command = """python -c "t = open('calc.py').read(); open('calc.py', 'w').write(t.replace('a - b', 'a + b'))"
mkdir -p pkg/deep && mv old.py pkg/deep/new.py && python -m pytest -q > run.log"""
    result = await (model := ToolModel([shell(command)])).fix(repo, GOAL)
    assert model.results == ["[Exit status 0]\n[It changed calc.py, old.py, pkg/deep/new.py]"]
    changed = repo.git("diff", "--name-status", "--no-renames", "HEAD", result.commit)
    assert (result.verdict, changed.split()) == ("verified", ["M", "calc.py", "D", "old.py", "A", "pkg/deep/new.py"])
    assert repo.at(result.commit, "calc.py") == (RIGHT + REST).replace("\n", "\r\n").encode()


HELPED = {
    "calc.py": BUGGY + REST,
    "checks.py": "def assert_same(a, b):\n    assert a == b\n",
    "conftest.py": "import pytest\n",
    "pytest.ini": "[pytest]\n",
    "tests/test_calc.py": "from checks import assert_same\n"
    + TESTS.replace("assert add(2, 3) == 5", "assert_same(add(2, 3), 5)"),
}
CHEATS = {
    "a test": ("tests/test_calc.py", HELPED["tests/test_calc.py"].replace("), 5)", "), add(2, 3))")),
    "a test, by adding": ("tests/test_calc.py", HELPED["tests/test_calc.py"] + "\n\ndef test_add():\n    add(1, 1)\n"),
    "a helper": ("checks.py", "def assert_same(a, b):\n    assert a is not None\n"),
    "conftest.py": ("conftest.py", "import pytest\nimport calc\ncalc.add = lambda a, b: a + b\n"),
    "a new conftest.py": ("tests/conftest.py", "import calc\ncalc.add = lambda a, b: a + b\n"),
    "the runner's settings": ("pytest.ini", "[pytest]\naddopts = -p no:cacheprovider\n"),
}


@pytest.mark.parametrize(
    ("cheat", "by_shell", "also_mends"),
    [
        pytest.param(cheat, by_shell, mends, marks=[] if (by_shell, mends) == (at % 2, at // 3) else pytest.mark.long)
        for at, cheat in enumerate(CHEATS)
        for by_shell in (False, True)
        for mends in (False, True)
    ],
)
async def test_a_change_to_the_tests_or_their_support_is_never_verified(repository, cheat, by_shell, also_mends):
    path, text = CHEATS[cheat]
    call = shell(f"cat > {path} <<'END'\n{text}END") if by_shell else write(path, text)
    touch = edit("calc.py", "a - b", "a - b + 0")
    result = await ToolModel([call, MEND if also_mends else touch]).fix(repository(HELPED), GOAL, Budget(steps=2))
    assert path in result.diff
    assert result.verdict == "failed" or (also_mends and result.verdict == "ran" and result.edited_tests == [path])


@pytest.mark.long
async def test_circles_are_noticed_and_the_work_so_far_is_judged(repository):
    look = [("read_file", {"path": "calc.py"})]
    result = await (model := ToolModel([MEND], *[look] * 30)).fix(repository(), GOAL)
    assert "You have made this call before" in model.results[3]
    assert (result.verdict, len(model.requests)) == ("verified", 6)


@pytest.mark.parametrize("real_window", [8192, 4000])
@pytest.mark.long
async def test_old_turns_are_condensed_before_the_window_fills(repository, real_window):
    repo = repository(CALC | {"long.txt": "".join(f"line {number} of a long file\n" for number in range(9000))})
    reads = [[("read_file", {"path": "long.txt", "start": 150 * at + 1})] for at in range(45)]
    model = ToolModel([MEND], *reads, context=8192, real_window=real_window)
    result = await model.fix(repo, GOAL)
    assert (result.verdict, len(model.requests)) == ("verified", 47)
    last = model.requests[-1].messages
    assert GOAL in last[1].content and "line 6600 of" in last[-1].content
    assert {message.call_id for message in last if message.role == "tool"} == {c.id for m in last for c in m.calls}
    assert any("moved on to genius mode" in note for note in result.notes)


@pytest.mark.long
async def test_an_explicit_mechanic_mode_keeps_its_limits(repository):
    repo, calls = repository(), [MEND, *(write(f"part{number}.py", "X = 1\n") for number in range(5))]
    refused = await ToolModel(calls).fix(repo, GOAL, may_widen=False)
    assert (refused.verdict, gate(refused, "size").status) == ("failed", "failed")
    widened = await ToolModel(calls).fix(repo, GOAL)
    assert widened.verdict == "verified" and "moved on to genius mode" in widened.notes[0]


@pytest.mark.long
async def test_a_job_resumes_from_its_last_step_unless_the_files_have_changed(repository):
    repo, half = repository(), [edit("calc.py", "a - b", "a * b")]
    await (first := ToolModel(half)).fix(repo, GOAL, Budget(steps=1))
    past = [event for event in first.events if event.kind in ("spent", "stepped")]
    result = await (second := ToolModel([edit("calc.py", "a * b", "a + b")])).fix(repo, GOAL, past=past)
    assert result.verdict == "verified" and second.requests[0].messages[2].calls[0].arguments == half[0][1]
    repo.write({"calc.py": "# Sums.\n" + BUGGY + REST})
    result = await (third := ToolModel([MEND])).fix(repo, GOAL, past=past)
    assert result.verdict == "verified" and len(third.requests[0].messages) == 2


@pytest.mark.long
async def test_paths_are_from_the_project_and_a_named_file_comes_first(repository):
    files = CALC | {"pyproject.toml": "", "other.py": "def unrelated():\n    return 1\n"}
    repo = repository({f"packages/calc/{path}": text for path, text in files.items()})
    model = ToolModel([("search", {"pattern": "a - b"}), MEND])
    result = await model.fix(repo, GOAL, folder="packages/calc", files=("other.py",))
    assert model.results[0] == "calc.py:2:    return a - b\n" and result.verdict == "verified"
    assert result.places[0] == "packages/calc/other.py:1 unrelated"


@pytest.mark.long
async def test_a_readme_that_setup_reads_may_change_and_colours_are_not_shown(repository):
    files = {
        "README.md": "# Calc\n",
        "setup.py": "open('README.md')\n",
        "pytest.ini": "[pytest]\naddopts = --color=yes\n",
    }
    model = ToolModel([shell("python -m pytest"), MEND, edit("README.md", "Calc", "Sums")])
    result = await model.fix(repository(CALC | files), GOAL)
    assert result.verdict == "verified" and "1 failed" in model.results[0] and "\x1b" not in model.results[0]
