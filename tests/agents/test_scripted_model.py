import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from github_app.testing.model import call, calls, say

HELLO = {"role": "user", "content": "Hello."}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "A", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "Seen."}
CACHED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
FORGED = {"type": "thinking", "thinking": "x", "signature": "forged"}


@pytest.fixture
def client(model):
    with anthropic.Anthropic(api_key=model.api_key, base_url=model.url, max_retries=0) as client:
        yield client


def ask(client, *messages, **more):
    return client.messages.create(model="m", max_tokens=100, messages=messages or [HELLO], **more)


def test_the_sdk_reads_the_same_reply_streamed_or_whole(model, client):
    reply = calls(call("A", "Some text. " * 9, tool="é" * 99), call("B")).after_thinking("Hm.")
    model.script = [reply, reply]
    with client.messages.stream(model="m", max_tokens=100, messages=[HELLO]) as stream:
        streamed = stream.get_final_message()
    for message in (streamed, ask(client)):
        thought, text, first, second = message.content
        assert (thought.thinking, text.text) == ("Hm.", "Some text. " * 9)
        assert (first.input, second.input) == ({"tool": "é" * 99}, {})
        assert message.stop_reason == "tool_use"
        assert message.usage.output_tokens > 50


def test_a_script_sees_the_conversation(model, client):
    model.script = [say("Ok.")]
    earlier = [{"role": "user", "content": "Old."}, {"role": "assistant", "content": "Yes."}]
    ask(client, *earlier, HELLO, USE, {"role": "user", "content": [RESULT]}, system="Be brief.")
    (request,) = model.requests
    assert (request.system, request.prompt, request.turn) == ("Be brief.", "Hello.", 1)
    assert request.tool_results == ["Seen."]
    assert request.text == "Old.\nYes.\nHello.\nA {}\nSeen."


@pytest.mark.parametrize(
    ("messages", "more", "cause"),
    [
        ([HELLO, USE, HELLO], {}, "tool_use ids"),
        ([{"role": "user", "content": [RESULT]}], {}, "tool_result ids"),
        ([HELLO, USE, {"role": "user", "content": [CACHED, RESULT]}], {}, "come first"),
        ([{"role": "user", "content": " "}], {}, "empty"),
        ([{"role": "user", "content": []}], {}, "empty"),
        ([HELLO, {"role": "assistant", "content": "So"}], {}, "end with a user"),
        ([HELLO, {"role": "assistant", "content": [FORGED]}, HELLO], {}, "signature"),
        ([HELLO], {"system": [CACHED] * 4, "cache_control": {"type": "ephemeral"}}, "at most 4"),
        ([HELLO], {"extra_body": {"temperature": 1}}, "temperature: unknown"),
    ],
)
def test_what_the_api_rejects_is_rejected(model, client, messages, more, cause):
    model.script = [say("Unused.")]
    with pytest.raises(anthropic.BadRequestError, match=cause):
        ask(client, *messages, **more)
    assert ask(client).content[0].text == "Unused."


def test_a_spent_or_broken_script_says_so(model, client):
    with pytest.raises(anthropic.BadRequestError, match=r"spent.*Hello"):
        ask(client)
    model.script = lambda request: 1 / 0
    with pytest.raises(anthropic.BadRequestError, match="ZeroDivisionError"):
        ask(client)


def test_only_an_unchanged_prefix_is_read_from_the_cache(model, client):
    model.script = lambda _: say("Ok.")
    first, again, changed = (
        ask(client, system=[{**CACHED, "text": text * 400}]).usage for text in "aab"
    )
    assert first.cache_read_input_tokens == changed.cache_read_input_tokens == 0
    assert again.cache_read_input_tokens == first.cache_creation_input_tokens > 100
    assert again.input_tokens > 0


def test_a_script_that_blocks_does_not_stall_other_requests(model, client):
    both = threading.Barrier(2, timeout=20)
    model.script = lambda _: say(f"Caller {both.wait()}")
    with ThreadPoolExecutor() as pool:
        texts = pool.map(lambda _: ask(client).content[0].text, range(2))
    assert sorted(texts) == ["Caller 0", "Caller 1"]
