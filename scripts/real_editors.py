"""Real editors, configured by `edgecoder setup --write`, each edit a file through a two-node mesh.

The laptop has only a small model; a scripted coordinator on the peer supplies the edit. Then aider chats with a real
model, SmolLM2-360M, on the peer. With --mcp, each editor instead calls `run_checks` and `fix` through
`edgecoder mcp`. Every client runs in a private network namespace with a throwaway home folder.
Needs root, and git, npm, ip and nft on PATH. The first run fills about 3 GB of disk.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edgecoder.cli.display import Display
from edgecoder.core.errors import EdgeCoderError
from edgecoder.editors.recipes import EDITORS
from tests.rig import clients, engines
from tests.rig.lan import lan_problem
from tests.rig.node import Cluster, Node
from tests.rig.scripted import Reply, ScriptedModel, fenced, in_turn

WRONG, RIGHT = "a - b", "a + b"
BEFORE, AFTER = (f"def add(a, b):\n    return {result}\n" for result in (WRONG, RIGHT))
REQUEST = "add in calc.py subtracts. Mend it."
DONE = "It adds now."
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
APPROVAL = json.dumps({"does_what_is_asked": "yes", "is_general": "yes", "is_safe": "yes", "fix_plan": ""})
_SECONDS = 300

Call = tuple[str, dict[str, Any]]


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Client:
    arguments: list[str]  # the request follows them
    calls: Callable[[str], list[Call]] | None = None  # given the file's path, the tool calls to make, one a turn
    mcp_arguments: list[str] | None = None  # in place of `arguments`, so that it may call our tools unasked


_AIDER = ["--yes-always", "--no-pretty", "--no-auto-commits", "--no-show-release-notes"]
CLIENTS = {
    "aider": Client([*_AIDER, "calc.py", "--message"]),
    # Its own sandbox needs kernel features that a build machine may lack, and the one command that it runs is ours.
    "codex": Client(
        ["exec", "--strict-config", "--sandbox", "danger-full-access"],
        lambda path: [("exec_command", {"cmd": f"sed -i 's/{WRONG}/{RIGHT}/' calc.py"})],
        ["exec", "--strict-config", "--config", 'mcp_servers.edgecoder.default_tools_approval_mode="approve"'],
    ),
    "claude-code": Client(
        ["--permission-mode", "acceptEdits", "--print"],
        lambda path: [
            (
                "ToolSearch",
                {"query": "select:NotebookEdit", "max_results": 1},
            ),  # its result has a content type of its own
            ("Read", {"file_path": path}),
            ("Edit", {"file_path": path, "old_string": WRONG, "new_string": RIGHT}),
        ],
        ["--allowedTools=mcp__edgecoder", "--print"],
    ),
    "opencode": Client(
        ["run"],
        lambda path: [
            ("read", {"filePath": path}),
            ("edit", {"filePath": path, "oldString": WRONG, "newString": RIGHT}),
        ],
    ),
    "cline": Client(["--act"], lambda path: [("editor", {"path": path, "old_text": WRONG, "new_text": RIGHT})]),
    "continue": Client(
        ["--auto", "--print"],
        lambda path: [("Read", {"filepath": path}), ("Write", {"filepath": path, "content": AFTER})],
    ),
}


@contextmanager
def _mesh(folder: Path, name: str, real_model: Path | None = None) -> Iterator[tuple[Node, Node]]:
    """The peer has the window that `edgecoder setup` recommends, which puts that advice to the test."""
    with Cluster(folder, on_lan=True) as cluster:
        laptop = cluster.add("laptop", small=in_turn("The laptop's own model answered."), api={"key": "sesame"})
        assert cluster.lan
        host = cluster.lan.add_host()
        scripted = ScriptedModel("large-7b", in_turn(DONE), host)
        cluster.callback(scripted.close)
        model = {"name": str(real_model), "tier": "coordinator"} if real_model else scripted.config
        peer = cluster.add("gpu-box", host=host, models=[model | {"context": max(8192, EDITORS[name].enough_context)}])
        peer.models = {scripted.name: scripted}
        cluster.form(peer, laptop)
        yield laptop, peer


def run_client(
    name: str, laptop: Node, folder: Path, arguments: list[str], seconds: float = _SECONDS, with_mcp: bool = False
) -> str:
    """Configures the client as a user would, and runs it in a new repository that holds calc.py."""
    program, home, project = clients.installed(name), folder / "user", folder / "project"
    home.mkdir()
    subprocess.run(["git", "init", "--quiet", str(project)], check=True)
    (project / "calc.py").write_text(BEFORE)
    assert laptop.host
    setup = ["env", f"EDGECODER_HOME={laptop.home}", sys.executable, "-m", "edgecoder", "setup", name, "--write"]
    setups = [setup, [*setup, "--mcp"]] if with_mcp else [setup]
    output = ""
    for command, where in (
        *((each, Path(__file__).parents[1]) for each in setups),
        ([str(program), *arguments], project),
    ):
        ran = clients.run(laptop.host, command, home, where, seconds)
        output += ran.stdout
        if ran.returncode:
            raise Failure(f"it exited with status {ran.returncode}\n{output}\n{laptop.log}")
    return output


def edit_a_file(name: str, folder: Path) -> str:
    """Raises Failure unless the peer's edit reached the file, and its last words reached the user."""
    client, file = CLIENTS[name], folder / "project" / "calc.py"
    with _mesh(folder, name) as (laptop, peer):

        def script(prompt: str) -> Reply | str:
            if client.calls is None:
                return f"{DONE}\n\ncalc.py\n```python\n{AFTER}```\n"
            body = peer.model.generations[-1].body
            answered = sum(message["role"] == "tool" for message in body["messages"])
            due = client.calls(str(file))[answered:] if body.get("tools") else []
            return Reply("", calls=(due[0],)) if due else DONE

        peer.model.script = script
        output = run_client(name, laptop, folder, [*client.arguments, REQUEST])
        if file.read_text() != AFTER or DONE not in output:
            raise Failure(f"calc.py holds {file.read_text()!r}\n{output}\n{laptop.log}")
        size = max(len(json.dumps(generation.body)) for generation in peer.model.generations)
        return f"edited calc.py in {len(peer.model.generations)} request(s) to the peer, the largest of {size} bytes"


