"""What real networks do, on a bridged LAN of namespaces with real mDNS."""

import asyncio
import json
import shutil
import signal
import subprocess

import pytest

from edgecoder.mesh.membership.discovery import Discovery
from tests.conftest import need_program
from tests.mesh.test_escalation import as_member, post, signed_subtask
from tests.rig.lan import EVERYTHING, MULTICAST, wait_for
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT, TEST


@pytest.fixture
def laptop(lan_cluster):
    return lan_cluster.add("laptop")


@pytest.fixture
def gpu(lan_cluster):
    return lan_cluster.add("gpu", None, in_turn(RIGHT))


def solves_on_gpu(laptop):
    result = laptop.solve("Write add(a, b)", TEST)
    return (result["verdict"], result["solved_by"]["node"]) == ("verified", "gpu")


def comes_online(node, name, address):
    """By its own efforts: the log is read, since asking for the peers would cause a heartbeat."""
    seen = len(node.log)
    return lambda: wait_for(lambda: f"{name} is online at {address}" in node.log[seen:], f"{name} to come online")


async def test_a_code_alone_finds_the_inviter_and_the_tier_is_advertised(laptop, gpu):
    laptop.start()
    code = gpu.start().cli("mesh", "invite").stdout.strip()
    assert "coordinator" in laptop.cli("mesh", "join", code).stdout and solves_on_gpu(laptop)
    with laptop.host.entered():
        adverts = asyncio.Queue()
        discovery = Discovery([laptop.host.address], adverts.put_nowait)
        async with asyncio.timeout(20):
            while (advert := await adverts.get()).hosts != (gpu.host.address,):
                pass
        await discovery.close()
    assert (advert.tier, advert.id, advert.port) == ("coordinator", gpu.call("status")["id"], 4301)


def test_l1_with_multicast_blocked_a_peer_joined_by_name_is_remembered(lan_cluster, laptop, gpu, tmp_path):
    third = lan_cluster.add("third")
    for node in (laptop, gpu, third):
        node.host.drop(MULTICAST, MULTICAST)
    hosts = tmp_path / "hosts"
    hosts.write_text(f"{gpu.host.address} gpu.lan\n")
    laptop.host.prefix += ["unshare", "--mount", "sh", "-c", f'mount --bind {hosts} /etc/hosts && exec "$@"', "sh"]
    code = gpu.start().call("invite")["code"]
    assert "CODE@HOST:PORT" in laptop.start().cli("mesh", "join", code).stderr
    assert laptop.cli("mesh", "join", f"{code}@gpu.lan").returncode == 0
    third.start().join(gpu)
    wait_for(lambda: laptop.sees(third) and third.sees(laptop), "addresses to spread by gossip")
    for node in (laptop, gpu, third):
        node.kill()
    gpu.host.set_address(lan_cluster.lan.new_address())
    gpu.host.drop(MULTICAST, "ct state new")  # so only the remembered name can bring them together
    hosts.write_text(f"{gpu.host.address} gpu.lan\n")
    gpu.start()
    assert solves_on_gpu(laptop.start())


def test_l2_of_several_addresses_the_one_with_the_right_key_is_kept(lan_cluster, laptop, gpu):
    for node in (laptop, gpu):  # every Docker host has this address, so it leads the laptop to itself
        node.host.run("ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up")
        node.host.run("ip link add tun0 type bridge; ip link set tun0 up")
    gpu.host.run("ip addr add 10.8.0.1/24 dev tun0")
    laptop.host.run("ip addr add 10.8.0.2/24 dev tun0")
    gpu.start()
    laptop.start().join(gpu, by_address=False)
    assert len(gpu.call("status")["addresses"]) == 3
    laptop.kill()
    (laptop.home / "addresses.json").unlink()
    laptop.start()
    wait_for(lambda: laptop.sees(gpu), "the gpu box")
    assert laptop.peers()["gpu"]["address"] == f"{gpu.host.address}:4301" and solves_on_gpu(laptop)


def test_l3_discovery_keeps_trying_when_sends_fail_after_waking(lan_cluster, laptop, gpu):
    lan_cluster.form(gpu, laptop)
    laptop.signal(signal.SIGSTOP)
    laptop.host.drop(EVERYTHING, EVERYTHING)
    for node in (laptop, gpu):  # both move, so nothing remembered can help
        node.host.set_address(lan_cluster.lan.new_address())
    laptop.signal(signal.SIGCONT)
    wait_for(lambda: all("is offline" in node.log for node in (laptop, gpu)), "each to miss the other")
    returned = comes_online(gpu, "laptop", laptop.host.address)
    laptop.host.drop()
    assert returned() and solves_on_gpu(laptop)


