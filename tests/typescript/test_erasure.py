"""Erased programs must do what TypeScript says they do. They run in the real sandbox."""

import pytest

from edgecoder.core.events import ignore
from edgecoder.languages.script import run_script
from edgecoder.languages.syntax import BadSyntax
from edgecoder.languages.typescript.erasure import erase
from tests.conftest import shared_sandbox

ENUMS = """
enum Level { Low, /* the next */ Mid = 5, High, "Very high" }
const enum Flags {
  A = 1 << 0,
  B = (A as number) << 1,
  Both = A | Flags.B,
}
export enum Word { Yes = "yes", Same = Yes, delete = `no` }
export enum Word { Count = "abc".length }
function inner() { enum Level { Own = 9 } return Level }
console.log(JSON.stringify([Level, Flags.Both, Word, inner()]));
"""
ENUMS_PRINT = (
    '[{"0":"Low","5":"Mid","6":"High","7":"Very high","Low":0,"Mid":5,"High":6,"Very high":7},3,'
    '{"3":"Count","Yes":"yes","Same":"yes","delete":"no","Count":3},{"9":"Own","Own":9}]'
)
CLASSES = """
interface Sized { size(): number }
interface Scale {
  (by: number): number
  <T>(by: T): T
}
abstract class Shape<in out T = number> implements Sized {
  abstract readonly kind: string
  declare hidden: T
  [key: string]: unknown
  protected static made?: number = 0
  constructor(public readonly name: string) {}
  abstract size(): number
}
class Square extends Shape<number> {
  kind = "square" as string
  private [Symbol.toStringTag]!: string
  constructor(side: number);
  constructor(private side: number, public unit?: string, readonly scale: number = 2) {
    const name = `s${side}`
    super(name)
    this.kind += this.side
  }
  override size(this: Square): number { return this.side ** 2 * this.scale }
}
console.log(JSON.stringify(new Square(3)), new Square(3).size());
"""
MODULES = """
import type { Stats } from "./nowhere";
import { type Missing, join, ParsedPath } from "node:path";
import Unused, { AlsoAType } from "./nowhere";
type Pair = [Stats, Missing, ParsedPath, AlsoAType];
namespace OnlyTypes { export type Id = string }
declare const injected: number;
export type { Stats };
export { Pair, path };
export default interface Options {}
const path = join("a", "b");
console.log(path);
"""
MIXED_MODULES = """
import * as path from "path";
import os = require("os");
export const name: string = path.basename("a/b");
if (require.main === module) console.log(name, typeof os.EOL);
"""
LINE_BREAKS = """
const twice = async <
  T extends number,
>(n: T): Promise<{
  value: number
}> => ({ value: n * 2 })
const wrap = () => <{ a: number }>{ a: 1 }
const seen = [] as number[]
(() => seen.push(wrap().a))()
const a = 2
type Gap = string
[3].forEach((n) => seen.push(n))
twice(4).then((found) => console.log(found.value, seen.join(), a));
"""
OPERATORS = """
function first<const T>(items: readonly T[]): T;
function first(items: any, fallback?: unknown) { return items[0]! ?? fallback }
const [n, zero, nothing] = [3, 0, undefined] satisfies unknown[];
const all = (...found: boolean[]) => found.join();
console.log(
  nothing as unknown as number || 7,
  n < zero || n > (zero + 1),
  all(zero < n, n > -1),
  n + 1 as number * 2,
  first<string>(["é"]) as Intl.Some.Name,
  typeof<any>n,
);
"""


async def ran(code, gate="standard"):
    sandboxes, _ = await shared_sandbox("typescript")
    return await run_script(sandboxes, code, "typescript", gate, None, ignore)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        (ENUMS, ENUMS_PRINT),
        (CLASSES, '{"name":"s3","side":3,"scale":2,"kind":"square3"} 18'),
        (MODULES, "a/b"),
        (MIXED_MODULES, "b string"),
        (LINE_BREAKS, "8 1,3 2"),
        (OPERATORS, "7 true true,true 8 é number"),
    ],
    ids=["enums", "classes", "modules", "mixed modules", "line breaks", "operators"],
)
async def test_a_program_does_what_it_says_and_keeps_its_lines(code, printed):
    run = await ran(code)
    assert (run.outcome, run.stdout.strip()) == ("ok", printed), run.stderr
    assert erase(code).code.count("\n") == code.count("\n")
    assert erase(code.replace("\n", "\r\n")).code.split() == erase(code).code.split()


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("class A {\n  @logged(1) run() {}\n}", "@logged"),
        ("\nexport namespace Shapes { export const sides = 3 }", "namespace"),
        ("class A {\n  accessor size = 1;\n}", "accessor"),
    ],
)
async def test_what_needs_a_compiler_is_named_and_never_run(code, named):
    for gate in ("standard", "off"):
        run = await ran(code, gate)
        assert run.exit_code is None and run.stderr.startswith(f"line 2: {named} cannot be run without a compiler")


def test_a_cast_that_the_grammar_misreads_is_refused():
    with pytest.raises(BadSyntax, match="line 2: this cast's type"):
        erase("\nconst a = b as null | Intl.Some.Name;")


def test_a_syntax_error_quotes_the_line_as_it_was_written():
    with pytest.raises(BadSyntax, match=r"line 2: .*: if \(a \|\| b\) let x: = ;$"):
        erase("let a: number;\nif (a || b) let x: = ;")


async def test_a_cast_hides_nothing_from_the_gate():
    run = await ran('(<any>globalThis).x = 1;\nimport { exec } from "child_process";\nexec!("ls");')
    assert run.outcome == "refused" and "line 1" in run.stderr
