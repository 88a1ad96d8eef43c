import pytest

from edgecoder.core.task import Task
from edgecoder.solver.parsed_task import parse_task
from tests.solver.test_checks import judged

DOUBLE = {"python": "def f(x): return x * 2", "javascript": "const f = (x) => x * 2"}


@pytest.mark.parametrize("language", ["python", "javascript"])
@pytest.mark.parametrize(
    "examples",
    [
        "f(2) == 4\nf(-1.5) == -3.0",
        "so f(2) -> 4, and `f(3)` returns `6`.",
        "* f(2) => 4\n* f(3) ➞ 6 # twice",
        "Now, like sorted(xs) but simpler: f(2) is 4\nf(3)  # 6",
        ">>> f(2)\n4\n>>> f(3) == 6\n",
        "Example 1:\r\n  Input: x = 2\r\n  Output: 4 # twice\r\n\r\ninput: 3\r\noutput: 6\r\nExplanation: 3 + 3",
        "**Input:** `n = 2`\n**Output:** `4`\n- Input: 3, Output: 6",
        "Input:\n2\nOutput:\n4\n\nSample Input: 3\nSample Output: 6.",
        "For x = 2 the output should be 4. Given x=3, it returns 6, because 3 + 3 is 6.",
        "f(2)\xa0==\xa04\nFor\xa0x\xa0=\xa03 the result is\xa06",
        "f(2) = 4 (easy)\r\nf(0.15) should return 0.3\r\n",
    ],
)
async def test_examples_are_checks(language, examples):
    text = f"Write f(x).\n{examples}"
    right = await judged(DOUBLE[language], text=text, language=language)
    assert (right.outcome, right.checks.total) == ("passed", 2)
    assert (await judged(DOUBLE[language].replace("2", "3"), text=text, language=language)).checks.passed == 0


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "Write take(items, n).\n{}"),
        ("python", 'def take(items: list[int], n: int):\n    """\n{}\n    """'),
        ("javascript", "/*\n{}\n*/\nconst take = (items, n) => {{"),
    ],
)
async def test_named_inputs_are_passed_in_the_function_s_order(language, text):
    examples = "Input: n = 1, items = [7, 8]\nOutput: [7]\nFor items = [true] and n = 0, the result is []"
    code = {"python": "def take(a, b): return a[:b]", "javascript": "const take = (a, b) => a.slice(0, b)"}[language]
    judgement = await judged(code, text=text.format(examples), language=language)
    assert (judgement.outcome, judgement.checks.total) == ("passed", 2)


@pytest.mark.parametrize("signature", ["f(a, b)", "f(*xs)", "f"])
def test_inputs_that_do_not_match_the_parameters_are_reported(signature):
    brief = parse_task(Task(f"Write {signature}.\nInput: x = 1, y = 2\nOutput: 3\nInput: [1]\nOutput: 1"))
    assert (brief.suite.total, len(brief.notes)) == (0, 2)


async def test_doctests_keep_their_meaning():
    stub = '''def parse(text):
    """
    >>> parse("a=1")
    {"a": 1}
    >>> both = parse("a=1 b=2")
    >>> sorted(both)
    ['a',
     'b']
    >>> print(parse(""))
    {}
    >>> parse("a")
    Traceback (most recent call last):
        ...
    ValueError: no value
    """
'''
    code = "def parse(text): return {k: int(v) for k, v in (pair.split('=') for pair in text.split())}"
    judgement = await judged(code, text=stub)
    assert (judgement.outcome, judgement.checks.total) == ("passed", 4)


@pytest.mark.parametrize(
    "example",
    [
        "f(2) -> four",
        "f(xyz) == 4",
        "f(2) = 2 * 2",
        "f(2) -> 1, 2",
        "f(2) -> 4 or 5",
        "f([1, ...]) -> 4",
        "g(2) == 4",
        "Currently f(2) returns 5",
        ">>> f(2)\nthe double",
        ">>> f(2",
        "f(-1) raises ValueError",
        "assert not f(0)",
        "f(1) -> 3.14...",
        "Input: two\nOutput: four",
        "Input: 2 3\nOutput: 4",
        "Input: 2, 3\nOutput: 4",
        "Input: 2\nOutput: 4 or 5",
        "Input: 2\nOutput: 1, 2",
        "Input: 2\nOutput: 3.14...",
        "Input: 2 + 1\nOutput: 6",
        "Output: 4",
        'e.g. "ab" -> "abab"',
        "f(\u201cab\u201d) → \u201cabab\u201d",
        "| Input | Output |\n|---|---|\n| 2 | 4 |",
        'print(f("ab"))  # abab',
        "f([1, 3]) returns 1 and 3",
        "f(6) is 2 times larger than that",
        "Input: 2\nOutput:\n1\n2",
        "It prints the double.\nInput: 2\nOutput: 4",
        "Answer in any order.\nInput: [1, 2]\nOutput: [2, 1]",
        "Also write g(x).\nInput: 2\nOutput: 4",
        "For x = 2, which is even, the output should be 4.",
        "For x = 2 the result is 2 * 2",
    ],
)
def test_an_unreadable_example_is_reported_and_not_counted(example):
    brief = parse_task(Task(f"Write f(x).\nf(1) == 2\n{example}"))
    assert brief.suite.total == 1
    assert len(brief.notes) == 1 and "could not be read" in brief.notes[0]


def test_a_note_quotes_its_example_alone():
    brief = parse_task(Task("Write the function divide(a, b). divide(1, 0) raises ValueError, divide(4, 2) = 2"))
    assert brief.suite.total == 1 and brief.notes[0].endswith("check: divide(1, 0) raises ValueError")


@pytest.mark.parametrize(
    "prose",
    [
        "Write f(x: int) -> int",
        "f(n) = f(n - 1) + f(n - 2)",
        "def f(x=1) -> None:",
        "if f(0) == 1: pass",
        "f(x) returns a list",
    ],
)
def test_signatures_and_prose_are_not_examples(prose):
    brief = parse_task(Task(prose))
    assert (brief.suite.total, brief.notes) == (0, [])
