"""An edit changes what it means to change, and no other byte."""

import difflib
import random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecoder.core.errors import InputError
from edgecoder.repo.workspace.alignment import matches
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.editing.revision import Edit, Revision, revise, rewrite
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import SourceFile, carried_over


def index_of(files):
    files = {path: data if isinstance(data, bytes) else data.encode() for path, data in files.items()}
    sizes = {path: len(data) for path, data in files.items()}
    return Index(SimpleNamespace(sizes=sizes, frozen=set(), read=files.get))


def revised(path, old, new):
    return rewrite(index_of({path: old}), path, new)


@pytest.mark.parametrize(
    ("path", "old"),
    [
        ("a.py", b"\xef\xbb\xbfx = 1\r\ny = 2\r\n"),
        ("a.py", b"# coding: latin-1\n# caf\xe9 \x85\nx = 1  # d\xe9j\xe0\n"),
        ("a.py", b"# Andr\xe9\n# coding: latin-1\nx = 1\n"),
        ("a.py", "# coding: shift_jis\nx = 1  # 表示\n".encode("shift_jis")),
        ("a.py", b"# coding: cp932\n# \x87\x90\nx = 1  # \xfa\x54\n"),  # characters that have two spellings
        ("a.py", b"# caf\xe9\nx = 1  # caf\xe8 \xff\n"),
        ("a.js", b"// \xa9 2009\r\nlet x = 1; // \xe2\x82\nlet y = 2;\r"),
        ("a.py", "a = '\u2028'\n\x0c\nx = 1 \t\nb = 2".encode()),
        ("a.py", b"y = 2\r\nx = 1"),
        ("a.js", b"g('caf\xe9',x = 1,'caf\xe8s');\n"),
        ("a.txt", b"\xe9\r\nx = 1\n"),
    ],
)
def test_a_file_keeps_its_encoding_and_its_line_ends(path, old):
    text = SourceFile.of(path, old).text
    assert revised(path, old, text.replace("x = 1", "x = 3")).data() == old.replace(b"x = 1", b"x = 3")


def test_a_line_that_is_added_at_an_unended_end_follows_the_file():
    assert revise(index_of({"a.py": b"a = 1\r\nb = 2"}), "a.py", [Edit(3, 2, "c = 3\n")]).data() == (
        b"a = 1\r\nb = 2\r\nc = 3"
    )


def test_what_cannot_be_saved_is_refused():
    with pytest.raises(UnicodeEncodeError):
        revised("a.py", b"# coding: latin-1\nx = 1\n", "# coding: latin-1\nx = '€'\n").data()
    with pytest.raises(InputError, match="not a text file"):
        revised("a.js", "x = 1\n".encode("utf-16"), "x = 2\n")


