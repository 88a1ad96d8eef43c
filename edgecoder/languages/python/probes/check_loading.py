"""Reads files and imports as JSON, and prints those that do not compile and those that do not exist."""

import contextlib
import importlib
import importlib.util
import json
import sys


def exists(module: str, name: str) -> bool:
    try:
        loaded = importlib.import_module(module)
        return not name or hasattr(loaded, name) or bool(importlib.util.find_spec(f"{module}.{name}"))
    except ModuleNotFoundError as error:
        return not f"{module}.{name}.".startswith(f"{error.name}.")
    except BaseException:
        return True  # it is there, and the tests will say what is wrong with it


def main() -> None:
    asked = json.load(sys.stdin)
    broken = {}
    for path in asked["files"]:
        try:
            with open(path, "rb") as file:
                compile(file.read(), path, "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            broken[path] = f"{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}"
    with contextlib.redirect_stdout(sys.stderr):
        absent = [each for each in asked["imports"] if not broken and not exists(*each[1:])]
    print("\n" + json.dumps({"broken": broken, "absent": absent}))


if __name__ == "__main__":
    main()
