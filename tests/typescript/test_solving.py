"""Whole tasks, with scripted models and no tsc."""

import json

import pytest

from tests.rig.node import LARGE
from tests.rig.scripted import fenced, in_turn
from tests.typescript.conftest import QUICK, RIGHT, TEST, verifier_for

NO_TSC = "Types were not checked: tsc is not on the PATH"
STUB = """export enum Unit { Metre, Foot }
export interface Length { size: number; unit?: Unit }

/** inMetres({ size: 2 }) => 2 */
export function inMetres(length: Length): number;
"""
BODY = "\n  return length.unit === Unit.Foot ? length.size * 0.3048 : length.size;\n}\n"
TESTS = """import { test } from "node:test";
import assert from "node:assert/strict";
import { inMetres, Unit, type Length } from "./solution";

enum Expected { Foot = 0.3048 }
class Case { constructor(readonly length: Length, readonly want: number) {} }

test("feet", (): void => {
  const one = new Case({ size: 1, unit: Unit.Foot }, Expected.Foot);
  assert.equal(inMetres(one.length)!, one.want);
});
"""


def test_files_in_a_file_out_and_a_receipt(cluster, tmp_path):
    node = cluster.add("laptop", in_turn("\n  return length.size;\n}\n", BODY), solve=QUICK).start()
    stub, tests, out = (tmp_path / name for name in ("stub.ts", "stub.test.ts", "answer.ts"))
    stub.write_bytes(b"\xef\xbb\xbf" + STUB.replace("\n", "\r\n").encode())
    tests.write_text(TESTS)
    result = json.loads(node.cli("solve", f"--file={stub}", f"--tests={tests}", f"--out={out}", "--json").stdout)
    assert (result["verdict"], result["language"], result["checks"]["total"]) == ("verified", "typescript", 2)
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["wrong_answer", "passed"]
    assert out.read_text() == result["code"] == STUB.replace("number;\n", "number {") + BODY
    assert any(note.startswith(NO_TSC) for note in result["notes"])

    checked = node.cli("verify", "-", stdin=node.cli("jobs", "receipt", result["id"]).stdout)
    assert checked.returncode == 0 and NO_TSC in checked.stdout


def test_a_batch_a_chat_and_a_program(cluster, tmp_path):
    node = cluster.add("laptop", in_turn(fenced(RIGHT, "ts")), solve=QUICK).start()
    line = {"task": "Write add(a, b)", "language": "ts", "tests": [TEST]}
    result = json.loads(node.cli("batch", "-", stdin=json.dumps(line)).stdout)
    assert (result["verdict"], result["code"]) == ("verified", RIGHT)

    reply = json.load(node.chat("edgecoder", "Write add(a, b) in TypeScript. add(2, 3) returns 5"))
    said = reply["choices"][0]["message"]["content"]
    assert f"```typescript\n{RIGHT}```" in said and "Verified" in said

    (tmp_path / "main.ts").write_text(f"{RIGHT}console.log(add(2, 3));\n")
    assert node.cli("sandbox", "run", str(tmp_path / "main.ts")).stdout == "5\n"


def test_a_peer_lends_its_model_and_hears_no_echo_of_a_secret(cluster):
    secret = "Zq8vLm2Xw9Rt4Kp7"
    echo = "function key(token: string): string {\n  throw new ReferenceError([...token].reverse().join(''));\n}"
    right = "function key(token: string): string {\n  return token;\n}\n"
    laptop = cluster.add("laptop", in_turn(fenced(echo, "ts")), solve=QUICK)
    box = cluster.add("box", large=in_turn(fenced(echo.replace("''", '""'), "ts"), fenced(right, "ts")))
    cluster.form(laptop, box)
    test = f'const API_TOKEN: string = "{secret}";\nassert.strictEqual(key(API_TOKEN), API_TOKEN);'
    task = {"text": "Write key(token)", "language": "typescript", "tests": [test]}
    result = laptop.call("solve", tasks=[task], options={"attempts": 2})
    assert (result["verdict"], result["code"], result["solved_by"]["model"]) == ("verified", right, LARGE)
    assert [attempt["step"] for attempt in result["attempts"]][-3:] == ["generate", "repair", "recheck"]
    seen = "".join(each.prompt for each in box.model.generations)
    assert "ReferenceError" in seen and secret not in seen and secret[::-1] not in seen


async def test_an_error_gives_the_line_of_the_typescript():
    code = "interface A {\n  b: 1;\n}\nenum E {\n  X,\n}\nfunction add(a: number): number {\n  return missing;\n}"
    found = await (await verifier_for(TEST)).judge(code)
    assert found.outcome == "name_error" and "(line 8: return missing;)" in found.detail


async def test_an_answer_may_export_and_have_a_main_block():
    code = f"{RIGHT}export default add;\nif (require.main === module) throw new Error('ran');\n"
    assert (await (await verifier_for(TEST)).judge(code)).outcome == "passed"


@pytest.mark.parametrize(("text", "outcome"), [("", "refused"), (", with its limit in a namespace", "unchecked")])
async def test_a_namespace_is_repaired_unless_the_task_asks_for_one(text, outcome):
    verifier = await verifier_for(TEST, text=f"Write add(a, b){text}")
    found = await verifier.judge(f"namespace Limits {{ export const most = 9; }}\n{RIGHT}")
    assert found.outcome == outcome and "namespace" in found.detail and "compiler" in found.detail
