"""Splits a changed file that holds both the product and its tests, as a Rust module does."""

from dataclasses import dataclass

from edgecoder.languages.interface import InlineTests
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.source import SourceFile


@dataclass(frozen=True)
class SplitFile:
    whole: FileChange
    tests: FileChange  # between the two versions' tests, each as a file of its own
    rules: InlineTests

    @property
    def with_old_tests(self) -> bytes | None:
        """The new code with the old tests. A deleted file takes its tests with it."""
        new = self.whole.new
        return None if self.whole.is_deleted else new.rewritten(self.rules.grafted(new.text, self.whole.old.text))

    @property
    def with_old_code(self) -> bytes:
        return self.whole.old.rewritten(self.rules.grafted(self.whole.old.text, self.whole.new.text))

    @property
    def changes_the_product(self) -> bool:
        """A doc test comes with prose, so comments do not count."""
        sides = (map(str.strip, without_tests(side).split("\n")) for side in (self.whole.old, self.whole.new))
        comment = self.whole.new.language.comment
        old, new = ([line for line in lines if line and not line.startswith(comment)] for lines in sides)
        return old != new


def split(file: FileChange) -> SplitFile | None:
    """Return None unless the change touches tests that lie in this file."""
    if (rules := file.new.language.repo.inline_tests) is None:
        return None
    old, new = (SourceFile(file.path, rules.alone(side.text)) for side in (file.old, file.new))
    if old.text == new.text:
        return None
    return SplitFile(file, FileChange(old, new, not old.text, not new.text), rules)


def without_tests(source: SourceFile) -> str:
    rules = source.language.repo.inline_tests
    return rules.grafted(source.text, "") if rules else source.text
