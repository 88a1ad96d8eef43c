"""Reads Python with our own interpreter's parser, which is also the one that will run it."""

import ast
import re
import threading
import warnings
from dataclasses import replace

from edgecoder.languages.syntax import BadSyntax, Piece

# The warning filters belong to the process, and before Python 3.11.8 so does the parser's count of its depth.
_ONE_AT_A_TIME = threading.Lock()


def parse_python(source: str, compiled: bool = False) -> ast.Module:
    """`compiled` also finds what only the compiler does, such as `return` outside a function."""
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
            if compiled:
                compile(source, "<code>", "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError as error:
        shown = f": {error.text.strip()[:120]}" if error.text and error.text.strip() else ""
        raise BadSyntax(f"{error.msg}{shown}", error.lineno or 1) from None
    except (RecursionError, MemoryError):
        raise BadSyntax("the code is nested too deeply") from None
    except ValueError as error:
        raise BadSyntax(str(error)) from None


def bound_in_python(tree: ast.AST) -> set[str]:
    """Return every name that is bound anywhere, in whichever scope."""
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
    return names


def loaded_names(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def _is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant(value=value)):
            return value is ...
        case ast.Raise(exc=ast.Name(id=name) | ast.Call(func=ast.Name(id=name))):
            return name.startswith("NotImplemented")
    return False


def _is_unwritten(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return all(
        _is_placeholder(inner)
        or isinstance(inner, ast.Import | ast.ImportFrom)
        or (isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Constant))
        for inner in node.body
    )


def outline(code: str) -> list[Piece]:
    body = parse_python(code).body
    lines = re.split(r"(?<=\n)", code)
    pieces, start = [], 0
    for node in body:
        end = node.end_lineno or node.lineno
        text, start = "".join(lines[start:end]), end
        inner = bound_in_python(node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            uses = loaded_names(node) - (inner - {node.name})
            pieces.append(Piece("definition", text, frozenset([node.name]), frozenset(uses), _is_unwritten(node)))
        else:
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            uses = loaded_names(node) | {"assert" for each in ast.walk(node) if isinstance(each, ast.Assert)}
            is_main = isinstance(node, ast.If) and "__name__" in loaded_names(node.test)
            piece = Piece("import" if is_import else "statement", text, frozenset(inner), frozenset(uses))
            pieces.append(replace(piece, is_main=is_main, comes_first="from __future__" in text))
    return pieces


def stub_opening(code: str) -> str:
    """The result ends without a line break: after one, some tokenizers can no longer indent.

    The docstring stays in. Without it, a model writes about twice as many tokens, and is right no more often.
    """
    function = parse_python(code).body[-1]
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    placeholder = next(filter(_is_placeholder, function.body), None)
    if placeholder is None:
        return code
    *above, line = code.split("\n")[: placeholder.lineno]
    return "\n".join([*above, line.encode()[: placeholder.col_offset].decode()]).rstrip()
