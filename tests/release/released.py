"""The released code, taken from the history and run in processes of its own."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.conftest import lacking, need_program

RELEASE = "1c6532e"
REPOSITORY = Path(__file__).parents[2]

# Today's package is installed, so each process says which one it loaded.
_RUN = """
import edgecoder, runpy, sys
print("loaded", edgecoder.__file__, file=sys.stderr, flush=True)
runpy.run_module("edgecoder", run_name="__main__")
"""


@dataclass(frozen=True)
class Released:
    source: Path
    prelude: str = ""

    @classmethod
    def unpack(cls, folder, prelude=""):
        need_program("git", "tar")
        archive = subprocess.run(["git", "-C", REPOSITORY, "archive", RELEASE, "edgecoder"], capture_output=True)
        if archive.returncode:
            lacking(f"the git history does not reach the release, {RELEASE}")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        return cls(folder, prelude)

    def command(self, node, *arguments, stdin=""):
        ran = subprocess.run(**self._process(node, arguments), input=stdin, capture_output=True, text=True, timeout=120)
        assert self._proof in ran.stderr and "Traceback" not in ran.stderr, ran.stderr
        return ran

    def start(self, node):
        with (node.home / "log").open("wb") as log:
            process = self._process(node, ["node", "start"])
            node.process = subprocess.Popen(**process, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        node.await_start()
        assert self._proof in node.log
        return node

    @property
    def _proof(self):
        return f"loaded {self.source / 'edgecoder' / '__init__.py'}\n"

    def _process(self, node, arguments):
        return {
            "args": [sys.executable, "-P", "-c", self.prelude + _RUN, *map(str, arguments)],
            "env": os.environ | {"EDGECODER_HOME": str(node.home), "PYTHONPATH": str(self.source)},
        }
