"""Tells a typing error in a name from a different name."""

from collections.abc import Collection

_MOST_NAMES_COMPARED = 200


def shared_start(first: str, second: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def is_one_key_away(first: str, second: str) -> bool:
    """One letter is added, lost or changed, or two are swapped. A new first letter makes a new word."""
    start = shared_start(first, second)
    a, b = first[start:], second[start:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    return start > 0 and (a[1:] == b or a == b[1:] or a[1:] == b[1:] or is_swap)


def possible_misspellings(used: Collection[str], written: Collection[str], sure: set[str]) -> dict[str, list[str]]:
    """Map each name in `used` to the names that it may be a slip for. Those in `sure` are spelt rightly.

    Names that differ only in their last letter, as `value` and `values` or `get_x` and `get_y` do, are no slips.
    """
    known = sorted(name for name in {*used, *written, *sure} if len(name) > 3)
    found: dict[str, list[str]] = {}
    for name in sorted(name for name in used if len(name) > 3 and name not in sure)[:_MOST_NAMES_COMPARED]:
        alike = (other for other in known if other[0] == name[0] and is_one_key_away(name, other))
        if meant := [other for other in alike if shared_start(name, other) < max(len(name), len(other)) - 1]:
            found[name] = meant
    return found
