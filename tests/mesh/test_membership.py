"""Real daemons on loopback: joining, gossip, revoking and leaving."""

import json
import os
import shutil
import stat
from itertools import pairwise
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from edgecoder.mesh.membership import invites
from edgecoder.mesh.membership.identity import create_identity
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.membership.state import Membership
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, stream_of
from tests.rig.scripted import Reply, in_turn


def members(node):
    """From its disk, so that asking causes no heartbeat."""
    return {member.name for member in Membership.load(node.home).roster.members.values()}


def keep_port(node):
    """There is no mDNS here, so a node that returns must do so at its old address."""
    config, port = node.home / "config.toml", node.call("status")["addresses"][0].split(":")[1]
    config.write_text(config.read_text().replace("port = 0\ndiscovery", f"port = {port}\ndiscovery"))


def test_a_code_works_once_however_it_is_typed(cluster):
    first, second, third = (cluster.add(name).start() for name in ("first", "second", "third"))
    assert "not in a mesh" in first.cli("mesh", "peers").stdout and not first.call("status")["addresses"]
    invitation = json.loads(first.cli("mesh", "invite", "--json").stdout)
    assert "no other member" in first.cli("mesh", "peers").stdout
    at = f"@{invitation['addresses'][0]}"
    assert "wrong, used or expired" in second.cli("mesh", "join", "0000-0000-0000-0000" + at).stderr
    assert second.cli("mesh", "join", "oops").returncode == 2
    assert second.cli("mesh", "join", f" {invitation['code'].lower().replace('-', ' ')}{at}").returncode == 0
    assert third.cli("mesh", "join", invitation["code"] + at).returncode == 1
    assert members(first) == {"first", "second"}
    assert {stat.S_IMODE((second.home / name).stat().st_mode) for name in ("identity.pem", "token")} == {0o600}

    other = third.call("invite")
    assert "mesh leave" in second.cli("mesh", "join", f"{other['code']}@{other['addresses'][0]}").stderr


def test_a_code_expires_and_a_relayed_proof_is_useless(monkeypatch):
    book = invites.Invites()
    proof = invites.proof(invites.read_code(book.issue()), "joiner", b"joiner", b"middle")
    assert book.redeem(proof, b"joiner", b"inviter") is None and book.open_codes()
    later = invites._now() + 601
    monkeypatch.setattr(invites, "_now", lambda: later)
    assert book.redeem(proof, b"joiner", b"middle") is None


def test_any_member_invites_and_a_newcomer_meets_one_who_was_away(cluster):
    founder, second, newcomer = (cluster.add(name) for name in ("founder", "second", "newcomer"))
    cluster.form(founder, second)
    keep_port(founder)
    founder.kill()
    newcomer.start().join(second)
    assert set(newcomer.peers()) == {"founder", "second"}
    second.kill()  # now nobody whom the founder knows can vouch for the newcomer
    founder.start()
    assert wait_for(lambda: founder.sees(newcomer), "the two to meet")


def test_revoking_cuts_streams_and_reaches_the_absent(cluster):
    boss, thief, absent = (cluster.add(name) for name in ("boss", "thief", "absent"))
    gpu = cluster.add("gpu", None, in_turn(Reply("word " * 2000, spread=200)))
    cluster.form(boss, thief, absent, gpu)
    absent.kill()
    stream = stream_of(thief.chat(LARGE, stream=True))
    next(stream)

    assert boss.cli("mesh", "revoke", "thief").returncode == 2
    outcome = json.loads(boss.cli("mesh", "revoke", "THIEF", "--yes", "--json").stdout)
    assert (outcome["told"], outcome["absent"], members(gpu)) == (["gpu"], ["absent"], {"boss", "absent", "gpu"})
    assert "broke off" in list(stream)[-1]["error"]["message"]
    wait_for(lambda: gpu.model.generations[0].cancelled, "the generation to stop")
    wait_for(lambda: "was removed" in thief.cli("mesh", "peers").stdout, "the thief to be told")

    boss.kill()
    absent.start()
    wait_for(lambda: "thief" not in members(absent), "the absent node to hear")
    old_id = thief.call("status")["id"]
    thief.join(gpu)
    assert thief.call("status")["id"] != old_id and thief.sees(gpu)


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_leaving_keeps_those_whom_the_leaver_invited(cluster):
    founder, second, third = (cluster.add(name) for name in ("founder", "second", "third"))
    cluster.form(founder, second, third)
    assert sorted(json.loads(founder.cli("mesh", "leave", "--json").stdout)["told"]) == ["second", "third"]
    assert members(second) == members(third) == {"second", "third"} and second.sees(third)
    assert founder.call("status")["mesh"] is None and founder.cli("mesh", "leave").returncode == 2


