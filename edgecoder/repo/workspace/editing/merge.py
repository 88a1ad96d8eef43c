"""Merges new code with the old lines that it replaces, keeping whatever the edit has no reason to change."""

from collections import Counter
from collections.abc import Collection, Iterator

from edgecoder.repo.workspace.alignment import gaps, matches
from edgecoder.repo.workspace.editing.indentation import indents_for, rebased
from edgecoder.repo.workspace.editing.lines import Line, link, rejoined
from edgecoder.repo.workspace.editing.mending import mended
from edgecoder.repo.workspace.editing.omissions import Omission, find_omissions
from edgecoder.repo.workspace.editing.pairing import Gap, pair, share


class Merge:
    def __init__(self, old: list[Line], new: list[Line], step: str, has_braces: bool) -> None:
        old, new = rejoined(old, new)
        link(old)
        link(new)
        self._gaps = pair(old, new)
        self._indents = indents_for(old, new, step, has_braces)
        omissions = find_omissions(old, new, self._gaps)
        self._markers = omissions.markers
        # A line that was copied carelessly is in doubt in the same way as code that was left out.
        self._miscopied = {
            line: Omission([was], False)
            for line in new
            if (was := line.partner) and line.text != was.text and mended(was, line, "") != mended(was, line, "", True)
        }
        self.omissions = [*omissions.found, *self._miscopied.values()]
        comments = [Counter(line.key for line in side if line.kind == "comment") for side in (old, new)]
        self._dropped_comments = comments[0] - comments[1]
        # Where each old block's lines now stand, which differs if the edit wrapped them in an `if` or a `try`.
        self._blocks = {
            (was.parent, was.indent): self._indents[line] for line in reversed(new) if (was := line.partner)
        }

    def text(self, meant: Collection[Omission], keeps_layout: bool = True) -> str:
        """Every omission is undone, but for those that are `meant`."""
        kept = {line for each in self.omissions if each not in meant for line in each.lines}
        written: list[str] = []
        for gap in self._gaps:
            if gap.old or gap.new:
                written += self._between(gap, kept, keeps_layout)
            if (line := gap.after) and line.partner and keeps_layout:
                written.append(mended(line.partner, line, self._indents[line], self._miscopied.get(line) in meant))
            elif line:
                written.append(line.text)
        return "".join(written)

    def _between(self, gap: Gap, kept: set[Line], keeps_layout: bool) -> Iterator[str]:
        old = self._surviving(gap, kept)
        markers = set(self._markers.get(gap, ()) if kept.intersection(gap.old) else ())
        has_new_code = any(line.code and line not in markers for line in gap.new)
        if not has_new_code and not any(line.tokens for line in gap.new):
            yield from map(self._old_text, old)
            return
        same = matches([line if line.code else line.key for line in old], [line.key for line in gap.new])
        for a, b in gaps(same, range(len(old)), range(len(gap.new))):
            ours, theirs = old[a.start : a.stop], gap.new[b.start : b.stop]
            if _rewords(ours, [line for line in theirs if line not in markers], gap):
                ours = [line for line in ours if line.kind != "comment"]
            elif not has_new_code and any(line.kind == "comment" for line in ours):
                theirs = []
            at = self._place_among(ours, theirs, markers, is_last=len(old) == a.stop and len(gap.old) == len(old))
            for step, line in enumerate([*theirs, None]):
                if step == at:
                    yield from map(self._old_text, ours)
                if line and line not in markers and (line.tokens or has_new_code):
                    yield self._new_text(line) if keeps_layout else line.text
            if a.stop < len(old):
                yield self._repeated(old[a.stop], gap.new[b.stop])

    def _surviving(self, gap: Gap, kept: set[Line]) -> list[Line]:
        """Return the old lines that stay. Code that is removed takes its comments and its blank lines with it."""
        repeated = {line.key for line in gap.new if line.kind == "comment"}
        is_replaced = any(line.code for line in gap.new)
        first = next((line for line in gap.old if line.code), None)
        lines: list[Line] = []
        removed: Line | None = None  # the next line of code, if it goes
        for line in reversed(gap.old):
            if line.code:
                is_docstring = line.kind == "docstring" and (not line.parent or line.parent.partner)
                removed = None if line in kept or is_docstring else line
                stays = not removed
            elif line.kind == "comment":
                is_orphan = removed and not (is_replaced and removed is first)
                stays = line in kept or line.key in repeated or (line.key in self._dropped_comments and not is_orphan)
            else:
                is_spare = (
                    lines[-1].kind == "blank" if lines else not (gap.after and gap.after.width >= _width(removed))
                )
                stays = not removed or (removed is first and (is_replaced or not is_spare))
            if stays:
                lines.append(line)
        return lines[::-1]

    def _place_among(self, old: list[Line], new: list[Line], markers: set[Line], is_last: bool) -> int:
        """Choose where the old lines go among the new ones."""
        first = next((line for line in old if line.code), None)
        if first is None:
            return len(new) if is_last and any(line.code for line in new) else 0  # a comment stays above its line
        width = len(self._old_indent(first).expandtabs())
        marked = (at for at, line in enumerate(new) if line in markers)
        level = (at for at, x in enumerate(new) if x.tokens and len(self._indents[x].expandtabs()) <= width)
        return next(marked, next((at for at in level if not new[at].head or first.head), len(new)))

    def _old_indent(self, line: Line) -> str:
        """An old line moves as the rest of its block did."""
        above: Line | None = line
        while above:
            now = self._indents[above.partner] if above.partner else self._blocks.get((above.parent, above.indent))
            if now is not None:
                return now + line.indent.removeprefix(above.indent) if now != above.indent else line.indent
            above = above.parent
        return line.indent

    def _old_text(self, line: Line) -> str:
        return line.moved_to(self._old_indent(line)) if line.tokens else line.text

    def _new_text(self, line: Line) -> str:
        return line.moved_to(self._indents[line]) if line.text.strip() else "\n"

    def _repeated(self, old: Line, new: Line) -> str:
        """A comment stays in the block that the edit has it in."""
        if old.tokens and new.parent and not new.parent.partner:
            return old.moved_to(self._indents[new])
        if old.tokens and new.parent and old.parent and new.parent.partner is old.parent:
            outer = self._indents[new.parent]
            return old.text if outer == old.parent.indent else old.moved_to(rebased(old, outer))
        return self._old_text(old)


def _width(line: Line | None) -> int:
    return line.width if line else 0


def _rewords(old: list[Line], new: list[Line], gap: Gap) -> bool:
    """Tell whether new comments replace old ones: they are much alike, or the code below them has changed."""
    was, now = (Counter(w for line in side if line.kind == "comment" for w in line.key) for side in (old, new))
    if not was or not now or any(line.code for line in old):
        return False
    is_mended = gap.after and gap.after.partner and gap.after.key != gap.after.partner.key
    is_shortened = 2 * now.total() < was.total() and sum(line.kind == "comment" for line in old) > 1
    return not is_shortened and bool(is_mended or any(line.code for line in new) or share(was, now) >= 0.6)
