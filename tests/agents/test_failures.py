import socket

import pytest

from engine.agents.contract import AgentError, Calling, Result, ToolResult, Usage
from github_app.testing.model import Reply, call, cut_off, drop, empty, fail, refuse, say
from tests.agents.driver import BUSY

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("reply", "cause", "kind"),
    [
        (empty(), "empty reply", "other"),
        (say(" \n").after_thinking("Hm."), "empty reply", "other"),
        (refuse("I was about to"), "refused", "fatal"),
        (cut_off(), "cut off at the limit", "other"),
        (cut_off(reason="model_context_window_exceeded"), "context window", "other"),
        (cut_off(reason="a_new_reason"), "a_new_reason", "other"),
        (fail(400, "overloaded, rate limit 429"), "HTTP 400", "fatal"),
        (fail(401), "ANTHROPIC_API_KEY", "fatal"),
        (fail(402), "billing", "fatal"),
        (fail(404), "model's name", "fatal"),
        (fail(429, code="enforced_spend_limit_reached"), "spend limits", "fatal"),
        (fail(429, "401 invalid key", {"retry-after": "3600"}), "HTTP 429", "transient"),
        (fail(503, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), "503", "transient"),
    ],
)
async def test_a_bad_reply_fails_with_its_cause_and_is_asked_for_again(agent, reply, cause, kind):
    with pytest.raises(AgentError, match=cause) as raised:
        await agent.run(script=[reply, say("Better.")])
    assert raised.value.kind == kind
    assert len(agent.seen(Usage)) == (reply.status == 200)
    assert await agent.run(None) == Result("Better.", "Better.")
    assert agent.sent.text == "Do it."


async def test_the_calls_of_a_cut_off_reply_do_not_run(agent):
    reply = Reply(blocks=call("Bash", command="touch ran").blocks, stop_reason="max_tokens")
    with pytest.raises(AgentError, match="cut off"):
        await agent.run(script=[reply])
    assert not agent.seen(ToolResult)


async def test_a_reply_about_errors_is_just_a_reply(agent):
    text = "Your credit balance is too low: 401, overloaded."
    assert (await agent.run(script=[say(text)])).last == text


@pytest.mark.parametrize("cut", [drop("word " * 100), drop("word " * 100, status=529)])
async def test_a_cut_stream_is_paid_for_and_retried(agent, cut):
    assert await agent.run(script=[cut, say("Whole.")]) == Result("Whole.", "Whole.")
    lost, whole = agent.seen(Usage)
    assert lost.estimated and lost.output_tokens >= 100 and lost.usd > 0
    assert not whole.estimated
    assert len(agent.seen(Calling)) == 2


async def test_retries_are_bounded_and_each_is_announced(agent):
    with pytest.raises(AgentError, match="Overloaded") as raised:
        await agent.run(script=lambda _: BUSY)
    assert raised.value.kind == "transient"
    assert len(agent.model.requests) == len(agent.seen(Calling)) == 4


async def test_closing_the_stream_at_calling_sends_nothing(agent):
    await agent.run(script=[BUSY, say("No.")], until=lambda _: len(agent.seen(Calling)) == 2)
    assert len(agent.model.requests) == 1


@pytest.mark.parametrize("failures", [[BUSY] * 4, [fail(404)]])
async def test_the_fallback_model_takes_over_for_good(agent, failures):
    script = [*failures, call("Glob", pattern="*"), say("Done.")]
    await agent.run(script=script, model="opus", options={"fallbackModel": "haiku"})
    assert [usage.model for usage in agent.seen(Usage)] == ["claude-haiku-5-5"] * 2
    assert "fallback model" in agent.notices


async def test_a_wrong_key_is_fatal_and_is_not_shown(agent, connect):
    agent.provider = connect(ANTHROPIC_API_KEY="wrong-key")
    with pytest.raises(AgentError, match="ANTHROPIC_API_KEY") as raised:
        await agent.run(script=[say("Hello.")])
    assert raised.value.kind == "fatal"
    assert "wrong-key" not in str(raised.value)


async def test_an_unreachable_model_is_transient(agent, connect, monkeypatch):
    monkeypatch.setattr("engine.agents.asking._FIRST_DELAY", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent.provider = connect(ANTHROPIC_BASE_URL=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(AgentError, match="connection to the model") as raised:
            await agent.run()
    assert raised.value.kind == "transient"


async def test_an_image_that_the_api_rejects_does_not_spoil_the_session(agent):
    await agent.put("bad.png", b"\x89PNG\r\n\x1a\nbroken")
    await agent.run(script=[call("Read", file_path="bad.png"), fail(400, "Bad image"), say("Ok.")])
    await agent.run("More.", [say("Fine.")])
    assert "The image cannot be shown" in agent.sent.text
    assert "base64" not in str(agent.sent.body["messages"])
