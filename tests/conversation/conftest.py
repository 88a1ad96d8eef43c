import json
import subprocess

import pytest

from tests.repo.conftest import APPROVAL, REST, RIGHT
from tests.repo.conftest import repository as repository
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, fenced

TRIPLE = "def triple(n):\n    return n * 2\n"
LENGTH = "\n\ndef length(items):\n    return len(items)\n"
GUARDED = "def length(items):\n    return len(items or ())\n"
MORE_TESTS = (
    "from more import length, triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n\n\n"
    "def test_empty():\n    assert length(None) == 0\n"
)


class Coder:
    """A script for every request that a conversation makes. Code is held back until `may_write` is true."""

    def __init__(self, kinds=None):
        self.kinds, self.may_write, self.is_holding = kinds or {}, True, False

    def __call__(self, prompt):
        if "You sort the messages" in prompt:
            return json.dumps({"kind": self.kinds.get(prompt.splitlines()[-1], "talk")})
        if "plain talk" in prompt:
            return f"You said: {prompt.splitlines()[-1]}"
        if "code reviewer" in prompt:
            return APPROVAL
        self.is_holding = True
        codes = {"test_triple": TRIPLE.replace("2", "3"), "test_empty": GUARDED}
        code = next((code for test, code in codes.items() if f"The test {test} fails" in prompt), RIGHT)
        return Reply(fenced(code), once=lambda: self.may_write)


class Terminal:
    """`edgecoder chat` on a pipe that stays open."""

    def __init__(self, node, repo, *flags):
        self.output = node.home / f"chat-{id(self)}"
        place = ["--repo", str(repo.folder), "--python", repo.python] if repo else []
        with self.output.open("w") as out:
            self.process = node.spawn("chat", *place, *flags, stdin=subprocess.PIPE, stdout=out, stderr=out, text=True)

    @property
    def text(self):
        return self.output.read_text()

    def say(self, message, expected):
        before = len(self.text)
        self.process.stdin.write(f"{message}\n")
        self.process.stdin.flush()
        return self.sees(expected, before)

    def sees(self, expected, since=0):
        try:
            wait_for(lambda: expected in self.text[since:], repr(expected), 90)
        except Exception:
            print(self.text)
            raise
        return self.text[since:]

    def end(self):
        self.process.stdin.close()
        return self.process.wait(90)


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments: opened.append(Terminal(*arguments)) or opened[-1]
    for each in opened:
        each.process.kill()
        each.process.wait()


def chat(node, *lines, repo=None, status=0):
    """Return the turns."""
    place = ["--repo", str(repo.folder), "--python", repo.python] if repo else []
    ran = node.cli("chat", "--json", *place, stdin="".join(f"{line}\n" for line in lines))
    assert ran.returncode == status, ran.stdout + ran.stderr
    return list(map(json.loads, ran.stdout.splitlines()))


def replies(turns):
    return [turn["text"] for turn in sorted(turns, key=lambda turn: turn.get("to", 0)) if turn["kind"] == "told"]


MENDED = RIGHT + REST
