import threading

import pytest

from engine.agents.contract import AgentError, Calling, Text, ToolResult, Turn, Usage
from github_app.testing.model import call, calls, fail, say

pytestmark = pytest.mark.anyio

WRITE = call("Write", file_path="made", content="x")
SKILL = {
    ".claude/skills/release/SKILL.md": (
        "\ufeff---\r\nname: release\r\ndescription: >\r\n  Cut a\r\n  release.\r\n---\r\nTag it."
    ),
    ".claude/skills/release/notes/steps.md": "First, test.",
    ".claude/skills/other/SKILL.md": "Unlisted.",
}


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({"allowed_tools": []}, []),
        ({"allowed_tools": ["grep", "Read", "WebSearch"]}, ["Read", "Grep"]),
        ({"allowed_tools": ["Read", "Write"], "denied_tools": ["WRITE"]}, ["Read"]),
        ({"allowed_tools": ["Read", "Bash(git:*)"]}, ["Read"]),
        ({"denied_tools": ["Write", "Edit", "Bash(rm:*)"]}, ["Read", "Glob", "Grep", "WebFetch"]),
    ],
)
async def test_a_tool_that_is_not_allowed_is_neither_offered_nor_run(agent, options, offered):
    script = [calls(WRITE, call("Bash", command="touch made")), say("Done.")]
    await agent.run(script=script, options=options)
    assert agent.model.requests[0].tools == offered
    assert all("not available" in text for text in agent.sent.tool_results)
    assert await agent.sh("test -e made || echo absent") == "absent\n"


def hook(event, matcher=None, **response):
    return {"hooks": {event: [{"matcher": matcher, "response": response, "timeout": 5}]}}


@pytest.mark.parametrize("matcher", ["Write|Edit", "write", "^Wr", "*", None])
@pytest.mark.parametrize(
    "response",
    [
        {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "No."}},
        {"decision": "block", "reason": "No."},
    ],
)
async def test_a_hook_denies_a_call(agent, matcher, response):
    await agent.run(script=[WRITE, say("Done.")], options=hook("PreToolUse", matcher, **response))
    assert agent.sent.tool_results == ["The workflow does not allow this call: No."]
    assert await agent.sh("test -e made || echo absent") == "absent\n"


@pytest.mark.parametrize(
    ("options", "noted"),
    [
        (hook("PreToolUse", "Write", hookSpecificOutput={"additionalContext": "Mind."}), [1, 0]),
        (hook("PostToolUse", systemMessage="Mind."), [1, 0]),
        (hook("PostToolUseFailure", systemMessage="Mind."), [0, 1]),
        (hook("PreToolUse", "Writ|Edit", systemMessage="Mind."), [0, 0]),
    ],
)
async def test_a_hook_adds_guidance_to_the_results_that_it_matches(agent, options, noted):
    await agent.run(
        script=[calls(WRITE, call("Read", file_path="no")), say("Ok.")], options=options
    )
    assert [text.count("Mind.") for text in agent.sent.tool_results] == noted


async def test_a_hook_changes_a_calls_input(agent):
    options = hook("PreToolUse", hookSpecificOutput={"updatedInput": {"file_path": "moved"}})
    await agent.run(script=[WRITE, say("Done.")], options=options)
    assert await agent.get("moved") == b"x"


async def test_a_hook_stops_the_agent_and_the_calls_that_follow(agent):
    options = hook("PostToolUse", "Write", **{"continue": False, "stopReason": "Enough."})
    with pytest.raises(AgentError, match="Enough"):
        await agent.run(script=[calls(WRITE, call("Bash", command="rm made"))], options=options)
    assert agent.chunks[-1].wrote
    assert await agent.get("made") == b"x"


async def test_a_hook_adds_to_the_prompt_or_blocks_it(agent):
    await agent.run(script=[say("Done.")], options=hook("UserPromptSubmit", systemMessage="Mind."))
    assert "Mind." in agent.sent.prompt
    with pytest.raises(AgentError, match="blocked the prompt"):
        await agent.run(options=hook("UserPromptSubmit", decision="block"))


