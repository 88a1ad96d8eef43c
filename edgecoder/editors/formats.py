"""Reads, writes and edits JSON, TOML and YAML settings, keeping their comments."""

import difflib
import io
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from tomlkit.exceptions import TOMLKitError

from edgecoder.editors import jsonc
from edgecoder.editors.changes import SettingChange, changes, plain, set_at

# ruamel drops the comments that stand above a `---`.
_YAML_HEAD = re.compile(r"(?:[ \t]*(?:[#%].*)?\n)*---[ \t]*(?:#.*)?\n|")
_YAML_BLOCK = re.compile(r"^[^\s#-].*:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*( *)(- +)?\S", re.MULTILINE)


@dataclass(frozen=True)
class Format:
    load: Callable[[str], Any]  # None for a file with no settings
    dump: Callable[[Any], str]
    edit: Callable[[str, list[SettingChange]], str]

    def merge(self, text: str, wanted: Any) -> tuple[str, list[SettingChange]]:
        """Raises ValueError if the text cannot be read, or cannot be changed without harm to other settings."""
        try:
            return self._merge(text, wanted)
        except MarkedYAMLError as error:
            raise ValueError(f"{error.problem} at line {error.problem_mark.line + 1}") from None
        except (YAMLError, TOMLKitError) as error:
            raise ValueError(" ".join(str(error).split())) from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def _merge(self, text: str, wanted: Any) -> tuple[str, list[SettingChange]]:
        current = self.load(text)
        needed = list(changes(current, wanted))
        if not needed:
            return text, []
        if current is None:
            merged, expected = f"{text.rstrip()}\n".lstrip() + self.dump(plain(wanted)), plain(wanted)
        else:
            merged, expected = self.edit(text, needed), plain(current)  # copied, so that YAML aliases share no values
            for change in needed:
                set_at(expected, change.place, change.value)
        if self.load(merged) != expected:
            raise ValueError("adding to it would change other settings too")
        return merged, needed


def _with_comments_in_place(old: str, new: str) -> str:
    """Both libraries add to a section below the comment that introduces the next one. Add above it."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for kind, at, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind == "insert" and at < len(before) and before[at].strip():
            top = start
            while top and (after[top - 1].startswith("#") or not after[top - 1].strip()):
                top -= 1
            after[top:end] = after[start:end] + after[top:start]
    return "".join(after)


def _edit_toml(text: str, changes: list[SettingChange]) -> str:
    document = tomlkit.parse(text.removesuffix("\n") + "\n")
    dotted = {key.key for key, _ in document.body if key and key.is_dotted()}
    for change in changes:
        value = change.value
        if change.place[0] in dotted and isinstance(value, dict):  # a [heading] here would capture the lines below
            value = tomlkit.inline_table()
            value.update(change.value)
        set_at(document, change.place, value)
    return _with_comments_in_place(text, tomlkit.dumps(document))


def _quoted(value: Any) -> Any:
    """Quote every string, since a YAML 1.1 reader does not take a bare `no` or `1:30` as text."""
    if isinstance(value, dict):
        return {key: _quoted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_quoted(inner) for inner in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value


def _yaml(like: str = "") -> YAML:
    """Make a YAML writer that indents as the given text does."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    blocks = _YAML_BLOCK.findall(like)
    mapping = next((len(indent) for indent, dash in blocks if indent and not dash), 2)
    offset, dash = next(((len(indent), len(dash)) for indent, dash in blocks if dash), (0, 2))
    yaml.indent(mapping=mapping, sequence=offset + dash, offset=offset)
    return yaml


def _yaml_text(yaml: YAML, document: Any) -> str:
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()


def _edit_yaml(text: str, changes: list[SettingChange]) -> str:
    body = _YAML_HEAD.sub("", text, count=1)
    yaml = _yaml(body)
    document = yaml.load(body)
    for change in changes:
        set_at(document, change.place, _quoted(change.value))
    return text.removesuffix(body) + _with_comments_in_place(body, _yaml_text(yaml, document))


_JSON = Format(jsonc.load, jsonc.dump, jsonc.edit)
_YAML = Format(
    lambda text: YAML(typ="safe", pure=True).load(text), lambda value: _yaml_text(_yaml(), _quoted(value)), _edit_yaml
)
BY_SUFFIX = {
    ".json": _JSON,
    ".jsonc": _JSON,
    ".toml": Format(lambda text: tomllib.loads(text) or None, tomlkit.dumps, _edit_toml),
    ".yaml": _YAML,
    ".yml": _YAML,
}
