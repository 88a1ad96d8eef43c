"""The question about a dispute, on a real pseudo-terminal."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
from contextlib import ExitStack, suppress

import pytest

from tests.disputes.conftest import DISPUTED, SIGNED, UNSIGNED, asked, other_than
from tests.jobs.helpers import listed
from tests.rig.lan import wait_for
from tests.rig.scripted import fenced, in_turn

QUESTION = "Press a number"
# Only a key can then end the question.
PATIENT = "from edgecoder.cli import keypress; keypress.PATIENCE_SECONDS = 3600"
IN_THE_BACKGROUND = """
import os
if child := os.fork():
    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
os.setpgid(0, 0)
"""


class Terminal(ExitStack):
    """A command in a session of its own, with this as its controlling terminal and a file as its standard output."""

    def __init__(self, node, *arguments, typed_ahead=b"", **streams):
        super().__init__()
        self.keyboard, self.device = pty.openpty()
        self.callback(os.close, self.keyboard)
        self.callback(os.close, self.device)
        self.modes = termios.tcgetattr(self.device)
        self.screen = ""
        self.output = node.home / "stdout"
        os.write(self.keyboard, typed_ahead)
        with self.output.open("w") as output:
            self.process = node.spawn(
                *arguments,
                **{"stdin": self.device, "stdout": output, "stderr": self.device} | streams,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(self.device, termios.TIOCSCTTY, 0),
            )
        self.enter_context(self.process)
        self.callback(self.process.kill)

    def read(self):
        with suppress(OSError):
            while select.select([self.keyboard], [], [], 0)[0] and (data := os.read(self.keyboard, 65536)):
                self.screen += data.decode(errors="replace")
        return self.screen

    def answer(self, keys, times_asked=1):
        wait_for(lambda: self.read().count(QUESTION) == times_asked, "the question", 90)
        os.write(self.keyboard, keys)

    def finish(self):
        wait_for(lambda: self.read() is not None and self.process.poll() is not None, "the command to end", 90)
        assert "Traceback" not in self.read()
        assert termios.tcgetattr(self.keyboard) == self.modes
        return self.process.returncode


@pytest.fixture
def laptop(laptop):
    laptop.patch = PATIENT
    return laptop


@pytest.mark.parametrize(("key", "has_daemon"), [(b"1", True), (b"2", False)])
def test_a_key_makes_an_outcome_a_check_and_only_the_final_code_is_printed(laptop, key, has_daemon):
    if has_daemon:
        laptop.start()
    with Terminal(laptop, *DISPUTED) as terminal:
        terminal.answer(b"")
        before = asked(laptop)
        terminal.answer(key)
        assert terminal.finish() == 0
    second, first = (job["result"] for job in listed(laptop))
    assert (second["follows"], second["checks"]["passed"], asked(laptop)) == (first["id"], 2, before)
    assert terminal.output.read_text() == (first["code"] if key == b"1" else other_than(first["code"]))
    assert terminal.screen.count("in this node's sandbox") == 2


def test_it_asks_again_while_the_remaining_answers_differ(laptop):
    unless_zero = "def size(n):\n    if n == 0:\n        raise ValueError\n    return abs(n)\n"
    laptop.models["small-1b"].script = in_turn(fenced(SIGNED), fenced(unless_zero))
    with Terminal(laptop, *DISPUTED) as terminal:
        terminal.answer(b"1")
        terminal.answer(b"2", times_asked=2)
        assert terminal.finish() == 0
    last, *earlier = (job["result"] for job in listed(laptop))
    assert (len(earlier), last["checks"]["passed"], terminal.output.read_text()) == (2, 3, last["code"])


def test_the_file_is_not_written_until_the_question_is_settled(laptop, tmp_path):
    out = tmp_path / "size.py"
    with Terminal(laptop, *DISPUTED, "--out", str(out)) as terminal:
        terminal.answer(b"")
        assert not out.exists()
        terminal.answer(b"2")
        assert terminal.finish() == 0
    assert (out.read_text(), terminal.output.read_text()) == (listed(laptop)[0]["result"]["code"], "")
    assert f"--out {out} --test" in terminal.screen


@pytest.mark.parametrize(("key", "status"), [(b"\r", 0), (b"\x1b", 0), (b"\x04", 0), (b"\x03", 130)])
def test_enter_esc_ctrl_d_and_ctrl_c_keep_the_answer(laptop, key, status):
    with Terminal(laptop, *DISPUTED) as terminal:
        terminal.answer(key)
        assert terminal.finish() == status
    (job,) = listed(laptop)
    assert terminal.output.read_text() == job["result"]["code"]


def test_a_hang_up_at_the_question_still_writes_the_file(laptop, tmp_path):
    with Terminal(laptop, *DISPUTED, "--out", str(tmp_path / "size.py")) as terminal:
        terminal.answer(b"")
        terminal.process.send_signal(signal.SIGHUP)
        assert terminal.finish() == 130
    assert (tmp_path / "size.py").read_text() in (SIGNED, UNSIGNED)


def test_with_nobody_there_it_gives_up_and_keeps_the_answer(laptop):
    laptop.patch = PATIENT.replace("3600", "0")
    with Terminal(laptop, *DISPUTED) as terminal:
        assert terminal.finish() == 0
    assert QUESTION in terminal.screen and terminal.output.read_text() in (SIGNED, UNSIGNED)


def test_if_the_new_job_cannot_run_the_earlier_answer_is_printed(laptop):
    with Terminal(laptop, *DISPUTED) as terminal:
        terminal.answer(b"")
        (laptop.home / "config.toml").write_text("[broken")
        terminal.answer(b"2")
        assert terminal.finish() == 2
    assert "from before the check" in terminal.screen and terminal.output.read_text() in (SIGNED, UNSIGNED)


@pytest.mark.parametrize("how", ["json", "background", "no input", "pipe", "errors redirected", "typed ahead"])
def test_nobody_is_asked(laptop, how):
    laptop.prelude = IN_THE_BACKGROUND if how == "background" else ""
    options = {
        "no input": {"stdin": subprocess.DEVNULL},
        "pipe": {"stdout": subprocess.PIPE},
        "errors redirected": {"stderr": subprocess.DEVNULL},
        "typed ahead": {"typed_ahead": b"2to3 next.py\n"},
    }
    flags = ["--json"] if how == "json" else []
    with Terminal(laptop, *DISPUTED, *flags, **options.get(how, {})) as terminal:
        assert terminal.finish() == 0
        if how == "typed ahead":
            assert os.read(terminal.device, 100) == b"2to3 next.py\n"
    assert QUESTION not in terminal.screen
    assert [job["result"]["agreement"]["status"] for job in listed(laptop)] == ["disputed"]