LAYOUTS = {
    "tabs, answered with two spaces": (
        "a.js",
        "function f(x) {\n\tif (x) {\n\t\treturn 0;\n\t}\n\treturn 2;\n}\n",
        "function f(x) {\n  if (x) {\n    return 1;\n  }\n  return 2;\n}\n",
    ),
    "two spaces, answered with tabs": (
        "a.py",
        "def f(x):\n  if x:\n    return 0\n  return 2\n",
        "def f(x):\n\tif x:\n\t\treturn 1\n\treturn 2\n",
    ),
    "no indentation at all": (
        "a.js",
        "function f(x) {\n    if (x) {\n        return 0;\n    }\n}\n",
        "function f(x) {\nif (x) {\nreturn 1;\n}\n}\n",
    ),
    "alignment after tabs": (
        "a.js",
        "function f(x) {\n\tconst a   = g(x,\n\t              2);\n\treturn 0;\n}\n",
        "function f(x) {\n    const a = g(x,\n                2);\n    return 1;\n}\n",
    ),
    "quotes, semicolons and spacing": (
        "a.js",
        "function f (x) {\n  g( 'a' )\n  return 0 + h('b')\n}\n",
        'function f(x) {\n  g("a");\n  return 1 + h("b");\n}\n',
    ),
    "a call joined into one line": (
        "a.py",
        "def f(\n    x,\n):\n    g(\n        x,  # why\n        2,\n    )\n    return 0\n",
        "def f(x):\n    g(x, 2)\n    return 1\n",
    ),
    "a call spread over lines": (
        "a.js",
        "function f(x) {\n  g(x, { a: 2 });\n  return 0;\n}\n",
        "function f(x) {\n  g(x, {\n    a: 2,\n  });\n  return 1;\n}\n",
    ),
    "trailing white space and blank lines": (
        "a.py",
        "def f(x):  \n    a = 2\t\n    \n\x0c\n    b = 3\n    return 0 \n",
        "def f(x):\n    a = 2\n    b = 3\n\n    return 1\n",
    ),
    "comments and the docstring": (
        "a.py",
        'def f(x):\n    """Why.\n\n    More.\n    """\n    # one\n    a = 2  # two\n    # 3\n    return 0  # noqa\n',
        "def f(x):\n    a = 2\n    return 1\n",
    ),
    "a docstring cut short": (
        "a.py",
        'def f(x):\n    """Why.\n\n    And a great deal more about it.\n    """\n    return 0\n',
        'def f(x):\n    """Why. ..."""\n    return 1\n',
    ),
    "a marker in place of a comment": (
        "a.js",
        "function f(x) {\n  /* one\n   * two */\n  g();\n  return 0;\n}\n",
        "function f(x) {\n  // same as before\n  g();\n  return 1;\n}\n",
    ),
    "a long string cut short": (
        "a.py",
        "def f(x):\n    log('a long message about what happened')\n    return 0\n",
        'def f(x):\n    log("a long message ...")\n    return 1\n',
    ),
    "punctuation made plain, and an escape written out": (
        "a.js",
        "function f(x) {\n  g('it\u2019s “so” — ok', 'caf\\u00e9');\n  return 0;\n}\n",
        'function f(x) {\n  g("it\'s \\"so\\" - ok", "café");\n  return 1;\n}\n',
    ),
    "types left out of the header": (
        "a.py",
        "def f(x: dict[str, int], y: int = g(1, 2), *z: str) -> tuple[int, str]:\n    return 0\n",
        "def f(x, y=g(1, 2), *z):\n    return 1\n",
    ),
    "one decorator of two": (
        "a.py",
        "@a\n@b(\n    2,\n)\ndef f(x):\n    return 0\n",
        "@a\ndef f(x):\n    return 1\n",
    ),
    "no-break spaces and a line separator": (
        "a.js",
        "function f(x) {\n  // 5\u00a0km\n  g('5\u00a0km', '\u2028');\n  return 0 + '\u00a0€';\n}\n",
        "function f(x) {\n  // 5 km\n  g('5 km', ' ');\n  return 1 + ' €';\n}\n",
    ),
    "a template literal": (
        "a.js",
        "function f(x) {\n\tg(`a  \n\t\t${x}\n  b`);\n\treturn 0;\n}\n",
        "function f(x) {\n  g(`a\n    ${x}\n  b`);\n  return 1;\n}\n",
    ),
    "a change inside a string that was indented anew": (
        "a.py",
        'def f(x):\n\tg("""\n\t\ta\n\t\treturn 0\n\t""")\n',
        'def f(x):\n    g("""\n        a\n        return 1\n    """)\n',
    ),
    "markup": (
        "a.js",
        "function f(x) {\n\tg(<p>\n\t\tsome text\n\t</p>);\n\treturn 0;\n}\n",
        "function f(x) {\n  g(<p>\n    some text\n  </p>);\n  return 1;\n}\n",
    ),
}


