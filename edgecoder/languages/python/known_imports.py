"""Names that people and models use without importing them, and the line that each needs."""

import re

_MODULES = """asyncio base64 bisect calendar cmath collections copy csv datetime decimal fractions functools hashlib
    heapq io itertools json math operator os random re statistics string struct sys textwrap time typing
    unicodedata uuid"""
_MEMBERS = {
    "typing": "Any Callable Dict Iterable Iterator List Optional Sequence Set Tuple Union",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "copy": "deepcopy",
    "functools": "cmp_to_key lru_cache partial reduce wraps",
    "itertools": "accumulate chain combinations groupby islice permutations product zip_longest",
    "math": "ceil factorial floor gcd inf isclose isnan isqrt sqrt",
    "heapq": "heapify heappop heappush",
    "dataclasses": "dataclass",
    "datetime": "date timedelta",
    "decimal": "Decimal",
    "enum": "Enum",
    "fractions": "Fraction",
    "io": "StringIO",
    "pathlib": "Path",
}
KNOWN_IMPORTS = {name: f"import {name}" for name in _MODULES.split()} | {
    name: f"from {module} import {name}" for module, names in _MEMBERS.items() for name in names.split()
}


def missing_import(name: str, code: str) -> str | None:
    if name == "datetime" and not re.search(r"datetime\.(?:date|time)(?:time|delta|zone)?\b", code):
        return "from datetime import datetime"
    line = KNOWN_IMPORTS.get(name, "")
    return line if line.startswith("from") or (line and f"{name}." in code) else None
