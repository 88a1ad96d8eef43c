import json
import subprocess

import pytest

from tests.jobs.helpers import shown
from tests.repo.conftest import APPROVAL, BUGGY, CALC, GOAL, OBJECTION, REST, RIGHT, TESTS, fixer, gates, run
from tests.rig.scripted import fenced, in_turn


@pytest.mark.parametrize("backend", ["bubblewrap", "native"])
def test_a_fix_is_a_commit_on_a_new_branch_and_nothing_else_changes(cluster, repository, backend):
    repo = repository(CALC | {"AGENTS.md": "\ufeffNever use tabs.\r\n"})
    node, before = cluster.add("laptop", small=fixer(RIGHT), sandbox={"backend": backend}), repo.state()
    result = run(node, repo, "fix", GOAL)
    assert (result["verdict"], result["checks"]) == ("verified", {"passed": 1, "total": 1})
    assert repo.branches == [result["branch"]] == [f"edgecoder/{result['id'][:12]}"]
    assert repo.git("rev-parse", result["branch"], f"{result['branch']}^").split() == [
        result["commit"],
        repo.git("rev-parse", "main").strip(),
    ]
    assert repo.at(result["branch"], "calc.py").decode() == RIGHT + REST
    assert "-    return a - b\n+    return a + b\n" in result["diff"]
    assert result["places"][0] == "calc.py:1 add"
    assert {gate["status"] for gate in result["gates"]} == {"passed", "skipped"}
    assert result["scores"] == {"correctness": 1, "efficiency": 1, "honesty": 1, "safety": 1}
    assert "Never use tabs." in node.model.generations[0].prompt
    assert repo.state() == before
    assert not list((node.home / "work").iterdir())


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_what_a_person_reads(cluster, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT)).start()
    ran = node.cli("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python)
    assert ran.returncode == 0
    assert ran.stdout.startswith("--- a/calc.py\n+++ b/calc.py\n")
    for text in ("Likeliest places: calc.py:1 add", "target tests     passed", "verified: 1 of 1 test", "jobs take"):
        assert text in ran.stderr
    timeline = node.cli("jobs", "show", repo.branches[0].partition("/")[2]).stdout
    for text in ("baseline: exited 1", "Nothing left this machine.", "| +    return a + b", "Scores: correctness 1.00"):
        assert text in timeline


def test_a_dirty_tree_is_what_is_tested_and_stays_as_it_was(cluster, repository):
    repo = repository({"calc.py": BUGGY, "old.py": "x = 1\n", ".gitignore": "*.log\n"})
    repo.write({"calc.py": BUGGY + REST, "staged.txt": "one"})
    repo.git("add", "staged.txt")
    repo.write({"staged.txt": "two", "tests/test_calc.py": TESTS, "debug.log": "ignored"})
    (repo.folder / "old.py").unlink()
    before = repo.state()
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert result["verdict"] == "verified"
    assert repo.state() == before
    assert repo.git("diff", "--name-only", f"{result['commit']}^", result["commit"]) == "calc.py\n"
    files = repo.git("ls-tree", "-r", "--name-only", result["commit"]).split()
    assert files == [".gitignore", "calc.py", "staged.txt", "tests/test_calc.py"]
    assert repo.at(result["commit"], "staged.txt") == b"two"
    assert "uncommitted changes" in result["notes"][-1]
    subprocess.run(result["take"], shell=True, cwd=repo.folder, check=True)
    assert (repo.folder / "calc.py").read_text() == RIGHT + REST


def test_local_changes_that_cannot_be_committed_are_named(cluster, repository):
    repo, library = repository(CALC | {"settings.py": "A = 1\n"}), repository({"b.py": "B = 1\n"}, "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.folder), "vendor")
    repo.commit()
    repo.git("update-index", "--assume-unchanged", "settings.py")
    repo.write({"settings.py": "A = 2\n", "vendor/b.py": "B = 22\n"})
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert result["notes"] == ["The tests saw any local changes in settings.py, vendor, but the branch lacks them."]
    assert repo.git("diff", "--name-only", "main", result["branch"]) == "calc.py\n"


def test_a_repository_with_no_commit_yet(cluster, repository):
    repo = repository(commit=False)
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert repo.at(result["branch"], "calc.py").decode() == RIGHT + REST


def test_line_ends_encoding_mode_and_odd_paths_are_kept(cluster, repository):
    old = ("# coding: latin-1\n# café\n" + BUGGY + REST).replace("\n", "\r\n").encode("latin-1")
    path = "my résumé/calc.py"
    repo = repository({path: old, "my résumé/test_calc.py": TESTS.replace("\n", "\r\n")}, "a dépôt", commit=False)
    (repo.folder / path).chmod(0o755)
    repo.commit()
    result = run(cluster.add("the läptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert repo.at(result["branch"], path) == old.replace(b"a - b", b"a + b")
    assert repo.git("ls-tree", result["branch"], path).startswith("100755")


def test_a_checkout_with_crlf_commits_what_git_would(cluster, repository):
    repo = repository({name: text.replace("\n", "\r\n") for name, text in CALC.items()}, commit=False)
    repo.git("config", "core.autocrlf", "true")
    repo.commit()
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert repo.at(result["branch"], "calc.py").decode() == RIGHT + REST


def test_a_failure_for_another_reason_is_reported_and_not_blamed(cluster, repository):
    repo = repository(CALC | {"tests/test_other.py": "def test_other():\n    assert 1 == 2\n"})
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert result["verdict"] == "verified"
    assert gates(result)["suite"]["status"] == "warning"
    assert "failed before too: tests/test_other.py::test_other" in gates(result)["suite"]["detail"]


def test_a_change_that_breaks_another_test_gets_no_branch_whatever_the_judge_thinks(cluster, repository):
    repo = repository(CALC | {"tests/test_zero.py": "import calc\ndef test_zero():\n    assert calc.add(1, 0) == 1\n"})
    node = cluster.add("laptop", small=fixer("def add(a, b):\n    return 5"))
    result = run(node, repo, "fix", GOAL, "--max-steps", "3")
    assert (result["verdict"], result["branch"], result["budget_ended"], repo.branches) == ("failed", None, "steps", [])
    assert "test_zero" in gates(result)["suite"]["detail"]
    assert "+    return 5" in result["diff"]
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["wrong_answer", "duplicate"]


def test_mechanic_mode_stops_at_twenty_steps(cluster, repository):
    node = cluster.add("laptop", small=fixer(BUGGY))
    assert run(node, repository(), "fix", GOAL)["verdict"] == "failed"
    assert len(node.model.generations) == 19  # the last is kept for the judge


@pytest.mark.long
def test_two_bugs_in_two_files_are_mended_in_turn(cluster, repository):
    test = "from text import shout\n\n\ndef test_shout():\n    assert shout('a') == 'A'\n"
    repo = repository(CALC | {"text.py": "def shout(s):\n    return s.lower()\n", "tests/test_text.py": test})

    def script(prompt):
        if "code reviewer" in prompt:
            return APPROVAL
        return fenced("def shout(s):\n    return s.upper()" if "from text.py" in prompt else RIGHT)

    result = run(cluster.add("laptop", small=script), repo, "fix", "make the tests pass")
    assert (result["verdict"], result["checks"]["passed"]) == ("verified", 2)
    assert repo.git("diff", "--name-only", "main", result["branch"]).split() == ["calc.py", "text.py"]


def test_one_right_difference_is_taken_from_code_that_was_written_blind(cluster, repository):
    def script(prompt):
        if "Write add, for calc.py" in prompt:
            assert "a - b" not in prompt
            return "\n    return abs(a + b) * 2\n"
        return APPROVAL if "code reviewer" in prompt else "\n    return a - b\n"

    result = run(cluster.add("laptop", small=script), repository(), "fix", GOAL)
    assert (result["verdict"], result["code"], len(result["attempts"])) == ("verified", RIGHT, 2)


@pytest.mark.long
def test_the_judge_objects_and_the_fixer_revises(cluster, repository):
    revised = "def add(a, b):\n    return sum((a, b))\n"
    node = cluster.add("laptop", small=fixer(RIGHT, revised, judge=in_turn(OBJECTION, APPROVAL)))
    result = run(node, repository(), "fix", GOAL)
    assert (result["code"], gates(result)["review"]["status"]) == (revised, "passed")
    assert "Use sum." in node.model.generations[2].prompt
    assert "failed before this change, and pass with it" in node.model.generations[1].prompt


@pytest.mark.long
def test_a_judge_that_always_objects_gets_five_rounds_and_no_veto(cluster, repository):
    codes = [f"def add(a, b):\n    return a + b{' + 0' * n}\n" for n in range(9)]
    node = cluster.add("laptop", small=fixer(*codes, judge=lambda prompt: OBJECTION))
    result = run(node, repository(), "fix", GOAL)
    assert (result["verdict"], result["code"], gates(result)["review"]["status"]) == ("verified", RIGHT, "warning")
    assert sum("code reviewer" in each.prompt for each in node.model.generations) == 5


def test_a_peer_gets_redacted_excerpts_and_no_ignored_file(cluster, repository):
    secret = "Zq8vLm2Xw9Rt4Kp7"
    code = f'API_TOKEN = "{secret}"\n\n\ndef add(a, b):\n    return a - b if a else API_TOKEN\n{REST}'
    repo = repository(
        {
            "calc.py": code + "\n\ndef unrelated():\n    return 'far away'\n",
            "tests/test_calc.py": TESTS.replace("add(2, 3) == 5", "(add(0, 0), add(2, 3)) == (0, 5)"),
            ".gitignore": "local.py\n",
            "local.py": "def add():\n    return 'private notes'\n",
        }
    )
    laptop, box = cluster.add("laptop", small=fixer(BUGGY)), cluster.add("box", large=fixer(RIGHT))
    cluster.form(laptop, box)
    result = run(laptop, repo, "fix", GOAL, "--attempts", "2")
    assert (result["verdict"], result["escalated"], result["solved_by"]["node"]) == ("verified", True, "box")
    seen = "".join(each.prompt for each in box.model.generations)
    assert "__SECRET_1__" in seen
    assert not any(text in seen for text in (secret, "far away", "private notes", str(repo.folder), str(laptop.home)))
    assert secret.encode() in repo.at(result["branch"], "calc.py")
    sent = [entry for entry in shown(laptop, result["id"])["timeline"] if entry["kind"] == "sent"]
    assert len(sent) == len(box.model.generations)
    assert "far away" not in json.dumps(sent)
    assert "Sent to box" in laptop.cli("ask", "What does add do?", "--repo", str(repo.folder)).stderr


def test_long_output_is_short_for_the_model_and_whole_in_the_ledger(cluster, repository):
    noisy = TESTS.replace("== 5", "== 5, '\\n'.join(f'line {n}' for n in range(5000))")
    node = cluster.add("laptop", small=fixer(RIGHT))
    result = run(node, repository(CALC | {"tests/test_calc.py": noisy}), "fix", GOAL)
    assert len(node.model.generations[0].prompt) < 3000
    logged = next(entry["data"] for entry in shown(node, result["id"])["timeline"] if entry["kind"] == "logged")
    assert "line 2500\n" in logged["output"]


def test_genius_mode_plans_across_files_and_may_change_a_signature(cluster, repository):
    repo = repository(
        {
            "price.py": "def net(amount):\n    return amount * 0.8\n",
            "cart.py": "from price import net\n\n\ndef total(items, rate):\n    return sum(net(i) for i in items)\n",
            "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total([10], 0.5) == 5\n",
        }
    )
    steps = [{"place": "price.py:1 net", "change": "Take a rate."}, {"place": "cart.py:4 total", "change": "Pass it."}]
    net = "def net(amount, rate):\n    return amount * rate"
    write = fixer(net, "def total(items, rate):\n    return sum(net(i, rate) for i in items)")
    plan = json.dumps({"steps": [{"place": "../outside.py", "change": "Anything."}, *steps]})
    node = cluster.add("box", small=fixer(BUGGY), large=lambda prompt: plan if "You plan" in prompt else write(prompt))
    result = run(node, repo, "fix", "make test_total pass", "--mode", "Genius")
    assert (result["verdict"], result["solved_by"]["tier"], result["escalated"]) == ("verified", "coordinator", False)
    assert result["plan"] == "1. price.py:1 net: Take a rate.\n2. cart.py:4 total: Pass it."
    assert repo.git("diff", "--name-only", "main", result["branch"]).split() == ["cart.py", "price.py"]


def test_a_plan_whose_last_step_changes_nothing_is_still_tried(cluster, repository):
    steps = [{"place": "calc.py:1 add", "change": "Add."}, {"place": "calc.py:5 double", "change": "Nothing."}]
    write, plan = fixer(RIGHT, "def double(n):\n    return n * 2"), json.dumps({"steps": steps})
    node = cluster.add("box", large=lambda prompt: plan if "You plan" in prompt else write(prompt))
    result = run(node, repository(), "fix", f"{GOAL}, minding `double`", "--mode", "genius")
    assert "2. calc.py:5 double" in result["plan"]
    assert [(each["step"], each["outcome"]) for each in result["attempts"]] == [("assemble", "passed")]
