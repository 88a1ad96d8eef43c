"""Decides whose fault an exception is: the checks' own, or a slip in the answer that looks like a refusal."""

from __future__ import annotations

import ast
import opcode
import re
import sys
import types
from typing import Any

_PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict, set)


def _answer_traces(error: BaseException) -> list[types.TracebackType]:
    traces, trace = [], error.__traceback__
    while trace:
        traces.append(trace)
        trace = trace.tb_next
    return [trace for trace in traces if trace.tb_frame.f_code.co_filename == "solution.py"]


def is_the_checks_own(error: BaseException, orders: dict[str, Any]) -> bool:
    """Tell whether the checks would have raised it whatever the answer was."""
    if _answer_traces(error):
        return False
    if isinstance(error, FileNotFoundError):
        return error.filename in orders.get("own_files", ())
    if isinstance(error, ImportError):
        return error.name not in ("solution", *orders.get("aliases", ()))
    if isinstance(error, AttributeError) and getattr(error, "name", None):  # since Python 3.10
        owner, name = error.obj, str(error.name)
        is_library = isinstance(owner, types.ModuleType) and owner is not sys.modules.get("solution")
        is_assertion = name.startswith("assert") and hasattr(type(owner), "assertEqual")
        meant = orders.get("misspellings", {}).get(name, ())
        return is_library or is_assertion or not set(meant).isdisjoint(dir(owner))
    return False


def is_slip(error: BaseException, orders: dict[str, Any]) -> bool | None:
    """Judge an error that the checks accept without naming its type. None means that it may be either."""
    traces = _answer_traces(error)
    is_named = any(kind.__name__ in orders.get("named_errors", ()) for kind in type(error).__mro__)
    if is_named or not traces or traces[-1].tb_next or not isinstance(error, (NameError, TypeError, AttributeError)):
        return False
    last = traces[-1]
    if last.tb_frame.f_code.co_code[last.tb_lasti] == opcode.opmap["RAISE_VARARGS"]:
        return False
    if isinstance(error, NameError):
        return True
    nodes = list(ast.walk(ast.parse(orders["code"].encode())))
    tests = [node.test for node in nodes if isinstance(node, ast.If)]
    if _is_in([node for node in nodes if isinstance(node, ast.Raise)], last) and not _is_in(tests, last):
        return True
    # A right answer may well trip over an argument of the wrong type, but not once it has picked that case out.
    is_picked = _is_in([node for node in nodes if isinstance(node, ast.If)], last) and not _is_in(tests, last)
    return None if is_picked or not _is_about_an_argument(error, traces[0].tb_frame) else False


def _is_in(nodes: list[Any], trace: types.TracebackType) -> bool:
    """Before Python 3.11 a traceback gives no column, so the whole line counts."""
    code = trace.tb_frame.f_code
    column = list(code.co_positions())[trace.tb_lasti // 2][2] if hasattr(code, "co_positions") else None
    if column is None:
        return any(node.lineno <= trace.tb_lineno <= node.end_lineno for node in nodes)
    place = (trace.tb_lineno, column)
    return any((node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset) for node in nodes)


def _is_about_an_argument(error: BaseException, call: types.FrameType) -> bool:
    code = call.f_code
    given: list[Any] = [
        call.f_locals.get(name) for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    ]
    items = [item for value in given if type(value) in (list, tuple) for item in value[:100]]
    kinds = {type(value).__name__ for value in (*given, *items) if type(value) in _PLAIN}
    return not kinds.isdisjoint(re.findall(r"\w+", str(error)))
