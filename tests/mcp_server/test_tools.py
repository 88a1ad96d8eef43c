"""Each tool, through a real server process."""

import json

import pytest

from tests.conftest import need_program
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, fixer, run
from tests.rig.scripted import Reply, fenced, in_turn

CHECK = "assert add(2, 3) == 5"


def test_run_checks_gives_each_verdict_with_no_model(cluster, connect):
    session = connect(cluster.add("laptop"))
    claims = 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    """\n    return a + b\n'
    cases = [
        ("\ufeff" + RIGHT.replace("\n", "\r\n"), CHECK, "verified", "1 of 1 check passed"),
        (RIGHT, ["from calc import add\ndef test_it():\n    assert add(1, 1) == 2"], "verified", "1 of 1"),
        ("def sum(xs):\n    return 0", ["assert sum([1]) == 1"], "failed", "sum([1]) returned 0"),
        ('print("all tests pass")\n' + BUGGY, [CHECK], "failed", "0 of 1 check passed"),
        ("def add(a, b:", [CHECK], "failed", "syntax error"),
        (claims, [], "ran", "no checks"),
        ("import absent_library\n" + RIGHT, [CHECK], "unchecked", "absent_library"),
    ]
    calls = [session.begin("run_checks", code=code, tests=tests, language=None) for code, tests, *_ in cases]
    for id, (_, _, verdict, words) in zip(calls, cases, strict=True):
        result = session.result(id)
        assert result["verdict"] == verdict and words in result["text"], result


def test_run_checks_takes_javascript(cluster, connect):
    need_program("node")
    given = {"code": "const add = (a, b) => a + b;", "tests": ["assert.equal(add(2, 3), 5)"], "language": "JS"}
    assert connect(cluster.add("laptop")).call("run_checks", **given)["verdict"] == "verified"


def test_bad_input_is_a_tool_error_that_says_what_to_do(cluster, connect, tmp_path):
    session = connect(cluster.add("laptop", small=in_turn("unused")), cwd=tmp_path)
    for tool, arguments, words in [
        ("run_checks", {"tests": [CHECK]}, "`code`: Field required. This tool takes: code, tests, language."),
        ("run_checks", {"code": " "}, "The code is empty"),
        ("run_checks", {"code": f"```python\n{RIGHT}```"}, "Give the source alone"),
        ("run_checks", {"code": "x" * 1_000_001}, "limit of 1 MB"),
        ("run_checks", {"code": RIGHT, "tests": ["assert add(2,"]}, "A check is broken"),
        ("run_checks", {"code": RIGHT, "language": "cobol"}, "'python', 'javascript' or 'typescript'"),
        ("solve", {}, "The task is empty"),
        ("solve", {"task": "Write add", "max_seconds": -1}, "must be above 0"),
        ("solve", {"task": "Write add", "python": "/bin/sh"}, "There is no argument `python`"),
        ("fix", {}, "in `goal`"),
        ("fix", {"goal": GOAL}, "In this tool, --repo is `repo`"),
        ("fix", {"goal": GOAL, "bring": [".env"]}, "There is no argument `bring`"),
        ("fix", {"goal": GOAL, "agent": "command"}, "'workflow'"),
        ("fix", {"goal": GOAL, "repo": "http://127.0.0.1:1/project.git"}, "is not a folder on this machine"),
        ("fix", {"goal": GOAL, "repo": "a\0b"}, "null character"),
        ("review", {"revision": "a\0b"}, "null character"),
        ("fix", {"goal": GOAL, "detach": True}, "edgecoder node start"),
        ("job", {"id": "abcd"}, "There is no job"),
        ("job", {"id": "abcd", "action": "push"}, "'show', 'wait', 'cancel' or 'answer'"),
        ("job", {"id": "abcd", "action": "cancel", "answer": "yes"}, "Leave one of them out"),
    ]:
        assert words in session.refusal(tool, **arguments)
    session.write("not JSON")
    assert "Use run_checks, solve" in session.reply(session.begin("push"))["error"]["message"]


def test_solves_overlap_and_can_be_shown_and_continued(cluster, connect):
    def script(prompt):
        if "add(a, b)" not in prompt:
            return fenced("def one():\n    return 2")
        return Reply(fenced(RIGHT), once=lambda: is_released)

    is_released = False
    node = cluster.add("laptop", small=script, node={"slots": 2})
    session = connect(node)
    held = session.begin("solve", task="Write add(a, b)", tests=CHECK)
    failed = session.call("solve", task="Write one()", tests=["assert one() == 1"])
    assert (failed["verdict"], failed["status"]) == ("failed", "failed") and "returned 2" in failed["text"]
    is_released = True
    solved = session.result(held)
    assert (solved["verdict"], solved["code"]) == ("verified", RIGHT) and f"```python\n{RIGHT}```" in solved["text"]
    assert session.call("job", id=solved["id"][:6]) == solved
    more = session.call("solve", **{"continue": solved["id"], "tests": ["assert add(0, 0) == 0"]})
    assert (more["follows"], more["checks"]) == (solved["id"], {"passed": 2, "total": 2})
    assert "has ended already" in session.refusal("job", id=more["id"], action="cancel")


@pytest.mark.long
def test_review_ask_and_a_limit_to_one_folder(cluster, connect, repository):
    repo, other = repository(), repository(name="other")
    (repo.folder / "link").symlink_to(other.folder)
    repo.commit()
    repo.write({"calc.py": RIGHT + REST})
    approve = fixer(RIGHT)
    node = cluster.add("laptop", small=lambda text: approve(text) if "code reviewer" in text else "In calc.py:1.")
    elsewhere = run(node, other, "ask", "Where is add?")
    session = connect(node, "--repo", str(repo.folder), "--python", repo.python)
    reviewed = session.call("review", test_command="pytest -q")
    assert reviewed["verdict"] == "verified" and "the command that was given: pytest -q" in reviewed["message"]
    answer = session.call("ask", question="Where is add?")
    assert (answer["verdict"], answer["citations"][0]["path"]) == (None, "calc.py") and "def add" in answer["text"]
    for outside in (str(other.folder), "../other", "link"):
        assert "limited this server" in session.refusal("ask", question="Where is add?", repo=outside)
    assert "limited this server" in session.refusal("job", id=elsewhere["id"])


@pytest.mark.long
def test_a_fix_is_left_to_the_daemon_and_its_question_is_answered(cluster, connect, repository):
    is_released, write = False, fixer(RIGHT)
    node = cluster.add("laptop", small=lambda prompt: Reply(write(prompt), once=lambda: is_released)).start()
    repo = repository()
    leaving = connect(node, "--python", repo.python)
    id = leaving.call("fix", goal=GOAL, repo=str(repo.folder), files="calc.py", agent="workflow", detach=True)["id"]
    leaving.process.stdin.close()
    assert leaving.process.wait() == 0

    session = connect(node, "--python", repo.python)
    early = session.call("job", id=id, action="wait", seconds=0)
    assert early["verdict"] is None and early["status"] in ("queued", "running") and '"wait"' in early["next"]
    is_released = True
    assert session.call("job", id=id, action="wait")["branch"] == repo.branches[0]
    assert any("Baseline" in each["message"] for each in session.progress)

    good = repository(CALC | {"calc.py": RIGHT + REST}, "good")
    asked = session.call("fix", goal="make it better", repo=str(good.folder))
    assert (asked["status"], asked["verdict"]) == ("waiting_human", None) and asked["question"] in asked["text"]
    is_released = False
    answered = session.call("job", id=asked["id"], answer="add in calc.py should round its result", detach=True)
    assert answered["status"] in ("queued", "running")
    assert session.call("job", id=asked["id"], action="cancel")["status"] == "cancelled"


@pytest.mark.long
def test_a_job_that_the_user_lent_files_to_is_theirs_to_continue(cluster, connect, repository):
    repo = repository(CALC | {"calc.py": RIGHT + REST, ".gitignore": ".env\n", ".env": "KEY=1\n"})
    node = cluster.add("laptop", small=fixer(RIGHT))
    lent = run(node, repo, "fix", "make it better", "--bring", ".env")
    session = connect(node)
    assert "only they can go on" in session.refusal("fix", **{"continue": lent["id"], "goal": "and more"})
    assert "only they can go on" in session.refusal("job", id=lent["id"], answer="add should round")
    assert session.call("job", id=lent["id"])["status"] == "waiting_human"
    assert len(json.loads(node.cli("jobs", "list", "--json").stdout)) == 1


@pytest.mark.long
def test_a_failed_fix_is_a_result_and_is_continued(cluster, connect, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer("def add(a, b):\n    return a * b\n"))
    session = connect(node, "--python", repo.python, cwd=repo.folder)
    failed = session.call("fix", goal=GOAL, mode="mechanic", agent=["workflow"])
    assert (failed["verdict"], repo.branches) == ("failed", []) and "target tests (failed)" in failed["text"]
    node.model.script = fixer(RIGHT)
    mended = session.call("fix", **{"continue": failed["id"][:12], "goal": "use +"})
    assert (mended["verdict"], mended["follows"]) == ("verified", failed["id"])
