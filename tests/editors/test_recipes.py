"""What each editor is told, for meshes with different models."""

import shlex
from dataclasses import replace

import pytest

from edgecoder.core.errors import InputError
from edgecoder.editors.changes import plain
from edgecoder.editors.endpoint import EditorModel, Endpoint
from edgecoder.editors.recipes import EDITORS, editor_named
from edgecoder.editors.settings_file import write_all

pytestmark = pytest.mark.usefixtures("user_home")


def model(name, *abilities, context=32768, local=False):
    return EditorModel(name, name, context, abilities, local, online=True)


def mesh(*models, secret=None):
    best = models[0] if models else EditorModel("", None, None, (), local=False, online=False)
    aliases = (
        replace(best, id="edgecoder"),
        replace(best, id="edgecoder-verified", abilities=("chat",)),
        EditorModel("edgecoder-edge", None, None, (), local=False, online=False),
        replace(best, id="edgecoder-coordinator"),
    )
    return Endpoint("http://127.0.0.1:5000", secret, (*aliases, *models), running=True)


def settings(name, endpoint):
    return plain(EDITORS[name].set_up(endpoint).files[0].wanted)


BIG = model("big", "chat", "tools", context=40000)


@pytest.mark.parametrize("name", EDITORS)
def test_the_url_key_and_window_are_given_and_follow_a_change(name):
    for window in (40000, 50000):
        setup = EDITORS[name].set_up(mesh(replace(BIG, context=window), secret="sesame"))
        write_all(setup.files)
        text = setup.start + "".join(file.path.read_text() for file in setup.files)
        assert "http://127.0.0.1:5000" in text and "sesame" in text and str(window) in text and not setup.warnings
    assert "40000" not in text and "edgecoder-edge" not in text
    assert not any(written.changed for written in write_all(setup.files))


@pytest.mark.parametrize("abilities", [(), ("tools",), ("vision",)])
def test_tools_and_vision_are_claimed_only_where_real(abilities):
    endpoint, tools, vision = mesh(model("m", "chat", *abilities)), "tools" in abilities, "vision" in abilities
    zed = settings("zed", endpoint)["language_models"]["openai_compatible"]["edgecoder"]["available_models"]
    assert (zed[0]["capabilities"]["tools"], zed[0]["capabilities"]["images"]) == (tools, vision)
    assert not zed[1]["capabilities"]["tools"]
    opencode = settings("opencode", endpoint)["provider"]["edgecoder"]["models"]["edgecoder"]
    assert (opencode["tool_call"], opencode["attachment"]) == (tools, vision)
    assert (
        settings("continue", endpoint)["models"][0]["capabilities"] == ["tool_use"] * tools + ["image_input"] * vision
    )


def test_autocomplete_and_embeddings_prefer_this_machine():
    fillers = model("qwen2.5-coder:7b", "fill"), model("starcoder2:3b", "fill", local=True)
    endpoint = mesh(BIG, model("strange", "fill", local=True), *fillers, model("nomic", "embedding"))
    *_, fill, embed = settings("continue", endpoint)["models"]
    assert (fill["model"], embed["model"]) == ("starcoder2:3b", "nomic")
    assert fill["promptTemplates"]["autocomplete"] == "<fim_prefix>{{{prefix}}}<fim_suffix>{{{suffix}}}<fim_middle>"
    assert settings("zed", endpoint)["edit_predictions"]["open_ai_compatible_api"] == {
        "api_url": "http://127.0.0.1:5000/v1/completions",
        "model": "starcoder2:3b",
        "prompt_format": "star_coder",
    }


@pytest.mark.parametrize("name", ["qwen2.5-coder", "deepseek-coder", "codellama", "codestral"])
def test_zed_has_a_format_for_each_family(name):
    assert "edit_predictions" in settings("zed", mesh(BIG, model(name, "fill")))


@pytest.mark.parametrize("name", ["starcoder ${{ secrets.KEY }}", "starcoder\nroles: [chat]"])
def test_a_name_that_an_editor_would_act_on_is_left_out(name):
    endpoint = mesh(BIG, model(name, "fill", "embedding"))
    assert "starcoder" not in str([settings(editor, endpoint) for editor in EDITORS])


def test_a_key_is_quoted_for_the_shell():
    command = EDITORS["zed"].set_up(mesh(BIG, secret="a b;'$c")).start.splitlines()[-1]
    assert shlex.split(command) == ["EDGECODER_API_KEY=a b;'$c", "zed"]


def test_warnings_name_the_remedy():
    small = mesh(model("small", "chat", context=8192))
    no_tools, too_small = EDITORS["claude-code"].set_up(small).warnings
    assert "works through tools" in no_tools and "`context = 32768`" in too_small
    assert not EDITORS["aider"].set_up(small).warnings
    assert "No model is available" in EDITORS["aider"].set_up(mesh()).warnings[0]


def test_an_agent_is_sized_for_the_model_that_has_tools():
    assert settings("codex", mesh(model("talker", "chat", context=4096), BIG))["model_context_window"] == 40000


def test_files_are_found_where_the_editor_looks(user_home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(user_home / "elsewhere"))
    assert EDITORS["codex"].set_up(mesh(BIG)).files[0].path == user_home / "elsewhere/config.toml"
    for name in (".config/opencode/opencode.jsonc", ".continue/config.json"):
        (user_home / name).parent.mkdir(parents=True)
        (user_home / name).touch()
    assert EDITORS["opencode"].set_up(mesh(BIG)).files[0].path.name == "opencode.jsonc"
    assert "stops reading" in EDITORS["continue"].set_up(mesh(BIG)).warnings[0]


def test_names():
    assert editor_named("Claude Code")[0] == editor_named("CLAUDE_CODE")[0] == "claude-code"
    with pytest.raises(InputError, match="Did you mean 'claude-code'"):
        editor_named("claude")
