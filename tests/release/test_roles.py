"""Entries with roles and without share one ledger, which both the release and today's code can check."""

import json

from tests.release import work
from tests.release.released import Released
from tests.release.sample_home import as_released, restore
from tests.release.user import command, lines_of, printed


def test_the_release_checks_a_ledger_and_a_receipt_that_have_roles(cluster, tmp_path, git_and_sandbox):
    laptop, release = restore(cluster.add("laptop", work.small, work.large)), Released.unpack(tmp_path / "release")
    id = printed(command(laptop, "solve", work.EASY["task"], "--test", work.EASY["tests"][0], "--json"))["id"]
    entries, old = lines_of(command(laptop, "jobs", "export").stdout), as_released("check")["entries"]
    assert {entry["role"] for entry in entries[:old]} == {None} and all(entry["role"] for entry in entries[old:])
    assert printed(release.command(laptop, "jobs", "check", "--json"))["head"] == entries[-1]["hash"]
    receipt = command(laptop, "jobs", "receipt", id).stdout
    assert json.loads(receipt)["ledger"]["role"] == "coordinator"
    assert printed(release.command(laptop, "verify", "-", "--json", stdin=receipt))["agrees"]
