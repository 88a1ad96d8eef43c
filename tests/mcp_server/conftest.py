import itertools
import json
import subprocess
from contextlib import ExitStack

import pytest

from tests.repo.conftest import repository  # noqa: F401


class Session:
    """Speaks the protocol by hand, so that a test sees every line of standard output and can end the process."""

    def __init__(self, process):
        self.process, self.progress, self.replies = process, [], {}
        self._ids = itertools.count(1)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.reply(self.request("initialize", hello))
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def write(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()

    def request(self, method, params):
        self.send(id=(id := next(self._ids)), method=method, params=params)
        return id

    def reply(self, id):
        while id not in self.replies:
            message = json.loads(self.process.stdout.readline())
            if message.get("method") == "notifications/progress":
                self.progress.append(message["params"])
            else:
                self.replies[message["id"]] = message
        return self.replies[id]

    def begin(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}})

    def result(self, id):
        """The fields, with the text under `text`."""
        result = self.reply(id)["result"]
        assert not result["isError"], result
        return result["structuredContent"] | {"text": result["content"][0]["text"]}

    def call(self, tool, **arguments):
        return self.result(self.begin(tool, **arguments))

    def refusal(self, tool, **arguments):
        result = self.reply(self.begin(tool, **arguments))["result"]
        assert result["isError"], result
        return result["content"][0]["text"]


@pytest.fixture
def connect(tmp_path):
    log = tmp_path / "mcp.log"
    with ExitStack() as stack:

        def start(node, *flags, **options):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stack.enter_context(log.open("a"))}
            process = stack.enter_context(node.spawn("mcp", *flags, text=True, **pipes, **options))
            stack.callback(process.kill)
            return Session(process)

        yield start
    assert "Traceback" not in log.read_text()