def test_l4_a_new_address_is_announced(lan_cluster, laptop, gpu):
    lan_cluster.form(gpu, laptop)
    address = lan_cluster.lan.new_address()
    gpu.host.drop(outgoing="tcp dport 4301")  # so the news can travel only by mDNS
    gpu.host.set_address(address)
    wait_for(lambda: address in (laptop.home / "addresses.json").read_text(), "the new address")
    assert solves_on_gpu(laptop) and gpu.call("status")["addresses"] == [f"{address}:4301"]


def test_l5_another_meshs_node_at_a_peers_address_gets_no_prompt(lan_cluster, laptop, gpu):
    lan_cluster.form(gpu, laptop)
    usurper = lan_cluster.add("usurper", None, in_turn(RIGHT), host=gpu.host)
    laptop.signal(signal.SIGSTOP)  # it still believes in the address when the task comes
    gpu.kill()
    usurper.start().call("invite")
    laptop.signal(signal.SIGCONT)
    ran = laptop.cli("solve", "Write add(a, b)")
    assert ran.returncode == 3 and not usurper.model.generations
    assert "other mesh" in laptop.cli("node", "status").stdout


def test_l6_a_node_that_takes_no_connections_still_uses_the_mesh(lan_cluster, laptop, gpu):
    laptop.host.drop("ct state new")
    third = lan_cluster.add("third")
    lan_cluster.form(gpu, third)
    laptop.start().join(gpu)
    assert solves_on_gpu(laptop)
    wait_for(lambda: "outbound only" in gpu.peers()["laptop"]["problem"], "the gpu box to see why")
    gpu.call("revoke", text="third")
    assert wait_for(lambda: "third is no longer a member" in laptop.log, "the revocation to arrive")


def test_l7_doctor_names_the_local_network_permission(lan_cluster, gpu):
    own = lan_cluster.add("mac", in_turn(RIGHT), sandbox={"backend": "bubblewrap"})
    need_program("bwrap")
    own.prelude = "import platform, truststore; platform.system = lambda: 'Darwin'"
    lan_cluster.form(gpu, own)
    own.prelude = ""  # the terminal is not the daemon, and knows nothing of this
    own.host.run(f"ip route add unreachable {gpu.host.address}")
    own.host.drop(EVERYTHING)
    wait_for(lambda: "no route to host" in str(own.peers()["gpu"]["problem"]), "sends to fail")
    assert own.solve("Write add(a, b)", TEST)["verdict"] == "verified"
    assert "Local Network" in own.cli("doctor").stdout


@pytest.mark.parametrize("offset", ["+10m", "-9h"])
async def test_l8_a_wrong_clock_does_not_matter(lan_cluster, laptop, gpu, offset):
    need_program("faketime")
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    gpu.env |= {"LD_PRELOAD": library, "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    lan_cluster.form(gpu, laptop)
    assert gpu.log[:4] != laptop.log[:4] and solves_on_gpu(laptop)
    with laptop.host.entered():
        sealed, context = await signed_subtask(laptop, gpu), as_member(laptop, gpu)
        assert [await post(gpu, sealed, context) for _ in range(2)] == ["accepted", "replayed"]


@pytest.mark.parametrize("multicast", [True, False])
def test_l9_a_copied_home_is_reported_and_one_command_mends_it(lan_cluster, laptop, gpu, multicast):
    lan_cluster.form(gpu, laptop)
    twin = lan_cluster.add("twin")
    for name in ("identity.pem", "roster.json", "addresses.json", "daemon.json", "token"):
        shutil.copy(laptop.home / name, twin.home)
    if multicast:
        gpu.kill()  # the two have to notice each other
    else:
        twin.host.drop(MULTICAST, MULTICAST)  # a third node has to notice them
    twin.start()
    for node in (laptop, twin):
        wait_for(lambda node=node: "new-identity" in node.cli("node", "status").stdout, "the copy to be noticed")
    renewed = json.loads(twin.cli("node", "new-identity", "--json").stdout)["id"]
    twin.join(laptop)
    assert laptop.peers()["twin"]["id"] == renewed != laptop.call("status")["id"]
