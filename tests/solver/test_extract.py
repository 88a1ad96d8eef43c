import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.task import Task
from edgecoder.solver.extract import extract
from edgecoder.solver.mend import fingerprint, joined, mend
from edgecoder.solver.parsed_task import parse_task

ADD = "def add(a, b):\n    return a + b\n"
PYTHON = parse_task(Task("Write add(a, b)", tests=["assert add(1, 2) == 3"]))
JAVASCRIPT = parse_task(Task("Write add(a, b)", "javascript", ["assert(add(1, 2) === 3)"]))
STUB = parse_task(Task('from typing import List\n\ndef total(xs: List[int]):\n    """Sum."""\n    pass\n'))


def code_in(reply, brief=PYTHON, opening=""):
    return mend(extract(reply, opening, brief), brief)


@pytest.mark.parametrize(
    "reply",
    [
        ADD,
        f"Sure!\n```python\n{ADD}```\nUse it so:\n```python\nprint(add(1, 2))\n```",
        f"```python\n{ADD}```\nUse it:\n```python\nfrom calc import add\nprint(add(1, 2))\n```",
        f"```\n{ADD}```",
        f"```Python3\r\n{ADD}".replace("b\n", "b\r\n"),
        f"~~~py\n{ADD}~~~",
        f"Here it is: ```python\n{ADD.rstrip()}```",
        f"```bash\npip install add\n```\n```python\n{ADD}```\n```text\n3\n```",
        f"Here is the function:\n\n{ADD}\nThis function adds two numbers.",
        "1. Define it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f"<think>\n```python\ndef add(): no\n```\n</think>\n```python\n{ADD}```",
        f"Wrong:\n```python\ndef add(a, b):\n    return a\n```\nRight:\n```python\n{ADD}```",
        f"```python\n{ADD}<|im_end|>\n<|im_start|>user\n",
        f"```python\n{ADD}\nx = int(input())\nresult = add(x, 2)\nprint(result)\nassert add(1, 1) == 3\n```",
        f"```python\nimport unittest\n{ADD}\nclass TestAdd(unittest.TestCase): pass\n"
        "if __name__ == '__main__':\n    unittest.main()",
        f"```python\n{ADD}\nprint(add(1, 2))\nprint(add(",
        "```python\ndef add_numbers(a, b):\n    return a + b\n\nprint(add_numbers(1, 2))\n```",
    ],
)
def test_what_small_models_write(reply):
    assert code_in(reply) == ADD


@pytest.mark.parametrize("reply", [f"\n{ADD}```", f"```python\n{ADD}", f"Sure.\n```python\n{ADD}```", ADD])
def test_a_server_may_continue_echo_or_ignore_the_opening(reply):
    assert code_in(reply, opening="```python") == ADD


@pytest.mark.parametrize(
    "reply",
    [
        "\n    return sum(xs)\n```",
        "    return sum(xs)",
        "```python\nreturn sum(xs)\n```",
        '```python\ndef total(xs: List[int]):\n    """Sum."""\n    return sum(xs)\n```',
    ],
)
def test_a_stub_is_completed(reply):
    wanted = 'from typing import List\n\ndef total(xs: List[int]):\n    """Sum."""\n    return sum(xs)\n'
    assert code_in(reply, STUB, f"```python\n{STUB.wording.stub.opening}") == wanted


@pytest.mark.parametrize("reply", ["", "I cannot help with that.", "Sorry", "<think>Let me see", "```python\n```"])
def test_no_code(reply):
    assert extract(reply, "", PYTHON) == ""


def test_broken_code_is_kept_so_that_it_can_be_repaired():
    assert code_in("```python\ndef add(a, b)\n    return a + b\n```") == "def add(a, b)\n    return a + b\n"


def test_helpers_tables_and_imports_are_kept_or_added():
    helper = "def helper(a):\n    return floor(a)\n"
    main = "def add(a, b):\n    return T[helper(a)] + math.e\nT = {}\nfor n in range(3): T[n] = n\n"
    code = code_in(f"```python\n{helper}```\nThen:\n```python\n{main}```")
    assert code == f"from math import floor\nimport math\n\n{helper}\n{main}"


def test_what_completes_the_answer_is_no_demonstration():
    code = f"import sys\n{ADD}add.calls=0\nsys.setrecursionlimit(9999)\n"
    assert code_in(f"{code}box = [1]\nbox.append(add(1, 2))\n") == code


def test_the_rest_of_a_stub_is_kept():
    stub = parse_task(Task("X = 5\n\ndef add(a, b):\n    pass\n\ndef other():\n    return X\n"))
    assert code_in(ADD, stub) == f"X = 5\n\n{ADD}\ndef other():\n    return X\n"


def test_javascript():
    demo = "// Example\nconst r = sum(1, 2);\nconsole.log(r);"
    reply = f"```js\nconst sum = (a, b) => a + b;\n\n{demo}\nmodule.exports = sum;\n```"
    assert code_in(reply, JAVASCRIPT) == "const add = (a, b) => a + b;\nmodule.exports = add;\n"
    stub = parse_task(Task("/* Adds. */\nconst add = (a, b) => {\n", "javascript"))
    opening = f"```javascript\n{stub.wording.stub.opening}"
    assert (
        code_in("\n  return a + b\n}\n```", stub, opening)
        == "/* Adds. */\nconst add = (a, b) => {\n  return a + b\n}\n"
    )


