import json
import sys

import pytest

from tests.repo.conftest import BUGGY, CALC, REST, RIGHT, TESTS, fixer, gates, run
from tests.rig.scripted import in_turn

SOUND = CALC | {"calc.py": RIGHT + REST}


@pytest.mark.parametrize("revision", [None, "HEAD", "HEAD~1", "main", "main..work"])
@pytest.mark.long
def test_a_review_finds_the_change_that_is_meant_and_writes_nothing(cluster, repository, revision):
    repo = repository()
    repo.git("checkout", "-qb", "work")
    repo.write(SOUND)
    if revision:
        repo.commit("Add rather than subtract")
    node, objects = cluster.add("laptop", small=fixer(RIGHT)), repo.git("count-objects")
    before = repo.state()
    result = run(node, repo, "review", *filter(None, [revision]))
    assert (result["verdict"], result["checks"], result["branch"]) == ("verified", {"passed": 2, "total": 2}, None)
    assert "-    return a - b\n+    return a + b\n" in result["diff"]
    assert ("rather than subtract" in node.model.generations[0].prompt) == bool(revision)
    assert (repo.state(), repo.git("count-objects")) == (before, objects)


def test_a_review_tells_of_every_problem_and_needs_no_model(cluster, repository):
    repo = repository(SOUND | {"ruff.toml": "lint.select = ['F']\n"})
    new = "import leftpad9\nPASSWORD = 'Zq8vLm2Xw9Rt4Kp7'\n\n\ndef later():\n    pass\n"
    repo.write({"calc.py": BUGGY + REST, "new.py": new, "logo.png": b"\x89PNG\0\xff"})
    result = run(cluster.add("laptop"), repo, "review", python=sys.executable)
    failed = {gate["name"] for gate in result["gates"] if gate["status"] == "failed"}
    assert failed == {"format", "lint", "suite", "secrets", "placeholders", "imports"}
    assert (result["verdict"], gates(result)["review"]["status"]) == ("failed", "skipped")


@pytest.mark.parametrize(
    ("tests", "said"),
    [
        (TESTS.replace("== 5", "== -1"), "was edited, and now passes"),
        ("import pytest\n" + TESTS.replace("def test_add", "@pytest.mark.skip\ndef test_add"), "is now skipped"),
        (TESTS.replace("test_add", "check_add"), "no longer runs"),
    ],
)
@pytest.mark.long
def test_bending_a_test_is_no_pass_in_a_review(cluster, repository, tests, said):
    repo = repository()
    repo.write({"tests/test_calc.py": tests})
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "review")
    assert result["verdict"] == "failed"
    assert said in gates(result)["tests untouched"]["detail"]


@pytest.mark.long
def test_a_finding_is_shown_as_text_and_fails_only_from_the_severity_asked(cluster, repository):
    repo = repository()
    repo.write(SOUND)
    finding = {"path": "calc.py", "line": 2, "severity": "low", "text": "It overflows. \x1b[2J \ud800"}
    node = cluster.add("laptop", small=in_turn(json.dumps({"findings": [finding]})))
    review = ("review", "--repo", str(repo.folder), "--python", repo.python)
    assert node.cli(*review, "--fail-on", "medium").returncode == 0
    assert node.cli(*review, "--fail-on", "severe").returncode == 2
    ran = node.cli(*review, "--fail-on", "low", "--goal", "Sum two prices")
    assert ran.returncode == 1
    assert "Goal: Sum two prices" in node.model.generations[-1].prompt
    assert "calc.py:2: low: It overflows." in ran.stdout
    assert "\x1b" not in ran.stdout + ran.stderr


def test_an_answer_cites_only_lines_that_exist(cluster, repository):
    repo = repository(SOUND | {".gitignore": "local.py\n", "local.py": "def double(): 'private'\n"})
    said = {
        "answer": "In calc.py:5, not ghost.py:3 or on example.com:80.",
        "sources": ["calc.py:6", "calc.py:99", "local.py:1"],
    }
    node = cluster.add("laptop", small=in_turn(json.dumps(said)))
    result = run(node, repo, "ask", "Where are numbers doubled?")
    assert result["answer"] == "In calc.py:5, not [no such line] or on example.com:80."
    assert [tuple(each.values()) for each in result["citations"]] == [
        ("calc.py", 6, "return n * 2"),
        ("calc.py", 5, "def double(n):"),
    ]
    assert result["notes"] == ["The model also cited calc.py:99, local.py:1, ghost.py:3, which does not exist."]
    assert "5: def double(n):" in node.model.generations[0].prompt
    assert "private" not in node.model.generations[0].prompt
    assert "calc.py:6: return n * 2" in node.cli("fix", "What does double do?", "--repo", str(repo.folder)).stdout


def test_an_answer_with_no_citation_is_asked_again_and_then_labelled(cluster, repository):
    node = cluster.add("laptop", small=in_turn("Somewhere."))
    result = run(node, repository(), "ask", "Where are numbers doubled?")
    assert (result["answer"], result["citations"], len(node.model.generations)) == ("Somewhere.", [], 2)
    assert "nothing supports this answer" in result["notes"][0]


def test_a_test_that_is_bent_along_with_the_code_proves_nothing(cluster, repository):
    repo = repository(SOUND)
    repo.write({"calc.py": BUGGY + REST, "tests/test_calc.py": TESTS.replace("== 5", "== -1")})
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "review")
    assert (result["verdict"], gates(result)["tests untouched"]["status"]) == ("ran", "warning")


def test_a_file_that_the_change_ignores_is_not_shown_to_the_judge(cluster, repository):
    repo, node = repository(SOUND | {".env": "CUSTOMER=private notes\n"}), cluster.add("laptop", small=fixer(RIGHT))
    repo.git("rm", "-q", "--cached", ".env")
    repo.write({".gitignore": ".env\n"})
    run(node, repo, "review")
    assert "+.env" in node.model.generations[0].prompt
    assert "private notes" not in node.model.generations[0].prompt
