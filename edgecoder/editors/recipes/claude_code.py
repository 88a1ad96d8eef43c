from pathlib import Path

from edgecoder.api.served_model import AUTOMATIC
from edgecoder.editors.changes import Default
from edgecoder.editors.editor import Editor, Setup, folder
from edgecoder.editors.endpoint import Endpoint
from edgecoder.editors.mcp_launch import SERVER_NAME, McpLaunch
from edgecoder.editors.settings_file import SettingsFile

# Each of these otherwise names a Claude model, which the node does not have.
_MODEL_VARIABLES = (
    "ANTHROPIC_MODEL",
    *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("HAIKU", "SONNET", "OPUS", "FABLE")),
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


def _recipe(endpoint: Endpoint) -> Setup:
    environment = {
        "ANTHROPIC_BASE_URL": endpoint.root,
        "ANTHROPIC_AUTH_TOKEN": endpoint.key,
        **dict.fromkeys(_MODEL_VARIABLES, AUTOMATIC),
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(endpoint.main.window),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(endpoint.main.reply_tokens),
        "CLAUDE_CODE_ATTRIBUTION_HEADER": Default("0"),  # a changing first line would spoil the prompt cache
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": Default("1"),
    }
    path = folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json"
    return Setup([SettingsFile(path, {"env": environment})], "Run `claude`.")


def _mcp_recipe(launch: McpLaunch) -> Setup:
    path = folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"  # it reads no servers from settings.json
    settings = {"mcpServers": {SERVER_NAME: {"type": "stdio", **launch.settings}}}
    return Setup([SettingsFile(path, settings)], "Restart Claude Code. `claude mcp list` shows whether it connects.")


EDITOR = Editor("Claude Code", _recipe, prompt_tokens=12_500, needs_tools=True, mcp_recipe=_mcp_recipe)
