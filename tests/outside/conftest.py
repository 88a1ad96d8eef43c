"""Outside agents are played by shell commands and small Python programs, in the real sandbox."""

import shlex
import textwrap

import pytest

from edgecoder.core.config import Config
from tests.conftest import need_program
from tests.repo.conftest import repository as repository

MEND = "sed -i 's/a - b/a + b/' calc.py"
# What every Python agent here starts with.
_PRELUDE = """
import json, os, urllib.error, urllib.request
BASE, KEY = os.environ["OPENAI_BASE_URL"].removesuffix("/v1"), os.environ["OPENAI_API_KEY"]
def call(path, body=None, key=KEY):
    data = None if body is None else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(BASE + path, data, {"Authorization": "Bearer " + key})) as r:
            return r.status, r.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
def chat(text, **more):
    messages = [{"role": "user", "content": text}]
    return call("/v1/chat/completions", {"model": os.environ["OPENAI_MODEL"], "messages": messages, **more})
def mend():
    text = open("calc.py").read()
    open("calc.py", "w").write(text.replace("a - b", "a + b"))
"""


@pytest.fixture(autouse=True)
def bubblewrap():
    need_program("bwrap")


def python_agent(code):
    return shlex.join(["python", "-c", _PRELUDE + textwrap.dedent(code)])


def settings(**agents):
    return Config.model_validate({"agents": agents})


def outputs(model, label="command"):
    return [event.output for event in model.events if event.kind == "logged" and event.label == label]


def notices(model):
    return [event.text for event in model.events if event.kind == "notice"]
