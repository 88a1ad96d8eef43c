"""The fewest changes that bring a user's settings to hold ours, in any format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Default:
    """A value that gives way to one that the user has chosen."""

    value: Any


@dataclass(frozen=True)
class Among:
    """A value to have in a list, beside whatever else is there."""

    value: str


@dataclass(frozen=True)
class SettingChange:
    place: Place  # an index just past the end of a list appends
    value: Any
    replaces: bool = False


def dotted(place: Place) -> str:
    return ".".join(map(str, place))


def plain(wanted: Any) -> Any:
    """As it would be written to a new file."""
    match wanted:
        case Default(value):
            return plain(value)
        case Among(value):
            return [value]
        case dict():
            return {key: plain(value) for key, value in wanted.items()}
        case list():
            return [plain(value) for value in wanted]
    return wanted


def changes(held: Any, wanted: Any, place: Place = ()) -> Iterator[SettingChange]:
    """Raises ValueError where the user's file has another shape than ours."""
    if held is None:
        yield SettingChange(place, plain(wanted))
    elif isinstance(wanted, dict):
        _expect(held, dict, "a group of settings", place)
        for key, value in wanted.items():
            yield from changes(held.get(key), value, (*place, key))
    elif isinstance(wanted, Among):
        if isinstance(held, str):
            if held != wanted.value:
                yield SettingChange(place, [held, wanted.value])
        elif wanted.value not in _expect(held, list, "a list", place):
            yield SettingChange((*place, len(held)), wanted.value)
    elif isinstance(wanted, list) and wanted and isinstance(wanted[0], dict):
        yield from _by_name(_expect(held, list, "a list", place), wanted, place)
    elif not isinstance(wanted, Default) and held != wanted:
        yield SettingChange(place, wanted, replaces=True)


def _by_name(held: list[Any], wanted: list[dict[str, Any]], place: Place) -> Iterator[SettingChange]:
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in held]
    for entry in wanted:
        if entry["name"] in names:
            index = names.index(entry["name"])
            yield from changes(held[index], entry, (*place, index))
        else:
            yield SettingChange((*place, len(names)), plain(entry))
            names.append(entry["name"])


def _expect(held: Any, kind: type, name: str, place: Place) -> Any:
    if not isinstance(held, kind):
        raise ValueError(f"{dotted(place) or 'its top level'} should be {name}")
    return held


def put(tree: Any, place: Place, value: Any) -> None:
    *route, last = place
    for step in route:
        tree = tree[step]
    if isinstance(tree, list) and last == len(tree):
        tree.append(value)
    else:
        tree[last] = value
