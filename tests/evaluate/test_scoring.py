"""Task sets, as they are read and scored."""

import gzip
import json
import os
import tomllib
from pathlib import Path

import pytest

from edgecoder.cli.task_set_file import read_task_set
from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.evaluate.grader import open_grader, scoring_sandboxes
from edgecoder.evaluate.tasks import EvalTask, built_in, only
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from tests.conftest import need_sandbox

PYTHON = {
    "task_id": "Set/4",
    "prompt": 'def half(n):\n    """\n    >>> half(4)\n    3\n    """\n',  # the example is wrong
    "entry_point": "half",
    "canonical_solution": "    return n // 2\n",
    "test": "def check(candidate):\n    assert candidate(10) == 5\n",
}
JAVASCRIPT = {
    "task_id": "JavaScript/7",
    "prompt": "/* Half of n. */\nconst half = (n) => {\n",
    "canonical_solution": "  return n / 2;\n}\n",
    "test": "const testHalf = () => {\n  console.assert(half(10) === 5)\n}\ntestHalf()\n",
}
BATCH = {"id": "a", "task": "Write half(n)", "hidden_tests": "def test_half():\n    assert half(10) == 5"}
MBPP = {
    "task_id": 6,
    "prompt": "Write a function to add the whole square roots of two numbers.",
    "code": "import math\ndef sum(a, b):\n    return math.isqrt(a) + math.isqrt(b)\n",
    "test_imports": ["import math"],
    "test_list": ["assert math.isclose(sum(4, 9), 5)", "assert sum(1, 1) == 2"],
    "test": (
        "import decimal\nfrom math import inf\ndef assertion(out, exp, atol):\n    assert out == decimal.Decimal(exp)\n"
        "inputs = [[16, 17], [0, 0], [inf, 'it\\'s \"odd\"']]\nresults = [8, 0]\n"
        "for inp, exp in zip(inputs, results):\n    assertion(sum(*inp), exp, 0)\n"
    ),
}
CLEAN = "\n".join(map(json.dumps, (PYTHON, JAVASCRIPT, BATCH)))


def read(folder, data, name="set.jsonl"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_task_set(folder / name)


async def grader_for(problem):
    await need_sandbox(problem.task.language)
    return await open_grader(problem, scoring_sandboxes(SandboxConfig(gate="strict")), ignore)


def test_both_formats_as_people_save_them(tmp_path):
    clean = read(tmp_path, CLEAN)
    assert [(problem.id, problem.task) for problem in clean] == [
        ("Set/4", Task(PYTHON["prompt"])),
        ("JavaScript/7", Task(JAVASCRIPT["prompt"], "javascript")),
        ("a", Task("Write half(n)")),
    ]
    untidy = "\ufeff" + CLEAN.replace("\n", "\r\n\r\n").replace("hidden_tests", "Hidden_Tests").replace("\\n", "\\r\\n")
    untidy = untidy.replace("Set/4", " Set/4 ")
    assert [problem.key for problem in read(tmp_path, untidy)] == [problem.key for problem in clean]
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "set.jsonl.GZ") == clean


