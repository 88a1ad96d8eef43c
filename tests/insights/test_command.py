"""`edgecoder insights`, as a user runs it."""

import json

from edgecoder.core.config import home
from tests.repo.conftest import RIGHT, fixer, run
from tests.rig.node import Node


def test_real_fixes_give_insights_and_a_lesson_that_reaches_context_md(cluster, repository):
    stubs = "".join(f"\n\ndef test_add_{n}():\n    assert add({n}, 1) == {n + 1}\n" for n in range(3))
    zero = "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    project = repository(
        {"calc.py": "def add(a, b):\n    return 0\n", "test_calc.py": f"from calc import add\n{stubs}{zero}"}
    )
    breaks_zero = "def add(a, b):\n    return a + 1\n"
    node = cluster.add("laptop", fixer(*[breaks_zero, RIGHT] * 3))
    assert node.cli("insights").stdout.startswith("No insights just now.")
    jobs = [run(node, project, "fix", f"make test_add_{n} pass")["id"] for n in range(3)]

    told = json.loads(node.cli("insights", "--json").stdout)
    repeated, lesson = told["insights"]
    assert (repeated["kind"], repeated["jobs"]) == ("repeated_work", jobs[::-1])
    assert "break the tests in test_calc.py" in lesson["lesson"]
    text = node.cli("insights").stdout
    assert f"[{lesson['id']}] {lesson['title']}" in text
    assert f"Lesson: {lesson['lesson']}" in text
    assert '3 jobs. 3 of 3 fixes succeeded (3 verified).\n    In 3 jobs: A change failed the "suite" gate.' in text

    assert node.cli("insights", "--dismiss", repeated["id"]).stdout == f"Dismissed: {repeated['title']}\n"
    node.start()
    assert lesson["lesson"] in node.cli("insights", "--accept", lesson["id"]).stdout
    assert node.cli("agents", "context", "--repo", str(project.folder)).stdout == f"{lesson['lesson']}\n"
    assert json.loads(node.cli("insights", "--json").stdout) == told | {"insights": []}
    assert node.cli("jobs", "check").returncode == 0


def test_bad_input_says_what_to_do():
    node = Node(home(), None, [])
    for flags, words in [
        (["--accept", "nothing"], "`edgecoder insights` shows each id"),
        (["--dismiss", ""], "`edgecoder insights` shows each id"),
        (["--accept", "a", "--dismiss", "b"], "and not both"),
    ]:
        ran = node.cli("insights", *flags)
        assert (ran.returncode, ran.stdout) == (2, "")
        assert words in ran.stderr


def test_names_and_goals_stay_text(history):
    for _ in range(3):
        history.fix("clear\x1b[2J", path="a\x1b[2J\u202e.py", request={"folder": "/gone/two\nlines"})
    text = Node(home(), None, []).cli("insights").stdout
    assert r"The same work on a\x1b[2J\u202e.py in two lines" in text
    assert r"/gone/two\nlines" in text
    assert all(line.isprintable() for line in text.split("\n"))
