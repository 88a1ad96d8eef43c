"""The `mcp` library's own client, started as `setup --mcp` tells an editor to start the server."""

import json
import subprocess
import sys

import pytest

from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, fixer


@pytest.mark.long
async def test_the_library_calls_run_checks_and_fix(cluster, repository):
    from mcp import Client, StdioServerParameters  # here, so that only one worker spends a second on it

    # The server starts in the project, whose modules it must not import.
    repo = repository(CALC | {"typer.py": "raise SystemExit('imported from the project')\n"})
    node, before = cluster.add("laptop", small=fixer(RIGHT)), repo.state()
    launch = json.loads(node.cli("setup", "claude-code", "--mcp").stdout)["mcpServers"]["edgecoder"]
    arguments, progress = [*launch["args"], "--python", repo.python], []

    async def on_progress(step, total, message):
        progress.append((step, message))

    server = StdioServerParameters(command=launch["command"], args=arguments, env=launch["env"], cwd=repo.folder)
    async with Client(server) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        checked = await client.call_tool("run_checks", {"code": BUGGY, "tests": ["assert add(2, 3) == 5"]})
        fixed = await client.call_tool("fix", {"goal": GOAL}, progress_callback=on_progress)

    assert set(tools) == {"solve", "run_checks", "fix", "review", "ask", "job"}
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == {"run_checks"}
    assert all("type" in field for tool in tools.values() for field in tool.input_schema["properties"].values())
    assert (checked.is_error, checked.structured_content["verdict"]) == (False, "failed")
    assert "add(2, 3) returned -1, expected 5" in checked.content[0].text
    result = fixed.structured_content
    assert (result["verdict"], result["status"], repo.branches) == ("verified", "succeeded", [result["branch"]])
    assert repo.at(result["branch"], "calc.py").decode() == RIGHT + REST and repo.state() == before
    assert "+    return a + b" in result["diff"] and result["diff"] in fixed.content[0].text
    steps, messages = zip(*progress, strict=True)
    assert list(steps) == sorted(set(steps)) and any("Baseline" in message for message in messages)


def test_other_commands_do_not_import_the_library():
    code = "import sys, edgecoder.cli.main; sys.exit('mcp' in sys.modules or 'aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