def test_versions_work_together_or_say_why_not(cluster):
    old, both, new = (cluster.add(name, None, in_turn("Hi")) for name in ("old", "both", "new"))
    both.prelude = "from edgecoder.mesh.transport import wire; wire.PROTOCOLS = (1, 2)"
    new.prelude = "from edgecoder.mesh.transport import wire; wire.PROTOCOLS = (2,)"
    cluster.form(both, old, new)
    assert "speaks protocol 2" in old.peers()["new"]["problem"] and "upgrade this node" in old.peers()["new"]["problem"]
    assert "upgrade that node" in new.peers()["old"]["problem"]
    old.model.close()
    new.model.close()
    assert [node.chat(LARGE).headers["x-edgecoder-node"] for node in (old, new)] == ["both", "both"]


def identity_in_format_1(certificate):
    """The key is 32 zero bytes, built here so that no private key is kept in the repository."""
    key = Ed25519PrivateKey.from_private_bytes(bytes(32)).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    return f"EdgeCoder identity, format 1\n{key.decode()}{certificate}"


def test_a_home_in_format_1_opens(cluster):
    node = cluster.add("old")
    shutil.copytree(Path(__file__).parent / "home_format_1", node.home, dirs_exist_ok=True)
    (node.home / "identity.pem").write_text(identity_in_format_1((node.home / "certificate.pem").read_text()))
    status = node.start().call("status")
    assert [(peer["name"], peer["online"]) for peer in status["peers"]] == [("kept", False)]
    assert "127.0.0.1:1" in status["peers"][0]["problem"]


def test_damaged_or_newer_state_is_explained_and_left_alone(cluster):
    node = cluster.add("node")
    for text, advice in (("{", "new-identity"), ('{"format": 99}', "newer EdgeCoder")):
        (node.home / "roster.json").write_text(text)
        ran = node.start().cli("mesh", "invite")
        assert (ran.returncode, (node.home / "roster.json").read_text()) == (2, text) and advice in ran.stderr
        node.kill()
    assert node.cli("node", "new-identity").returncode == 0 and node.start().call("status")["mesh"] is None


def test_those_removed_with_their_inviter_stay_removed(cluster):
    line = [cluster.add(name).start() for name in ("boss", "b", "c", "d")]
    for inviter, newcomer in pairwise(line):
        newcomer.join(inviter)
    boss, _, c, d = line
    wait_for(lambda: boss.sees(d), "the last to be known")
    d.kill()
    assert "c, d" in boss.cli("mesh", "revoke", "b", "--yes", "--with-invitees").stderr
    wait_for(lambda: "was removed" in c.cli("mesh", "peers").stdout, "c to be told")
    c.join(boss)
    assert members(boss) == {"boss", "c"}


def test_a_revocation_holds_through_a_full_disk_and_a_second_join(tmp_path, monkeypatch):
    ours, thief = create_identity(tmp_path), create_identity(tmp_path / "thief")
    before = Roster.found(ours, "ours").admit(ours, thief.certificate, "thief")
    membership, told = Membership(tmp_path, ours, before), []
    membership.listeners.append(told.append)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", lambda handle: os.close(-1))
        membership.adopt(before.revoke(ours, thief.id, []))
    assert told and Membership.load(tmp_path) is None
    membership.merge([])  # as any heartbeat does
    rejoined = Membership(tmp_path, ours, before)
    rejoined.save()
    assert thief.id in rejoined.roster.revoked