@pytest.mark.parametrize(("path", "old", "new"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_one_line_fix_is_a_one_line_diff(path, old, new):
    assert revised(path, old, new).text() == old.replace("return 0", "return 1")


NEW_LINES = {
    "a new block": (
        "a.js",
        "function f(x) {\n\treturn x;\n}\n",
        "function f(x) {\n  // why\n  if (x) {\n    g(1,\n      2);\n    h([\n      3,\n    ]);\n  }\n  return x;\n}\n",
        "function f(x) {\n\t// why\n\tif (x) {\n\t\tg(1,\n\t\t  2);\n\t\th([\n\t\t\t3,\n\t\t]);\n\t}\n\treturn x;\n}\n",
    ),
    "old lines inside a new block": (
        "a.py",
        "def f(x):\n  # why\n  a  = g('''\n z''')  # so\n  return a\n",
        "def f(x):\n    try:\n        # why\n        a = g('''\n z''')\n    except E:\n        a = 0\n    return a\n",
        "def f(x):\n  try:\n    # why\n    a  = g('''\n z''')  # so\n  except E:\n    a = 0\n  return a\n",
    ),
    "a comment above a new block": (
        "a.py",
        "def f(x):\n\t# why\n\tg(x)\n",
        "def f(x):\n    # why\n    with h():\n        g(x)\n",
        "def f(x):\n\t# why\n\twith h():\n\t\tg(x)\n",
    ),
    "a directive, but no narration": (
        "a.py",
        "g( 1 )\nh(2)\n",
        "g(1)  # type: ignore[arg-type]\nh(2)  # unchanged\n",
        "g( 1 )  # type: ignore[arg-type]\nh(2)\n",
    ),
    "a line moved out of a loop": (
        "a.py",
        "def f(x):\n  for a in x:\n    g(a)\n    return 2\n",
        "def f(x):\n    for a in x:\n        g(a)\n    return 2\n",
        "def f(x):\n  for a in x:\n    g(a)\n  return 2\n",
    ),
    "a new string": (
        "a.py",
        "def f(x):\n\treturn x\n",
        'def f(x):\n    g("""\n    a\n""")\n    return x\n',
        'def f(x):\n\tg("""\n    a\n""")\n\treturn x\n',
    ),
    "a comma that was missing": (
        "a.py",
        "A = [\n\t'a'\n\t'b',\n]\n",
        'A = [\n    "a",\n    "b"\n]\n',
        "A = [\n\t'a',\n\t'b',\n]\n",
    ),
    "a comma that makes a tuple": ("a.py", "A = (\n    1\n)\n", "A = (\n    1,\n)\n", "A = (\n    1,\n)\n"),
    "a semicolon that matters": ("a.js", "a = b\n;[1].map(f)\n", "a = b;\n[1].map(f);\n", "a = b;\n[1].map(f);\n"),
    "a comment and a docstring that were revised": (
        "a.py",
        'def f(x):\n\t"""Return the least of them all."""\n\t# Take the first.\n\treturn x[0]\n',
        'def f(x):\n    """Return the most of them all."""\n    # The last.\n    return x[-1]\n',
        'def f(x):\n\t"""Return the most of them all."""\n\t# The last.\n\treturn x[-1]\n',
    ),
}


@pytest.mark.parametrize(("path", "old", "new", "right"), NEW_LINES.values(), ids=NEW_LINES)
def test_new_lines_follow_the_file(path, old, new, right):
    assert revised(path, old, new).text() == right


ORDER = """def total(order):
    price = order.net - order.tax
    if order.coupon:
        # once only
        price -= order.coupon.value
    audit.append(price)
    return price
"""
LEFT_OUT = "    if order.coupon:\n        # once only\n        price -= order.coupon.value\n    audit.append(price)\n"


@pytest.mark.parametrize(
    "marker",
    [
        "    # ... rest of the function unchanged ...\n",
        "    # 其余代码保持不变\n",
        "    # le reste ne change pas\n    ...\n",
        "    ...\n",
        "    pass\n",
        '    """As before."""\n',
        "\n",
        "",
        "    if order.coupon:\n        ...\n    audit.append(price)\n",
        "    if order.coupon:\n        pass  # igual\n",
    ],
)
def test_code_that_is_left_out_is_put_back(marker):
    right = ORDER.replace("net -", "net +")
    assert revised("a.py", ORDER, right.replace(LEFT_OUT, marker)).text() == right


SWITCH = """function f(x) {
\tif (x.a) {
\t\treturn null;
\t}
\tif (x.b) {
\t\treturn null;
\t} else {
\t\tlog(x);
\t}
\tswitch (x.kind) {
\t\tcase 1:
\t\t\treturn 'one';
\t\tcase 2:
\t\t\treturn 'two';
\t}
\treturn {
\t\ta: 1,
\t\tb: 2,
\t};
}
"""


@pytest.mark.parametrize("marker", ["// ...\n", "/* resto igual */\n", "...\n", ""])
@pytest.mark.parametrize("rows", [(4, 9), (6, 8), (12, 14), (17, 18), (4, 19), (10, 14)])
def test_any_part_of_a_javascript_function_is_put_back(rows, marker):
    right = SWITCH.replace("x.a", "!x.a")
    lines = right.splitlines(keepends=True)
    lines[slice(*rows)] = [lines[rows[0]][: lines[rows[0]].count("\t")] + marker] if marker else []
    assert revised("a.js", SWITCH, "".join(lines).replace("\t", "  ")).text() == right


def test_code_that_is_left_out_of_a_new_block_is_put_back_there():
    new = (
        "def total(order):\n    with lock:\n        price = order.net - order.tax\n        ...\n        return price\n"
    )
    head, *body = ORDER.splitlines(keepends=True)
    assert revised("a.py", ORDER, new).text() == "".join([head, "    with lock:\n", *(f"    {x}" for x in body)])


def function(body):
    return "def f(xs):\n" + "".join(f"    {x}\n" for x in body.split("\n"))


@pytest.mark.parametrize("marker", ["# ... existing code ...\n", "# the checks, as before\n", ""])
@pytest.mark.parametrize("effect", ["audit(xs)", "self.calls += 1", "if not ready:\n    raise Early"])
def test_new_lines_do_not_take_the_place_of_one_that_acts(marker, effect):
    new = "a = abs(xs)\nb = a * 2\nreturn b + 1"
    text = revised("a.py", function(f"{effect}\nreturn xs - 1"), function(marker + new)).text()
    assert [x for x in text.splitlines() if "#" not in x] == function(f"{effect}\n{new}").splitlines()


def test_of_wrapped_calls_that_begin_alike_the_right_one_is_mended():
    calls = [f"add(\n    'option',\n    '--{name}',\n    default=0,\n)" for name in ("a", "b", "c")]
    mended = calls[1].replace("0", "1")
    text = revised("a.py", function("\n".join(calls)), function(f"# ...\n{mended}\n# ...")).text()
    assert text == function("\n".join([calls[0], mended, calls[2]]))


def test_an_attribute_that_is_added_below_a_marker_replaces_none():
    old, added = "self.a = 0\nself.b = 0\nstart(xs)", "self.c = 0\nwarn(xs, 2)"
    assert revised("a.py", function(old), function(f"# ...\n{added}")).text() == function(f"{old}\n{added}")


@pytest.mark.parametrize(
    ("path", "old", "new", "is_refused"),
    [
        ("a.py", 'k = ["a", "b", "c"]', 'k = ["a", ...]', True),
        ("a.py", "k = g(\n    a=1,\n    b=2,\n)", "k = g(a=5, ...)", True),
        ("a.js", "const k = { a: 1, b: 2 };", "const k = { a: 5, /* so on */ };", True),
        ("a.py", "k: tuple[int, str] = g()", "k: tuple[int, ...] = g()", False),
        ("a.py", "k = Field(None, gt=0)", "k = Field(..., gt=0)", False),
        ("a.js", "const k = [a, b];", "const k = [a, ...rest];", False),
    ],
)
def test_a_line_whose_entries_are_abridged_cannot_be_used(path, old, new, is_refused):
    omissions = revised(path, f"{old}\n", f"{new}\n").omissions
    assert [each.can_be_kept for each in omissions if each.is_marked] == ([False] if is_refused else [])


def test_a_removal_that_is_meant_takes_its_comments_along():
    new = ORDER.replace(LEFT_OUT, "")
    revision = revised("a.py", ORDER, new)
    assert revision.text(revision.omissions) == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("t = 0\nfor x in xs:\n    t += x\nreturn t - 1", "return sum(xs)"),
        ("t = 0\nfor x in xs:\n    t += x\nreturn t - 1", "# The builtin does it.\nreturn sum(xs)"),
        (
            "seen = []\nfor x in xs:\n    if x not in seen:\n        seen.append(x)\nreturn sorted(seen)",
            "return [*{*xs}]",
        ),
        ("if xs:\n    return 1\nelse:\n    return 2", "return 1 if xs else 3"),
        ("if xs == 'a':\n    return 1\nif xs == 'b':\n    return 2\nreturn 0", "return {'a': 1, 'b': 2}.get(xs, -1)"),
        ("close()\nwrite(xs)\nflush()", "write(xs)\nflush()\nclose()"),
        ("try:\n    g(xs)\nexcept E:\n    return None", "g(xs)"),
        ("print(xs)\nreturn 1", "log.info('got %s', xs)\nreturn 1"),
        ("if xs:\n    raise E(xs)\nreturn 1", "if not ready():\n    wait()\nreturn 1"),
        ("a, b = xs\nc = a * b\nreturn c", "return math.prod(xs)"),
        ("xs.sort()\nreturn xs[0]", "# A copy.\nys = sorted(xs)\nreturn ys[0]"),
        ("g(xs)\nreturn 1", "# Keep it.\nn = g(xs)\nreturn n"),
        ("print(xs)\nreturn 1", "# Quieter.\nlog.debug('got %s', xs)\nreturn 1"),
        ("self.n = 0\nreturn 1", "# Renamed.\nself.count = 0\nreturn 1"),
        ("log.add(\n    'a',\n    level=1,\n)\nreturn 1", "(own or other).add('a', level=1)\nreturn 1"),
        ("n = len(xs)\nreturn xs[n]", "return xs[-1]"),
    ],
)
def test_a_rewrite_is_taken_as_it_is(old, new):
    assert revised("a.py", function(old), function(new)).text() == function(new)


