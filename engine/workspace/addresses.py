"""Which hosts and addresses a sandbox may reach. Nothing here touches the network."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from engine.rights import Rights

# A sandbox's loopback is its own. This name stands for the server's.
HOST_ALIAS = "host.internal"

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Ranges that `is_global` passes in some Python versions, and Azure's public-looking host agent.
_SPECIAL = [
    ipaddress.ip_network(text)
    for text in (
        *("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32"),
        *("2001::/23", "2002::/16", "3fff::/20"),
    )
]
_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:./]+)\]|(?P<name>[^:\[\]]+))(?::(?P<port>\d{1,5}))?")
_HOST = re.compile(r"(?=.{1,253}$)([a-z0-9_:-]{1,63}\.)*[a-z0-9_:-]{1,63}")


class Refused(Exception):
    """The message is a sentence that says what to add, if anything would help."""


class Hosts(NamedTuple):
    """The operator's lists. With `allowed` None, a repository may ask for any public host."""

    private: Sequence[str]
    allowed: Sequence[str] | None


def split_port(text: str) -> tuple[str, int | None]:
    """`host`, `host:port`, `[v6]:port` or a bare IPv6 address or range."""
    text = text.strip().lower()
    if (match := _AUTHORITY.fullmatch(text)) is None:
        return text, None
    port = match["port"]
    return (match["v6"] or match["name"]).removesuffix("."), int(port) if port else None


def destination(authority: str, default_port: int) -> tuple[str, int]:
    host, port = split_port(authority)
    port = default_port if port is None else port
    if not _HOST.fullmatch(host) or not 0 < port < 65536:
        raise Refused("The sandbox's proxy got a request with no valid host and port.")
    return host, port


def check_network(rights: Rights, host: str, port: int) -> None:
    """Comes before any lookup, since a lookup carries data out too."""
    network = rights.network
    if network == "public" or (network != "none" and _lists(network, host, port)):
        return
    fix = f"`network: [{host}]` to the node" if network == "none" else f"{host} to `network`"
    raise Refused(f"The sandbox blocked {_shown(host, port)}. To allow it, add {fix}.")


def check_cap(allowed: Sequence[str] | None, host: str, port: int) -> None:
    if allowed is not None and not _lists(allowed, host, port):
        raise Refused(
            f"The sandbox blocked {_shown(host, port)}. The operator can allow it by adding it to "
            "ARCHON_ALLOWED_HOSTS."
        )


def reachable(
    host: str, port: int, addresses: Sequence[str], private_hosts: Sequence[str]
) -> list[str]:
    """Those of a host's addresses that may be used. Refuses if there are none."""
    names = [host, "localhost"] if host == HOST_ALIAS else [host]
    allowed = [
        address
        for address in addresses
        if is_public(address) or any(_lists(private_hosts, n, port) for n in (*names, address))
    ]
    if not allowed:
        raise Refused(
            f"The sandbox blocked {_shown(host, port)}, which is a private address. The operator "
            f"can allow it by adding {_shown(names[-1], port)} to ARCHON_PRIVATE_HOSTS."
        )
    return allowed


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not special


def _lists(entries: Iterable[str], host: str, port: int) -> bool:
    return any(
        listed_port in (None, port) and _matches(pattern, host)
        for pattern, listed_port in map(split_port, entries)
    )


def _matches(pattern: str, host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern
    try:
        return address in ipaddress.ip_network(pattern, strict=False)
    except ValueError:
        return False


def _shown(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
