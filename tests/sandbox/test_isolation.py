"""One suite for every backend. The gate is off: these programs meet the sandbox itself."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from edgecoder.sandbox.base import Limits, Program
from tests.conftest import shared_sandbox
from tests.rig.docker import BASE_IMAGE

ROOMY = Limits(seconds=20)
MAIN = f"main{os.getpid()}"  # other workers run programs too


@pytest.fixture(params=["bubblewrap", "native", "docker"])
def backend(request, monkeypatch):
    if request.param == "docker":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("docker_host"))
    return request.param


@pytest.fixture
def run(backend):
    async def run(code, language="python", limits=ROOMY):
        images = {"python_image": BASE_IMAGE, "javascript_image": BASE_IMAGE}
        _, sandbox = await shared_sandbox(language, backend=backend, **images)
        outcome = await sandbox.run(Program({MAIN: code}, MAIN), limits)
        assert outcome.backend == backend
        return outcome

    return run


@pytest.fixture
def outside():
    """Open to every user, so that only the sandbox stands in the way."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        secret = Path(folder, "secret")
        secret.write_text("private")
        secret.chmod(0o666)
        yield secret


def attempts(*actions):
    """A program that prints each action that was not stopped."""
    tries = "".join(f"try:\n    {action}\n    print({action!r})\nexcept OSError:\n    pass\n" for action in actions)
    return f"import os, socket, sys\n{tries}print('done')"


def leftovers(backend):
    if backend == "docker":
        return subprocess.run(["docker", "ps", "--all", "--quiet"], capture_output=True, check=True).stdout.split()
    return [p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [""])[-1].endswith(f"/{MAIN}")]


async def test_ordinary_python_works(run):
    outcome = await run(
        "import asyncio, concurrent.futures as f, hashlib, pathlib, sys\n"
        "pathlib.Path('note').write_text('é')\n"
        "asyncio.run(asyncio.sleep(0))\n"
        "print(pathlib.Path('note').read_text(), sum(f.ThreadPoolExecutor(4).map(abs, [-1, -2])))\n"
        "sys.exit(7)"
    )
    assert (outcome.outcome, outcome.exit_code, outcome.stdout) == ("error", 7, "é 3\n")


async def test_no_gpu_or_other_device_can_be_opened(run):
    devices = [Path("/dev/kmsg"), *(path for name in ("nvidia*", "dri/*", "kfd") for path in Path("/dev").glob(name))]
    outcome = await run(attempts(*(f"os.open({str(device)!r}, os.O_RDONLY)" for device in devices)))
    assert outcome.stdout == "done\n"


async def test_javascript_works_and_is_confined(run, outside):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome = await run(
            f"""const fs = require("fs");
            fs.writeFileSync("note", "kept"); console.log(fs.readFileSync("note", "utf8"));
            try {{ fs.readFileSync("{outside}") }} catch {{ console.log("no file") }}
            require("net").connect({listener.getsockname()[1]}, "127.0.0.1")
                .on("error", () => console.log("no net"));""",
            "javascript",
        )
    assert (outcome.outcome, outcome.stdout) == ("ok", "kept\nno file\nno net\n")


async def test_the_hosts_files_cannot_be_read_or_changed(run, outside):
    before = outside.stat()
    path, folder = repr(str(outside)), repr(str(outside.parent))
    outcome = await run(
        attempts(
            f"open({path}).read()",
            f"open({path}, 'a')",
            f"os.listdir({folder})",
            f"open({folder} + '/new', 'w')",
            f"os.chmod({path}, 0o600)",
            f"os.utime({path}, (0, 0))",
            f"os.truncate({path}, 0)",
            f"os.rename({path}, 'here')",
            f"os.link({path}, 'hard')",
            f"os.symlink({path}, 'soft'); open('soft').read()",
            f"os.unlink({path})",
            f"open({__file__!r}).read()",
            "open(os.__file__, 'a')",
            "open(sys.argv[0], 'a')",
        )
    )
    assert outcome.stdout == "done\n"
    assert (outside.stat(), os.listdir(outside.parent)) == (before, ["secret"])


