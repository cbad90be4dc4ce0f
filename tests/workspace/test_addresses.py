"""Pure functions: no test here opens a connection or looks up a name."""

import pytest

from engine.rights import Rights
from engine.workspace.addresses import Refused, check_network, destination, is_public, reachable

PRIVATE = """0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1
192.0.0.192
198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16 :: ::1 fe80::1 fec0::1 fd00:ec2::254
ff02::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe
64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("entry", "allowed", "blocked"),
    [
        ("Example.com", "EXAMPLE.com.:8443", "a.example.com"),
        ("*.example.com", "a.b.example.com", "example.com"),
        ("*.example.com", "a.example.com", "badexample.com"),
        ("example.com:443", "example.com", "example.com:22"),
        ("[2606:4700::1]:443", "[2606:4700:0::1]", "[2606:4700::1]:80"),
        ("8.8.8.0/24", "8.8.8.8", "8.8.8.8.example.com"),
    ],
)
def test_host_lists(entry, allowed, blocked):
    rights = Rights(network=(entry,))
    check_network(rights, *destination(allowed, 443))
    with pytest.raises(Refused, match="to `network`"):
        check_network(rights, *destination(blocked, 443))


@pytest.mark.parametrize(
    "authority", ["", "a b", "a..b", "a:0", "a:99999", "user@a", "a/b", "a`b", "a" * 300]
)
def test_bad_destinations(authority):
    with pytest.raises(Refused):
        destination(authority, 80)


def test_only_the_public_addresses_of_a_host_are_used():
    assert reachable("a.example", 443, ["10.0.0.1", "8.8.8.8"], []) == ["8.8.8.8"]


@pytest.mark.parametrize("entry", ["cache.corp", "*.corp:443", "10.0.0.1", "10.0.0.0/8:443"])
def test_the_operator_can_list_a_private_host(entry):
    assert reachable("cache.corp", 443, ["10.0.0.1"], [entry]) == ["10.0.0.1"]


@pytest.mark.parametrize(
    "entry", ["other.corp", "cache.corp:80", "10.1.0.0/16", "fd00::/8", "localhost"]
)
def test_other_entries_do_not_help(entry):
    with pytest.raises(Refused, match=r"adding cache\.corp:443 to ARCHON_PRIVATE_HOSTS"):
        reachable("cache.corp", 443, ["10.0.0.1"], [entry])