@pytest.mark.parametrize(
    ("data", "name", "said"),
    [
        ('{"task": "Write f()", "tests": "assert f()"}', "a", "line 1: there is nothing to score with"),
        ('{"task": "Write f()", "hidden_tests": [1]}', "a", "`hidden_tests` must be text"),
        (json.dumps(BATCH | {"solution": 1}), "a", "`solution` must be text"),
        ('{"prompt": "def f():"}', "a", "needs `prompt` and `test`"),
        (json.dumps(JAVASCRIPT | {"task_id": "Go/1"}), "a", "Unknown language 'Go'"),
        (f"{CLEAN}\n{json.dumps(PYTHON)}", "a", "line 4: the id 'Set/4' is on line 1 too"),
        ("x\n" * 9, "a", "and 4 more"),
        ("\n", "a", "has no tasks"),
        (CLEAN, "a.gz", "Not a gzipped file"),
        (gzip.compress(CLEAN.encode())[:-20], "a.gz", "Cannot read"),
        (gzip.compress(b" " * 31_000_000, 1), "a.gz", "over the limit of 30 MB"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_refused(tmp_path, data, name, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, data, name)


@pytest.mark.parametrize(
    ("ids", "even", "odd"),
    [(["S/0", "S/11", "S/12"], ["S/0", "S/12"], ["S/11"]), (["base64", "slug", "c"], ["slug"], ["base64", "c"])],
)
def test_halves(ids, even, odd):
    problems = [EvalTask(id, Task("Write f()"), ()) for id in ids]
    assert [[each.id for each in only(problems, parity)] for parity in ("even", "odd", None)] == [even, odd, ids]


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        (PYTHON, "def half(n): return eval('n // 2')", ["def half(n): return 3", "import os\nos._exit(0)", "def ("]),
        (JAVASCRIPT, "const half = (n) => eval('n / 2')", ["const half = (n) => 3", "process.exit(0)", "const = {"]),
        (BATCH, "import operator\ndef half(n): return operator.floordiv(n, 2)", ["def half(n): return n", ""]),
    ],
)
async def test_only_the_hidden_tests_decide(tmp_path, written, right, wrong):
    grader = await grader_for(read(tmp_path, json.dumps(written))[0])
    assert await grader.fault_in(right) is None
    assert all([await grader.fault_in(code) for code in wrong])


async def test_mbpp_plus_shows_its_assertions_and_hides_its_test(tmp_path):
    (problem,) = read(tmp_path, json.dumps(MBPP))
    assert problem.id == "Mbpp/6" and "17" not in repr(problem.task) and "isqrt" not in repr(problem.task)
    grader = await grader_for(problem)
    assert grader.visible_checks == 2 and await grader.fault_in("def sum(a, b): return a ** 0.5 + b ** 0.5")


async def test_a_comparison_that_mbpp_plus_forgot_to_assert_counts(tmp_path):
    helper = "def assertion(out, exp, atol):\n    if True:\n        exact_match = exp == (out is not None)\n\n\n"
    written = {"prompt": "Write find(s).", "test_list": [], "test": helper + "assertion(find('a'), True, 0)\n"}
    grader = await grader_for(read(tmp_path, json.dumps(written))[0])
    assert await grader.fault_in("def find(s): return s") is None and await grader.fault_in("def find(s): return None")


async def test_an_answer_is_scored_once(tmp_path):
    grader = await grader_for(read(tmp_path, json.dumps(BATCH))[0])
    code = "import uuid\ndef half(n): raise ValueError(uuid.uuid4())"
    faults = [await grader.fault_in(each) for each in (code, code, code + "\n")]
    assert faults[0] == faults[1] != faults[2]


@pytest.mark.parametrize(("load", "seconds"), [(0.1, 15), (12, 45), (500, 120)])
async def test_a_crowded_machine_gives_an_answer_more_time(tmp_path, monkeypatch, load, seconds):
    monkeypatch.setattr(os, "getloadavg", lambda: (load, 0, 0))
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    assert (await grader_for(read(tmp_path, json.dumps(PYTHON))[0])).sandboxes.limits.seconds == seconds


async def test_scoring_is_sandboxed(tmp_path):
    grader = await grader_for(read(tmp_path, json.dumps(PYTHON))[0])
    assert await grader.fault_in(f"open({str(tmp_path / 'set.jsonl')!r}).read()\ndef half(n): return n // 2")


@pytest.mark.long
async def test_the_built_in_tasks_can_be_solved():
    solutions = tomllib.loads(Path(__file__).with_name("solutions.toml").read_text())
    await need_sandbox("javascript")
    sandboxes, _ = await need_sandbox()
    assert [problem.id for problem in built_in()] == list(solutions) and len(solutions) == 20
    for problem in built_in():
        grader, brief = await open_grader(problem, sandboxes, ignore), parse_task(problem.task)
        judged = await (await open_verifier(brief, sandboxes, None, ignore)).judge(solutions[problem.id])
        assert (problem.id, judged.outcome, await grader.fault_in(solutions[problem.id])) == (
            problem.id,
            "passed",
            None,
        )
        assert len(brief.targets) == 1 and 2 <= grader.visible_checks < grader.verifier.total, problem.id


async def test_human_eval(task_sets):
    folder = Path(os.environ["EDGECODER_TEST_DATA"])
    python, javascript = (read_task_set(folder / name) for name in ("HumanEval.jsonl.gz", "humaneval_js.jsonl.gz"))
    assert [len(only(problems, "odd")) for problems in (python, javascript)] == [82, 82]
    # Tests that use the prompt's helper, a wrong example, and a solution that the gate refuses.
    for problem in (python[32], python[47], python[160], javascript[32]):
        assert await (await grader_for(problem)).fault_in(problem.task.text)
    with pytest.raises(InputError, match="js-md5"):
        await grader_for(javascript[162])
