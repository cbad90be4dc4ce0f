"""Every request here is aimed at a loopback server that the test itself started."""

import pytest

from engine.rights import Rights
from engine.workspace.workspace import Isolation
from tests.workspace.conftest import attempt, sh

pytestmark = pytest.mark.anyio

PUBLIC = Rights(network="public")


@pytest.fixture
async def listed(make, server):
    return await make(isolation=Isolation(private_hosts=(f"localhost:{server.server_port}",)))


async def test_the_hosts_loopback_is_not_the_sandboxs(listed, server):
    assert (await attempt(listed, f"curl -s {server.url}", PUBLIC)).exit.code == 7
    assert server.seen == []


@pytest.mark.parametrize("mode", ["", "--proxytunnel"])
@pytest.mark.parametrize("host", ["host.internal", "127.0.0.1", "localhost"])
async def test_a_private_address_is_refused(workspace, server, host, mode):
    script = f"curl -sf {mode} --noproxy '' http://{host}:{server.server_port}/"
    done = await attempt(workspace, script, PUBLIC)
    (refusal,) = done.exit.refusals
    assert f"blocked {host}:{server.server_port}" in refusal
    assert "ARCHON_PRIVATE_HOSTS" in refusal
    assert (done.exit.code != 0, server.seen) == (True, [])


@pytest.mark.parametrize(
    ("network", "fix"),
    [("none", "`network: [host.internal]`"), (("other.invalid",), "host.internal to `network`")],
)
async def test_a_listed_host_still_needs_the_nodes_network(listed, server, network, fix):
    script = f"curl -s http://host.internal:{server.server_port}/"
    done = await attempt(listed, script, Rights(network=network))
    assert fix in done.output.decode()
    assert fix in done.exit.refusals[0]
    assert server.seen == []
    assert (await attempt(listed, "true", Rights(network=network))).exit.refusals == ()


@pytest.mark.parametrize("mode", ["", "--proxytunnel"])
@pytest.mark.parametrize("network", ["public", ("*.internal",)])
async def test_an_allowed_host_is_reached(listed, server, mode, network):
    host = f"host.internal:{server.server_port}"
    script = f"""head -c 5000000 /dev/urandom > /tmp/a
        curl -sf {mode} -H Expect: --data-binary @/tmp/a 'http://{host}/a?b' | cmp - /tmp/a"""
    await sh(listed, script, Rights(network=network))
    assert [(r.path, r.headers["host"]) for r in server.seen] == [("/a?b", host)]


async def test_more_connections_than_the_proxy_serves_at_once(listed, server):
    server.socket.listen(512)
    script = f"""curl -sfZ --no-progress-meter --parallel-max 200 --parallel-immediate \
        'http://host.internal:{server.server_port}/[1-300]'"""
    assert await sh(listed, script, PUBLIC) == "reached" * 300


@pytest.mark.parametrize("junk", [r"\x16\x03\x01\r\n\r\n", r"GET / HTTP/1.1\r\nHost: a\r\n\r\n"])
async def test_junk_does_not_stop_the_proxy(listed, server, junk):
    script = f"""exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}
        printf '{junk}' >&3; cat <&3 >/dev/null
        curl -s http://host.internal:{server.server_port}"""
    assert await sh(listed, script, PUBLIC) == "reached"
