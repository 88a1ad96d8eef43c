"""A call of the answer's function with literal values, which is an input on which answers can be compared.

Asked for `records`, a harness runs the checks and reports `{"call": source}` for each call that they make. Given
`calls`, it makes each of them twice and reports `{"index": ..., "facets": ...}`, or `{"is_unstable": true}` if the two
differed. It reports nothing for a call that ran out of time or memory. solver/behaviour.py reads the facets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    name: str
    values: tuple[Any, ...]
    keywords: tuple[str, ...] = ()  # the names of the last values


@dataclass(frozen=True)
class CallSyntax:
    read: Callable[[str], Call | None]  # None if an argument is not a literal
    write: Callable[[Call], str]
