"""The gate for Python."""

import ast
import sys
from collections.abc import Iterator

from edgecoder.languages import objection as why
from edgecoder.languages.objection import Level, Objection, by_name, no_such_module, refuse
from edgecoder.languages.python.syntax import parse_python

_NAMES = by_name(
    {
        why.PROCESSES: """subprocess multiprocessing pty webbrowser antigravity venv ensurepip pip posix nt
            os.system os.popen os.fork os.forkpty os.kill os.killpg os.startfile os.posix_spawn os.posix_spawnp
            concurrent.futures.process concurrent.futures.ProcessPoolExecutor asyncio.subprocess
            asyncio.create_subprocess_exec asyncio.create_subprocess_shell""",
        why.NETWORK: """socket socketserver ssl ftplib imaplib nntplib poplib smtplib smtpd telnetlib xmlrpc
            http.client http.server urllib.request wsgiref.simple_server asyncore asynchat syslog
            asyncio.open_connection asyncio.open_unix_connection asyncio.start_server asyncio.start_unix_server""",
        why.NATIVE: "ctypes cffi mmap fcntl resource tkinter turtle",
        why.EVALUATES: """code codeop runpy importlib imp pkgutil zipimport pickle shelve marshal pydoc timeit
            profile cProfile trace pdb bdb types.FunctionType types.CodeType""",
        why.INTERNALS: """builtins __main__ gc tracemalloc sys.modules sys.settrace sys.setprofile sys.meta_path
            sys.path_hooks sys.addaudithook sys.monitoring inspect.currentframe inspect.stack inspect.trace
            inspect.getouterframes inspect.getinnerframes inspect.getclosurevars inspect.getmembers
            inspect.getmodule traceback.walk_stack traceback.walk_tb""",
        why.TESTING: "unittest doctest pytest test",
    }
)
_BUILTINS = by_name(
    {
        why.EVALUATES: "eval exec compile __import__ breakpoint",
        why.INTERNALS: "globals __builtins__ __loader__ __spec__",
    }
)
_ATTRIBUTES = by_name(
    {
        why.INTERNALS: """__globals__ __builtins__ __subclasses__ __code__ __closure__ __import__ __loader__
            __self__ __base__ f_back f_globals f_locals f_builtins gi_frame cr_frame ag_frame tb_frame
            cell_contents _getframe _current_frames"""
    }
)
_PUBLIC_IN_EFFECT = {"__name__", "__version__", "__doc__", "__stdout__", "__stderr__", "__stdin__", "_exit"}
_NOT_PASSED_AROUND = {"os", "sys", "inspect"}
_OFTEN_MOCKED = by_name(
    {why.NETWORK: "urlopen SMTP HTTPConnection HTTPSConnection", why.PROCESSES: "Popen check_output"}
)
_STREAMS = {"sys.stdin", "sys.stdout", "sys.stderr"}


def objections(code: str, level: Level, packages: frozenset[str]) -> Iterator[Objection]:
    nodes = list(ast.walk(parse_python(code, compiled=True)))
    imported: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _import(node, level, packages, imported)
    # Only a definition hides a builtin: `eval = eval` does not.
    own = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    own |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    rebound = own | {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= set(imported)
    dotted_from = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if name not in own:
                if name in _BUILTINS:
                    yield refuse(node.lineno, name, _BUILTINS[name])
                elif name == "open" and level == "strict":
                    yield refuse(node.lineno, name, why.NO_FILES)
            case ast.Name(id=name, ctx=ast.Load()):
                if imported.get(name) in _NOT_PASSED_AROUND and id(node) not in dotted_from:
                    yield refuse(node.lineno, f"passing the module {name} around", why.INTERNALS)
            case ast.Attribute(attr=name) | ast.Constant(value=str(name)) if name in _ATTRIBUTES:
                yield refuse(node.lineno, name, _ATTRIBUTES[name])
            case ast.Attribute() if id(node) not in dotted_from:
                yield from _attribute(node, imported, rebound)


def _import(
    node: ast.Import | ast.ImportFrom, level: Level, packages: frozenset[str], imported: dict[str, str]
) -> Iterator[Objection]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            path, top = alias.name, alias.name.partition(".")[0]
            imported[alias.asname or top] = path if alias.asname else top
        else:
            module = "." * node.level + (node.module or "")
            path, top = f"{module}.{alias.name}", module.partition(".")[0] or module
            imported[alias.asname or alias.name] = path
        if level == "strict":
            yield refuse(node.lineno, f"importing {top}", why.NO_IMPORTS)
        elif alias.name == "*" and top in _NOT_PASSED_AROUND:
            yield refuse(node.lineno, f"from {top} import *", why.INTERNALS)
        elif reason := _reason_against(path):
            yield refuse(node.lineno, path, reason)
        elif top not in sys.stdlib_module_names and top not in packages:
            yield no_such_module(node.lineno, top)


def _attribute(node: ast.Attribute, imported: dict[str, str], rebound: set[str]) -> Iterator[Objection]:
    parts: list[str] = []
    root: ast.expr = node
    while isinstance(root, ast.Attribute):
        parts.append(root.attr)
        root = root.value
    if not isinstance(root, ast.Name) or root.id not in imported:
        return
    path = ".".join([imported[root.id], *reversed(parts)])
    # `from datetime import date` and a parameter called `date` are different things.
    if root.id in rebound and root.id not in _NOT_PASSED_AROUND:
        return
    if reason := _reason_against(path):
        yield refuse(node.lineno, path, reason)
    elif not isinstance(node.ctx, ast.Load) and path not in _STREAMS:
        yield refuse(node.lineno, f"changing {path}", "the checks rely on it")


def mockable_reason(patched: str) -> str | None:
    """Return what the gate has against a name that tests patch, such as "solution.subprocess.run"."""
    parts = patched.split(".")[:8]
    reasons = (_OFTEN_MOCKED.get(part) or _reason_against(".".join(parts[at:])) for at, part in enumerate(parts))
    return next((reason for reason in reasons if reason in why.MOCKABLE), None)


def _reason_against(path: str) -> str | None:
    parts = path.split(".")[:8]
    if parts[0] == "__future__":
        return None
    if any(part.startswith("_") and part not in _PUBLIC_IN_EFFECT for part in parts[:2]):
        return why.INTERNALS
    # Modules hold the modules that they import, as in `os.path.os.system`.
    for start in [0, *(at for at, part in enumerate(parts) if part in ("os", "sys", "builtins"))]:
        for end in range(start + 1, len(parts) + 1):
            name = ".".join(parts[start:end])
            if name in _NAMES or name.startswith(("os.exec", "os.spawn")):
                return _NAMES.get(name, why.PROCESSES)
    return None
