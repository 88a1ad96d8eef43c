"""Rust projects, with the real toolchain in the real sandbox. The model is scripted."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest

from edgecoder.repo.gates.inline_tests import split
from edgecoder.repo.gates.new_tests import only_adds_tests
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.source import SourceFile
from tests.conftest import need_program
from tests.repo.agent_rig import DONE, ToolModel, edit, gate, reading, shell, write
from tests.repo.direct import baseline, notes, review

LIB = """/// Adds.
///
/// ```
/// assert_eq!(calc::add(1, 0), 1);
/// ```
pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_two() {
        assert_eq!(add(2, 3), 5);
    }
}
"""
MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
PROJECT = {"Cargo.toml": MANIFEST, "src/lib.rs": LIB}


@pytest.fixture
def cargo():
    need_program("cargo")


@pytest.mark.long
async def test_a_bug_is_verified_after_an_edited_test_and_a_build_error_are_refused(repository, cargo):
    cheat, undo = edit("src/lib.rs", "3), 5", "3), -1"), edit("src/lib.rs", "3), -1", "3), 5")
    broken, typed = edit("src/lib.rs", "a - b", "a + c"), edit("src/lib.rs", "a + c", "a+b")
    model = ToolModel([cheat], DONE, [undo, broken], DONE, [typed, shell("cargo test --lib")])
    repo = repository(PROJECT | {"clippy.toml": ""})
    result = await model.fix(repo, "make adds_two pass")
    opening = model.requests[0].messages[-1].content
    assert "src/lib.rs::tests::adds_two" in opening and "left: -1" in opening and "src/lib.rs:16" in opening
    assert "the tests in src/lib.rs must not change" in model.refusals[0]
    assert "cannot find value `c`" in model.refusals[1] and "src/lib.rs:7" in model.refusals[1]
    assert (result.verdict, result.language, result.places[0]) == ("verified", "rust", "src/lib.rs:6 add")
    assert repo.at(result.commit, "src/lib.rs").decode() == LIB.replace("a - b", "a + b")  # as rustfmt has it
    assert "Cargo.lock" not in result.diff and gate(result, "suite").detail == "2 pass"
    assert gate(result, "lint").detail == "cargo-clippy: no new findings"


@pytest.mark.long
async def test_a_feature_with_its_test_in_the_same_file_is_ran(repository, cargo):
    triple = edit("src/lib.rs", "#[cfg(test)]", "pub fn triple(n: i32) -> i32 {\n    n * 3\n}\n\n#[cfg(test)]")
    idle = edit(
        "src/lib.rs",
        "    #[test]",
        "    #[test]\n    fn triples() {\n        assert_eq!(2 * 3, 6);\n    }\n\n    #[test]",
    )
    model = ToolModel([triple, idle], DONE, [edit("src/lib.rs", "2 * 3", "triple(2)")], goal=reading("feature"))
    result = await model.fix(repository(PROJECT | {"src/lib.rs": LIB.replace("a - b", "a + b")}), "add triple(n)")
    assert "passes on the old code too" in model.refusals[0]
    assert (result.verdict, result.model_tests, result.edited_tests) == ("ran", ["src/lib.rs"], [])
    assert gate(result, "new tests").detail.endswith("src/lib.rs::tests::triples")


@pytest.mark.long
def test_each_kind_of_test_in_a_workspace_is_told_under_the_users_own_command(repository, cargo):
    cart = '#[test]\n#[ignore = "slow"]\nfn later() {}\n\n#[test]\n#[should_panic]\nfn panics() { panic!() }\n'
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
        "calc/Cargo.toml": MANIFEST + '[[test]]\nname = "plain"\nharness = false\n',
        "calc/src/lib.rs": LIB.replace("1, 0), 1", "1, 1), 2") + "mod shop { mod cart; }\n",
        "calc/src/shop/cart.rs": cart,
        "calc/tests/api.rs": "#[test]\nfn leaves() { std::process::exit(0) }\n",
        "calc/tests/plain.rs": "fn main() {}\n",
    }
    run = baseline(repository(files), backend="native", test_command="cargo test -q --workspace -- --nocapture")
    assert {name: each.status for name, each in run.tests.items()} == {
        "calc/src/lib.rs::tests::adds_two": "failed",
        "calc/src/lib.rs::add (doc test 1)": "failed",
        "calc/src/shop/cart.rs::later": "skipped",
        "calc/src/shop/cart.rs::panics": "passed",
        "calc/tests/api.rs": "failed",
        "calc/tests/plain.rs": "passed",
    }
    assert run.tests["calc/src/lib.rs::tests::adds_two"].frames == [("calc/src/lib.rs", 16)]
    assert "left: 0" in run.tests["calc/src/lib.rs::add (doc test 1)"].message
    assert run.tests["calc/src/shop/cart.rs::later"].message == "slow"


@pytest.mark.long
async def test_the_registry_is_used_without_its_token_and_the_agents_cache_is_its_own(
    repository, cargo, tmp_path, monkeypatch
):
    home = tmp_path / "cargo"
    monkeypatch.setenv("CARGO_HOME", str(home))
    lib = LIB.replace("a - b", "a - b + zero::ZERO").replace("/// ```\n", "")
    repo = repository({"Cargo.toml": MANIFEST + '[dependencies]\nzero = "1"\n', "src/lib.rs": lib})
    repo.write({".gitignore": "Cargo.lock\n"})
    with a_registry(tmp_path / "registry") as address:
        home.mkdir()
        mirror = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{address}/"\n'
        (home / "config.toml").write_text(mirror + '[registry]\ntoken = "hunter2"\n')
        subprocess.run(["cargo", "fetch", "-q"], cwd=repo.folder, check=True, env=os.environ | {"no_proxy": "*"})
    # It leaves a passing build behind the old source.
    stale = "cp -p src/lib.rs /tmp/old; sed -i 's/a - b/a + b/' src/lib.rs; cargo test -q; cp -p /tmp/old src/lib.rs"
    look = shell(f"cat $CARGO_HOME/config.toml {home}/config.toml; {stale}; touch $CARGO_TARGET_DIR/left")
    check = 'fn main() { assert!(!std::path::Path::new(&(env!("CARGO_TARGET_DIR").to_owned() + "/left")).exists()) }\n'
    mend = edit("src/lib.rs", "a - b", "a + b")
    model = ToolModel([look, write("build.rs", check)], DONE, [mend, shell("ls $CARGO_TARGET_DIR")])
    result = await model.fix(repo, "make adds_two pass")
    assert "1 passed" in model.results[0] and "replace-with" in model.results[0] and "hunter2" not in model.results[0]
    assert "left: -1" in model.refusals[0] and "left" in model.results[-1].split()
    assert result.verdict == "verified"


@pytest.mark.long
async def test_added_tests_in_a_source_file_are_judged_by_mutants_of_the_code_alone(repository, cargo):
    code = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
    model = ToolModel([write("src/lib.rs", code + LIB[LIB.index("\n#[cfg") :])], goal=reading("tests"))
    result = await model.fix(repository(PROJECT | {"src/lib.rs": code}), "add tests for src/lib.rs")
    assert (result.verdict, gate(result, "mutants").detail) == ("ran", "the new tests caught 1 of 1 mutant")


@contextmanager
def a_registry(folder):
    """Serve one crate on loopback, in the form of cargo's sparse registries."""
    crate = {"Cargo.toml": '[package]\nname = "zero"\nversion = "1.0.0"\n', "src/lib.rs": "pub const ZERO: i32 = 0;\n"}
    for path in ("zero-1.0.0/src", "ze/ro"):
        (folder / path).mkdir(parents=True)
    for path, text in crate.items():
        (folder / "zero-1.0.0" / path).write_text(text)
    archive = Path(shutil.make_archive(folder / "zero", "gztar", folder, "zero-1.0.0"))
    entry = {"name": "zero", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    (folder / "ze/ro/zero").write_text(json.dumps(entry | {"cksum": sha256(archive.read_bytes()).hexdigest()}))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        (folder / "config.json").write_text(json.dumps({"dl": address + "/{crate}.tar.gz"}))
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield address
        finally:
            server.shutdown()


def test_a_missing_toolchain_is_named(repository, tmp_path, monkeypatch):
    for path in ("bin/cargo", "bin/rustup", "toolchains/1.70.0-host/bin/cargo"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path))
    monkeypatch.delenv("RUSTUP_TOOLCHAIN", raising=False)
    repo = repository(PROJECT | {"rust-toolchain.toml": '[toolchain]\r\nchannel = "1.7"\r\n'})
    result = review(repo, {"src/lib.rs": LIB + "\n"})
    assert result.verdict == "unchecked" and "needs Rust 1.7, which is not installed" in notes(result)