def test_comments_do_not_make_code_new():
    assert (
        fingerprint(ADD, "python")
        == fingerprint(f"# adds\n{ADD}", "python")
        != fingerprint(ADD.replace("+", "-"), "python")
    )
    assert (
        fingerprint("a + b // c", "javascript") == fingerprint("a+b", "javascript") != fingerprint("a-b", "javascript")
    )


def test_joining_keeps_one_of_each():
    parts = ["import re\ndef a(): return 0", "import re\ndef b(): return 2", "def a(): return 1"]
    assert joined(parts, "python") == "import re\n\ndef b(): return 2\n\ndef a(): return 1\n"


FRAGMENTS = [
    "```",
    "python",
    "js",
    "\n",
    "    ",
    ADD,
    "function add(a){",
    "}",
    "(",
    '"""',
    "é",
    "\r",
    "\f",
    "import re",
    ";",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), st.sampled_from([PYTHON, JAVASCRIPT, STUB]))
def test_any_reply_gives_text(reply, brief):
    assert isinstance(code_in(reply, brief, "```python"), str)


CALC = parse_task(Task("Write calc(op, a, b)", tests=["assert calc('+', 2, 3) == 5"]))
REGISTRY = "OPS = {}\ndef register(op, f):\n    OPS[op] = f\ndef calc(op, a, b):\n    return OPS[op](a, b)\n"


@pytest.mark.parametrize(
    "set_up",
    [
        "register('+', lambda a, b: a + b)\n",
        "register('calc', calc)\n",
        "table = {'+': max, '-': min}\nfor op, f in table.items():\n    register(op, f)\n",
        "plus = register('+', max)\n",
        "OPS.update({'+': max})\n",
        "__all__ = ['calc']\nVERSION = 2\n",
    ],
)
def test_what_sets_the_answer_up_is_kept_below_its_last_definition(set_up):
    demo = "result = calc('+', 1, 2)\nprint(result)\nfor n in (1, 2):\n    assert calc('+', n, n) == 0\n"
    assert code_in(f"```python\n{REGISTRY}{set_up}{demo}```", CALC) == REGISTRY + set_up


def test_javascript_set_up_is_kept():
    code = "const ops = {};\nconst put = (k, f) => { ops[k] = f };\nconst add = (a, b) => ops.add(a, b);\n"
    code += "put('add', Math.max);\n"
    assert code_in(f"```js\n{code}console.log(add(1, 2));\n```", JAVASCRIPT) == code


def test_a_helper_is_no_test_for_its_name_alone():
    code = "def test_bit(a):\n    return a & 1\ndef add(a, b):\n    return test_bit(a) + b\n"
    assert code_in(f"{code}def test_add():\n    assert add(1, 1) == 2\ntest_add()\n") == code


def test_a_call_that_only_shows_the_answer_off_is_dropped():
    demo = "def demo():\n    print(add(int(input()), 2))\n"
    assert code_in(f"{ADD}{demo}demo()\nadd(1, 2)\n") == ADD + demo


@pytest.mark.parametrize(
    ("parsed", "code"),
    [
        (PYTHON, f"import sys\n{ADD}if __name__ == '__main__':\n    print(add(*map(int, sys.argv[1:])))\n"),
        (JAVASCRIPT, "const add = (a, b) => a + b;\nif (require.main === module) console.log(add(1, 2));\n"),
        (JAVASCRIPT, "export const add = (a, b) => a + b;\nif (import.meta.main) console.log(add(1, 2));\n"),
        (
            parse_task(Task("A script with add(a, b) that prints its table", tests=["assert add(1, 2) == 3"])),
            f"{ADD}for n in range(9):\n    print(add(n, n))\n",
        ),
    ],
)
def test_what_makes_the_answer_a_program_is_kept(parsed, code):
    assert code_in(code, parsed) == code


@pytest.mark.parametrize(
    ("parsed", "code"),
    [
        (PYTHON, f'HELP = """\nUse it so:\n```python\nadd(1, 2)\n```\n"""\n{ADD}'),
        (PYTHON, f"# it's ''' in a comment\nQUOTE = \"'''\"\nHELP = '''```\n\n```\n'''\n{ADD}"),
        (JAVASCRIPT, "/*\n```js\nadd(1, 2)\n```\n*/\nconst add = (a, b) => a + b; // not /* a comment\n"),
    ],
)
def test_a_fence_in_the_codes_own_string_does_not_end_it(parsed, code):
    assert code_in(f"```\n{code}```\nThat's all:\n```\n3\n```", parsed) == code


def test_a_string_that_never_ends_does_not_hide_the_next_block():
    assert code_in(f'```python\ndef add(a, b):\n    """Add.\n```\nSorry:\n```python\n{ADD}```') == ADD
