"""Pairs a deleted file with the new one that it became, so that a reviewer sees only what changed in it."""

from collections import Counter, defaultdict

from edgecoder.repo.workspace.change import FileChange

_LEAST_SHARED = 0.5  # of the longer file's distinct lines, which is near to git's rule
_MOST_HOLDERS = 20  # a line that more files have, such as a licence's, tells none of them apart


def with_moves_paired(files: list[FileChange]) -> list[FileChange]:
    """Each pair becomes one change, whose old side has the old path."""
    deleted = {file.path: file for file in files if file.is_deleted}
    holders = defaultdict[str, list[str]](list)
    for path, file in deleted.items():
        for line in set(file.old.lines):
            holders[line].append(path)
    moved = {}
    for file in (file for file in files if file.is_created):
        lines = set(file.new.lines)
        telling = (holders[line] for line in lines if len(holders[line]) <= _MOST_HOLDERS)
        for path, _ in Counter(path for paths in telling for path in paths if path in deleted).most_common(1):
            old = set(deleted[path].old.lines)
            if len(old & lines) >= _LEAST_SHARED * max(len(old), len(lines)):
                moved[file.path] = FileChange(deleted.pop(path).old, file.new, False, False)
    return [moved.get(file.path, file) for file in files if not file.is_deleted or file.path in deleted]
