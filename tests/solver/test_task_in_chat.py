import pytest

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.solver import task_in_chat
from edgecoder.solver.parsed_task import parse_task

STUB = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n'
EXAMPLE = "Write add(a, b). add(2, 3) == 5"


def spotted(text, *earlier):
    chat = ChatRequest((*(Message(*turn) for turn in earlier), Message("user", text)))
    return task_in_chat.may_be_a_task(chat) and task_in_chat.clear_task_of(chat)


@pytest.mark.parametrize(
    ("text", "language", "checks"),
    [
        (EXAMPLE, "python", 1),
        ("Can you write a function add(a, b)?\r\n\r\n- add(2, 3) -> 5\r\n- add(0, 0) -> 0", "python", 2),
        ("Please implement add(a, b) so that `assert add(2, 3) == 5` and `assert not add(0, 0)` hold", "python", 2),
        ("write add(a, b)\nassert add(2, 3) == 5\nassert add(1, 1) == 2", "python", 2),
        ("Write add(a, b).\n```py\ndef test_sum():\n    assert add(2, 3) == 5\n```", "python", 1),
        ("In JavaScript, write add(a, b). add(2, 3) === 5", "javascript", 1),
        ("Write add(a, b)\n```js\nassert.equal(add(2, 3), 5);\n```", "javascript", 1),
        (f"Complete this function:\n```python\n{STUB}```", "python", 1),
        (f"```python\n{STUB}\nassert add(1, 1) == 2\n```", "python", 2),
        (STUB, "python", 1),
        ("Write depth(tree), the depth of the deepest node. depth([1, [2]]) == 2", "python", 1),
        ("Write a function that adds. add(2, 3) == 5", "python", 1),
        ("Write add(a, b)\n```python\nassert add(2, 2) == 4\n# add(1, 2) should return 3\n```", "python", 2),
        ("Write add(a, b)\n```js\nconsole.assert(add(2, 2) === 4)\nadd(1, 2) // => 3\n```", "javascript", 2),
        ("Write add(a, b)\n```\nadd(1, 2) == 3\nassert add(2, 2) == 4\n```", "python", 2),
        ("Write add(a, b)\n```\nadd(1, 2) -> 3\nassert add(2, 2) == 4\n```", "python", 2),
        (f"Implement this:\n```python\n{STUB}\ndef test_add():\n    assert add(5, 5) == 10\n```", "python", 2),
        ("Write srt(xs).\n1) assert srt([2, 1]) == [\n  1, 2]\nxs = [3]\nassert srt(xs) == [3]", "python", 2),
        ("Write email_domain(address). email_domain('a@b.c') == 'b.c'", "python", 1),
    ],
)
def test_a_task_is_found(text, language, checks):
    task = spotted(text, ("system", "You are in chat mode. Show only the necessary changes.")).task()
    assert (task.language, parse_task(task).suite.total) == (language, checks)


@pytest.mark.parametrize(
    "text",
    [
        "Write add(a, b)",
        "Why is add(2, 3) == 5?",
        "Fix add(a, b) so that add(2, 3) == 5",
        "Write add(a, b) in calc.py. add(2, 3) == 5",
        "Write add(a, b) for this file. add(2, 3) == 5",
        "Write add(a, b) in Rust. add(2, 3) == 5",
        "Write a Go program with add(a, b). add(2, 3) == 5",
        "Give me a hint, no code, for two_sum([2, 7], 9) == [0, 1]",
        "Define recursion. For example, fact(3) == 6",
        "Write add(a, b). add(2, 3) == 5\n```js\nexpect(add(2, 2)).toBe(4)\n```",
        "Write add(a, b) in C. add(2, 3) == 5",
        "Write add(a, b) and explain it. add(2, 3) == 5",
        "Write unit tests for add(a, b), where add(2, 3) == 5",
        "Write add(a, b).\n```go\nadd(2, 3) == 5\n```",
        "Write add(a, b).\nassert add(2, 3 == 5",
        "Complete it:\n```python\ndef add(a, b):\n    return a - b\n\nassert add(2, 3) == 5\n```",
        "```python\nassert add(2, 3) == 5\n```",
        f"```python\n{STUB}```\nWhat would this print?",
        f"The user has requested a section of code to be rewritten.\n```python\n{STUB}```",
        f"<task>\n{EXAMPLE}\n</task>",
    ],
)
def test_other_work_is_left_alone(text):
    assert not spotted(text)


def test_the_conversation_counts():
    earlier = ("assistant", "```python\ndef double(x):\n    return 2 * x\n```")
    assert spotted(EXAMPLE, earlier) and not spotted("Write quad(x) with double. quad(1) == 4", earlier)
    assert not any(
        spotted(EXAMPLE, ("system", rules))
        for rules in ("Reply with only code.", "Use Rust", "Use JavaScript", "Rule. " * 400)
    )
    assert not spotted("Make a faster function. double(2) == 4", earlier)
    in_rust = ("assistant", "```rust\nfn f() {}\n```")
    assert not spotted(EXAMPLE, in_rust) and spotted(f"In Python, {EXAMPLE}", in_rust)
