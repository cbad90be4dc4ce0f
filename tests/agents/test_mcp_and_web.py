import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from engine.agents.contract import AgentError, ToolResult
from engine.workspace.addresses import HOST_ALIAS
from github_app.testing.model import call, calls, say
from tests.agents import mcp_server

pytestmark = pytest.mark.anyio

PAGE = "<title>T</title><script>hidden()</script><p>Caf&eacute; <a href='/next'>more</a></p>"
STDIO = {"command": "flock", "args": ["lock", "python3", "server.py"]}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        if self.path == "/moved":
            self.respond(302, "", {"Location": "/page"})
        elif self.path == "/page":
            self.respond(200, PAGE, {"Content-Type": "text/html; charset=utf-8"})
        else:
            self.respond(404, "Gone.", {})

    def do_POST(self):
        self.server.seen.append(self.headers)
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in message:
            return self.respond(202, "", {})
        answer = json.dumps(mcp_server.answer(message))
        if message["method"] == "initialize":
            return self.respond(200, answer, {"Mcp-Session-Id": "s1"})
        events = f": hello\r\n\r\nevent: message\r\ndata: {answer}\r\n\r\n"
        return self.respond(200, events, {"Content-Type": "text/event-stream"})

    def respond(self, status, text, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.host = [], f"{HOST_ALIAS}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def online(agent, site, open_sandbox):
    agent.sandbox = await open_sandbox(site.host)
    return agent


def with_mcp(servers, **options):
    files = {".archon/mcp.json": servers if isinstance(servers, str) else json.dumps(servers)}
    return {"options": {"mcp": ".archon/mcp.json", **options}, "files": files}


async def test_web_fetch_follows_redirects_and_turns_html_into_text(online, site):
    page = await online.use("WebFetch", url=f"http://{site.host}/moved")
    assert page.text == "T\nCafé more (/next)"
    missing = await online.use("WebFetch", url=f"http://{site.host}/missing")
    assert (missing.text, missing.failed) == ("HTTP 404\nGone.", True)
    assert "Bad input" in (await online.use("WebFetch", url="file:///README.md")).text


async def test_nothing_reaches_a_host_that_the_node_may_not(agent, site):
    url = f"http://{site.host}/page"
    fetched = await agent.use("WebFetch", url=url)
    assert fetched.failed and "network" in fetched.text
    assert "[Sandbox: " in (await agent.use("Bash", command=f"curl -s {url}")).text
    with pytest.raises(AgentError, match=r"MCP server 'web'.*network"):
        await agent.run(**with_mcp({"web": {"url": url}}))
    assert site.seen == []


async def test_a_stdio_server_runs_in_the_sandbox_until_the_agent_ends(agent, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "leaked")
    await agent.put("server.py", Path(mcp_server.__file__).read_bytes())
    servers = {"mcpServers": {"kit": {**STDIO, "env": {"SUFFIX": "${GIVEN}$HOST_ONLY"}}}}
    uses = calls(
        call("mcp__kit__echo", words="é" * 20_000),
        call("mcp__kit__fail_hard"),
        call("mcp__kit__crash"),
    )
    await agent.run(
        script=[uses, say("Done.")],
        env={"GIVEN": "!"},
        **with_mcp(servers, allowed_tools=[], denied_tools=["mcp__kit__c*"]),
    )
    assert agent.sent.tools == ["mcp__kit__echo", "mcp__kit__fail_hard"]
    assert agent.sent.tool_results[:2] == ["é" * 20_000 + "!", "!"]
    assert [result.failed for result in agent.seen(ToolResult)] == [False, True, True]
    assert "$HOST_ONLY" in agent.notices
    assert await agent.sh("flock -w 10 lock echo free") == "free\n"


async def test_a_server_that_dies_is_reported_to_the_agent(agent):
    await agent.put("server.py", Path(mcp_server.__file__).read_bytes())
    uses = calls(call("mcp__kit__crash"), call("mcp__kit__echo"))
    await agent.run(script=[uses, say("Done.")], **with_mcp({"kit": STDIO}))
    assert agent.sent.tool_results == ["The server ended with exit code 1. Out of cheese."] * 2


async def test_an_http_server_gets_its_headers_and_session(online, site):
    server = {"type": "http", "url": f"http://{site.host}/mcp", "headers": {"X-Team": "$TEAM"}}
    script = [call("mcp__web__echo", words="Hi."), say("Done.")]
    await online.run(script=script, env={"TEAM": "red"}, **with_mcp({"web": server}))
    assert online.sent.tool_results == ["Hi."]
    assert (site.seen[-1]["X-Team"], site.seen[-1]["Mcp-Session-Id"]) == ("red", "s1")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"options": {"mcp": "lost.json"}}, "lost.json does not exist"),
        (with_mcp("{\n,"), "line 2"),
        (with_mcp({"kit": {}}), "either `command` or `url`"),
        (with_mcp({"kit": {"type": "sse", "url": "x"}}), "kit.type"),
        (with_mcp({"kit": {"command": "no-such-program"}}), "no-such-program"),
    ],
)
async def test_a_bad_mcp_file_fails_before_the_model_is_called(agent, fields, cause):
    with pytest.raises(AgentError, match=cause):
        await agent.run(**fields)
    assert not agent.model.requests
