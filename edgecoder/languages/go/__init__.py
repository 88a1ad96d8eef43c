"""Go, for repository jobs."""

import re
from pathlib import Path

import tree_sitter
import tree_sitter_go
from tree_sitter import Node

from edgecoder.languages.go.toolchain import find_toolchain
from edgecoder.languages.interface import Language, Outlining, RepoSupport
from edgecoder.languages.syntax import field, line_of
from edgecoder.languages.toolchain import ProjectTool, ToolFinding

_FUNCTIONS = {"function_declaration", "method_declaration"}
_VET_FINDING = re.compile(r"^(?:vet: )?(?:\./)?(.+?\.go):(\d{1,9}):\d+: (.+)$", re.M)


def _full_name(node: Node, name: str) -> str:
    receiver = re.search(r"(\w+)(?:\[.*\])?\s*\)$", field(node, "receiver"))
    return f"{receiver[1]}.{name}" if receiver else name


def _from_vet(output: str) -> list[ToolFinding]:
    return [(path, int(line), text) for path, line, text in _VET_FINDING.findall(output)]


_REPO = RepoSupport(
    outlining=Outlining(
        functions=_FUNCTIONS,
        declarations=_FUNCTIONS,
        wrappers={"type_declaration", "const_declaration", "var_declaration"},
        bodies={"block", "expression_case", "type_case", "communication_case"},
        other_statements={"short_var_declaration", "var_declaration"},
        untraced={"labeled_statement", "empty_statement"},
        strings={"interpreted_string_literal", "raw_string_literal"},
        full_name=_full_name,
        body_start=lambda function, body: line_of(body) + 1,
        import_statement=r"import\b",
    ),
    project_markers=("go.mod", "go.work"),
    commands=r"\bgo test\b|\bgotestsum\b",
    test_files=r"_test\.go$|(?:^|/)(?:tests?|testdata)/",
    test_setup=r"(?:^|/)vendor/.*\.go$",
    dependency_lists=r"go\.mod",
    # The toolchain tells the tests' support by Go's own rules.
    references=lambda root, path: set(),
    names_for=lambda path, paths: set(),
    runner_settings=r"(?:^|/)go\.(?:mod|work)$",
    find_toolchain=find_toolchain,
    probes=Path(__file__).with_name("probes"),
    no_module=r"go: downloading (\S+)",
    chance=r"\brand\.[A-Z]|\btime\.(?:Now|Since|Sleep|After)\(|\bgo func\b",
    install_advice="Run `go mod download`",
    tools=(
        ProjectTool("format", "gofmt", r"^go\.(?:mod|work)$", takes_files=False),
        ProjectTool(
            "lint", "go vet", r"^go\.(?:mod|work)$", takes_files=False, read_findings=_from_vet, uses_stderr=True
        ),
    ),
    signature_frame="func _{} {{}}",
    unwritten=r"panic\(.*(?:not (?:yet )?implemented|unimplemented|todo).*",
    may_be_empty=lambda function: function.type == "method_declaration" and "panic(" not in field(function, "body"),
    steering=r'testing\.Testing|Lookup\("test|go:linkname',
)

LANGUAGE = Language(
    name="go",
    title="Go",
    fence_tags=("golang",),
    endings=("go",),
    family_endings="go",
    grammar=tree_sitter.Language(tree_sitter_go.language()),
    comment="//",
    function_keyword="func",
    variable_keywords="const|var|type",
    repo=_REPO,
)
