"""Chooses real commits for measure_review.py by a fixed rule, and builds a repository for each.

A candidate has one parent, and modifies one or two of the package's Python files, so that their code differs in more
than comments, docstrings and annotations. It adds and removes none. From each repository the newest that fit are taken:

- A bug: the subject says "fix" or "bug", and not that it is about a feature, speed, a deprecation, typos, docs, types,
  lint or tests. The commit changes a test too, and at most 30 lines of the package. The case undoes it, with the tests
  from before it.
- Harmless: the whole message has no such word, nor "revert". It changes at most 60 lines. The case makes that change,
  with its tests in place already. Nobody has checked that such a commit has no bug.

Each case is one commit named "Start" with the change uncommitted, so no message or later changelog is there to read.
"""

import ast
import hashlib
import io
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scripts.seeding import git

_FIX = re.compile(r"\b(?:fix(?:e[sd])?|bug(?:fix)?)\b", re.I)
# "Fix #12" may close an issue of any kind.
_NOT_A_BUG = re.compile(
    r"typo|\bdoc|\btyp(?:e|ing)|mypy|lint|flake|\btests?\b|\bci\b|warning|revert"
    r"|deprecat|perform|improve|^feat|\badd\b|support|refactor",
    re.I,
)
_NOT_THE_PACKAGE = re.compile(r"^(?:tests?|docs?|scripts|examples|benchmarks)/|^[^/]*$")
_NO_CODE = re.compile(r"[-+]\s*(?:#|import |from \S+ import |$)")
_MOST_LINES = {True: 30, False: 60}


@dataclass(frozen=True)
class ReviewCase:
    name: str
    repository: str
    commit: str
    is_bug: bool
    paths: list[str]


def choose(repositories: list[Path], each: int, skip: int) -> list[ReviewCase]:
    """The order is that of a hash, so neither a case's name nor its neighbours tell its kind."""
    chosen: list[tuple[str, str, bool, list[str]]] = []
    for repository in repositories:
        candidates = list(_candidates(repository))
        for is_bug in (True, False):
            fitting = (
                (commit, repository.name, is_bug, paths)
                for commit, kind, paths in candidates
                if kind == is_bug and _changes_code(repository, commit, paths)
            )
            chosen += islice(fitting, skip, skip + each)
    chosen.sort(key=lambda case: hashlib.sha256(case[0].encode()).digest())
    return [
        ReviewCase(f"case{number:02}", repository, commit, is_bug, paths)
        for number, (commit, repository, is_bug, paths) in enumerate(chosen, 1)
    ]


def _candidates(repository: Path) -> Iterator[tuple[str, bool, list[str]]]:
    log = git(
        repository,
        "log",
        "--min-parents=1",
        "--no-merges",
        "--no-renames",
        "--numstat",
        "--format=%x00%H%x00%B%x00",
        "--",
        "*.py",
    )
    fields = log.split("\0")[1:]
    for commit, message, stats in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        rows = [row.split("\t") for row in stats.strip().split("\n") if row]
        own = {p: int(a) + int(b) for a, b, p in rows if p.endswith(".py") and not _NOT_THE_PACKAGE.search(p)}
        subject, has_test = message.partition("\n")[0], any(path.startswith("test") for _, _, path in rows)
        is_bug = bool(_FIX.search(subject)) and not _NOT_A_BUG.search(subject) and has_test
        is_harmless = not _FIX.search(message) and "revert" not in message.lower()
        if (is_bug or is_harmless) and 1 <= len(own) <= 2 and sum(own.values()) <= _MOST_LINES[is_bug]:
            yield commit, is_bug, list(own)


def _changes_code(repository: Path, commit: str, paths: list[str]) -> bool:
    old, new = ([_code(repository, f"{side}:{path}") for path in paths] for side in (f"{commit}^", commit))
    return old != new and None not in (*old, *new)


def _code(repository: Path, blob: str) -> str | None:
    shown = subprocess.run(["git", "-C", repository, "show", blob], capture_output=True)
    try:
        tree = ast.parse(shown.stdout)
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant("")
        for name in ("annotation", "returns"):
            if hasattr(node, name):
                setattr(node, name, None)
    tree.body = [node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    # A release changes only the version.
    return None if shown.returncode else "".join(each for each in map(ast.dump, tree.body) if "__version__" not in each)


def build(case: ReviewCase, repository: Path, folder: Path) -> None:
    def lay(revision: str, *paths: str) -> None:
        archive = subprocess.check_output(["git", "-C", repository, "archive", revision, *paths])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            for member in (member for member in files if member.isfile()):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                content = files.extractfile(member)
                (folder / member.name).write_bytes(content.read() if content else b"")

    shutil.rmtree(folder, ignore_errors=True)
    parent = f"{case.commit}^"
    lay(parent)
    lay(case.commit, *(case.paths if case.is_bug else ["tests"]))
    for package in folder.glob("src/*/__init__.py"):
        if "_version import" in package.read_text():  # a build would write this file
            package.with_name("_version.py").write_text('__version__ = "0"\n')
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    lay(parent if case.is_bug else case.commit, *case.paths)


def changed_lines(folder: Path, paths: list[str]) -> dict[str, list[int]]:
    """Return the new lines of each hunk that is more than imports and comments. A removal has the two beside it."""
    lines: dict[str, list[int]] = {path: [] for path in paths}
    for path in paths:
        for hunk in git(folder, "diff", "-U0", "--", path).split("\n@@ ")[1:]:
            head, *body = hunk.strip("\n").split("\n")
            if not all(map(_NO_CODE.match, body)):
                start, _, size = head.split()[1][1:].partition(",")
                lines[path] += range(int(start), int(start) + (int(size or 1) or 2))
    return lines
