"""What we write for a user is written whole or not at all, and a failure is never a success."""

import errno
import json
import os
import resource
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from edgecoder.core.errors import MissingError
from edgecoder.core.files import replace_after_backup, replace_file, write_private
from edgecoder.editors.settings_file import SettingsFile, write_all
from tests.conftest import lacking
from tests.jobs.helpers import lines
from tests.rig.scripted import fenced, in_turn
from tests.solver.test_cascade import TEST

OLD, NEW = b"old\n" * 100, b"new\n" * 5000
CODE = "def add(a, b):\n" + "".join(f"    n{n} = {n}\n" for n in range(400)) + "    return a + b\n"
SOLVE = ("solve", "Write add(a, b)", "--test", TEST)
LIMITED = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"


@pytest.fixture
def laptop(cluster):
    return cluster.add("laptop", in_turn(fenced(CODE)))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "file").write_bytes(OLD)
    return tmp_path / "mine"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [10, 4096])
@pytest.mark.parametrize("name", ["file", "new", "linked"])
@pytest.mark.parametrize(
    "write", [replace_file, replace_after_backup, lambda to, data: write_private(to, data.decode())]
)
def test_a_write_with_no_room_changes_nothing(folder, write, name, room):
    if name == "linked":
        os.link(folder / "file", folder / name)
    before = contents(folder)
    with pytest.raises(OSError, match="too large"), room_for(room):
        write(folder / name, NEW)
    assert contents(folder) == before


def test_a_file_keeps_its_mode_and_its_links(folder):
    (folder / "file").chmod(0o751)
    (folder / "link").symlink_to("file")
    (folder / "dangling").symlink_to(long_name := "n" * 255)
    for name in ("link", "dangling"):
        replace_file(folder / name, NEW)
        assert (folder / name).is_symlink()
    assert contents(folder) == dict.fromkeys(("file", "link", "dangling", long_name), NEW)
    os.link(folder / "file", folder / "hard")
    replace_file(folder / "file", b"short")
    assert ((folder / "hard").read_bytes(), stat.S_IMODE((folder / "file").stat().st_mode)) == (b"short", 0o751)


def test_a_new_file_gets_the_usual_mode_and_a_changed_one_a_new_time(folder):
    os.utime(folder / "file", (1, 1))
    for name in ("file", "new"):
        replace_file(folder / name, NEW)
    assert (folder / "new").stat().st_mode == (folder / "file").stat().st_mode and (folder / "file").stat().st_mtime > 1


def test_a_pipe_or_an_open_file_is_written_to_and_not_replaced(folder):
    os.mkfifo(pipe := folder.parent / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, (folder / "file").open("ab") as opened:
        replace_file(pipe, OLD)
        replace_file(folder / f"/dev/fd/{opened.fileno()}", NEW)
        assert (reader.read(), pipe.is_fifo(), contents(folder)) == (OLD, True, {"file": OLD + NEW})


def test_editor_settings_with_no_room_are_left_with_no_stray_backup(folder):
    (path := folder / "settings.json").write_text("{}")
    with pytest.raises(MissingError, match="as it was"), room_for(4096):
        write_all([SettingsFile(path, {"key": "x" * 5000})])
    assert contents(folder) == {"file": OLD, "settings.json": b"{}"}


def test_a_service_file_with_no_room_stays_where_it_was(laptop, folder):
    laptop.env |= {"XDG_CONFIG_HOME": str(folder), "HOME": str(folder)}
    path = folder / json.loads(laptop.cli("node", "install-service", "--json").stdout)["path"]
    path.write_text("mine")
    laptop.patch = LIMITED.replace("4096", "100")
    ran = laptop.cli("node", "install-service")
    assert (ran.returncode, contents(path.parent)) == (3, {path.name: b"mine"}) and "as it was" in ran.stderr


def test_solve_with_no_room_keeps_the_file_and_the_answer(laptop, folder):
    laptop.start().patch = LIMITED
    ran = laptop.cli(*SOLVE, "--out", str(folder / "file"))
    assert (ran.returncode, ran.stdout, contents(folder)) == (3, CODE, {"file": OLD})
    laptop.patch = ""
    again = laptop.cli(*ran.stderr.partition("To get it again: edgecoder")[2].split())
    assert json.loads(again.stdout)["code"] == CODE


@pytest.mark.parametrize(
    ("setup", "status"),
    [
        ("cat /dev/zero > ballast", 3),
        ("mount -t tmpfs none ../store; cp file ../store; mount --bind ../store/file file", 0),
        (
            "mount -t tmpfs none ../store; cp file ../store; mount --bind ../store/file file; mount -o remount,ro $PWD",
            0,
        ),
    ],
    ids=["a full disk", "a mounted file", "a read-only folder"],
)
@pytest.mark.long
def test_solve_on_real_mounts(laptop, folder, setup, status):
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        lacking("a small disk needs a mount namespace (root)")
    (folder.parent / "store").mkdir()
    script = (
        f'mount -t tmpfs -o size=16k none "$0" && cd "$0" && echo old > file && ({setup}); "$@" >&2; s=$?; cat file'
    )
    command = [sys.executable, "-m", "edgecoder", *SOLVE, "--out", "file"]
    env = os.environ | laptop.start().env
    ran = subprocess.run(
        ["unshare", "--mount", "sh", "-c", f"{script}; exit $s", folder, *command],
        env=env,
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stdout) == (status, "old\n" if status else CODE), ran.stderr


def run_into(node, arguments, **streams):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    with node.spawn(*arguments, text=True, **streams) as process:
        stdout, stderr = process.communicate(lines(1))
    assert "Traceback" not in (stderr or "") and "Exception ignored" not in (stderr or ""), stderr
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def test_out_may_be_standard_output_even_if_that_is_a_file(laptop, folder):
    with (folder / "file").open("ab") as log:
        assert run_into(laptop, [*SOLVE, "--out", "/dev/stdout"], stdout=log).returncode == 0
    assert contents(folder) == {"file": OLD + CODE.encode()}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.long
def test_no_command_succeeds_into_a_full_disk_or_a_closed_pipe(laptop):
    id = json.loads(laptop.start().cli(*SOLVE, "--json").stdout)["id"]
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        for command in (SOLVE, ["batch", "-"], ["jobs", "export"], ["jobs", "receipt", id], ["redact"], ["--help"]):
            ran = run_into(laptop, command, stdout=full)
            assert ran.returncode == 3 and "standard output" in ran.stderr, command
            assert run_into(laptop, command, stdout=closed).returncode, command
        assert os.strerror(errno.ENOSPC) in laptop.cli(*SOLVE, "--out", "/dev/full").stderr
        for messages in (full, closed):
            ran = run_into(laptop, SOLVE, stderr=messages)
            assert (ran.returncode, ran.stdout) == (0, CODE)


@pytest.mark.parametrize("shell", ['ulimit -f 1; PYTHONUNBUFFERED=1 "$@" > "$0"', '"$@" >&-'])
def test_output_that_is_cut_short_or_closed_is_an_error(folder, shell):
    command = ["sh", "-c", shell, folder / "file", sys.executable, "-m", "edgecoder", "redact"]
    ran = subprocess.run(command, input=NEW, capture_output=True)
    assert ran.returncode == 3 and ran.stderr.startswith(b"error: Cannot write to standard output")
