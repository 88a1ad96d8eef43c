"""Tasks, stubs, chats and replies in TypeScript."""

import pytest

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import InputError
from edgecoder.core.task import Task, language_for
from edgecoder.solver.extract import extract
from edgecoder.solver.mend import fingerprint, mend
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.task_in_chat import clear_task_of, may_be_a_task
from tests.typescript.conftest import RIGHT, TEST

HEADER = "export function add(a: number, b: number): number"
OVERLOADS = "function add(a: number, b: number): number;\nfunction add(a: string, b: string): string;"


def parsed(text="Write add(a, b)", *tests):
    return parse_task(Task(text, "typescript", tests))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Write add(a, b) in TypeScript", "typescript"),
        ("A TS function for Node.js", "typescript"),
        ("Port this JavaScript to TypeScript", "typescript"),
        ("Port this TypeScript to JavaScript", "javascript"),
        ("For Node.js, not TypeScript", "javascript"),
        ("Write parse(ts), where TS is a timestamp", "python"),
    ],
)
def test_the_task_names_its_language(text, language):
    assert language_for(text, None) == language


@pytest.mark.parametrize(
    ("stub", "opening"),
    [
        (f"{HEADER};", f"{HEADER} {{"),
        (HEADER, f"{HEADER} {{"),
        (f"{HEADER} {{", f"{HEADER} {{"),
        (f"\ufefftype N = {{}};\r\n{HEADER} {{\r\n}}\r\n", f"type N = {{}};\n{HEADER} {{"),
        ("const add = <T,>(a: T, b: T): { sum: T } => {}", "const add = <T,>(a: T, b: T): { sum: T } => {"),
        (OVERLOADS, f"{OVERLOADS}\nfunction add"),
        (f"{OVERLOADS}\nfunction add(a: any, b: any) {{}}", f"{OVERLOADS}\nfunction add(a: any, b: any) {{"),
    ],
)
def test_a_stub_is_continued(stub, opening):
    found = parsed(stub).wording.stub
    assert (found.unwritten, found.opening) == (("add",), opening)


def test_the_answer_keeps_the_stubs_types_and_loses_its_demonstration():
    task = parsed("interface Point { x: number }\n\nfunction far(p: Point): Far;", "assert.ok(far({ x: 9 }))")
    answer = "function far(p: Point): Far {\n  return p.x > 5;\n}\ntype Far = boolean;\n"
    demo = "interface Case { p: Point }\nconst one: Case = { p: { x: 1 } };\nconsole.log(far(one.p));\n"
    reply = f"Install it:\n```sh\nnpm i\n```\n```ts\n{answer}{demo}```"
    assert mend(extract(reply, "", task), task) == f"interface Point {{ x: number }}\n\n{answer}"


def test_a_generic_function_with_overloads_gets_the_right_name():
    code = "function head<T>(xs: T[]): T;\nfunction head(xs: any) {\n  return xs[0];\n}\n"
    assert mend(code, parsed("Write first", "assert.equal(first([1]), 1)")) == code.replace("head", "first")


def test_a_repair_of_the_types_alone_is_no_duplicate():
    marks = [fingerprint(code, "typescript") for code in (RIGHT, f"// Adds.\n{RIGHT}", RIGHT.replace("number", "any"))]
    assert marks[0] == marks[1] != marks[2]
    assert fingerprint("a || b", "typescript") != fingerprint("a && b", "typescript")


def test_examples_count_and_signatures_do_not():
    task = parsed("Write pick<T>(from: Record<string, T>, key?: string): T, and peek(): T.\npick({a: 1}, 'a') => 1")
    assert (task.targets, task.suite.total, task.notes) == (("pick",), 1, [])


def test_imported_types_are_not_names_for_the_answer_to_define():
    imports = 'import { add, Pair } from "./solution";\nimport type { Sum } from "./solution.ts";'
    task = parsed("Write add(a, b)", imports, "const p: Pair = [2, 3];\nassert.equal(add(...p) as Sum, 5);")
    assert (task.targets, task.suite.labels) == (("add",), ("assert.equal(add(...p), 5);",))


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("assert add(2, 3) == 5", "if it is not TypeScript"),
        (f"{TEST}\n@sealed class A {{}}", "line 3: @sealed cannot be run"),
    ],
)
def test_checks_that_cannot_be_run_are_bad_input(test, said):
    with pytest.raises(InputError, match=said):
        parsed("Write add(a, b)", test)


@pytest.mark.parametrize(
    ("message", "language"),
    [
        ("Write add(a, b) in TypeScript.\nassert.equal(add(2, 3), 5)", "typescript"),
        ("In TS, write add(a, b), where add(2, 3) returns 5", "typescript"),
        (f"Complete this:\n```ts\n{HEADER};\n```\n```js\nassert.equal(add(2, 3), 5);\n```", "typescript"),
        ("function add(a: number, b: number): number {\n}\nassert.equal(add(2, 3), 5);", "typescript"),
        ("Write add(a, b).\nassert.equal(add(2, 3), 5)", "javascript"),
        ("Write add(a: number, b: number).\nassert add(2, 3) == 5", "python"),
    ],
)
def test_a_chat_holds_a_task(message, language):
    chat = ChatRequest((Message("user", message),))
    assert may_be_a_task(chat) and clear_task_of(chat).task().language == language
