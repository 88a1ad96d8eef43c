"""`edgecoder setup EDITOR --mcp`."""

import codecs
import json
import sys

import pytest

from edgecoder.editors.mcp_launch import McpLaunch, find_launch
from edgecoder.editors.recipes import EDITORS
from edgecoder.editors.settings_file import write_all

pytestmark = pytest.mark.usefixtures("user_home")

LAUNCH = McpLaunch('/my "tools"/python', ["-P", "-m", "edgecoder", "mcp"], {"EDGECODER_HOME": "/é"})
_JSON = '// mine\n{\n  "model": "theirs",\n  "KEY": {\n    "other": {"command": "x"}, // theirs\n  },\n}\n'
# Where each editor lists its servers, and a user's file that has one already.
THEIRS = {
    "claude-code": ("mcpServers", _JSON),
    "cline": ("mcpServers", _JSON),
    "zed": ("context_servers", _JSON),
    "opencode": ("mcp", _JSON),
    "codex": ("mcp_servers", '# mine\nmodel = "theirs"\n\n[KEY.other]\ncommand = "x" # theirs\n'),
    "continue": ("mcpServers", "# mine\nmodel: theirs\nKEY:\n  - name: other\n    command: x # theirs\n"),
}


@pytest.mark.parametrize("name", [name for name in EDITORS if name != "aider"])
def test_the_server_joins_the_users_own_in_a_file_with_a_bom_crlf_and_comments(name):
    (file,) = EDITORS[name].add_mcp(LAUNCH).files
    key, text = THEIRS[name]
    old = codecs.BOM_UTF8 + text.replace("KEY", key).replace("\n", "\r\n").encode()
    file.path.parent.mkdir(parents=True)
    file.path.write_bytes(old)
    (outcome,) = write_all([file])
    new = file.path.read_bytes()
    assert (outcome.backup.read_bytes(), outcome.replaced) == (old, [])
    assert set(old.splitlines()) <= set(new.splitlines()) and new.count(b"\n") == new.count(b"\r\n")
    settings = file.format.load(file.path.read_text("utf-8-sig"))
    servers = {each["name"]: each for each in settings[key]} if name == "continue" else settings[key]
    ours = servers["edgecoder"]
    command = ours["command"] if name == "opencode" else [ours["command"], *ours["args"]]
    assert (command, ours.get("env") or ours["environment"]) == ([LAUNCH.command, *LAUNCH.args], LAUNCH.env)
    assert (settings["model"], servers["other"]["command"]) == ("theirs", "x")
    assert not write_all([file])[0].changed


def test_the_server_gets_this_shells_home_models_and_configuration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_EDGE_MODEL", "tiny")
    monkeypatch.setenv("HF_TOKEN", "private")
    (tmp_path / "other.toml").touch()
    launch = find_launch((tmp_path / "other.toml").relative_to(tmp_path))
    assert (launch.command, launch.args[-2:]) == (sys.executable, ["--config", str(tmp_path / "other.toml")])
    assert (launch.env["EDGECODER_HOME"], launch.env["OLLAMA_EDGE_MODEL"]) == (str(tmp_path / "home"), "tiny")
    assert "HF_TOKEN" not in launch.env


def test_the_command_needs_no_daemon_or_model_and_refuses_an_editor_without_mcp(cluster, user_home):
    laptop = cluster.add("laptop")
    told = json.loads(laptop.cli("setup", "claude-code", "--mcp", "--write", "--json").stdout)
    assert (told["files"][0]["path"], told["warnings"]) == (str(user_home / ".claude.json"), [])
    assert list(json.loads((user_home / ".claude.json").read_text())) == ["mcpServers"]
    aider = laptop.cli("setup", "aider", "--mcp", "--write")
    assert (aider.returncode, "aider cannot use MCP" in aider.stderr) == (2, True)
    assert [path.name for path in user_home.iterdir()] == [".claude.json"]
