"""Fetches real packages as git repositories, and lists one-place bugs to seed into them."""

import ast
import copy
import random
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edgecoder.repo.workspace.source import is_product

# A plain prompt that holds the file must fit a small model's window.
LARGEST_FILE = 8000

_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Mult,
    ast.Div: ast.Mult,
}


@dataclass(frozen=True)
class Bug:
    path: str
    function: str
    line: int
    kind: str
    seeded_line: str

    def seeded(self, text: str) -> str:
        lines = text.split("\n")
        return "\n".join([*lines[: self.line - 1], self.seeded_line, *lines[self.line :]])


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=EdgeCoder", "-c", "user.email=edgecoder@localhost"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)


def fetch(requirement: str, folder: Path) -> Path:
    """Download the package's source release, which has the tests, as a git repository."""
    repository = folder / requirement.replace("==", "-")
    if not repository.exists():
        only_source = ["--no-deps", "--no-binary", requirement.partition("==")[0]]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", *only_source, "-d", folder, requirement], check=True
        )
        with tarfile.open(f"{repository}.tar.gz") as archive:
            archive.extractall(folder, filter="data") if hasattr(tarfile, "data_filter") else archive.extractall(folder)
        for command in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", requirement]):
            git(repository, *command)
    return repository


def possible_bugs(repository: Path, seed: int) -> list[Bug]:
    """List the bugs in random order, with each function's first bug before any function's second."""
    by_function: dict[tuple[str, str], list[Bug]] = {}
    for path in git(repository, "ls-files", "*.py").splitlines():
        text = (repository / path).read_text(encoding="utf-8")
        if is_product(path) and not path.startswith("docs/") and len(text) <= LARGEST_FILE:
            for bug in _bugs_in(path, text):
                by_function.setdefault((path, bug.function), []).append(bug)
    chance = random.Random(seed)
    ranked = [
        (turn, chance.random(), bug)
        for bugs in by_function.values()
        for turn, bug in enumerate(chance.sample(bugs, len(bugs)))
    ]
    return [bug for *_, bug in sorted(ranked, key=lambda entry: entry[:2])]


def _bugs_in(path: str, text: str) -> Iterator[Bug]:
    lines = text.split("\n")
    for top in ast.parse(text).body:
        owner = f"{top.name}." if isinstance(top, ast.ClassDef) else ""
        for function in top.body if isinstance(top, ast.ClassDef) else [top]:
            if not isinstance(function, ast.FunctionDef):
                continue
            for node in (node for statement in function.body for node in ast.walk(statement)):
                if not (isinstance(node, ast.expr) and node.lineno == node.end_lineno):
                    continue
                line = lines[node.lineno - 1].encode()
                if line[node.col_offset : node.end_col_offset].decode() != ast.unparse(node).replace("'", '"'):
                    continue  # rewriting it would change its layout too, and so show where the bug is
                for kind, wrong in _mutations(node, [argument.arg for argument in function.args.args]):
                    written = ast.unparse(wrong).replace("'", '"').encode()
                    seeded = line[: node.col_offset] + written + line[node.end_col_offset :]
                    yield Bug(path, owner + function.name, node.lineno, kind, seeded.decode())


def _mutations(node: ast.expr, parameters: list[str]) -> Iterator[tuple[str, ast.expr]]:
    wrong = copy.deepcopy(node)
    match wrong:
        case ast.Compare(ops=[first, *rest]) if type(first) in _SWAPS:
            vars(wrong)["ops"] = [_SWAPS[type(first)](), *rest]
            yield "comparison", wrong
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator) if type(operator) in _SWAPS:
            vars(wrong)["op"] = _SWAPS[type(operator)]()
            yield "operator", wrong
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield "lost not", operand
        case ast.Constant(value=bool(value)):
            yield "constant", ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield "constant", ast.Constant(value + 1)
        case ast.Call(args=[first_argument, second, *others]):
            wrong.args = [second, first_argument, *others]
            yield "swapped arguments", wrong
        case ast.Call(func=ast.Attribute(value=receiver), args=[], keywords=[]):
            yield "lost call", receiver
        case ast.Name(id=name, ctx=ast.Load()) if name in parameters and name != "self":
            for other in [each for each in parameters if each not in (name, "self")][:1]:
                yield "wrong variable", ast.Name(other)
