"""Which of a repository's JavaScript files load which. A file's name here is its path without the ending."""

import os
import re
from collections.abc import Collection

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import required_module
from edgecoder.languages.syntax import text_of, walk

_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|json)$")


def is_typescript(path: str) -> bool:
    return path.endswith((".ts", ".mts", ".cts", ".tsx"))


def files_for(module: str) -> list[str]:
    """List the files that a module's path may stand for. TypeScript writes `sums.js` for `sums.ts`."""
    path = os.path.normpath(module)
    endings = ("", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", "/index.js", "/index.ts", "/index.tsx")
    compiled_from = re.sub(r"\.([cm]?)js(x?)$", r".\1ts\2", path)
    return [*(os.path.normpath(path + ending) for ending in endings), compiled_from, f"{compiled_from}x"]


def names_for(path: str, paths: Collection[str]) -> set[str]:
    """An alias such as `@/lib/sums` is matched by its last part."""
    name = _ENDING.sub("", path)
    names = {name, os.path.dirname(name) or "."} if os.path.basename(name) == "index" else {name}
    return names | {f"*/{os.path.basename(each)}" for each in names if os.path.basename(each) != "index"}


def references(root: Node, path: str) -> set[str]:
    """Any relative path counts, since settings and `jest.mock` also load files."""
    found = set()
    for node in walk(root):
        text = _ENDING.sub("", text_of(node).replace("<rootDir>", ".")) if node.type == "string_fragment" else ""
        if text.startswith(("./", "../")) or text in (".", ".."):
            found.add(os.path.normpath(os.path.join(os.path.dirname(path), text)))
        elif (module := required_module(node)) and not module.startswith("."):
            found.add(f"package:{module}")
            if "/" in module or module.startswith("#"):
                found.add(f"*/{os.path.basename(_ENDING.sub('', module)).lstrip('#')}")
    return found
