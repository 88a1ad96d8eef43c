"""Tells the code under test from the tests' support, by who loads each file and what for.

A library's modules may have no user but the tests, just as a helper has none. What sets them apart is that some test
is about them. Where the evidence is too thin, a file is in doubt, and a change to it proves nothing.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from edgecoder.core.config import PROJECT_FILE
from edgecoder.languages.other import BUILD_FILES
from edgecoder.languages.registry import in_any_language, language_of
from edgecoder.languages.toolchain import Toolchain
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.scripts import with_its_scripts
from edgecoder.repo.workspace.source import is_product, is_test
from edgecoder.repo.workspace.unparsed_roles import Role, UnparsedRoles

_RUNNER_SETTINGS = re.compile(
    in_any_language(lambda language: language.repo.runner_settings)
    + rf"|(?:^|/)(?:\w*[mM]akefile|[jJ]ustfile)$|{BUILD_FILES}"
)
_TEST_LIBRARY = re.compile(in_any_language(lambda language: language.repo.test_libraries))
_FOR_TESTS = re.compile(
    r"(?:^|/)_*test(?:ing|[-_.]?(?:utils?|helpers?|support|lib|tools|data|kit))_*(?:/|\.\w+$)", re.I
)
_HELPING = re.compile(
    r"helper|fixture|mock|fake|stub|factories|matcher|assert|expect|golden|snap(?:shot|$)|harness", re.I
)
_DOCUMENT = re.compile(r"(?:^|/)(?:readme|change(?:log|s)|history|news|contributing)\b[^/]*$|^docs?/", re.I)
_ASSERTS = re.compile(r"^\s*(?:self\.)?(?:assert|expect\()|AssertionError", re.M)
_GIVES_A_VALUE = re.compile(r"^\s*(?:return|yield) +[^\s;]", re.M)
_DEEPEST = 40


def is_runner_settings(path: str) -> bool:
    return is_project_file(path) or bool(_RUNNER_SETTINGS.search(path))


def is_project_file(path: str) -> bool:
    return os.path.basename(path).lower() == PROJECT_FILE


def _plain(name: str) -> str:
    """Make test_parse_date, parseDate.spec and "parse date" alike."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+", name)
    return "".join(word for word in map(str.lower, words) if word not in ("test", "tests", "spec"))


def _is_package(path: str) -> bool:
    return "/" in path and os.path.splitext(os.path.basename(path))[0] in ("__init__", "index")


def _stem(path: str) -> str:
    """A package's own file goes by the name of its folder."""
    return os.path.basename(os.path.dirname(path) if _is_package(path) else os.path.splitext(path)[0])


