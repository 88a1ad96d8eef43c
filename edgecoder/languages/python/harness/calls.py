"""Records the calls that the checks make, and makes other calls like them. languages/calls.py has the protocol."""

from __future__ import annotations

import ast
import contextlib
import functools
import io
import json
import math
import numbers
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any

_MOST_RECORDED = 200
_LONGEST = 2000  # characters of a call, or of a value
_ITEMS_TAKEN = 100  # from an iterator, which may have no end
# These two are of processor time, so that a busy machine changes nothing. The clock only stops a call that sleeps.
_CALL_SECONDS = 0.03
_ALL_SECONDS = 0.6
_SLEEP_SECONDS = 0.5
_FIRST_CALL_SECONDS = 2.0  # it may import what it needs
_ALARMS_IGNORED = 10


class OutOfTime(BaseException):
    count = 0  # a bare `except` can lose the exception itself


def record(names: dict[str, Any], targets: list[str], tell: Callable[[object], None]) -> None:
    """Wrap the answer's functions, so that each call from outside them is reported."""
    told: set[str] = set()

    def recorded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*given: Any, **named: Any) -> Any:
            if sys._getframe(1).f_globals is not names and len(told) < _MOST_RECORDED:
                source = f"{name}({', '.join([*map(repr, given), *(f'{k}={v!r}' for k, v in named.items())])})"
                if len(source) <= _LONGEST and source not in told:
                    told.add(source)
                    tell({"call": source})
            return function(*given, **named)

        return call

    for name in targets:
        if callable(names[name]) and not isinstance(names[name], type):
            names[name] = recorded(name, names[name])


def make_calls(names: dict[str, Any], calls: list[str], tell: Callable[[object], None]) -> None:
    signal.signal(signal.SIGALRM, _ring)
    signal.signal(signal.SIGPROF, _ring)
    _in_time(names, calls[0], _FIRST_CALL_SECONDS)
    deadline = time.process_time() + _ALL_SECONDS
    for index, source in enumerate(calls):
        first = _in_time(names, source, _CALL_SECONDS)
        second = first and _in_time(names, source, _CALL_SECONDS)
        if first and second:
            # Printing is left out, since a cache or a timer changes what a function says of its work.
            if _values(first, but="printed") != _values(second, but="printed"):
                tell({"is_unstable": True})
                return
            if first.get("printed") != second.get("printed"):
                first.pop("printed", None)
            tell({"index": index, "facets": first})
        if time.process_time() > deadline:
            return


def _values(facets: dict[str, Any], but: str) -> dict[str, Any]:
    return {name: facet["value"] for name, facet in facets.items() if name != but}


def _ring(number: int, frame: object) -> None:
    OutOfTime.count += 1
    if OutOfTime.count > _ALARMS_IGNORED:
        os._exit(0)
    raise OutOfTime


def _in_time(names: dict[str, Any], source: str, seconds: float) -> dict[str, Any] | None:
    OutOfTime.count = 0
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds + _SLEEP_SECONDS, _CALL_SECONDS)
        signal.setitimer(signal.ITIMER_PROF, seconds, _CALL_SECONDS)
        try:
            facets = _facets(names, source)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
    except (OutOfTime, Exception):  # the call hung, or its value is too large or too odd to describe
        return None
    return None if OutOfTime.count else facets


