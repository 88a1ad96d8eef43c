"""Today's node tells a released peer from a current one, and counts and traces its work all the same."""

from contextlib import closing
from importlib.metadata import version

from edgecoder.mesh.membership.features import FEATURES
from tests.release import work
from tests.release.released import Released
from tests.release.user import awaited, body_of, command, printed, private_cluster
from tests.rig.collector import Collector
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL


def test_a_released_peer_beside_a_current_one(tmp_path, git_and_sandbox):
    release = Released.unpack(tmp_path / "release")
    with private_cluster(tmp_path / "mesh") as cluster, closing(Collector()) as collector:
        box, old, new = cluster.add("box", large=work.large), cluster.add("old", work.small), cluster.add("new")
        box.env |= collector.env
        cluster.form(box, new)
        release.start(old).join(box)
        wait_for(lambda: box.sees(old), "box to see the released node")

        peers = printed(command(box, "mesh", "peers", "--json"))
        assert [(peer["name"], peer["version"], peer["warnings"]) for peer in peers] == [
            ("new", version("edgecoder"), []),
            ("old", None, list(FEATURES.values())),
        ]
        _, new_row, old_row, *remarks = command(box, "mesh", "peers").stdout.splitlines()
        assert (new_row.split()[-1], old_row.split()[-1]) == (version("edgecoder"), "old")
        assert remarks == [f"old: {warning}" for warning in FEATURES.values()]
        unknown = printed(command(old, "mesh", "peers", "--json"))[0]
        assert (unknown["version"], unknown["warnings"]) == (None, [])

        job = awaited(old, body_of(old.jobs("", work.HARD | {"attempts": 1}))["id"])
        assert job["result"]["solved_by"]["node"] == "box"
        wait_for(lambda: "serve@box job@box generation@box" in collector.paths(job["id"]), "the subtask's spans")
        (row,) = wait_for(lambda: printed(command(box, "usage", "--json")), "the subtask to be counted")
        used = job["result"]["usage"]["coordinator"]
        assert (row["member"], row["model"]) == ("old", LARGE) and used.items() <= row.items()
        assert body_of(box.chat(SMALL))["choices"][0]["message"]["content"] == "Hello from the small model."

        assert command(box, "node", "stop").returncode == 0
        assert release.command(box, "jobs", "check").returncode == 0
