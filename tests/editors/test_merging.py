"""Merging into files that people wrote."""

import json
import stat
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.errors import InputError
from edgecoder.editors.changes import Among, Default
from edgecoder.editors.formats import BY_SUFFIX
from edgecoder.editors.settings_file import SettingsFile, write_all

WANTED = {"model": "edgecoder", "quiet": Default(True), "servers": {"ours": {"url": "http://x"}}}
MERGED = {"model": "edgecoder", "quiet": False, "servers": {"mine": {"url": "é"}, "ours": {"url": "http://x"}}}
THEIRS = {
    ".json": '// top\n{\n\t"model": "old", // beside\n\t"quiet": false,\n\t"servers": {\n\t\t"mine": {"url": "é"},\n'
    "\t\t/* inside */\n\t},\n}\n// end\n",
    ".toml": '# top\nmodel = "old" # beside\nquiet = false\n\n[servers.mine]\n# inside\nurl = "é"\n# end\n',
    ".yaml": "# top\n---\nmodel: old # beside\nquiet: false\nservers:\n    # inside\n    mine:\n"
    "        url: 'é'\n# end\n",
}


def merged(suffix, text, wanted):
    return BY_SUFFIX[suffix].merge(text, wanted)[0]


@pytest.mark.parametrize("suffix", THEIRS)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_line_of_theirs_is_kept_and_a_second_run_changes_nothing(tmp_path, suffix, mark, newline):
    file = SettingsFile(tmp_path / f"settings{suffix}", WANTED)
    file.path.write_bytes(old := (mark + THEIRS[suffix].replace("\n", newline)).encode())
    [written] = write_all([file])
    new = file.path.read_bytes().decode()
    assert BY_SUFFIX[suffix].load(file.path.read_text(encoding="utf-8-sig")) == MERGED
    assert all(line in new for line in old.decode().splitlines(keepends=True) if "old" not in line)
    assert "beside" in new and new.count("\n") == new.count(newline)
    assert (written.backup.read_bytes(), written.replaced) == (old, ["model"])
    assert not write_all([file])[0].changed and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("suffix", "text"), [(".json", "// mine"), (".toml", "# mine"), (".yaml", "# mine"), (".yaml", "---\n# mine\n")]
)
def test_a_file_of_comments_alone(suffix, text):
    new = merged(suffix, text, WANTED)
    assert new.startswith(text) and BY_SUFFIX[suffix].load(new)["quiet"] is True


@pytest.mark.parametrize(
    "text", ["{}", '{"a":1}', '{"a": 1 // last\n}', '{"servers": null}', '{"model": 1, "model": 2}', '{"a": "//,}"}']
)
def test_json_of_any_layout(text):
    assert BY_SUFFIX[".json"].load(merged(".json", text, WANTED))["servers"] == WANTED["servers"]


@pytest.mark.parametrize(
    "text", ['servers = {mine = {url = "a"}}', 'servers.mine.url = "a"', '[servers.mine]\nurl = "a"\n[b]\n[servers.c]']
)
def test_toml_of_any_layout(text):
    settings = tomllib.loads(merged(".toml", text, WANTED))
    assert settings["model"] == "edgecoder" and settings["servers"]["mine"] and settings["servers"]["ours"]


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_lists_keep_their_entries_and_their_changes_to_ours(suffix):
    theirs = {"models": [{"name": "mine"}, {"name": "a", "size": 1, "heat": 2}], "env": "A=1"}
    wanted = {"models": [{"name": "a", "size": 5}, {"name": "b"}, {"name": "c"}], "env": Among("B=2")}
    assert BY_SUFFIX[suffix].load(merged(suffix, BY_SUFFIX[suffix].dump(theirs), wanted)) == {
        "models": [{"name": "mine"}, {"name": "a", "size": 5, "heat": 2}, {"name": "b"}, {"name": "c"}],
        "env": ["A=1", "B=2"],
    }


def test_yaml_anchors_and_indentation_stay():
    text = "%YAML 1.1\n---\nbase: &base\n  key: k\nmodels:\n  - name: mine\n    <<: *base\n"
    assert merged(".yaml", text, {"models": [{"name": "no"}]}) == f'{text}  - name: "no"\n'


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [(".toml", "[servers.a]\nb = 1\n", "\n# On c\n[c]\n"), (".yaml", "servers:\n  a: 1\n", "\n# On c\nc: 1\n")],
)
def test_a_comment_stays_with_the_section_below_it(suffix, first, second):
    assert second in merged(suffix, first + second, WANTED)


@given(
    st.sampled_from(list(THEIRS)), st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]) | st.just("\n"))
)
def test_any_text_stays_text(suffix, name):
    assert BY_SUFFIX[suffix].load(merged(suffix, THEIRS[suffix], {"model": name}))["model"] == name


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.json", b'{\n// c\n"a": 1\n"b": 2}', "line 4"),
        ("a.json", b'{"a": 1,,}', "line 1"),
        ("a.json", b"[]", "top level should be a group"),
        ("a.json", b'{"servers": "none"}', "servers should be a group"),
        ("a.json", b"[" * 5000 + b"]" * 5000, "nested too deeply"),
        ("a.json", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("a.json", b" " * 2_000_001, "over 2 MB"),
        ("a.toml", b"a = 1\nb = ", "Invalid value"),
        ("a.yaml", b"a: 1\n\tb: 2", "line 2"),
        ("a.yaml", b"a: 1\na: 2", "duplicate key"),
        ("a.yaml", b"a: &shared {b: 1}\nservers: *shared", "would change other settings"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_merged_stops_every_write(tmp_path, name, data, reason):
    (bad := tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=reason):
        write_all([SettingsFile(tmp_path / "first.json", WANTED), SettingsFile(bad, WANTED)])
    assert list(tmp_path.iterdir()) == [bad] and bad.read_bytes() == data


def test_links_modes_and_earlier_backups_are_kept(tmp_path):
    (real := tmp_path / "dotfiles.json").write_text("{}")
    real.chmod(0o640)
    (link := tmp_path / "settings.json").symlink_to(real)
    backups = [write_all([SettingsFile(link, {"size": size})])[0].backup for size in (1, 2)]
    assert link.is_symlink() and json.loads(real.read_text()) == {"size": 2}
    assert [json.loads(backup.read_text()) for backup in backups] == [{}, {"size": 1}]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (real, *backups)} == {0o640}


def test_a_new_file_is_private(tmp_path):
    file = SettingsFile(tmp_path / "new" / "config.toml", WANTED)
    assert write_all([file])[0].backup is None
    assert (stat.S_IMODE(file.path.stat().st_mode), file.path.read_text()) == (0o600, file.text)
