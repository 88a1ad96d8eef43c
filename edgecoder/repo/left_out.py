"""Says which files that matter to a job were left out of the copy or the index, and why."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from edgecoder.languages.registry import FILE_ENDING, FUNCTION_KEYWORD, LANGUAGES, language_of
from edgecoder.repo.goal import Goal
from edgecoder.repo.workspace.brought import Brought
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.snapshot import LeftOut
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, is_test

_NOT_OURS = "so it is never changed or shown to a model"
_REASONS: dict[LeftOut, str] = {
    "submodule": f"is in the submodule {{0}}, {_NOT_OURS}. To work on it, pass --repo {{0}}",
    "empty submodule": "is in the submodule {0}, which is not checked out. Run `git submodule update --init`",
    "repository": "is in {0}, a git repository of its own, so it was not copied. Pass --repo {0}, or --bring {0}",
    "filtered": f"is stored through a git filter such as LFS, {_NOT_OURS}",
    "marked": f"is marked --assume-unchanged or --skip-worktree, {_NOT_OURS}",
    "ignored": "is ignored by git, so it was not copied. If the tests need it, pass --bring {0}",
}
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_PATH = re.compile(r"[\w.@-]+(?:/[\w.@-]+)*")
_QUOTED = re.compile(r"""["'`]([^"'`\n]{1,200})["'`]""")
_IS_MISSING = re.compile(r"No such file|ENOENT|FileNotFound|Cannot find (?:module|package)|No module named|Failed to")
_CODE = re.compile(rf"\.{FILE_ENDING}$")
_INSTALLED = {name for language in LANGUAGES.values() for name in language.repo.generated_folders}
_MOST_TOLD = 3
_MOST_WORDS = 300
_MOST_SEARCHED = 50_000_000


@dataclass
class LeftOutFiles:
    index: Index
    brought: Brought = field(default_factory=Brought)

    def why(self, path: str) -> str | None:
        """Return a sentence on a path of the user's, if a job cannot use it as it uses others."""
        reason = self._reason(path.rstrip("/"))
        return reason and f"{path.rstrip('/')} {reason}."

    def why_out_of_reach(self, goal: Goal) -> str | None:
        """Explain a goal that names code, none of which may be changed."""
        if goal.places or not all(is_test(path) or self.why(path) for path in goal.files):
            return None
        named = [path for path in self._named_in(goal.text) if _CODE.search(path) or self._is_submodule(path)]
        return next(filter(None, (self.why(path) for path in named if not is_test(path))), None)

    def that_matter(self, goal: Goal, failures: Sequence[TestOutcome]) -> list[str]:
        """Explain what the goal names, and what the failing tests run or ask for."""
        ran = [path for each in failures for path in (*(path for path, _ in reversed(each.frames)), *each.lines)]
        paths = [*self._named_in(goal.text), *self._defining(goal), *ran, *self._asked_for(failures)]
        return self._told(paths)

    def wanted_by(self, tests: Sequence[TestOutcome]) -> list[str]:
        """Explain the paths that these tests ask for, and that the copy lacks."""
        return self._told(filter(self._is_missing, self._asked_for(tests)))

    def missed_by(self, failure: TestOutcome) -> str | None:
        """Explain a failure whose error is that a file is missing, which the user has."""
        named = self._named_in(failure.message, failure.path) if _IS_MISSING.search(failure.message) else ()
        return next(iter(self._told(filter(self._is_missing, named))), None)

    def in_review(self, change: Change) -> list[str]:
        snapshot = self.index.snapshot
        unread = [file.path for file in change.code if file.new.tree.has_error or not file.new.text]
        told = self._told([*snapshot.uncommittable, *unread])
        return [f"Not reviewed: {each}" for each in told]

    def _told(self, paths: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.why, dict.fromkeys(paths)))))[:_MOST_TOLD]

    def _reason(self, path: str) -> str | None:
        snapshot = self.index.snapshot
        if os.path.isabs(path) or path.startswith(".."):
            return None
        if path in self.brought.sizes or f"{path}/" in self._brought_folders:
            return f"was brought for the tests alone, {_NOT_OURS}" if _CODE.search(path) else None
        copy = snapshot.folder / path
        if self._is_pointer(path):
            return "is only a Git LFS pointer here. Run `git lfs pull`"
        if holder := self._holder(path):
            is_there = snapshot.left_out[holder] != "ignored" or not os.path.lexists(copy)
            return _REASONS[snapshot.left_out[holder]].format(holder.rstrip("/")) if is_there else None
        if copy.is_symlink():
            if self._leads_outside(path):
                return f"is a link that leads out of the copy. If the tests need it, pass --bring {path}"
            return None
        if path not in snapshot.sizes or not snapshot.sizes[path]:
            return None
        if snapshot.sizes[path] > MAX_SOURCE_BYTES:
            return f"is over 1 MB, {_NOT_OURS}"
        if (source := self.index.source(path)) is None:
            return f"is binary, or not in UTF-8, {_NOT_OURS}"
        if language_of(path) and source.tree.has_error:
            return "could not be parsed in full, so some of its functions may have been missed"
        return None

    def _holder(self, path: str) -> str | None:
        """Return the entry of the snapshot's `left_out` that the path is, or is in."""
        parts = path.split("/")
        entries = (path, *("/".join(parts[:end]) + "/" for end in range(1, len(parts) + 1)))
        return next((entry for entry in entries if entry in self.index.snapshot.left_out), None)

    def _is_submodule(self, path: str) -> bool:
        return self.index.snapshot.left_out.get(f"{path}/") in ("submodule", "empty submodule")

    def _is_pointer(self, path: str) -> bool:
        snapshot = self.index.snapshot
        return snapshot.sizes.get(path, 0) < 1024 and (snapshot.read(path) or b"").startswith(_LFS_POINTER)

    def _leads_outside(self, path: str) -> bool:
        folder = self.index.snapshot.folder
        real = os.path.realpath(folder / path)
        return not (real.startswith(f"{folder}/") and os.path.exists(real))

    def _is_missing(self, path: str) -> bool:
        return self._leads_outside(path) or self._is_pointer(path)

    def _asked_for(self, tests: Sequence[TestOutcome]) -> Iterator[str]:
        for test in tests[:20]:
            yield from self._named_in(test.message, test.path)
        for path in dict.fromkeys(test.path for test in tests[:20]):
            yield from self._named_in(" ".join(_QUOTED.findall(self.index.text(path))), path)

    def _named_in(self, text: str, beside: str = "") -> Iterator[str]:
        """Yield the user's paths that the text names: whole, by their last parts, or as modules."""
        snapshot = self.index.snapshot
        for word in list(dict.fromkeys(word.rstrip(".") for word in _PATH.findall(text)))[:_MOST_WORDS]:
            near = os.path.normpath(os.path.join(os.path.dirname(beside), word))
            for path in dict.fromkeys((near, os.path.normpath(word), *self._ending_in(word))):
                is_theirs = not path.startswith("..") and path != "." and _INSTALLED.isdisjoint(path.split("/"))
                if is_theirs and os.path.lexists(snapshot.git.root / path[:4000]) and not self._has_twin(word, path):
                    yield self._link_above(path)
                elif is_theirs and (holder := self._holder(path)) and snapshot.left_out[holder] == "empty submodule":
                    yield path

    def _has_twin(self, word: str, path: str) -> bool:
        """A bare name means the file that we do have, if there is one."""
        return (
            path != word
            and path not in self.index.paths
            and any(each in self.index.paths for each in self._ending_in(word))
        )

    def _link_above(self, path: str) -> str:
        parts = path.split("/")
        steps = ("/".join(parts[:end]) for end in range(1, len(parts)))
        return next((step for step in steps if (self.index.snapshot.folder / step).is_symlink()), path)

    def _ending_in(self, word: str) -> list[str]:
        last = os.path.basename(word)
        paths = [path for path in self._by_last_part.get(last, ()) if "/" not in word or f"/{word}" in f"/{path}"]
        return paths or ([] if "/" in word else self._by_last_part.get(f"module:{word.rpartition('.')[2]}", []))

    def _defining(self, goal: Goal) -> Iterator[str]:
        """Yield the files that we may not read out, and that define a name in the goal."""
        snapshot, room = self.index.snapshot, _MOST_SEARCHED
        names = set(re.findall(r"\w{2,}", goal.text)[:_MOST_WORDS]) - {place.own_name for place in goal.places}
        defines = re.compile(rf"(?:class|{FUNCTION_KEYWORD}) +(?:{'|'.join(sorted(names))})\b".encode())
        for path in filter(_CODE.search, snapshot.sizes) if names else ():
            is_unread = self.index.source(path) is None and (room := room - snapshot.sizes[path]) > 0
            if is_unread and defines.search(snapshot.read(path) or b""):
                yield path

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        snapshot, paths = self.index.snapshot, dict[str, list[str]]()
        for entry in dict.fromkeys([*snapshot.left_out, *snapshot.sizes]):
            name = os.path.basename(entry.rstrip("/"))
            paths.setdefault(name, []).append(entry.rstrip("/"))
            if snapshot.left_out.get(entry) == "ignored" and _CODE.search(name):
                paths.setdefault(f"module:{name.partition('.')[0]}", []).append(entry)
        return paths

    @cached_property
    def _brought_folders(self) -> set[str]:
        return {path[: found.end()] for path in self.brought.sizes for found in re.finditer("/", path)}
