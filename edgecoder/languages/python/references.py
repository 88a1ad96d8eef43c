"""Which of a repository's Python files load which, by dotted name."""

import os
import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from edgecoder.languages.syntax import field, text_of, walk

_LOADS_BY_NAME = re.compile(r"pytest_plugins|import_module|__import__|importorskip")
_ANY_NAME = re.compile(r"\w[\w.]{0,200}")
_DOTTED = re.compile(r"\w[\w.]{0,200}\.(?:\w{5,80}|py)")  # a class in a framework's settings, or a script


def names_for(path: str, paths: Collection[str]) -> set[str]:
    """Any folder that is not a package may be on the import path."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    starts = (at for at in range(len(parts)) if at == 0 or "/".join([*parts[:at], "__init__.py"]) not in paths)
    names = {".".join(parts[at:]) for at in starts}
    # `tests/__init__.py` does not stop people from putting `tests` on the path.
    return names | {parts[-1]} if len(parts) == 2 and parts[0] in ("src", "lib", "test", "tests") else names


def references(root: Node, path: str) -> set[str]:
    """Loading a module loads each package above it, and so does being in one."""
    names = [os.path.dirname(path).replace("/", "."), *_named(root, path)]
    return {".".join(parts[: at + 1]) for parts in (name.split(".") for name in names) for at in range(len(parts))}


def _named(root: Node, path: str) -> Iterator[str]:
    loads_by_name = _LOADS_BY_NAME.search(text_of(root))
    for node in walk(root):
        if node.type in ("import_statement", "import_from_statement"):
            names = [field(each, "name") or text_of(each) for each in node.children_by_field_name("name")]
            module = _from_root(field(node, "module_name"), path)
            yield from (f"{module}.{name}".lstrip(".") for name in names or ["*"])
        elif node.type == "string_content" and (_ANY_NAME if loads_by_name else _DOTTED).fullmatch(text_of(node)):
            yield text_of(node)


def _from_root(module: str, path: str) -> str:
    name = module.lstrip(".")
    dots = len(module) - len(name)
    return ".".join(filter(None, [*path.split("/")[:-dots], name])) if dots else module
