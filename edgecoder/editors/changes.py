"""Finds the fewest changes that add our settings to a user's, whatever the file format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Default:
    """A value that is set only if the user has not chosen one."""

    value: Any


@dataclass(frozen=True)
class Among:
    """A value that is added to a list, keeping the list's other values."""

    value: str


@dataclass(frozen=True)
class SettingChange:
    place: Place  # an index just past the end of a list appends
    value: Any
    replaces: bool = False


def dotted(place: Place) -> str:
    return ".".join(map(str, place))


def plain(wanted: Any) -> Any:
    """Unwrap each Default and Among, to give the settings as they are written to a new file."""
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


def changes(current: Any, wanted: Any, place: Place = ()) -> Iterator[SettingChange]:
    """Raises ValueError where the user's file has another shape than ours."""
    if current is None:
        yield SettingChange(place, plain(wanted))
    elif isinstance(wanted, dict):
        _expect(current, dict, "a group of settings", place)
        for key, value in wanted.items():
            yield from changes(current.get(key), value, (*place, key))
    elif isinstance(wanted, Among):
        if isinstance(current, str):
            if current != wanted.value:
                yield SettingChange(place, [current, wanted.value])
        elif wanted.value not in _expect(current, list, "a list", place):
            yield SettingChange((*place, len(current)), wanted.value)
    elif isinstance(wanted, list) and wanted and isinstance(wanted[0], dict):
        yield from _changes_by_name(_expect(current, list, "a list", place), wanted, place)
    elif not isinstance(wanted, Default) and current != wanted:
        yield SettingChange(place, wanted, replaces=True)


def _changes_by_name(current: list[Any], wanted: list[dict[str, Any]], place: Place) -> Iterator[SettingChange]:
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in current]
    for entry in wanted:
        if entry["name"] in names:
            index = names.index(entry["name"])
            yield from changes(current[index], entry, (*place, index))
        else:
            yield SettingChange((*place, len(names)), plain(entry))
            names.append(entry["name"])


def _expect(current: Any, kind: type, name: str, place: Place) -> Any:
    if not isinstance(current, kind):
        raise ValueError(f"{dotted(place) or 'its top level'} should be {name}")
    return current


def set_at(tree: Any, place: Place, value: Any) -> None:
    *route, last = place
    for step in route:
        tree = tree[step]
    if isinstance(tree, list) and last == len(tree):
        tree.append(value)
    else:
        tree[last] = value
