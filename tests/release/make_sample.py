"""Has the release write `sample/`: python -m tests.release.make_sample

The kept sample is the promise, so do not make it again. This shows how it was made, and is a start for the next one.
Run it as root in a network namespace of its own, with loopback up, since the peer listens on port 2.
"""

import json
import re
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.release import work
from tests.release.released import REPOSITORY, Released
from tests.release.sample_home import KEY_GOES_HERE, SAMPLE, zero_key
from tests.release.user import body_of, lines_of, printed, private_cluster
from tests.rig.lan import wait_for
from tests.rig.node import toml
from tests.rig.scripted import FOREVER, Reply, in_turn

# The ledger holds paths, so they must say nothing of whoever ran this.
_FOLDER = Path("/tmp/edgecoder-sample")
# Nothing listens there when the sample is opened.
_PEER_PORT = 2
_NO_REAL_SECRETS = """
import secrets
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
Ed25519PrivateKey.generate = lambda: Ed25519PrivateKey.from_private_bytes(bytes(32))
secrets.token_urlsafe = lambda size: "0" * 43
"""


def make(cluster):
    plain = Released.unpack(_FOLDER / "release")
    released = Released(plain.source, _NO_REAL_SECRETS)
    # Retention must not empty the sample as it ages.
    laptop = cluster.add("laptop", work.small, jobs={"keep_days": 100_000}, solve={"attempts": 1})
    box = cluster.add("gpu-box", large=work.large, mesh={"port": _PEER_PORT})
    run = partial(released.command, laptop)

    both = {"node": {"name": "laptop"}, "solve": {"attempts": 2, "attempts_alone": 2}}
    (laptop.home / "eval.toml").write_text(toml(both | {"models": [laptop.model.config, box.model.config]}))
    (SAMPLE / "tasks.jsonl").write_text(work.json_lines(work.TASK_SET))
    printed(run("eval", SAMPLE / "tasks.jsonl", "--config", laptop.home / "eval.toml", "--json"))

    plain.start(box)
    released.start(laptop)
    invitation = printed(plain.command(box, "mesh", "invite", "--json"))
    printed(run("mesh", "join", f"{invitation['code']}@{invitation['addresses'][0]}", "--json"))
    ids = _work(run, laptop)
    _keep("status", printed(run("node", "status", "--json")))
    ids["unfinished"] = _crash(laptop, box)

    _keep("ids", ids)
    _keep("receipt", printed(run("jobs", "receipt", ids["escalated"])))
    _keep("list", printed(run("jobs", "list", "--json")))
    _keep("show", {name: printed(run("jobs", "show", id, "--json")) for name, id in ids.items()})
    _keep("results", lines_of(run("jobs", "export", ids["batch"], "--results").stdout))
    _keep("check", printed(run("jobs", "check", "--json")))
    _keep_home(laptop.home)


def _work(run, laptop):
    project = ("--repo", work.buggy_repository(_FOLDER / "project"), "--python", "/usr/bin/python3", "--attempts", "1")
    ids = {
        "escalated": printed(run(*work.solving(work.HARD), "--json"))["id"],
        "fix": printed(run("fix", work.GOAL, *project, "--json"))["id"],
        "failed": json.loads(run(*work.solving(work.HARD), "--no-escalate", "--json").stdout)["id"],
    }
    assert body_of(laptop.chat("edgecoder"))["model"]
    assert run("batch", "-", stdin=work.json_lines([work.EASY | {"id": "a"}, work.HARD_JAVASCRIPT])).returncode == 0
    return ids | {"batch": printed(run("jobs", "list", "--json"))[0]["id"]}


def _crash(laptop, box):
    """After one wrong attempt, while the model writes the next."""
    laptop.model.script = in_turn(work.small("add("), Reply("Too late.", delay=FOREVER))
    asked = len(laptop.model.generations)
    job = work.EASY | {"attempts": 3, "escalate": False}
    id = body_of(laptop.jobs("", job, {"Idempotency-Key": "unfinished"}))["id"]
    with closing(laptop.jobs(f"/{id}/events")) as events:
        assert b"event: attempted\n" in events
    wait_for(lambda: len(laptop.model.generations) == asked + 2, "the second attempt")
    laptop.kill()
    box.kill()
    return id


def _keep(name, value):
    (SAMPLE / f"{name}.json").write_text(json.dumps(value) + "\n")


def _keep_home(home):
    with closing(sqlite3.connect(home / "jobs.sqlite")) as ledger:
        ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copytree(home, SAMPLE / "home", ignore=shutil.ignore_patterns("log", "log.jsonl", "*lock", "owners"))
    identity = SAMPLE / "home" / "identity.pem"
    identity.write_text(identity.read_text().replace(zero_key(), KEY_GOES_HERE))
    telling = (REPOSITORY, Path.home(), sys.prefix, socket.gethostname(), "PRIVATE KEY")
    private = "|".join(re.escape(str(each)) for each in telling)
    for path in filter(Path.is_file, SAMPLE.rglob("*")):
        assert not re.search(rf"(?<![\w+/])({private})\b".encode(), path.read_bytes()), (
            f"{path} gives this machine away"
        )


if __name__ == "__main__":
    SAMPLE.mkdir()
    _FOLDER.mkdir()
    try:
        with private_cluster(_FOLDER) as cluster:
            make(cluster)
    finally:
        shutil.rmtree(_FOLDER)
