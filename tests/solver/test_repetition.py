import pytest

from edgecoder.solver.repetition import Repetition


def is_endless(text, size):
    repetition = Repetition()
    for at in range(0, len(text), size):
        repetition.read(text[at : at + size])
    return repetition.is_endless


def each(line, numbers):
    return "".join(line.replace("#", str(number)) for number in numbers)


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("    if text[0] == '-':\r\n        text = text[1:]\r\n\r\n" * 8, True),
        ("  const a = a + 1;\n  let b = b + 1;\n  total += a;\n" * 8, True),
        (each("    elif n == #:\n        return True\n", range(8)), True),
        (each("  } else if (n === #) {\n    return false;\n", range(9)), True),
        (each("    elif month == #:\n        return 31\n", [1, 3, 5, 7, 8, 10, 12]), False),
        (each("    if n == #:\n        return #\n", range(50)), False),
        (each("    case #:\n", range(31)), False),
        ("    [None, None, None],\n" * 19, False),
        ('    "wall wall wall"\n' * 19, False),
        ("}\n" * 20, False),
    ],
)
def test_a_circle_is_told_from_a_table(text, expected, size):
    assert is_endless(text, size) == expected