@pytest.mark.parametrize(
    ("files", "right"),
    [
        ({}, b"if (a) {\n  b();\n}\n"),
        ({"src/old.js": "if (a) {\r\n\tb();\r\n}\r\n", "far/x.js": "{\n c\n}\n"}, b"if (a) {\r\n\tb();\r\n}\r\n"),
        (
            {
                ".editorconfig": "\ufeffroot = true\r\n[*]\r\nend_of_line = CRLF\r\nindent_style = tab\r\n"
                "[*.py]\r\nx=1",
                "src/.editorconfig": "; ours\n[*.{js,ts}]\n  indent_style = space\n  indent_size = 4\n"
                "[lib/**]\nindent_size=8",
                "src/old.js": "{\n\tb\n}\n",
            },
            b"if (a) {\r\n    b();\r\n}\r\n",
        ),
        ({".editorconfig": "[src/**/*.js]\ncharset = utf-8-bom\n"}, b"\xef\xbb\xbfif (a) {\n  b();\n}\n"),
        ({".editorconfig": "[*\n= nonsense"}, b"if (a) {\n  b();\n}\n"),
    ],
)
def test_a_new_file_follows_the_repository(files, right):
    assert rewrite(index_of(files), "src/new.js", "if (a) {\n  b();\n}\n").data() == right


