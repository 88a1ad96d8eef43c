"""Chooses each new line's indentation: the nesting is the edit's, and the characters are the file's."""

from collections import Counter

from edgecoder.repo.workspace.editing.lines import Line


def indents_for(old: list[Line], new: list[Line], step: str, has_braces: bool) -> dict[Line, str]:
    """`step` is the file's indentation for one level, or "" to keep the edit's own."""
    deltas = Counter(line.width - line.parent.width for line in new if line.starts_statement and line.parent)
    own_step = max(deltas, key=deltas.__getitem__, default=4)
    # The first statement of each old block shows how that block is indented.
    blocks = {line.parent: line for line in reversed(old) if line.starts_statement}
    chosen: dict[Line, str] = {}
    beside: dict[tuple[Line | None, int], str] = {}
    above: Line | None = None
    for line in new:
        parent, was = line.parent, line.partner
        outer, place = chosen[parent] if parent else "", (parent, line.width)
        is_bound = line.starts_statement and not has_braces  # to the indentation of the rest of its block
        is_unmoved = above and above.partner and chosen[above] == above.partner.indent
        if was and not is_bound and is_unmoved and was.depth == line.depth and (has_braces or line.depth):
            indent = was.indent
        elif is_bound and place in beside:
            indent = beside[place]
        elif parent is None:
            indent = was.indent if was and not is_bound and was.parent is None else line.indent
        elif was and was.parent and (was.parent is parent.partner or (not is_bound and was.parent.indent == outer)):
            indent = rebased(was, outer)
        elif line.head and line.head.width == line.width:
            indent = chosen[line.head]
        elif place in beside:
            indent = beside[place]
        elif line.starts_statement and parent.partner in blocks and parent.partner:
            indent = rebased(blocks[parent.partner], outer)
        else:
            indent = outer + _further(line, parent, step, own_step)
        chosen[line] = indent
        if line.code:
            beside.setdefault(place, indent)
            above = line
    return chosen


def rebased(old: Line, outer: str) -> str:
    was = old.parent.indent if old.parent else ""
    if was == outer:
        return old.indent
    return outer + (old.indent.removeprefix(was) if old.indent.startswith(was) else " " * (old.width - len(was)))


def _further(line: Line, parent: Line, step: str, own_step: int) -> str:
    if not step:
        return line.indent.removeprefix(parent.indent)
    if line.starts_statement:
        return step
    columns = line.width - parent.width
    levels, rest = divmod(columns, own_step)
    start = parent.text[len(parent.indent) :][:columns]
    is_aligned = start[columns - 1 :] in ("(", "[", "{") and parent.key[-1] not in ("(", "[", "{")
    return " " * columns if rest or is_aligned or levels > 2 else step * levels