def changed(old, new):
    return split(FileChange(SourceFile("src/lib.rs", old), SourceFile("src/lib.rs", new), False, False))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("3), 5", "3), 6"),
        ("    #[test]\n", ""),
        ("0), 1", "0), add(1, 0)"),
        ("///\n/// ```", "///\n/// ```no_run"),
        ("#[cfg(test)]\nmod", '#[cfg(all(test, feature = "never"))]\nmod'),
        ("use super::*;", "fn add(_: i32, _: i32) -> i32 { 5 }"),
        ("    #[test]\n", "    #[test]\n    #[should_panic]\n"),
        ("/// Adds.\n", "#[tokio::test]\nasync fn é() {}\n/// Adds.\n"),
    ],
)
def test_the_old_tests_are_put_back_on_the_new_code(old, new):
    mended = LIB.replace("a - b", "a + b")
    file = changed(LIB, mended.replace(old, new))
    assert file.with_old_tests.decode().split() == mended.split()
    assert "a - b" in file.with_old_code.decode() and file.changes_the_product
    assert not changed(LIB, LIB.replace(old, new)).changes_the_product


@pytest.mark.parametrize(
    ("template", "is_test"),
    [
        ("/** A.\n * ```\n * X\n * ```\n */\nfn f() {}", True),
        ("/// ```editionX\n/// f();\n/// ```\nfn f() {}", True),
        ("//! A.\n//!\n//!     X\n", True),
        ("impl<T> A<T> {\n    /// ~~~rust\n    /// X\n    /// ~~~\n    fn f() {}\n}", True),
        ("fn f() {\n    #[cfg(test)]\n    g(X);\n}", True),
        ("proptest! {\n    #[test]\n    fn f(a in X) {}\n}", True),
        ("#[cfg(all(not(miri), test))]\nconst A: i32 = X;", True),
        ("/// X\n/// ```toml\n/// X\n/// ```\nfn f() {}", False),
        ("/// - A.\n///\n///     X\nfn f() {}", False),
        ("#[cfg(all(unix, not(test)))]\nconst A: i32 = X;", False),
        ('#[cfg(feature = "test")]\nconst A: i32 = X;', False),
        ('const A: &str = "#[test]";\nconst B: i32 = X;', False),
    ],
)
def test_what_counts_as_a_test_in_a_source_file(template, is_test):
    file = changed(template.replace("X", "1"), template.replace("X", "2"))
    assert bool(file and not only_adds_tests(file.tests)) == is_test


@pytest.mark.long
def test_the_socket_pair_that_rust_needs_reaches_no_other_socket_in_the_native_sandbox(repository):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as outside, tempfile.TemporaryDirectory() as folder:
        outside.bind(address := f"{folder}/socket")
        sends = f"a, b = socketpair(type=SOCK_SEQPACKET); a.sendto(b'x', {address!r}); assert b.recv(1) == b'x'"
        repo = repository({"test_pair.py": f"from socket import *\n\ndef test_pair():\n    {sends}\n"})
        assert [each.test for each in baseline(repo, backend="native").passes] == ["test_pair.py::test_pair"]
        with pytest.raises(BlockingIOError):
            outside.recv(1, socket.MSG_DONTWAIT)
