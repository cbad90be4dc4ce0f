import json
from itertools import pairwise

import pytest

from engine.agents.contract import (
    AgentError,
    Calling,
    Result,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Turn,
    Usage,
)
from github_app.testing.model import Reply, call, calls, say

pytestmark = pytest.mark.anyio


def is_a(kind):
    return lambda chunk: isinstance(chunk, kind)


async def test_each_step_is_recorded_before_the_next_begins(agent):
    script = [
        call("Write", "Writing.", file_path="a.txt", content="one\n"),
        call("Read", file_path="a.txt"),
        say("Written."),
    ]
    assert await agent.run(script=script) == Result("Writing.\n\nWritten.", "Written.")
    step = [Calling, Usage, Turn, ToolCall, ToolResult, Turn]
    kinds = [type(chunk) for chunk in agent.chunks if not isinstance(chunk, Text | Thinking)]
    assert kinds == [Turn, *step, *step, Calling, Usage, Turn, Result]
    assert [turn.wrote for turn in agent.seen(Turn)] == [False, False, True, False, False, False]
    assert [c.summary for c in agent.seen(ToolCall)] == ["Write a.txt", "Read a.txt"]
    assert await agent.get("a.txt") == b"one\n"


async def test_text_thinking_and_long_tool_input_all_stream(agent):
    long = call("Write", file_path="a", content="x" * 5000)
    await agent.run(script=[long, say("word " * 50).after_thinking("Let me see.")])
    before_tool = agent.chunks[: agent.chunks.index(agent.seen(ToolCall)[0])]
    assert before_tool.count(Thinking("")) > 10
    assert len(agent.seen(Text)) > 1
    assert "".join(chunk.text for chunk in agent.seen(Text)) == "word " * 50
    assert "".join(chunk.text for chunk in agent.seen(Thinking)) == "Let me see."


async def test_every_request_extends_the_one_before_across_resumes_and_prompts(agent):
    work = [call("Bash", command=f"echo é{n}").after_thinking(f"Step {n}.") for n in range(30)]
    await agent.run("First \ud800.", [*work, say("One.")], until=lambda _: len(agent.history) == 21)
    await agent.run(None)
    usage = agent.seen(Usage)
    await agent.run("Second.", [say("Two.")])

    assert len(agent.model.requests) == 32
    for earlier, later in pairwise(request.body for request in agent.model.requests):
        assert json.dumps(later["messages"]).startswith(json.dumps(earlier["messages"])[:-1])
        assert json.dumps({**later, "messages": 0}) == json.dumps({**earlier, "messages": 0})
    read = sum(u.cache_read_tokens for u in usage)
    assert read > 9 * sum(u.cache_write_tokens + u.input_tokens for u in usage)


async def test_a_call_without_a_result_is_reported_and_never_rerun(agent):
    script = [call("Bash", command="echo ran >> log"), say("Checked.")]
    await agent.run(script=script, until=is_a(ToolResult))
    assert (await agent.run(None)).last == "Checked."
    assert "interrupted" in agent.sent.tool_results[0]
    assert agent.seen(Turn)[0].wrote
    assert await agent.get("log") == b"ran\n"


async def test_a_new_prompt_may_follow_calls_without_results(agent):
    await agent.run(script=[call("Bash", "Old.", command="true")], until=is_a(ToolCall))
    assert await agent.run("Instead, this.", [say("New.")]) == Result("New.", "New.")
    assert agent.sent.prompt == "Instead, this."
    assert "interrupted" in agent.sent.text


async def test_a_session_can_be_continued_from_every_turn(agent):
    steps = [call("Glob", "Looking.", pattern="*"), call("Bash", command="true"), say("Done.")]
    expected = await agent.run(script=lambda request: steps[request.turn])
    whole = agent.history
    for length in range(1, len(whole) + 1):
        agent.history = whole[:length]
        assert await agent.run(None) == expected
    assert agent.chunks == [expected]


async def test_the_first_stored_format_is_still_read(agent):
    agent.history = [
        b'{"kind":"prompt","text":"Old task."}',
        b'{"kind":"summary","text":"Notes."}',
        b'{"kind":"reply","parts":[{"kind":"thought","block":{"type":"thinking","thinking":"x",'
        b'"signature":"s"}},{"kind":"text","text":"Looking."},{"kind":"call","id":"c1",'
        b'"name":"Read","input":{"file_path":"a"},"malformed":false}],"setup":"0","tokens":9}',
        b'{"kind":"answers","answers":[{"id":"c1","text":"Seen.","failed":false,"notes":[]}]}',
    ]
    assert (await agent.run(None, [say("Done.")])).text == "Looking.\n\nDone."
    assert agent.sent.text == 'Notes.\nLooking.\nRead {"file_path": "a"}\nSeen.'


