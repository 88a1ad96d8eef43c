"""Which of the names in the checks an answer may define."""

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.solver.parsed_task import parse_task


def targets(text, lines, language):
    """A line that starts with `?` is asserted."""
    assertion, variable = {"python": ("assert {}", "{}"), "javascript": ("assert({})", "const {}")}[language]
    tests = [
        assertion.format(line[1:]) if line[0] == "?" else variable.format(line) if " = " in line else line
        for line in lines.split("; ")
    ]
    return " ".join(parse_task(Task(text, language, ["\n".join(tests)])).targets)


@pytest.mark.parametrize("language", ["python", "javascript"])
@pytest.mark.parametrize(
    ("text", "lines", "message"),
    [
        ("Write area(r)", "?close(area(1), 3.14)", "uses close, which it does not define"),
        ("Write area(r), close to pi times r squared", "?close(area(1), 3.14)", "uses close"),
        ("Write area(r). It must be close to pi r r", "got = area(1); ?close(got, 3.14)", "uses close"),
        ("Compute the area of a circle", "?close(area(1), 3.14)", "uses close"),
        ("Write two functions for a circle", "?near(area(1), 3.14); ?near(girth(1), 6.28)", "uses near"),
        ("Sort a list", "?is_sorted(my_sort([2, 1]))", "uses is_sorted"),
        ("Write add(a, b)", "?add(1, 1) == 2; expect_equal(add(1, 2), 3)", "uses expect_equal"),
        ("Write fib(n)", "?fib(9) == slow(9)", "uses slow"),
        ("Reverse a string", "?rev('ab') == oracle('ab')", "uses oracle"),
        ("Write add(a, b)", "?add(1, 2) == EXPECTED", "uses EXPECTED"),
        ("Add two numbers and give the expected sum", "?plus(1, 2) == expected", "uses expected"),
        ("Write flip(head) for a linked list", "?to_list(flip(from_list([1]))) == 1", "uses from_list"),
        ("Write wait(clock)", "?wait(FakeTimer()) == 1", "uses FakeTimer"),
        ("Write is_palindrome(s)", "?is_palindrome('a'); ?is_palindrom('aa')", "Did you mean is_palindrome"),
        ("Write is_palindrome(s)", "?is_palindrome('a'); ?isPalindrome('aa')", "Did you mean is_palindrome"),
        ("Write is_palindrome(s), for palindromes", "?is_palindrome('a'); ?is_palin('a')", "mean is_palindrome"),
        ("Tell if it is a palindrome", "?is_palindrome('a'); ?is_palindrom('aa')", "Did you mean is_palindrome"),
        ("Turn it round", "?flip('a') == 'a'; ?flip('') == ''; ?filp('b') == 'b'", "Did you mean flip"),
        ("Write add(a, b)", "?add(1, 1) == 2; ?ad(1, 2) == 3", "Did you mean add"),
    ],
)
def test_a_name_that_nobody_asked_for_is_the_users_error(language, text, lines, message):
    with pytest.raises(InputError, match=message):
        targets(text, lines, language)


@pytest.mark.parametrize("language", ["python", "javascript"])
@pytest.mark.parametrize(
    ("text", "lines", "names"),
    [
        ("reverse a string", "?rev('ab') == 'ba'", "rev"),
        ("Convert between Celsius and Fahrenheit", "?c2f(0) == 32; ?f2c(32) == 0", "c2f f2c"),
        ("Roman numerals", "?to_roman(4) == 'IV'; ?from_roman('IV') == 4", "from_roman to_roman"),
        ("Run-length encoding", "?decode(encode('aa')) == 'aa'", "decode encode"),
        ("A Caesar cipher", "?unshift(shift('a')) == 'a'", "shift unshift"),
        ("Write serialize(tree) and its inverse", "?deserialize(serialize(1)) == 1", "deserialize serialize"),
        ("Write encode(s), and decode it too", "?decode(encode('a')) == 'a'", "decode encode"),
        ("Write area(r) and `close`", "?close(area(1), 3.14)", "area close"),
        ("Write area(r), and the perimeter too", "?area(0) == 0; ?perimeter(0) == 0", "area perimeter"),
        ("Generate a password, then validate it", "?is_valid(generate())", "generate is_valid"),
        ("A search tree with insert and contains", "?contains(insert(0, 3), 3)", "contains insert"),
        ("A stack and a queue", "?Stack().size == 0; ?Fifo().size == 0", "Fifo Stack"),
        ("Write flip(head) for a linked list", "?flip(ListNode(1)).value == 1", "ListNode flip"),
        ("Write load(s), which may raise", "?load('') != BadInputError", "BadInputError load"),
        ("Accessors for a point", "?get_x(1) == 1; ?get_y(1) == 1; ?set_x(1) == 1", "get_x get_y set_x"),
        ("Two ways to sum", "?total1(1) == 1; ?total2(1) == 1", "total1 total2"),
        ("Fibonacci, iterative and recursive", "?fib_iter(9) == fib_rec(9)", "fib_iter fib_rec"),
        ("Write clamp(x), with LIMIT = 5", "?clamp(9) == LIMIT", "LIMIT clamp"),
    ],
)
def test_names_that_the_task_describes_are_the_answers(language, text, lines, names):
    assert targets(text, lines, language) == names


@pytest.mark.parametrize(
    ("language", "test"),
    [
        ("python", "from solution import (\n    area,\n    close,\n)\nassert close(area(1), 3.14)"),
        ("python", "import solution\nassert solution.close(solution.area(1), 3.14)"),
        ("javascript", "const { area, close } = require('./a')\nassert(close(area(1), 3.14))"),
        ("javascript", "import { area, close } from './a.js'\nassert(close(area(1), 3.14))"),
    ],
)
def test_a_name_that_the_checks_import_from_the_answer_is_the_answers(language, test):
    assert parse_task(Task("Write area(r)", language, [test])).targets == ("area", "close")