ENCODINGS = [
    (b"", "é\u2028\u00a0".encode()),
    (b"\xef\xbb\xbf", "é".encode()),
    (b"", b"\xe9\xff"),
    (b"# coding: latin-1\n", b"\xe9\x85"),
    (b"# coding: cp932\n", b"\x95\x5c\x87\x90"),
]


def program(chance, is_python):
    """Rows of a function, each as its depth, its code and its comment. A depth of None is inside a string."""
    rows, numbers = [], iter(range(100, 999))

    def block(depth):
        for _ in range(chance.randint(1, 3)):
            kind, n = chance.choice(["call", "call", "if", "string", "list", "same"]), next(numbers)
            if chance.random() < 0.3:
                rows.append(chance.choice([(depth, "", f"note{n}"), (0, "", "")]))
            if kind == "if" and depth < 3:
                rows.append((depth, f"if x > {n}:" if is_python else f"if (x > {n}) {{", ""))
                block(depth + 1)
                rows.extend([] if is_python else [(depth, "}", "")])
            elif kind == "string":
                quote = '"""' if is_python else "`"
                rows.extend([(depth, f"s{n} = {quote}a", None), (None, " \t b ", None), (None, f"c{quote}", "")])
            elif kind == "list":
                rows.extend([(depth, f"g{n}([", ""), (depth + 1, f"{n},", ""), (depth, "])", "")])
            else:
                rows.append((depth, "tick()" if kind == "same" else f"g(x, {n})", chance.choice(["", f"why{n}"])))

    rows.append((0, "def f(x):" if is_python else "function f(x) {", ""))
    block(1)
    rows.append((1, "bug(0)", chance.choice(["", "here"])))
    block(1)
    return rows if is_python else [*rows, (0, "}", "")]


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.integers(0, 10**9), st.booleans())
def test_an_edit_changes_nothing_outside_itself(seed, is_python):
    chance = random.Random(seed)
    path, comment = ("a.py", b"#") if is_python else ("a.js", b"//")
    start, odd = chance.choice(ENCODINGS if is_python else ENCODINGS[:3])
    ends = chance.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
    step, theirs = (chance.choice(["\t", "  ", "    "]) for _ in range(2))
    rows = program(chance, is_python)

    def saved(depth, code, note):
        line = (step * (depth or 0) + code).encode() + (
            b" " * bool(code) + comment + note.encode() + odd if note else b""
        )
        return line + (b"" if note is None else chance.choice([b"", b"", b" ", b"\t"])) + chance.choice(ends)

    above = start + b"a = 1 " + comment + odd + b" \r\n\x0c\n"
    old = above + b"".join(saved(*row) for row in rows) + chance.choice([b"", b"b  =  2", b"b = 2\r\n"])
    old = old.rstrip(b"\r\n") if chance.random() < 0.2 else old
    # The reply has its own indentation, and drops some of the comments and the blank lines.
    reply = [(theirs * (depth or 0) + code) for depth, code, _ in rows if code or chance.random() < 0.5]
    reply = "".join(f"{line.rstrip()}\n" for line in reply).replace("bug(0)", "bug(1)")
    first = above.count(b"\n") + 1
    revision = Revision(SourceFile.of(path, old), [Edit(first, first + len(rows) - 1, reply)])
    assert revision.data() == old.replace(b"bug(0)", b"bug(1)")


LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n"]), max_size=90)


@settings(max_examples=60, derandomize=True)
@given(LINES, LINES)
def test_lines_are_matched_in_order_and_only_with_their_equals(old, new):
    found = matches(old, new)
    assert all(old[a] == new[b] for a, b in found)
    assert all(list(side) == sorted(set(side)) for side in zip(*found, strict=True))
    assert carried_over("".join(old), "".join(new), "".join(old)) == "".join(new)


def test_a_diff_is_a_unified_diff():
    old = [f"{n}\n" for n in range(40)]
    new = ["x\n", *old[:6], *old[7:20], "y\n", *old[21:]]
    change = FileChange(SourceFile("a", "".join(old)), SourceFile("a", "".join(new)), False, False)
    assert change.diff(True) == "".join(difflib.unified_diff(old, new, "a/a", "b/a"))
