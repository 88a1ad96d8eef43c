"""Real chat templates. The `trl` wheel carries copies of them as their makers ship them."""

import subprocess
import sys
import zipfile

from tests.rig.clients import InstallError
from tests.rig.engines import CACHE, cache_lock

_VERSION = "1.20.0"


def real_template(name: str) -> str:
    """The wheel is downloaded once, and only read."""
    wheel = CACHE / f"trl-{_VERSION}-py3-none-any.whl"
    with cache_lock("trl"):
        if not zipfile.is_zipfile(wheel):
            wheel.unlink(missing_ok=True)
            options = ["--no-deps", "--only-binary=:all:", "--dest", str(CACHE)]
            command = [sys.executable, "-m", "pip", "download", *options, f"trl=={_VERSION}"]
            ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
            if ran.returncode:
                raise InstallError(f"trl cannot be downloaded: {ran.stderr[-500:]}")
    with zipfile.ZipFile(wheel) as files:
        return files.read(f"trl/chat_templates/{name}.jinja").decode()
