"""Checks and formats addresses, which are HOST:PORT text."""

import ipaddress
import os
import re

import ifaddr

from edgecoder.core.errors import MissingError

_ADDRESS = re.compile(r"(?:[A-Za-z0-9_][\w.-]{0,252}|\[[0-9A-Fa-f:.]{2,45}\]):(\d{1,5})", re.A)


def is_address(text: str) -> bool:
    found = _ADDRESS.fullmatch(text)
    return found is not None and 0 < int(found[1]) < 65536


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_host_name(address: str) -> bool:
    try:
        ipaddress.ip_address(address.rpartition(":")[0].strip("[]"))
    except ValueError:
        return True
    return False


def own_hosts(bound: str) -> list[str]:
    """List the hosts at which a server that is bound to this one can be reached."""
    if bound not in ("0.0.0.0", "::", ""):
        return [bound]
    found = {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}
    return sorted(host for host in found if not host.startswith("127.")) or ["127.0.0.1"]


def cannot_listen(section: str, host: str, port: int, error: OSError) -> MissingError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return MissingError(
        f"Cannot listen on {address_of(host, port)}: {cause}. Set another host or port under [{section}]."
    )


def own_url(host: str, port: int) -> str:
    """Return the URL at which this machine reaches its own server that listens on `host`."""
    return f"http://{address_of({'0.0.0.0': '127.0.0.1', '::': '::1'}.get(host, host), port)}"