def _facets(names: dict[str, Any], source: str) -> dict[str, Any]:
    name, _, arguments = source.partition("(")
    given, named = eval(f"(lambda *given, **named: (given, named))({arguments}", {})
    values = [*given, *named.values()]
    before, printed, subject, imports, is_lazy = repr(values), io.StringIO(), source, "", False
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
            value = names[name](*given, **named)
            if hasattr(value, "cr_frame"):
                subject, imports = f"asyncio.run({subject})", "import asyncio\n"
                value = _awaited(value)
            is_lazy = isinstance(value, Iterator)
            if is_lazy:
                value = list(islice(value, _ITEMS_TAKEN))
    except (MemoryError, RecursionError):
        raise
    except (Exception, SystemExit) as error:
        return {"returned": _raised(error, f"list({subject})" if is_lazy else subject, imports)}
    if is_lazy and len(value) == _ITEMS_TAKEN:
        subject, imports = f"itertools.islice({subject}, {_ITEMS_TAKEN})", f"{imports}import itertools\n"
    facets = {"returned": _facet(value, f"list({subject})" if is_lazy else subject, imports)}
    if value is None:  # its work may be to change an argument, or to print
        if values:
            opening, first, rest = _around_first_argument(source)
            changing = subject.replace(source, f"{opening}given{rest}")
            facets["changed"] = _facet(values[0], "given", f"{imports}given = {first}\n{changing}\n", "leaves ")
            facets["changed"]["is_telling"] = repr(values) != before
        capture = f"{imports}import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as out:\n"
        with contextlib.suppress(OverflowError):
            facets["printed"] = _facet(printed.getvalue(), "out.getvalue()", f"{capture}    {subject}\n", "prints ")
            facets["printed"]["is_telling"] = bool(printed.getvalue())
    return facets


def _around_first_argument(source: str) -> tuple[str, str, str]:
    call: Any = ast.parse(source, mode="eval").body
    first, text = call.args[0] if call.args else call.keywords[0].value, source.encode()  # offsets count bytes
    start, end = first.col_offset, first.end_col_offset
    return text[:start].decode(), text[start:end].decode(), text[end:].decode()


def _awaited(coroutine: Any) -> Any:
    import asyncio  # it is slow to load

    return asyncio.run(coroutine)


def _raised(error: BaseException, subject: str, imports: str) -> dict[str, Any]:
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins").__name__
    check = f"{imports}import pytest\nwith pytest.raises({kind}):\n    {subject}"
    return {"value": ["raised", []], "shown": f"raises {type(error).__name__}", "check": check}


def _facet(value: Any, subject: str, start: str, verb: str = "") -> dict[str, Any]:
    if hasattr(value, "tolist"):
        value, subject = value.tolist(), f"{subject}.tolist()"
    tree = _tree(value)
    if len(json.dumps(tree)) > _LONGEST:
        raise OverflowError
    shown = repr(dict(value) if isinstance(value, Mapping) else value)
    if value is None:
        check = f"assert {subject} is None"
    elif isinstance(value, float) and math.isfinite(value) and value != round(value, 6):
        start, check = f"import math\n{start}", f"assert math.isclose({subject}, {value:.9g}, rel_tol=1e-6)"
    elif _is_literal(shown):
        check = f"assert {subject} == {shown}"
    elif " at 0x" in shown:
        shown, check = f"a {type(value).__name__}", f"assert type({subject}).__name__ == {type(value).__name__!r}"
    else:
        check = f"assert repr({subject}) == {repr(value)!r}"
    return {"value": tree, "shown": verb + shown, "check": start + check, "is_telling": value is not None}


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True


def _tree(value: Any) -> Any:
    """Values that Python calls equal get the same tree, such as a Counter and a dict."""
    if value is None or isinstance(value, (int, str)):
        return value
    if hasattr(value, "tolist"):
        return _tree(value.tolist())
    if isinstance(value, numbers.Real) or type(value).__name__ == "Decimal":
        return float(value) if math.isfinite(value) else ["text", [repr(float(value))]]
    if isinstance(value, complex):
        return ["complex", [_tree(value.real), _tree(value.imag)]]
    if isinstance(value, (Mapping, Set, Sequence)) and len(value) > _LONGEST:
        raise OverflowError
    if isinstance(value, Mapping):
        return ["map", [["entry", [_tree(key), _tree(item)]] for key, item in value.items()]]
    if isinstance(value, Set):
        return ["set", list(map(_tree, value))]
    if isinstance(value, Sequence) and not isinstance(value, (bytes, bytearray)):
        return ["tuple" if isinstance(value, tuple) else "list", list(map(_tree, value))]
    if hasattr(type(value), "__dataclass_fields__"):
        fields = [name for name, field in value.__dataclass_fields__.items() if field.compare and hasattr(value, name)]
        return ["object", [type(value).__name__, *(_tree(getattr(value, name)) for name in fields)]]
    return ["opaque", []] if " at 0x" in repr(value) else ["text", [repr(value)]]