@pytest.mark.parametrize(
    ("prompt", "history", "cause"),
    [(" \n", [], "prompt is empty"), (None, [], "neither"), ("Go.", [b"{}"], "Turn 1")],
)
async def test_a_request_that_cannot_start_says_why(agent, prompt, history, cause):
    agent.history = history
    with pytest.raises(AgentError, match=cause):
        await agent.run(prompt)
    assert not agent.model.requests


@pytest.mark.parametrize(
    "change",
    [
        {"model": "opus"},
        {"options": {"allowed_tools": ["Read"]}},
        {"options": {"allowed_tools": []}},
        {"options": {"systemPrompt": "Be brief."}},
    ],
)
async def test_thinking_goes_back_only_to_the_setup_that_made_it(agent, change):
    def thoughts():
        blocks = (b for message in agent.sent.body["messages"] for b in message["content"])
        return [block["thinking"] for block in blocks if block["type"] == "thinking"]

    await agent.run(script=[call("Glob", pattern="*").after_thinking("a"), say("A.")])
    assert thoughts() == ["a"]
    await agent.run(script=[say("B.").after_thinking("b")], **change)
    assert thoughts() == []
    await agent.run(script=[say("C.").after_thinking("c")], **change)
    assert thoughts() == ["b"]
    await agent.run(script=[call("Glob", pattern="*").after_thinking("d"), say("D.")])
    assert thoughts() == ["d"]


async def test_reads_run_together_and_never_overtake_a_write(agent):
    read = call("Read", file_path="a")
    batch = calls(read, call("Glob", pattern="a"), call("Write", file_path="a", content="x"), read)
    await agent.run(script=[batch, say("Done.")])
    kinds = [type(chunk) for chunk in agent.chunks if isinstance(chunk, ToolCall | ToolResult)]
    assert kinds == [ToolCall, ToolCall, ToolResult, ToolResult] + [ToolCall, ToolResult] * 2
    assert "does not exist" in agent.sent.tool_results[0]
    assert agent.sent.tool_results[3] == "1\tx"


async def test_bad_tool_input_is_explained_to_the_model(agent):
    broken = Reply(blocks=({"type": "tool_use", "name": "Bash", "input": '{"command": "touch'},))
    await agent.run(script=[calls(broken, call("Read", path="a"), call("Fly")), say("Done.")])
    invalid, misnamed, unknown = agent.sent.tool_results
    assert "not a valid JSON object" in invalid
    assert "Read takes: file_path, offset, limit" in misnamed
    assert "Fly is not available" in unknown
    assert not any(turn.wrote for turn in agent.seen(Turn))


async def test_many_large_results_share_one_limit(agent):
    await agent.put("big", (b"x" * 99 + b"\n") * 1000)
    await agent.run(script=[calls(*[call("Read", file_path="big")] * 12), say("Done.")])
    assert len(agent.sent.tool_results) == 12
    assert len(agent.sent.text) < 200_000
    assert "too much at once" in agent.sent.tool_results[-1]


@pytest.mark.parametrize("cycle", [1, 2, 3])
async def test_an_agent_that_repeats_itself_is_warned_and_then_stopped(agent, cycle):
    with pytest.raises(AgentError, match="stuck"):
        await agent.run(script=lambda request: call("Read", file_path=str(request.turn % cycle)))
    assert len(agent.model.requests) == 8 * cycle
    warned = ["different approach" in request.text for request in agent.model.requests]
    assert warned.index(True) == 3 * cycle


async def test_the_same_call_with_new_results_is_not_repetition(agent):
    await agent.run(script=[*[call("Bash", command="echo >> n; wc -l n")] * 10, say("Done.")])
    assert "different approach" not in agent.sent.text


async def test_a_long_session_is_replaced_by_a_summary_that_survives_a_resume(agent):
    script = [
        call("Bash", "Starting.", command="echo early").after_thinking("Hm."),
        call("Bash", command="echo late").costing(input_tokens=170_000),
        say("My notes."),
        call("Glob", pattern="*").after_thinking("Again."),
        say("Done."),
    ]
    await agent.run("The task.", script, until=lambda _: "summary" in agent.notices)
    assert agent.sent.body["tool_choice"] == {"type": "none"}
    assert "late" in agent.sent.text
    assert len(agent.seen(Calling)) == len(agent.seen(Usage)) == 3

    assert await agent.run(None) == Result("Starting.\n\nDone.", "Done.")
    assert "My notes." in agent.sent.prompt
    assert agent.sent.prompt.endswith("The task.")
    assert "early" not in agent.sent.text


async def test_a_huge_prompt_alone_does_not_cause_summaries(agent):
    script = [call("Glob", pattern=name).costing(input_tokens=170_000) for name in "ab"]
    assert (await agent.run(script=[*script, say("Done.")])).last == "Done."
    assert agent.notices == ""
