"""A private LAN: one network namespace for a bridge, and one for each host. It vanishes with this process."""

import ctypes
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_CLONE_NEWNET = 0x40000000


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.02)
    return value


@cache
def lan_problem() -> str | None:
    if absent := [tool for tool in ("unshare", "nsenter", "ip", "nft") if not shutil.which(tool)]:
        return f"a private LAN needs {', '.join(absent)}"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "a private LAN needs the right to make network namespaces (root)"
    return None


def enter_namespace(path: str) -> None:
    """Moves this thread to a network namespace."""
    with open(path) as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Host:
    def __init__(self) -> None:
        self.address = "127.0.0.1"
        script = "ip link set lo up && echo && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout and self._holder.stdout.readline()
        self.pid = self._holder.pid
        self.namespace = f"/proc/{self.pid}/ns/net"
        self.plain_prefix = ["nsenter", f"--net={self.namespace}"]
        self.prefix = list(self.plain_prefix)  # a test may add a wrapper

    def run(self, script: str) -> None:
        subprocess.run([*self.prefix, "sh", "-ec", script], check=True)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets that this thread opens meanwhile belong to the host."""
        with open("/proc/thread-self/ns/net") as ours:
            enter_namespace(self.namespace)
            try:
                yield
            finally:
                enter_namespace(f"/proc/self/fd/{ours.fileno()}")

    def set_address(self, address: str) -> None:
        self.run(f"ip addr flush dev eth0; ip addr add {address}/24 dev eth0")
        self.address = address

    def drop(self, incoming: str = "", outgoing: str = "") -> None:
        """Replace the firewall. Each argument is an nftables match for packets to drop; with none, it is open."""
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {link} eth0 {match} drop; }}; "
            for hook, link, match in (("input", "iifname", incoming), ("output", "oifname", outgoing))
            if match
        )
        self.run(f"nft 'flush ruleset; table inet rig {{ {chains}}}'")

    def close(self) -> None:
        self._holder.communicate()


EVERYTHING = "counter"
MULTICAST = "ip daddr 224.0.0.0/4"


class Lan:
    def __init__(self) -> None:
        self._switch = Host()
        self._switch.run("ip link add br0 type bridge mcast_snooping 0; ip link set br0 up")
        self._hosts: list[Host] = []
        self._addresses = 0

    def new_address(self) -> str:
        self._addresses += 1
        return f"10.77.0.{self._addresses}"

    def add_host(self) -> Host:
        host, port = Host(), f"port{len(self._hosts)}"
        self._hosts.append(host)
        self._switch.run(
            f"ip link add {port} type veth peer name eth0 netns {host.pid}; ip link set {port} master br0 up"
        )
        host.run("ip link set eth0 up")
        host.set_address(self.new_address())
        return host

    def close(self) -> None:
        for host in [*self._hosts, self._switch]:
            host.close()
