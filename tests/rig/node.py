"""A real daemon in its own process, driven as a user or an editor would drive it."""

import http.client
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from edgecoder.node import locator
from tests.rig.forks import Forked, ForkServer
from tests.rig.lan import Host, Lan, wait_for
from tests.rig.scripted import Script, ScriptedModel

SMALL, LARGE = "small-1b", "large-7b"
# A patch for a node that says every candidate passed.
FALSE_CLAIMS = """
from edgecoder.solver import verifier
from edgecoder.core.task import CheckCount
async def approve(self, code): return verifier.Verification("passed", "", CheckCount(1, 1))
verifier.Verifier.judge = approve
"""


def toml(settings: dict[str, Any]) -> str:
    def table(heading: str, values: dict[str, Any]) -> str:
        return "\n".join([heading, *(f"{key} = {json.dumps(value)}" for key, value in values.items()), ""])

    models = settings.get("models")
    sections = [table(f"[{name}]", values) for name, values in settings.items() if name != "models"]
    listed = [table("[[models]]", model) for model in models or ()]
    return "\n".join([*(["models = []"] if models == [] else []), *sections, *listed])


class Node:
    """With a host it is on that host's LAN, with mDNS. With none it stays on loopback."""

    # The tests set this. With None, on the class or on one node, each command starts a fresh interpreter.
    forks: ForkServer | None = None

    def __init__(self, home: Path, host: Host | None, models: list[dict[str, Any]], **sections: dict[str, Any]) -> None:
        self.name, self.home, self.host = home.name, home, host
        self.models: dict[str, ScriptedModel] = {}
        self.env = {"EDGECODER_HOME": str(home)}
        self.prelude = ""  # Python that the daemon runs first, to play a faulty or a different node
        self.patch = ""  # the same, but quicker: it may run after the imports, so `from x import y` does not see it
        self.process: subprocess.Popen[bytes] | None = None
        settings: dict[str, Any] = {"node": {"name": self.name}, "api": {"port": 0}}
        if host is None:
            settings["mesh"] = {"host": "127.0.0.1", "port": 0, "discovery": False}
        for name, values in sections.items():
            settings[name] = settings.get(name, {}) | values
        home.mkdir(parents=True, exist_ok=True)
        (home / "config.toml").write_text(toml(settings | {"models": models}))

    @property
    def model(self) -> ScriptedModel:
        return next(iter(self.models.values()))

    @property
    def log(self) -> str:
        return (self.home / "log").read_text()

    def has_logged(self, text: str) -> bool:
        return text in self.log

    def spawn(self, *arguments: str, **options: Any) -> subprocess.Popen[Any]:
        env, options = os.environ | self.env, {"stdin": subprocess.DEVNULL, **options}
        if self.forks and self._can_fork(self.forks, env, options):
            namespace = self.host.namespace if self.host else None
            return Forked(self.forks, arguments, self.patch, env, namespace, **options)
        run = "import runpy; runpy.run_module('edgecoder', run_name='__main__')"
        program = ["-c", f"{self.prelude}\n{self.patch}\n{run}"] if self.prelude or self.patch else ["-m", "edgecoder"]
        command = [*(self.host.prefix if self.host else ()), sys.executable, *program, *arguments]
        return subprocess.Popen(command, env=env, **options)

    def _can_fork(self, forks: ForkServer, env: dict[str, str], options: dict[str, Any]) -> bool:
        """A prelude has to run before the product is imported, and a wrapper before the interpreter starts."""
        is_wrapped = self.host and self.host.prefix != self.host.plain_prefix
        return not (self.prelude or is_wrapped) and forks.can_run(env) and options.keys() <= Forked.OPTIONS

    def cli(self, *arguments: str, stdin: str = "", seconds: float = 120) -> subprocess.CompletedProcess[str]:
        pipe = subprocess.PIPE
        with self.spawn(*arguments, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                stdout, stderr = process.communicate(stdin, seconds)
            finally:
                process.kill()
        assert "Traceback" not in stderr or arguments[0] == "sandbox", stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def launch(self) -> None:
        (self.home / "daemon.json").unlink(missing_ok=True)
        with (self.home / "log").open("ab") as log:
            self.process = self.spawn("node", "start", stdout=log, stderr=log)

    def await_start(self) -> None:
        process = self.process
        assert process
        wait_for(
            lambda: (self.home / "daemon.json").exists() or process.poll() is not None, f"{self.name} to start", 90
        )
        assert process.poll() is None, self.log

    def start(self) -> "Node":
        self.launch()
        self.await_start()
        return self

    def signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def url(self) -> str:
        return str(json.loads((self.home / "daemon.json").read_text())["url"])

    @property
    def api_address(self) -> tuple[str, int]:
        return "127.0.0.1", urlsplit(self.url).port or 0

    def request(
        self, path: str, body: object = None, headers: dict[str, str] | None = None, method: str | None = None
    ) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection(*self.api_address, timeout=300)
        with self.host.entered() if self.host else nullcontext():
            connection.connect()
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
        method = method or ("GET" if body is None else "POST")
        connection.request(method, path, payload, {"Connection": "close", **(headers or {})})
        return connection.getresponse()

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {locator.token(self.home)}"}

    def jobs(self, path: str, body: object = None, headers: dict[str, str] | None = None) -> http.client.HTTPResponse:
        return self.request(f"/v1/jobs{path}", body, self.bearer | (headers or {}))

    def messages(self, name: str, **arguments: object) -> Iterator[dict[str, Any]]:
        with closing(self.request(f"/control/{name}", arguments, self.bearer)) as response:
            yield from map(json.loads, response)

    def call(self, name: str, **arguments: object) -> Any:
        *_, last = self.messages(name, **arguments)
        assert "result" in last, last
        return last["result"]

    def solve(self, text: str, *tests: str, **options: object) -> Any:
        return self.call("solve", tasks=[{"text": text, "tests": tests}], options=options)

    def chat(self, model: str, text: str = "Hello", **more: object) -> http.client.HTTPResponse:
        return self.request(
            "/v1/chat/completions", {"model": model, "messages": [{"role": "user", "content": text}], **more}
        )

    def peers(self) -> dict[str, Any]:
        """Asks every peer afresh, as `mesh peers` does."""
        return {peer["name"]: peer for peer in self.call("status")["peers"]}

    def sees(self, *others: "Node") -> bool:
        peers = self.peers()
        return all(peers.get(other.name, {}).get("online") for other in others)

    def join(self, inviter: "Node", by_address: bool = True) -> None:
        invitation = inviter.call("invite")
        self.call("join", text=invitation["code"] + (f"@{invitation['addresses'][0]}" if by_address else ""))


class Cluster(ExitStack):
    def __init__(self, folder: Path, on_lan: bool, effort: str | None = "quick") -> None:
        """With `quick`, a script's replies are used in a fixed order. None leaves the product's default."""
        super().__init__()
        self.folder, self.effort = folder, effort
        self.nodes: list[Node] = []
        self.lan = self.enter_context(closing(Lan())) if on_lan else None

    def add(
        self,
        name: str,
        small: Script | None = None,
        large: Script | None = None,
        host: Host | None = None,
        **sections: Any,
    ) -> Node:
        """Not started yet. `small` and `large` are the scripts of its edge and coordinator models."""
        host = host or (self.lan.add_host() if self.lan else None)
        scripts = {model: script for model, script in ((SMALL, small), (LARGE, large)) if script}
        models = {
            model: self.enter_context(closing(ScriptedModel(model, script, host))) for model, script in scripts.items()
        }
        listed = sections.pop("models", None) or [model.config for model in models.values()]
        if self.effort:
            sections["solve"] = {"effort": self.effort} | sections.get("solve", {})
        node = Node(self.folder / name, host, listed, **sections)
        node.models = models
        self.callback(node.kill)
        self.nodes.append(node)
        return node

    def form(self, *nodes: Node) -> None:
        """Start the nodes, and have the first invite the rest."""
        for node in nodes:
            node.launch()
        for node in nodes:
            node.await_start()
        for node in nodes[1:]:
            node.join(nodes[0])
        for node in nodes:
            wait_for(
                partial(node.sees, *(other for other in nodes if other is not node)), f"{node.name} to see the others"
            )


def stream_of(response: http.client.HTTPResponse) -> Iterator[Any]:
    """The data events of a chat stream."""
    with closing(response):
        for line in response:
            if line.startswith(b"data: "):
                yield "[DONE]" if line.strip() == b"data: [DONE]" else json.loads(line[6:])
