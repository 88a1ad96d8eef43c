"""Rust, for repository jobs."""

import re
from pathlib import Path

from tree_sitter import Node

from edgecoder.languages.interface import InlineTests, Language, Outlining, RepoSupport
from edgecoder.languages.rust import inline_tests
from edgecoder.languages.rust.toolchain import find_toolchain
from edgecoder.languages.syntax import field, line_of, text_of
from edgecoder.languages.toolchain import ProjectTool


def _full_name(node: Node, name: str) -> str:
    """An `impl` goes by the name of its type."""
    own = re.search(r"\w+$", field(node, "type").partition("<")[0]) if node.type == "impl_item" else None
    return own[0] if own else name


def _may_be_empty(function: Node) -> bool:
    """A trait's method may have nothing to do."""
    holder = function.parent and function.parent.parent
    is_of_a_trait = holder is not None and (holder.type == "trait_item" or bool(field(holder, "trait")))
    return is_of_a_trait and "todo!" not in text_of(function)


_REPO = RepoSupport(
    outlining=Outlining(
        functions={"function_item"},
        declarations={"function_item"},
        classes={"impl_item", "trait_item", "mod_item"},
        bodies={"block"},
        other_statements={"let_declaration"},
        untraced={"empty_statement"},
        strings={"string_literal", "raw_string_literal"},
        full_name=_full_name,
        body_start=lambda function, body: line_of(body) + 1,
        import_statement=r"use ",
    ),
    inline_tests=InlineTests(lines=inline_tests.lines, alone=inline_tests.alone, grafted=inline_tests.grafted),
    project_markers=("Cargo.toml",),
    commands=r"\bcargo\b",
    test_files=r"(?:^|/)(?:tests|testdata)/|(?:^|[/_])tests\.rs$",
    dependency_lists=r"Cargo\.toml",
    generated_folders=("Cargo.lock",),  # cargo writes one wherever it runs
    install_markers=(".rustc_info.json",),
    # The toolchain tells the tests' support by Rust's own rules.
    references=lambda root, path: set(),
    names_for=lambda path, paths: set(),
    runner_settings=r"(?:^|/)(?:Cargo\.toml|\.cargo/config(?:\.toml)?|\.config/nextest\.toml)$",
    find_toolchain=find_toolchain,
    probes=Path(__file__).with_name("probes"),
    has_coverage=False,
    covers_by_process=False,
    no_module=r"(?:no matching package named|failed to download) `([\w-]+)",
    chance=r"\brand::|\b(?:Instant|SystemTime)::now\b|\bthread::(?:spawn|sleep|scope)\b",
    install_advice="Run `cargo fetch`",
    tools=(
        ProjectTool("format", "rustfmt", r"^Cargo\.toml$", takes_files=False),
        ProjectTool(
            "lint",
            "cargo-clippy clippy --all-targets --quiet --message-format=short",
            r"^\.?clippy\.toml$|^\[(?:workspace\.)?lints\.clippy\]",
            takes_files=False,
            uses_stderr=True,
        ),
    ),
    settings_files=("Cargo.toml",),
    signature_frame="fn f{} {{}}",
    unwritten=r"(?:todo|unimplemented)!\(.*",
    may_be_empty=_may_be_empty,
    steering=r"cfg!?\((?:(?:not|any|all)\()*(?:doc)?test|macro_rules! *(?:assert(?:_eq|_ne)?|panic)|RUST_TEST_\w+",
)

LANGUAGE = Language(
    name="rust",
    title="Rust",
    endings=("rs",),
    family_endings="rs",
    grammar=inline_tests.GRAMMAR,
    comment="//",
    function_keyword="fn",
    variable_keywords="const|static|struct|enum|trait|type",
    repo=_REPO,
)
