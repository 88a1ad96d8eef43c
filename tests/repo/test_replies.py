"""`fix`, from the reply to the commit, with replies as models really write them."""

import json
import re

import pytest

from tests.repo.conftest import APPROVAL, fixer, run
from tests.rig.scripted import Reply, fenced

PRICE = """SEEN = []


def price(net, tax):
    total = net - tax
    if net < 0:
        raise ValueError("negative")
    SEEN.append(net)
    return total
"""
RIGHT = PRICE.replace("net - tax", "net + tax")
UNTESTED = '    if net < 0:\n        raise ValueError("negative")\n    SEEN.append(net)\n'
TEST = "from shop import price\n\n\ndef test_price():\n    assert price(10, 2) == 12\n"
GOAL = "make test_price pass"


def fixed(cluster, repository, old, script, *more, test=TEST, goal=GOAL):
    repo = repository({"shop.py": old, "test_shop.py": test})
    node = cluster.add("laptop", small=script)
    result = run(node, repo, "fix", goal, *more)
    return result, result["commit"] and repo.at(result["commit"], "shop.py").decode(), node.model.generations


@pytest.mark.parametrize("marker", ["    # ... rest of the function unchanged ...\n", ""])
@pytest.mark.long
def test_lines_that_a_reply_leaves_out_are_kept(cluster, repository, marker):
    result, text, _ = fixed(cluster, repository, PRICE, fixer(RIGHT.replace(UNTESTED, marker)))
    assert (result["verdict"], text, len(result["attempts"])) == ("verified", RIGHT, 1)


@pytest.mark.long
def test_of_the_lines_left_out_only_those_that_the_tests_object_to_are_removed(cluster, repository):
    old = RIGHT.replace("    if net", "    total *= 2\n    if net")
    result, text, _ = fixed(cluster, repository, old, fixer(RIGHT.replace(UNTESTED, "    # 以下不变\n")))
    assert (result["verdict"], text) == ("verified", RIGHT)


@pytest.mark.long
def test_a_plan_may_remove_a_line_in_a_step_that_is_not_its_last(cluster, repository):
    old = RIGHT.replace("    return total", "    total *= 2\n    return total") + "\n\ndef other():\n    return 1\n"
    steps = [{"place": "shop.py:4 price", "change": "Do not double."}, {"place": "shop.py:13 other", "change": "Two."}]
    write, plan = fixer(RIGHT, "def other():\n    return 2"), json.dumps({"steps": steps})
    repo = repository({"shop.py": old, "test_shop.py": TEST})
    node = cluster.add("box", large=lambda prompt: plan if "You plan" in prompt else write(prompt))
    result = run(node, repo, "fix", f"{GOAL}, minding `other`", "--mode", "genius")
    assert repo.at(result["commit"], "shop.py").decode() == RIGHT + "\n\ndef other():\n    return 2\n"


@pytest.mark.long
def test_a_refactoring_removes_dead_code_but_not_what_a_marker_stands_for(cluster, repository):
    old = RIGHT.replace("    return total", "    if False:\n        print(total)\n    return total")
    script = fixer(RIGHT.replace(UNTESTED, "    ...\n"), RIGHT)
    result, text, _ = fixed(cluster, repository, old, script, goal="simplify `price`")
    assert (text, [each["outcome"] for each in result["attempts"]]) == (RIGHT, ["duplicate", "passed"])


@pytest.mark.long
def test_a_reply_that_is_cut_off_loses_no_line_and_gets_more_room(cluster, repository):
    old = "def price(net, tax):\n    if net > 5:\n        return 0\n    SEEN.append(net)\n    return net * 100\n"
    right = old.replace("return 0", "gross = net + tax\n        return gross")
    cut = [Reply(f"```python\n{right.removesuffix('00' + chr(10))}", ending="length")]

    def script(prompt):
        if "code reviewer" in prompt:
            return APPROVAL
        return "" if "must change" not in prompt else cut.pop() if cut else fenced(right)

    _, text, asked = fixed(cluster, repository, old, script)
    limits = [each.body["max_tokens"] for each in asked if "must change" in each.prompt]
    assert text == right
    assert limits[1] > limits[0]


@pytest.mark.long
def test_a_fence_in_a_string_survives_the_prompt_and_the_reply(cluster, repository):
    old = 'def price(net, tax):\n    return f"""Price:\n```\n{net - tax}\n```\n"""\n'
    right = old.replace("net - tax", "sum([net, tax])")
    test = TEST.replace("12", '"Price:\\n```\\n12\\n```\\n"')
    result, text, asked = fixed(cluster, repository, old, fixer(right), test=test)
    assert (text, len(result["attempts"])) == (right, 1)
    assert f"````python\n{old}````" in asked[0].prompt
    assert not any(stop in right for stop in asked[0].body.get("stop") or ())


def test_an_import_a_helper_and_a_second_function_all_land(cluster, repository):
    old = "def tax_of(tax):\n    return 0\n\n\ndef price(net, tax):\n    return net - tax_of(tax)\n"
    helper = 'def _number(value):\n    return int(re.sub("[^0-9]", "", str(value)))\n'
    new = old.replace("return 0", "return _number(tax)").replace("net -", "net +")
    reply = "First:" + fenced(f"import re\n\n{helper}") + "Then:" + fenced(new)
    result, text, _ = fixed(cluster, repository, old, lambda prompt: APPROVAL if "code reviewer" in prompt else reply)
    assert (text, len(result["attempts"])) == (f"import re\n\n\n{helper}\n\n{new}", 1)


@pytest.mark.long
def test_the_next_prompt_shows_all_of_a_function_that_has_grown(cluster, repository):
    old = "def price(net, tax):\n    if net is None:\n        return 0\n    return net - tax\n"
    half = old.replace("return 0", "if tax is None:\n            return math.inf\n        return 1")
    test = TEST + "\n\ndef test_none():\n    assert price(None, None) > 1\n"
    script = fixer(half, half.replace("net - tax", "sum([net, tax])"))
    _, text, asked = fixed(cluster, repository, old, script, test=test, goal="fix `price`, so that the tests pass")
    assert text == "import math\n\n\n" + half.replace("net - tax", "sum([net, tax])")
    assert re.search(r"must change:\n```python\n(.*?)```", asked[1].prompt, re.S)[1] == half


def test_one_line_changes_in_a_javascript_file_with_tabs_and_a_stray_byte(cluster, repository):
    old = b"// \xa9\r\nexports.add = function (a, b) {\r\n"
    old += b"\tif (a) {\r\n\t\treturn a - b; // so\r\n\t}\r\n\treturn b;\r\n};"
    test = "require('node:test')('adds', () => require('node:assert').equal(require('./calc').add(2, 3), 5));\n"
    repo = repository({"package.json": "{}", "calc.js": old, "calc.test.js": test})
    reply = "exports.add = function (a, b) {\n  if (a) {\n    return a + b;\n  }\n  return b;\n};"
    result = run(cluster.add("laptop", small=fixer(reply, language="js")), repo, "fix", "make the tests pass")
    assert repo.at(result["commit"], "calc.js") == old.replace(b"a - b", b"a + b")
