"""Turns one reply into drafts. This takes a while for a long reply, so it runs in a thread."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from edgecoder.models.reply import ModelReply
from edgecoder.repo.strategies.base import Draft
from edgecoder.repo.strategies.workflow.grafts import grafts, with_line
from edgecoder.repo.strategies.workflow.prompts import EditRequest
from edgecoder.repo.strategies.workflow.splice import Splice, code_blocks, splices
from edgecoder.repo.workspace.conventions import file_to_edit
from edgecoder.repo.workspace.editing.omissions import Omission
from edgecoder.repo.workspace.editing.revision import Revision, revise
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import words_in
from edgecoder.repo.workspace.source import SourceFile, parse

_MOST_CHECKED = 8


@dataclass
class ReplyReading:
    base: Index
    edit: EditRequest
    reply: ModelReply
    prompt: str
    has_failure: bool  # without a failing test, nothing can show that a marked omission was meant
    is_cut_short: bool = False  # set if the token limit fell inside the code

    def drafts(self) -> list[Draft]:
        """Return the ways to use the reply, the likeliest first."""
        edit, reply, place = self.edit, self.reply, self.edit.place
        source = file_to_edit(self.base, place.path)
        text = reply.text.rpartition("\n")[0] if reply.was_cut else reply.text  # half a line can still parse
        blocks = code_blocks(text, reply.opening, source)
        found = splices(source, place, blocks, self.prompt)
        is_in_code = reply.was_cut and (not blocks or text.rstrip().endswith(blocks[-1].rstrip()[-80:]))
        is_in_code = is_in_code and not reply.text.rstrip().endswith("```")
        finished = [each for each in found if not (is_in_code and each.is_unfinished)]
        self.is_cut_short = is_in_code and not finished
        as_written = [draft for each in finished for draft in self._drafts_of(each)]
        rest = text.removeprefix(reply.opening)  # some servers echo the opening
        if edit.blind_from and rest[:1].isspace() and "```" not in rest.lstrip()[:3]:
            fence = reply.opening[: len(reply.opening) - len(reply.opening.lstrip("`"))] or "```"
            written = rest.lstrip("\n").partition(f"\n{fence}")[0] + "\n"
            texts = grafts(source, edit.blind_from, place.end, written, list(edit.lines))
            texts[1:1] = with_line(source, edit.blind_from, written)
            sound = [each for each in as_written if not _is_broken(each.index.text(place.path), source)]
            return [*self._grafted(source, texts), *sound] if texts else as_written
        if found and edit.lines:
            texts = grafts(source, place.start, place.end, found[0].code, list(edit.lines))
            return [*as_written, *self._grafted(source, texts)]
        return as_written

    def _grafted(self, source: SourceFile, texts: list[str]) -> Iterator[Draft]:
        for text in texts:
            with suppress(UnicodeEncodeError):  # the file's encoding has no such character
                index = self.base.with_overlay({source.path: source.rewritten(text)})
                yield Draft(index, self.edit.place.text_in(SourceFile(source.path, text)))

    def _drafts_of(self, splice: Splice) -> Iterator[Draft]:
        """Yield nothing if code is left out under a marker, and cannot be put back."""
        revision = revise(self.base, self.edit.place.path, splice.edits)
        omissions, source = revision.omissions, revision.source
        if not all(each.can_be_kept for each in omissions):
            return
        meant: list[Omission] = []
        if omissions and _is_broken(revision.text(), source) and not _is_broken(revision.text(omissions), source):
            meant = omissions[_MOST_CHECKED:] + [
                each
                for each in omissions[:_MOST_CHECKED]
                if _is_broken(revision.text([other for other in omissions if other is not each]), source)
            ]
            if any(each.is_marked for each in meant):
                return
        if not self.has_failure and words_in(parse(revision.text(meant), source.language)) == words_in(source.tree):
            meant = [each for each in omissions if not each.is_marked]  # the removal is all that the reply does
        with suppress(UnicodeEncodeError):
            revision.data(omissions)  # so that no version of the draft fails later
            yield self._draft(revision, splice.code, meant, ())

    def _draft(self, revision: Revision, code: str, meant: Sequence[Omission], more: Sequence[Omission]) -> Draft:
        gone = {*meant, *more}
        index = self.base.with_overlay({revision.source.path: revision.data(gone)})
        left = [each for each in revision.omissions if each not in gone and (self.has_failure or not each.is_marked)]
        return Draft(index, code, left, partial(self._draft, revision, code, meant) if left else None)


def _is_broken(text: str, source: SourceFile) -> bool:
    return parse(text, source.language).has_error
