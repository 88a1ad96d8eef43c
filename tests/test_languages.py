"""Only languages/ may ask which language it is, and all that a language needs comes with it."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgecoder
from edgecoder.evaluate.runner import _solver_digest
from edgecoder.languages.names import NAMES
from edgecoder.languages.registry import LANGUAGES
from edgecoder.languages.solvable import SOLVABLE

PACKAGE = Path(edgecoder.__file__).parent
ENDINGS = {ending for language in LANGUAGES.values() for ending in language.endings}
WORDS = {*ENDINGS, *LANGUAGES, *(word for name, naming in NAMES.items() for word in (name, *naming.aliases))}
# An ending with its dot, alone or in a glob or a pattern: ".py", "*.py", r"\.py$", r"\.(?:py|js)".
ENDING_TEST = re.compile(rf"(?:^\*?\.|\\\.(?:\((?:\?:)?(?:\w+\|)*)?)(?:{'|'.join(ENDINGS)})\b")
OWN_CODE = re.compile(rf"\blanguages\.(?:{'|'.join(LANGUAGES)})\b")


def violations(source):
    """Yield the lines that name a language. Any use of the bare string counts, so no syntax can hide one."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(value=str(text)) if text.lower() in WORDS or ENDING_TEST.search(text):
                yield node.lineno
            case ast.Call(func=ast.Attribute(attr="endswith" | "removesuffix"), args=[argument]):
                texts = [part.value for part in ast.walk(argument) if isinstance(part, ast.Constant)]
                if any(str(text).rpartition(".")[2] in ENDINGS for text in texts):
                    yield node.lineno
            case ast.Compare() if "DEFAULT_LANGUAGE" in ast.unparse(node):
                yield node.lineno
            case ast.Import() | ast.ImportFrom():
                if any(OWN_CODE.search(f"{getattr(node, 'module', '')}.{alias.name}") for alias in node.names):
                    yield node.lineno


def test_nothing_outside_languages_asks_which_language_it_is():
    files = [file for file in PACKAGE.rglob("*.py") if not file.is_relative_to(PACKAGE / "languages")]
    assert [f"{file.relative_to(PACKAGE)}:{line}" for file in files for line in violations(file.read_bytes())] == []


@pytest.mark.parametrize(
    "source",
    [
        'if task.language == "python": pass',
        'x = language in ("javascript", "go")',
        "x = language != DEFAULT_LANGUAGE",
        'match language:\n    case "javascript": pass',
        'x = {"python": 1}',
        'x = LANGUAGES["python"]',
        'parse(text, "javascript")',
        'x = language.title == "Python"',
        'path.endswith(".py")',
        'path.endswith(("/__init__.py", ".txt"))',
        'x = path.suffix == ".mjs"',
        'folder.glob("*.js")',
        r're.search(r"\w+\.(?:ts|js)$", path)',
        "from edgecoder.languages.python.syntax import outline",
        "from edgecoder.languages import javascript",
        "import edgecoder.languages.python",
    ],
)
def test_each_way_of_asking_is_caught(source):
    assert list(violations(source))


def test_prose_and_released_names_are_not_caught():
    source = 'fail("Pass --python. See core/task.py."); config.python_image; options.python; x = DEFAULT_LANGUAGE'
    assert list(violations(source)) == []


def test_every_folder_is_registered_under_its_own_name():
    folders = {file.parent.name for file in (PACKAGE / "languages").glob("*/__init__.py")}
    assert folders == set(LANGUAGES) == {language.name for language in LANGUAGES.values()}


def files_of(language):
    repo = language.repo
    files = [path for path in repo.probes.iterdir() if path.is_file()] if repo.probes else []
    if repo.loading:
        files.append(repo.probes / repo.loading.file)
    if language.name in SOLVABLE:
        files += [*language.solve.harness, language.solve.interpreter.dockerfile]
    return files


def test_the_wheel_holds_every_harness_probe_and_dockerfile():
    from hatchling.builders.wheel import WheelBuilder

    included = {Path(file.path) for file in WheelBuilder(str(PACKAGE.parent)).recurse_included_files()}
    for language in LANGUAGES.values():
        assert set(files_of(language)) <= included


def test_help_loads_no_parser():
    command = [sys.executable, "-X", "importtime", "-m", "edgecoder", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.findall(r"tree_sitter\S*|edgecoder\.languages\.\S+", imported) == ["edgecoder.languages.names"]


def test_an_evaluation_notices_a_change_in_any_file_that_reads_or_checks_an_answer(tmp_path):
    """The files are found by following the solver's imports, so one that moves is still expected."""
    import grimp

    graph = grimp.build_graph("edgecoder", cache_dir=None)
    roots = ["edgecoder.solver.verifier", "edgecoder.solver.extract", "edgecoder.solver.mend"]
    roots += [f"edgecoder.languages.{name}" for name in NAMES]
    modules = {module for root in roots for module in (root, *graph.find_upstream_modules(root))}
    # These run the answer or carry it, and do not decide what it is.
    modules = {module for module in modules if module.split(".")[1] not in ("core", "sandbox")}
    files = {Path(sys.modules[module].__file__) for module in modules if __import__(module)}
    files |= {path for language in SOLVABLE.values() for path in language.solve.harness}

    copy = shutil.copytree(PACKAGE, tmp_path / "edgecoder", ignore=shutil.ignore_patterns("__pycache__"))
    digest = _solver_digest(copy)
    assert digest == _solver_digest()
    for file in sorted(files):
        with open(copy / file.relative_to(PACKAGE), "a") as changed:
            changed.write("\n")
        before, digest = digest, _solver_digest(copy)
        assert digest != before, file
