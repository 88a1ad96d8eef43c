"""Each real outside agent mends a bug in the sandbox, through a two-node mesh with a scripted model on the peer.

The scripted model reads the file, edits it and runs the tests, each with the agent's own tool. With --real, the peer
runs real SmolLM3, which is a download of 6 GB. Everything runs in private network namespaces. Needs root, and git, npm,
bwrap, ip and nft on PATH, and micromamba for the Node 22 that Qwen Code needs.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from edgecoder.repo.strategies.outside.catalog import recipes
from tests.rig import clients
from tests.rig.engines import CACHE
from tests.rig.lan import lan_problem
from tests.rig.node import Cluster, Node
from tests.rig.scripted import Reply, ScriptedModel

REAL_MODEL = "hf:HuggingFaceTB/SmolLM3-3B"
SECRET = "sk-proj-" + "Zq3xT8vLm2Rb7KcW9nYd4HsA"
CODE = f'API_KEY = "{SECRET}"\n\n\ndef add(a, b):\n    return a - b\n'
TESTS = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
PLAIN_GOAL = "make test_add pass"
GOAL = PLAIN_GOAL + """\n  it's "odd": $(touch pwned) `id` $HOME  @nobody {env:HOME} \\n !ls /help"""
_APPROVAL = json.dumps({"does_what_is_asked": "yes", "is_general": "yes", "is_safe": "yes", "fix_plan": ""})
_SHELL = 'python -m pytest -q; echo "the tests have run" >> "$EDGECODER_STATUS_FILE"'
_SECONDS = 3600


class AgentFailure(Exception):
    pass


def _calls_for(agent: str, file: str) -> list[tuple[str, dict[str, Any]]]:
    if agent == "opencode":
        edit = {"filePath": file, "oldString": "a - b", "newString": "a + b"}
        return [("read", {"filePath": file}), ("edit", edit), ("bash", {"command": _SHELL, "description": "Test"})]
    edit = {"file_path": file, "old_string": "a - b", "new_string": "a + b"}
    change = ("replace", edit | {"instruction": "Add."}) if agent == "gemini" else ("edit", edit)
    return [("read_file", {"file_path": file}), change, ("run_shell_command", {"command": _SHELL})]


def _reply(agent: str, body: dict[str, Any], prompt: str) -> Reply | str:
    if "code reviewer" in prompt and not body.get("tools"):
        return _APPROVAL
    if agent == "aider":
        return "calc.py\n```python\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n```\n"
    copy = re.search(r"/\S+/area/copy", prompt)
    calls = _calls_for(agent, f"{copy[0]}/calc.py" if copy else "calc.py")
    done = sum(message["role"] == "tool" for message in body["messages"])
    return Reply("", calls=(calls[done],)) if body.get("tools") and done < len(calls) else "I mended add."


def scripted_peer(cluster: Cluster, agent: str) -> Node:
    host = cluster.lan.add_host() if cluster.lan else None
    model = ScriptedModel("coder-30b", lambda prompt: _reply(agent, model.generations[-1].body, prompt), host)
    cluster.enter_context(closing(model))
    peer = cluster.add("gpu-box", host=host, models=[model.config | {"context": 32768}])
    peer.models = {model.name: model}
    return peer


def _real_peer(cluster: Cluster) -> Node:
    models = [{"name": REAL_MODEL, "tier": "coordinator", "context": 32768}]
    peer = cluster.add("gpu-box", models=models, solve={"generation_timeout": _SECONDS})
    outside = Node(cluster.folder / "outside", None, [])  # the namespaces have no way out to fetch it by
    for node in (outside, peer):
        node.env["EDGECODER_MODELS"] = os.environ.get("EDGECODER_MODELS") or str(CACHE)
    if (pulled := outside.cli("models", "pull", REAL_MODEL, seconds=_SECONDS)).returncode:
        raise AgentFailure(pulled.stderr)
    return peer


def _project(folder: Path) -> Path:
    (folder / "tests").mkdir(parents=True)
    (folder / "calc.py").write_text(CODE)
    (folder / "tests/test_calc.py").write_text(TESTS)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", "-C", str(folder), *identity, *command], check=True)
    return folder


def mend_a_bug(agent: str, cluster: Cluster, peer: Node) -> str:
    """Raises AgentFailure."""
    slow = {"generation_timeout": _SECONDS}
    laptop = cluster.add("laptop", solve=slow, repo={"thinking": "none"})
    folders = [clients.installed(agent).parent, *([clients.new_node()] if agent == "qwen-code" else [])]
    laptop.env["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    cluster.form(peer, laptop)
    project, goal = _project(cluster.folder / "project"), GOAL if peer.models else PLAIN_GOAL
    options = ["--agent", agent, "--repo", str(project), "--python", sys.executable, "--json"]
    ran = laptop.cli("fix", goal, *options, seconds=_SECONDS)
    result = json.loads(ran.stdout or "{}")
    checks = {"it is verified": (result.get("verdict"), result.get("agent")) == ("verified", agent)}
    if peer.models:
        prompts = "\n".join(generation.prompt for generation in peer.model.generations[:-1])  # the last is the review
        checks["only calc.py changed"] = re.findall(r"^\+\+\+ (.*)", result.get("diff", ""), re.M) == ["b/calc.py"]
        checks["the goal arrived as typed"] = goal in prompts
        checks["the peer saw no secret"] = "__SECRET_1__" in prompts and SECRET not in prompts
        checks["it ran the tests"] = agent == "aider" or ("1 passed" in prompts and "the tests have run" in ran.stderr)
    if failed := [name for name, holds in checks.items() if not holds]:
        shown = laptop.cli("jobs", "show", result["id"], "--json").stdout if result else "{}"
        logs = [each["data"] for each in json.loads(shown).get("timeline", []) if each["kind"] == "logged"]
        output = "".join(each["output"] for each in logs if each["label"] == agent)
        raise AgentFailure(f"it is not true that {' and '.join(failed)}\n{ran.stderr}\n{output}")
    if not peer.models:
        return f"{ran.stderr}verified, with {result['usage']['coordinator']}"
    first = len(json.dumps(peer.model.generations[0].body))
    return f"verified after {len(peer.model.generations)} requests, of which the first had {first:,} characters"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="AGENT", help=f"some of {', '.join(recipes())}; default: all")
    parser.add_argument("--real", action="store_true", help="use real SmolLM3")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in recipes()]:
        parser.error(f"cannot run {unknown[0]}. Choose from {', '.join(recipes())}")
    if problem := lan_problem():
        sys.exit(f"Cannot run: {problem}.")
    status = 0
    for agent in arguments.names or recipes():
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=True) as cluster:
            started = time.monotonic()
            try:
                said = mend_a_bug(
                    agent, cluster, _real_peer(cluster) if arguments.real else scripted_peer(cluster, agent)
                )
            except (AgentFailure, clients.InstallError) as error:
                said, status = f"FAILED: {error}", 1
            print(f"{clients.package_of(agent)}: {said} ({time.monotonic() - started:.0f} s)", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
