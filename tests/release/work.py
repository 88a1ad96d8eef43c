"""The tasks, the repository and the scripted models that these tests share."""

import json
import subprocess

from tests.rig.scripted import FOREVER, Reply, fenced

SECRET = "Zq8vLm2Xw9Rt4Kp7"
# The small model solves EASY, only the large one solves HARD, and both stall on ENDLESS.
EASY = {"task": "Write double(n)", "tests": ["assert double(4) == 8"]}
HARD = {"task": f'Write add(a, b). Our config has API_TOKEN = "{SECRET}"', "tests": ["assert add(2, 3) == 5"]}
HARD_JAVASCRIPT = HARD | {"language": "javascript", "tests": ["assert.equal(add(2, 3), 5)"]}
HARD_TYPESCRIPT = HARD_JAVASCRIPT | {"language": "typescript"}
ENDLESS = {"task": "Write forever()", "tests": ["assert forever() == 1"]}
TASK_SET = [
    EASY | {"id": "double", "hidden_tests": ["assert double(0) == 0"]},
    HARD | {"id": "add", "task": "Write add(a, b)", "hidden_tests": ["assert add(1, 1) == 2"]},
]
GOAL = "make test_add pass"
QUESTION = "Where is the sum in calc.py?"

_APPROVAL = json.dumps({"does_what_is_asked": "yes", "is_general": "yes", "is_safe": "yes", "fix_plan": ""})


def _model(name, operator):
    def script(prompt):
        if "code reviewer" in prompt:
            return json.dumps({"findings": []}) if '"findings"' in prompt else _APPROVAL  # as the prompt asks
        if "Where is" in prompt:
            return "It is at calc.py:1."
        if "forever(" in prompt:
            return Reply("Too late.", delay=FOREVER)
        if "What time" in prompt:
            return Reply("", thought="I need a clock.", calls=(("clock", {"zone": "UTC"}),))
        if "double(" in prompt:
            return fenced("def double(n):\n    return n * 2")
        if "assert.equal(add" in prompt:
            return fenced(f"function add(a, b) {{\n  return a {operator} b;\n}}", "javascript")
        if "add(" in prompt:
            return fenced(f"def add(a, b):\n    return a {operator} b")
        return f"Hello from the {name} model."

    return script


small, large = _model("small", "-"), _model("large", "+")


def solving(task):
    return ["solve", task["task"], "--test", *task["tests"], "--lang", task.get("language", "python")]


def json_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)


def buggy_repository(folder):
    folder.mkdir()
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (folder / "test_calc.py").write_text("from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder
