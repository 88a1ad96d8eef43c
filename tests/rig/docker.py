"""A private Docker engine, and a base image made from this machine's own interpreters."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edgecoder.languages.python.interpreter import pytest_modules
from tests.rig.lan import Host, wait_for

BASE_IMAGE = "edgecoder-test-base"
ORDINARY_ID = 65534


@contextmanager
def docker_engine() -> Iterator[str]:
    """Yields DOCKER_HOST. The ordinary user's group may use it too."""
    with tempfile.TemporaryDirectory(prefix="dockerd-", ignore_cleanup_errors=True) as folder, closing(Host()) as host:
        os.chmod(folder, 0o755)
        address = f"unix://{folder}/docker.sock"
        command = [
            *(
                "dockerd",
                "--data-root",
                f"{folder}/data",
                "--exec-root",
                f"{folder}/exec",
                "--pidfile",
                f"{folder}/pid",
            ),
            *("--host", address, "--group", str(ORDINARY_ID)),
            *("--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
        ]
        docker = ["docker", "--host", address]
        with open(f"{folder}/log", "wb") as log, subprocess.Popen([*host.prefix, *command], stderr=log) as engine:
            try:
                wait_for(lambda: not subprocess.run([*docker, "ps"], capture_output=True).returncode, "dockerd", 60)
                _write_base(Path(folder, "base.tar"))
                subprocess.run([*docker, "import", f"{folder}/base.tar", BASE_IMAGE], check=True, capture_output=True)
                yield address
            finally:
                engine.terminate()


def _write_base(target: Path) -> None:
    """No registry can be assumed, so the image holds copies of what is here."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    inside = f"usr/local/lib/{stdlib.name}"
    programs = {"usr/local/bin/python3": os.path.realpath(sys.executable), "bin/sh": "/bin/sh"}
    programs |= {f"usr/bin/{name}": found for name in ("timeout", "node") if (found := shutil.which(name))}
    linked = subprocess.run(
        ["ldd", *programs.values(), *stdlib.glob("lib-dynload/*.so")], capture_output=True, text=True
    )
    libraries = {
        path if "/ld-" in path else f"usr/lib/{Path(path).name}": path
        for path in re.findall(r"(/\S+) \(0x", linked.stdout)
    }
    packages = {
        f"{inside}/{kind}-packages/{Path(path).name}": path for _, path in pytest_modules() for kind in ("site", "dist")
    }

    def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return (
            None
            if re.fullmatch(rf"{inside}/(test|site-packages|idlelib|config-.*)|.*\.opt-\d\.pyc", entry.name)
            else entry
        )

    with tarfile.open(target, "w", dereference=True) as archive:
        archive.add(stdlib, inside, filter=wanted)
        for name, path in (programs | libraries | packages).items():
            archive.add(path, name)