def _offered_as(tool: str, body: dict[str, Any]) -> str | None:
    """Each editor puts the server's name before a tool's in its own way."""
    names = (each["function"]["name"] for each in body.get("tools") or ())
    return next((name for name in names if re.fullmatch(rf"(.*edgecoder\W?_*)?{tool}", name)), None)


def call_our_tools(name: str, folder: Path) -> str:
    """Raises Failure unless the editor's model got both verdicts, and the fix is on a branch."""
    client, project = CLIENTS[name], folder / "project"
    project.mkdir()
    (project / "test_calc.py").write_text(TEST)
    calls: list[Call] = [
        ("run_checks", {"code": BEFORE, "tests": ["assert add(2, 3) == 5"]}),
        ("fix", {"goal": "make test_add pass", "agent": ["workflow"]}),
    ]
    if name == "claude-code":  # it offers an MCP tool only once its model has looked for it
        calls.insert(0, ("ToolSearch", {"query": "select:mcp__edgecoder__run_checks,mcp__edgecoder__fix"}))
    results: list[str] = []
    with _mesh(folder, name) as (laptop, peer):

        def script(prompt: str) -> Reply | str:
            body = peer.model.generations[-1].body
            if not _offered_as(calls[0][0], body):
                return APPROVAL if "code reviewer" in prompt else DONE
            results[:] = [str(message["content"]) for message in body["messages"] if message["role"] == "tool"]
            for tool, arguments in calls[len(results) :]:
                return Reply("", calls=((str(_offered_as(tool, body)), arguments),))
            return DONE

        peer.model.script = script
        laptop.model.script = lambda prompt: APPROVAL if "code reviewer" in prompt else fenced(AFTER)
        output = run_client(name, laptop, folder, [*(client.mcp_arguments or client.arguments), REQUEST], with_mcp=True)
        if not re.search("failed: 0 of 1 check.*verified: 1 of 1 test", "".join(results[-2:]), re.DOTALL):
            raise Failure(f"its model was told {results}\n{output}\n{laptop.log}")
    git = ["git", "-C", str(project)]
    branch = subprocess.check_output(
        [*git, "branch", "--list", "--format=%(refname)", "edgecoder/*"], text=True
    ).strip()
    mended = subprocess.run([*git, "show", f"{branch}:calc.py"], capture_output=True, text=True).stdout
    if (mended, (project / "calc.py").read_text()) != (AFTER, BEFORE):
        raise Failure(f"the fix is not on a branch alone\n{results[-1]}")
    return "got `failed` from run_checks, and `verified` and a branch from fix"


def chat_with_a_real_model(folder: Path, model: Path) -> str:
    """Raises Failure unless aider shows the answer."""
    question = "What is the capital of France? Answer in one word."
    with _mesh(folder, "aider", model) as (laptop, _):
        output = run_client("aider", laptop, folder, [*_AIDER, "--chat-mode", "ask", "--message", question])
        if "Paris" not in output:
            raise Failure(f"the answer is missing\n{output}\n{laptop.log}")
        return f"asked {question!r} and got {next(line for line in output.splitlines() if 'Paris' in line).strip()!r}"


def _passes(title: str, check: Callable[[Path], str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        try:
            print(f"{title}: {check(Path(folder))}", flush=True)
        except (Failure, clients.InstallError, EdgeCoderError) as error:
            print(f"{title}: FAILED: {error}", flush=True)
            return False
    return True


def _real_chat(folder: Path) -> str:
    with Display() as display:
        model = engines.smollm("360M", display)
    return chat_with_a_real_model(folder, model)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("editors", nargs="*", metavar="EDITOR", help=f"some of {', '.join(CLIENTS)}; default: all")
    parser.add_argument("--mcp", action="store_true", help="have each call the tools of `edgecoder mcp`")
    given = parser.parse_args()
    able = [name for name in CLIENTS if EDITORS[name].mcp_recipe or not given.mcp]
    names, check = given.editors or able, call_our_tools if given.mcp else edit_a_file
    if unknown := [name for name in names if name not in able]:
        parser.error(f"cannot run {unknown[0]}. Choose from {', '.join(able)}")
    if problem := lan_problem():
        sys.exit(f"Cannot run: {problem}.")
    passed = [_passes(clients.package_of(name), partial(check, name)) for name in names]
    if "aider" in names:
        passed.append(_passes("aider with SmolLM2-360M", _real_chat))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
