import psutil

from tests.rig.node import LARGE
from tests.rig.scripted import in_turn


def test_chats_in_a_row_share_a_connection_which_a_revocation_ends(cluster):
    laptop, gpu = cluster.add("laptop"), cluster.add("gpu", None, in_turn("Hi"))
    laptop.patch = "from edgecoder.mesh.membership import peer; peer._WORK_KEEP_SECONDS = 600"
    cluster.form(gpu, laptop)

    def connections():
        listening = {c.laddr for c in psutil.Process(gpu.process.pid).net_connections() if c.status == "LISTEN"}
        return {c.laddr for c in psutil.Process(laptop.process.pid).net_connections() if c.raddr in listening}

    def after_a_chat():
        assert b"Hi" in laptop.chat(LARGE).read()
        return connections()

    for_heartbeats = connections()
    kept = after_a_chat() - for_heartbeats
    assert kept and after_a_chat() - for_heartbeats == kept
    gpu.call("revoke", text="laptop")
    assert laptop.chat(LARGE).status != 200
    assert len(gpu.model.generations) == 2