async def test_listed_skills_are_loaded_on_demand(agent):
    uses = calls(
        call("Skill", skill="release"),
        call("Skill", skill="release", file="notes/steps.md"),
        call("Skill", skill="other"),
    )
    options = {"skills": ["release", "lost"], "allowed_tools": []}
    await agent.run(script=[uses, say("Done.")], options=options, files=SKILL)
    assert agent.sent.body["tools"][0]["description"].endswith("- release: Cut a release.")
    body, steps, other = agent.sent.tool_results
    assert "Tag it." in body and "notes/steps.md" in body
    assert steps == "First, test."
    assert "no skill 'other'" in other
    assert ".claude/skills/lost/SKILL.md" in agent.notices


def delegating(child, tasks=1):
    """A parent that starts `helper`, and then repeats what it reported."""

    def script(request):
        if request.system.startswith("You help."):
            return child(request)
        if request.turn:
            return say(" ".join(request.tool_results))
        return calls(*(call("Task", subagent_type="helper", prompt=f"{n}") for n in range(tasks)))

    return script


def helper(**fields):
    return {"agents": {"helper": {"description": "Helps.", "prompt": "You help.", **fields}}}


async def test_a_sub_agent_works_in_its_own_session_and_its_cost_is_yielded(agent):
    script = delegating(lambda request: say("Made.") if request.turn else WRITE)
    options = helper(model="haiku", skills=["release"])
    assert (await agent.run(script=script, options=options, files=SKILL)).text == "Made."
    child = agent.model.requests[1]
    assert child.text == "0" and "Tag it." in child.system
    families = [usage.model.split("-")[1] for usage in agent.seen(Usage)]
    assert families == ["sonnet", "haiku", "haiku", "sonnet"]
    assert len(agent.seen(Calling)) == 4
    assert [turn.wrote for turn in agent.seen(Turn)] == [False, False, True, False]
    assert agent.seen(Text) == [Text("Made.")]


async def test_a_sub_agent_has_no_more_tools_than_its_parent_and_obeys_its_hooks(agent):
    tries = calls(WRITE, call("Task", prompt="More."), call("Read", file_path="a"))
    options = {
        **helper(tools=["Write", "Read", "Grep", "Task"], disallowedTools=["Grep"]),
        **hook("PreToolUse", "Read", decision="block"),
        "allowed_tools": ["Read", "Glob", "Grep", "Agent"],
    }
    await agent.run(script=delegating(lambda r: say("No.") if r.turn else tries), options=options)
    assert agent.model.requests[1].tools == ["Read"]
    assert [result.failed for result in agent.seen(ToolResult)] == [True, True, True, False]
    assert not any(turn.wrote for turn in agent.seen(Turn))


async def test_sub_agents_run_together_without_losing_each_others_edits(agent):
    together = threading.Barrier(3, timeout=20)

    def child(request):
        together.wait()
        edit = call("Edit", file_path="f", old_string=request.prompt, new_string="x")
        return say(request.prompt) if request.turn else edit

    await agent.put("f", b"0 1 2")
    assert (await agent.run(script=delegating(child, 3), options=helper())).last == "0 1 2"
    assert await agent.get("f") == b"x x x"


async def test_the_engine_can_refuse_a_sub_agents_call(agent):
    script = delegating(lambda _: say("Never."), 3)
    await agent.run(script=script, options=helper(), until=lambda _: len(agent.seen(Calling)) == 2)
    await agent.sh("sleep 0.1")
    assert len(agent.model.requests) == 1


async def test_a_sub_agent_that_runs_out_of_turns_is_reported_to_its_parent(agent):
    result = await agent.run(script=delegating(lambda _: WRITE), options=helper(maxTurns=2))
    assert "did not finish in its 2 turns" in result.last


async def test_a_fatal_error_in_a_sub_agent_ends_the_parent(agent):
    with pytest.raises(AgentError, match="billing"):
        await agent.run(script=delegating(lambda _: fail(402), 2), options=helper())


async def test_agents_without_the_task_tool_are_pointed_out(agent):
    await agent.run(script=[say("Done.")], options={**helper(), "allowed_tools": ["Read"]})
    assert agent.sent.tools == ["Read"]
    assert "does not include Task" in agent.notices
