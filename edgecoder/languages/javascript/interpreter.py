"""Finds Node.js."""

import os
import shutil
from pathlib import Path
from urllib.parse import quote

from edgecoder.core.errors import MissingError
from edgecoder.sandbox.base import Interpreter, Runtime
from edgecoder.sandbox.process import tool_output
from edgecoder.sandbox.readable import needed_by

# node:test takes a reporter only from the command line. The harness leaves its own under this key.
_REPORTER = 'export default process[Symbol.for("edgecoder.reporter")] ?? (await import("node:test/reporters")).tap'
_FLAGS = (
    "--max-old-space-size={memory_mb}",
    "--v8-pool-size=2",
    f"--test-reporter=data:text/javascript,{quote(_REPORTER)}",
)
# V8 maps thread stacks and code space that it barely touches; the watchdog counts what it does touch.
_RESERVE_MB = 768


async def find_node() -> Runtime:
    found = shutil.which("node")
    if found is None:
        raise MissingError("Node.js is not installed. Install Node 18.17 or newer to check JavaScript")
    executable = os.path.realpath(found)
    if Path(executable).name != "node" or Path(executable).stat().st_size < 10_000:
        executable = (await tool_output(found, "-p", "process.execPath")).strip()  # a version manager's shim
    readable = needed_by(executable, str(Path(executable).parent.parent), "/usr/share/nodejs")
    return Runtime(executable, _FLAGS, readable=readable, reserve_mb=_RESERVE_MB)


INTERPRETER = Interpreter(
    name="javascript",
    find=lambda path: find_node(),
    takes_path=False,
    probe=("probe.js", "try { require('fs').readFileSync(%s) } catch { console.log('confined') }"),
    dockerfile=Path(__file__).with_name("Dockerfile"),
    base_image=lambda config: config.javascript_image,
    in_image=Runtime("node", _FLAGS),
)
