"""Tells the code under test from the tests' support, in a project whose language has no parser here.

There are no imports to follow, so this goes by names, by what the test command starts, and by who mentions a file.
"""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.scripts import with_its_scripts
from edgecoder.repo.workspace.source import is_code, is_test

Role = Literal["product", "support", "in doubt"]

_SOURCE_FOLDER = re.compile(r"(?:^|/)(?:(?:src|sources?|include|app)/|lib/(?!.*sh$))", re.I)
_MAY_RUN_TESTS = re.compile(r"check|verif|validat|compare|^run|^ci$", re.I)
_TEST_KIT = re.compile(
    r"helper|fixture|mock|fake|stub|assert|expect|harness|testing|test[-_]?(?:util|lib|support)"
    r"|\b(?:unity|greatest|acutest|utest|gtest|doctest|catch2?|cmocka|munit|minunit|shunit2?|tap)\b",
    re.I,
)
_DEFINES_A_CHECK = re.compile(
    r"^[ \t]*(?:#[ \t]*define|def|function|sub)[ \t]+\w*(?:assert|expect)|^[ \t]*#[ \t]*define[ \t]+(?-i:\w*CHECK)"
    r"|^\w*(?:assert|expect)\w* *\(\) *\{",
    re.I | re.M,
)
_CHECKS = re.compile(r"\b(?:\w*(?:assert|ASSERT)\w*|[eE]xpect\w*\(|EXPECT\w*|CHECK\w*|REQUIRE\w*|FAIL\w*)")
_SEPARATOR = re.compile(r"\n|;|&&|\|\|")
# A program whose output goes to a pipe, a file or a comparison is being tested, and is not the test.
_OUTPUT_IS_TAKEN = re.compile(r"\|(?! *(?:tee|tail|cat)\b)|(?<![2&])>(?!&| */dev/null)|\$\([^)]*\s|`")
_BUILDS = re.compile(r"[\s@-]*\S*(?:cc|\+\+|clang|javac|CC\)|CXX\))[-\d]*\s|.*\s-o\s")


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _subject_of(path: str) -> str:
    return re.sub(r"^tests?|(?:tests?|spec)$", "", re.sub(r"[\W_]", "", _stem(path)).lower())


@dataclass
class UnparsedRoles:
    index: Index
    command: str

    def is_source(self, path: str) -> bool:
        return is_code(path) or self.index.text(path).startswith("#!")

    def of(self, path: str) -> Role:
        """The file is source, and its name does not make it a test."""
        if self._is_started(path):
            return "support"
        users = self._users(path)
        is_used_by_the_product = any(not self._serves_tests(user) for user in users)
        if _subject_of(path) in self._subjects:
            return "product"
        if self._is_kit(path):
            return "in doubt" if is_used_by_the_product else "support"
        if not users and self._is_a_checking_program(path):
            return "support"
        is_all_that_is_tested = users and self._candidates == {_stem(path)} and not _MAY_RUN_TESTS.search(_stem(path))
        is_program = _stem(path) == "main" and not _CHECKS.search(self.index.text(path))
        is_product = _SOURCE_FOLDER.search(path) or is_all_that_is_tested or is_program
        return "product" if is_product or any(map(self._is_clearly_product, users)) else "in doubt"

    def _is_started(self, path: str) -> bool:
        """`./check` starts check.c as well."""
        return not self._started.isdisjoint({os.path.basename(path), f"./{_stem(path)}"})

    def _is_kit(self, path: str) -> bool:
        return bool(_TEST_KIT.search(path)) or _stem(path) in self._kits

    def _is_a_checking_program(self, path: str) -> bool:
        text = self.index.text(path)
        return _stem(path) != "main" and bool(re.search(r"\bmain *\(|\A#!", text) and _CHECKS.search(text))

    def _serves_tests(self, path: str) -> bool:
        return is_test(path) or self._is_started(path) or self._is_kit(path) or self._is_a_checking_program(path)

    def _is_clearly_product(self, path: str) -> bool:
        is_placed = _SOURCE_FOLDER.search(path) or _subject_of(path) in self._subjects or _stem(path) == "main"
        return bool(is_placed) and not self._serves_tests(path)

    def _users(self, path: str) -> list[str]:
        stem = _stem(path)
        name = re.escape(stem)
        forms = rf"\b{name}\b" if stem[:1].isupper() else rf"""["'</]{name}(?![\w/-])|(?<![\w-]){name}\.\w"""
        others = (each for each in self._sources if _stem(each) != stem and stem in self.index.text(each))
        return [each for each in others if re.search(forms, self.index.text(each))]

    @cached_property
    def _sources(self) -> list[str]:
        return list(filter(self.is_source, self.index.paths))

    @cached_property
    def _kits(self) -> set[str]:
        """The modules that define assertions. A header and its source file are one module."""
        return {_stem(path) for path in self._sources if _DEFINES_A_CHECK.search(self.index.text(path))}

    @cached_property
    def _candidates(self) -> set[str]:
        """The modules that may be the product."""
        return {_stem(path) for path in self._sources if not self._serves_tests(path)}

    @cached_property
    def _subjects(self) -> set[str]:
        """What the test files are named for."""
        named = (path for path in self._sources if is_test(os.path.basename(path)))
        return {_subject_of(path) for path in named if not _TEST_KIT.search(_stem(path))} - {""}

    @cached_property
    def _started(self) -> set[str]:
        """Each step's program and the first file that it is given, in the command and the make rules that it runs."""
        names, started = {os.path.basename(path) for path in self._sources}, set[str]()
        for step in _SEPARATOR.split(with_its_scripts(self.command, self.index, follows_scripts=False)):
            if _OUTPUT_IS_TAKEN.search(step) or _BUILDS.match(step) or step.startswith("make "):
                continue
            words = re.findall(r"[\w./-]+", step)
            if first := next((word for word in words if os.path.basename(word) in names or "./" in word), None):
                started |= {os.path.basename(first), f"./{os.path.basename(first)}"}
        return started
