"""Real tsc, in the real sandbox."""

import os

import pytest

from tests.rig.scripted import fenced, in_turn
from tests.typescript.conftest import QUICK, RIGHT, TEST, put_on_path, verifier_for

MISTYPED = RIGHT.replace("): number", "): string")
UNTYPED = "function add(a, b) {\n  return a + b;\n}\n"
WITH_NODE = """import { EventEmitter } from "node:events";
import * as fs from "fs";
class Event extends EventEmitter { timer?: NodeJS.Timeout }
export function read(path: string, options: RequestInit): string[] {
  return [...new Set(fs.readFileSync(path, "utf8").split("\\n").map((line) => line.trim()))];
}
if (process.argv[9]) console.log(Buffer.from(new URL("a:b").href));
"""
WITH_TIMERS = """export const pause = (ms: number) => new Promise((done) => setTimeout(done, ms).unref());
class Record extends Error { constructor() { super(); Error.captureStackTrace(this); console.log(performance.now()) } }
"""
EXTENDS_ARRAY = """interface Array<T> { last(): T }
Array.prototype.last = function () { return this[this.length - 1]; };
function add(a: number, b: number): number { return [a + b].last(); }
"""


@pytest.fixture(params=["tsc-5", "tsc-7"])
def tsc(request, monkeypatch):
    return put_on_path(monkeypatch, request.param)


def test_a_type_error_goes_to_the_model_for_a_repair(cluster, tsc):
    node = cluster.add("laptop", in_turn(fenced(MISTYPED, "ts"), fenced(RIGHT, "ts")), solve=QUICK).start()
    result = node.call("solve", tasks=[{"text": "Write add(a, b)", "language": "typescript", "tests": [TEST]}])
    assert (result["verdict"], result["code"], result["notes"]) == ("verified", RIGHT, [])
    assert [attempt["step"] for attempt in result["attempts"]] == ["generate", "repair"]
    assert "line 2: Type 'number' is not assignable to type 'string'" in node.model.generations[1].prompt


@pytest.mark.parametrize("backend", ["bubblewrap", "native"])
async def test_each_backend_runs_it(tsc, backend):
    verifier = await verifier_for(TEST, backend=backend)
    assert (await verifier.judge(MISTYPED)).outcome == "name_error"
    assert verifier.notes[0].startswith("An answer passed the checks, but has a type error: line 2")


@pytest.mark.parametrize(
    ("task", "code", "error"),
    [
        ("Write add(a, b)", UNTYPED, "TS7006"),
        ("function add(a: number, b: number): number {}", UNTYPED, "TS7006"),
        ("function add(a, b) {}", UNTYPED, None),
        ("Fill in:\n```ts\nfunction add(a, b) {}\n```", UNTYPED, None),
        ("function add(a, b) {}", MISTYPED, "TS2322"),
        ("function add(a: Amount, b: Amount) {}", "function add(a: Amount, b: Amount) {\n  return a + b;\n}", None),
        ("Write add(a, b)", RIGHT.replace("a: number", "a: Amount"), "TS2304"),
        ("Write add(a, b)", f"// @ts-nocheck\n{MISTYPED}", "TS2322"),
        ("Write add(a, b)", RIGHT + WITH_NODE, None),
        ("Write add(a, b)", MISTYPED + WITH_NODE, "TS2322"),
        ("Write add(a, b)", RIGHT + WITH_TIMERS, None),
        ("Write add(a, b)", EXTENDS_ARRAY, None),
    ],
    ids=range(12),
)
async def test_only_the_answers_own_errors_count(tsc, task, code, error):
    verifier = await verifier_for(TEST, text=task)
    found = await verifier.judge(code)
    if error:
        assert found.outcome == "name_error" and error in found.detail
    else:
        assert (found.outcome, found.detail, verifier.notes) == ("passed", "", [])


def launcher(monkeypatch, folder, script):
    (folder / "tsc").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "tsc").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


async def test_a_package_managers_launcher_is_followed(tsc, monkeypatch, tmp_path):
    launcher(monkeypatch, tmp_path, f'exec node "$basedir/{os.path.relpath(tsc.resolve(), tmp_path)}" "$@"')
    assert (await (await verifier_for(TEST)).judge(MISTYPED)).outcome == "name_error"


async def test_an_unknown_launcher_is_never_run_and_a_note_says_so(monkeypatch, tmp_path):
    launcher(monkeypatch, tmp_path, f": > {tmp_path}/ran")
    verifier = await verifier_for(TEST)
    assert (await verifier.judge(MISTYPED)).outcome == "passed"
    assert "does not lead to the typescript package" in verifier.notes[0] and not (tmp_path / "ran").exists()


async def test_a_tsc_that_crashes_fails_no_answer(monkeypatch, tmp_path):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    (tmp_path / "lib/lib.es5.d.ts").touch()
    (tmp_path / "lib/tsc.js").write_text("console.error('out of order'); process.exit(1)")
    launcher(monkeypatch, tmp_path / "bin", "")
    verifier = await verifier_for(TEST)
    assert (await verifier.judge(RIGHT)).outcome == "passed"
    assert verifier.notes == ["Types were not checked: tsc did not finish: out of order."]