@dataclass
class Roles:
    """The roles of the files in one state of a repository. Each is worked out when it is first asked for."""

    index: Index
    toolchain: Toolchain
    tests: Collection[str]  # those that the runner reported, as path::name
    named: Collection[str] = ()  # the files that the user's goal is about
    _known: dict[str, Role] = field(default_factory=dict, init=False)
    _open: set[str] = field(default_factory=set, init=False)
    _references: dict[str, set[str]] = field(default_factory=dict, init=False)

    def of(self, path: str) -> Role:
        if path not in self._known:
            self._open.add(path)
            role = self._work_out(path)
            self._open.remove(path)
            self._known[path] = "product" if role == "in doubt" and path in self.named else role
        return self._known[path]

    def is_helper(self, place: Place) -> bool:
        """Tell whether this function, in a file of the product, is a test or makes a test's assertions for it."""
        name, text = place.own_name, self.index.text_of(place)
        if place.kind != "function" or not name:
            return False
        if (source := self.index.source(place.path)) and source.language.repo.inline_tests:
            return place.start in source.test_lines
        titles = self._titles.get(place.path, ())
        if name in titles:
            return True
        if not _ASSERTS.search(text) or _GIVES_A_VALUE.search(text) or self._is_in_a_title(name, self._titles):
            return False
        word = re.compile(rf"(?<![\w$]){re.escape(name)}\(")
        calls = {path: len(word.findall(self.index.text(path))) for path in self._code if name in self.index.text(path)}
        callers = [path for path, count in calls.items() if count > (path == place.path)]
        return bool(callers) and all(self.of(path) == "support" for path in callers)

    def loads(self, importer: str, path: str) -> bool:
        language = language_of(path)
        if language is None or not language.goes_with(language_of(importer)) or importer == path:
            return False
        return not self._referenced_by(importer).isdisjoint(language.repo.names_for(path, self.index.paths))

    def loaded_by(self, importer: str) -> list[str]:
        found = (path for name in self._referenced_by(importer) for path in self._by_name.get(name, ()))
        return sorted(set(found) - {importer})

    def _work_out(self, path: str) -> Role:
        if is_test(path) or is_runner_settings(path) or self.toolchain.is_stale(path):
            return "support"
        if not self.toolchain.is_parsed and self._unparsed.is_source(path):
            return self._unparsed.of(path)
        if (is_support := self.toolchain.is_support(path, self.index)) is not None:
            return "support" if is_support else "in doubt" if _FOR_TESTS.search(path) else "product"
        if not language_of(path):
            return self._of_data(path)
        if not is_product(path) and ".min." not in path:
            return "support"
        users, is_marked = [], bool(_FOR_TESTS.search(path))
        for importer in self._importers(path):
            if importer in self._open:
                continue
            if len(self._open) > _DEEPEST:
                return "product"
            if self.of(importer) != "product":
                users.append(importer)
            # A script that nothing loads, such as a benchmark, may borrow a helper too.
            elif not (is_marked or self._looks_like_a_helper(path)) or self._is_subject_or_loaded(importer):
                return "product"
        if is_marked and (users or self._is_in_settings(path)):
            return "support"
        if _plain(_stem(path)) in self._subjects and not self._holds_tests(path):
            return "product"
        if self._is_in_settings(path) and not (users or self._modules_of(path)) and self._functions([path]):
            # It may test itself, as with `python calc.py` or doctest.
            return "support" if self._looks_like_a_helper(path) else "product" if path in self._titles else "in doubt"
        if self._is_in_settings(path) or self._holds_tests(path):
            is_also_tested = users or not (self.loaded_by(path) or self._is_in_settings(path))
            return "product" if is_also_tested and not self._looks_like_a_helper(path) else "support"
        if not users or any(self._is_about(user, path) for user in users):
            return "product"
        if self._looks_like_a_helper(path):
            is_alone = not self._modules_of(path) and all(
                self._is_a_test(user) and self._modules_of(user) == [path] for user in users
            )
            return "in doubt" if is_alone else "support"
        return "product" if any(self._may_be_about(user, path) for user in users) else "in doubt"

    def _of_data(self, path: str) -> Role:
        """Whoever spells out the most of its path is taken to read it."""
        folder, name = os.path.split(path)
        if path in self._titles or (self._is_in_settings(path) and not any(self._mentioning(name))):
            return "support"
        if _DOCUMENT.search(path) and not _FOR_TESTS.search(path):
            return "in doubt"  # setup.py reads the README, and a test may too. A run shows whether that matters
        # Tests name the product's folders all the time, so those tell nothing.
        code_folders = {part for each in self.index.code for part in each.split("/")[:-1]}
        words = [name, os.path.splitext(name)[0], *(part for part in folder.split("/") if part not in code_folders)]
        readers = {word: {self.of(each) for each in self._mentioning(word)} for word in words if word}
        ours = {word for word, roles in readers.items() if "product" in roles}
        theirs = {word for word, roles in readers.items() if roles - {"product"}}
        if ours and theirs <= ours:
            return "product"
        if _FOR_TESTS.search(path) or (_HELPING.search(path) and not ours):
            return "support"
        if not theirs:
            return "product" if self._is_among_the_product(path) else "in doubt"
        is_sure = set().union(*readers.values()) == {"support"}
        return "support" if is_sure and (name in theirs or not self._is_among_the_product(path)) else "in doubt"

    def _mentioning(self, word: str) -> Iterator[str]:
        quoted = re.compile(rf"""["'`/]{re.escape(word)}["'`/.]""")
        return (path for path in self._code if word in (text := self.index.text(path)) and quoted.search(text))

    def _is_among_the_product(self, path: str) -> bool:
        top = path.partition("/")[0] + "/"
        return any(each.startswith(top) and self.of(each) == "product" for each in self.index.code)

    def _importers(self, path: str) -> Iterator[str]:
        """The product's come first, since one of those settles it."""
        stem, folder = _stem(path), f"{os.path.dirname(path)}/"
        for other in sorted(self._code, key=lambda each: not is_product(each)):
            is_inside = _is_package(path) and other.startswith(folder)
            if (is_inside or stem == "index" or stem in self.index.text(other)) and self.loads(other, path):
                yield other

    def _is_subject_or_loaded(self, path: str) -> bool:
        return _plain(_stem(path)) in self._subjects or any(self._importers(path))

    def _is_about(self, test: str, path: str) -> bool:
        """Tell whether the file's name, or the title of one of its tests, names this module or a thing in it."""
        names = {_stem(path), *(part for place in self.index.places(path) for part in place.name.split("."))}
        if not _HELPING.search(_stem(path)) and _plain(_stem(test)) in set(map(_plain, names)) - {""}:
            return True
        titles = {test: self._titles[test]} if test in self._titles else self._titles  # a fixture serves any test
        return not self._looks_like_a_helper(path) and any(self._is_in_a_title(name, titles) for name in names)

    def _may_be_about(self, test: str, path: str) -> bool:
        """With no name to go by, a test is about all that it loads, save what it hands its results to."""
        others = [each for each in self._modules_of(test) if each != path]
        if not self._is_a_test(test) or any(self._is_about(test, each) for each in others):
            return False
        own, theirs = self._functions([path]), self._functions(others)
        return not others or bool(
            own and not (theirs and re.search(rf"{own}\([^()\n]*{theirs}\(", self.index.text(test)))
        )

    def _modules_of(self, test: str) -> list[str]:
        """The code that it loads, without the packages that are only on the way to a module."""
        paths = list(filter(is_product, self.loaded_by(test)))
        folders = [os.path.dirname(path) for path in paths]
        return [
            path
            for path in paths
            if not (
                _is_package(path) and sum(f"{each}/".startswith(f"{os.path.dirname(path)}/") for each in folders) > 1
            )
        ]

    def _functions(self, paths: list[str]) -> str:
        names = {place.own_name for path in paths for place in self.index.places(path) if place.kind == "function"}
        return rf"\b(?:{'|'.join(map(re.escape, sorted(names - {''})))})" if names - {""} else ""

    @staticmethod
    def _is_in_a_title(name: str, titles: dict[str, list[str]]) -> bool:
        start = _plain(name)
        return len(start) > 1 and any(_plain(title).startswith(start) for each in titles.values() for title in each)

    def _looks_like_a_helper(self, path: str) -> bool:
        if _HELPING.search(path) or any(map(_TEST_LIBRARY.fullmatch, self._referenced_by(path))):
            return True
        bodies = (self.index.text_of(place) for place in self.index.places(path) if place.kind == "function")
        asserting = [bool(_ASSERTS.search(body) and not _GIVES_A_VALUE.search(body)) for body in bodies]
        return 2 * sum(asserting) >= len(asserting) > 0

    def _is_a_test(self, path: str) -> bool:
        """Tell a file that holds tests from one that only serves them."""
        if path in self._titles or self._is_in_settings(path):
            return True
        return is_test(path) and _stem(path) != "conftest" and not any(self._importers(path))

    def _holds_tests(self, path: str) -> bool:
        return path in self._titles and ">>> " not in self.index.text(path)

    def _is_in_settings(self, path: str) -> bool:
        """Tell whether the test command, or the runner's settings, load it."""
        if not language_of(path):
            return bool(re.search(rf"(?<![\w.-]){re.escape(os.path.basename(path))}\b", self._settings))
        return self.toolchain.is_loaded_by_runner(path, self._settings)

    def _referenced_by(self, path: str) -> set[str]:
        if path not in self._references:
            source = self.index.source(path)
            self._references[path] = source.language.repo.references(source.tree, path) if source else set()
        return self._references[path]

    @cached_property
    def _settings(self) -> str:
        paths = filter(is_runner_settings, self.index.paths)
        parts = [self.toolchain.runner_part(path, self.index.text(path)) for path in paths]
        return with_its_scripts("\n".join([self.toolchain.checkout.test_command or "", *parts]), self.index)

    @cached_property
    def _unparsed(self) -> UnparsedRoles:
        return UnparsedRoles(self.index, self.toolchain.checkout.test_command or "")

    @cached_property
    def _code(self) -> list[str]:
        return list(filter(language_of, self.index.paths))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self._code:
            for name in language.repo.names_for(path, self.index.paths) if (language := language_of(path)) else ():
                paths.setdefault(name, []).append(path)
        return paths

    @cached_property
    def _subjects(self) -> set[str]:
        """What the test files are named for."""
        paths = [
            path for path in self._code if is_test(os.path.basename(path)) or (is_test(path) and path in self._titles)
        ]
        return {_plain(_stem(path)) for path in paths} - {""}

    @cached_property
    def _titles(self) -> dict[str, list[str]]:
        """The names of each file's tests, and of the groups that hold them."""
        titles: dict[str, list[str]] = {}
        for test in self.tests:
            path, *names = test.split("::")
            titles.setdefault(path, []).extend(name.partition("[")[0] for name in names)
        return titles