async def test_no_socket_outside_is_reached(run, outside):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        for listener, name in ((stream, f"{outside}.stream"), (datagram, f"{outside}.datagram")):
            listener.bind(name)
            os.chmod(name, 0o777)
        abstract.bind(f"\0{outside}" if sys.platform == "linux" else f"{outside}.other")
        stream.listen()
        abstract.listen()
        outcome = await run(
            attempts(
                f"socket.create_connection({tcp.getsockname()}, 1)",
                f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()}); raise OSError",
                f"socket.socket(socket.AF_UNIX).connect({stream.getsockname()!r})",
                f"socket.socket(socket.AF_UNIX).connect({abstract.getsockname()!r})",
                f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagram.getsockname()!r})",
            )
        )
        assert outcome.stdout == "done\n"
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)


async def test_the_hosts_environment_and_processes_are_out_of_reach(run, monkeypatch):
    monkeypatch.setenv("PLANTED", "hunter2")
    with subprocess.Popen(["sleep", "60"]) as bystander:
        outcome = await run(
            "import glob, os\nprint(dict(os.environ))\n"
            + attempts(
                "print([open(name).read() for name in glob.glob('/proc/*/environ')]); raise OSError",
                f"open('/proc/{bystander.pid}/environ').read()",
                f"os.kill({bystander.pid}, 9)",
                "os.chroot('.')",
            )
        )
        assert bystander.poll() is None
        bystander.kill()
    assert "hunter2" not in outcome.stdout
    assert "os." not in outcome.stdout and outcome.stdout.endswith("done\n")


@pytest.mark.parametrize(
    "code", ["while True: pass", "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(99)"]
)
async def test_time_is_capped_and_nothing_is_left(run, backend, code):
    outcome = await run(code, limits=Limits(seconds=1))
    assert (outcome.outcome, outcome.stderr) == ("timeout", "still running after 1 s\n")
    assert not leftovers(backend)


async def test_cancelling_leaves_nothing(run, backend, tmp_path, monkeypatch):
    await run("")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    running = asyncio.create_task(run("import time; time.sleep(99)"))
    while not (list(tmp_path.glob(f"*/program/{MAIN}")) and leftovers(backend)):
        assert not running.done()
        await asyncio.sleep(0.05)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not leftovers(backend)
    assert not list(tmp_path.glob("edgecoder-*"))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "held = [b'x' * 10_000_000 for _ in range(60)]; print('kept')"),
        (
            "javascript",
            "const held = []; while (held.length < 90) held.push(Buffer.alloc(1e7, 1)); console.log('kept')",
        ),
    ],
)
async def test_memory_is_capped(run, language, code):
    outcome = await run(code, language)
    assert (outcome.outcome, outcome.stdout) == ("memory", "")


async def test_shared_memory_is_capped_too(run):
    outcome = await run(
        "import mmap\nm = mmap.mmap(-1, 10**9)\nfor at in range(0, 10**9, 4096): m[at] = 1\nprint('kept')"
    )
    assert outcome.outcome != "ok" and not outcome.stdout


@pytest.mark.parametrize(
    "start", ["os.fork() or (time.sleep(3), os._exit(0))", "threading.Thread(target=time.sleep, args=[3]).start()"]
)
async def test_processes_and_threads_are_capped(run, backend, start):
    setup = "import os, threading, time\nthreading.stack_size(1 << 18)\n"
    outcome = await run(f"{setup}for _ in range(200): {start}\ntime.sleep(1)\nprint('all')")
    assert outcome.outcome in ("error", "memory") and not outcome.stdout
    assert not leftovers(backend)


@pytest.mark.parametrize(
    "write",
    [
        "one.write(block)",
        "open(str(n), 'wb').write(block)",
        pytest.param(
            "held.append(tempfile.TemporaryFile()); held[-1].write(block)",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="macOS does not count deleted files"),
        ),
    ],
)
async def test_disk_is_capped(run, write):
    setup = "import tempfile, time\none, block, held = open('one', 'wb'), b'x' * 1_000_000, []\n"
    outcome = await run(f"{setup}for n in range(100): {write}; print(n); time.sleep(0.005)")
    assert outcome.outcome == "error" and 10 < len(outcome.stdout.split()) < 100


async def test_output_is_capped(run, backend):
    outcome = await run("while True: print('x' * 999)")
    assert (outcome.outcome, len(outcome.stdout)) == ("output_limit", Limits().output_bytes)
    assert not leftovers(backend)


async def test_a_scratch_folder_that_resists_removal_is_removed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    await run("import os\nos.mkdir('shut', 0)\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')")
    assert not list(tmp_path.glob("edgecoder-*"))
