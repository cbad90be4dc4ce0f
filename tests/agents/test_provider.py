import subprocess
import sys
from typing import get_args

import pytest

from engine.agents.contract import AgentError, Usage
from engine.agents.registry import CAPABILITIES, Providers
from github_app.testing.model import cut_off, fail, say

pytestmark = pytest.mark.anyio

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def test_getting_a_provider_loads_no_heavy_library():
    code = (
        "import sys; from engine.agents.registry import Providers; Providers({}).get('claude');"
        "print(*{'anthropic', 'pydantic', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_a_provider_is_made_once_and_an_unknown_one_is_named():
    providers = Providers({})
    assert providers.get("claude") is providers.get("claude")
    with pytest.raises(AgentError, match=r"no provider 'clod'.*claude"):
        providers.get("clod")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_API_KEY", ""),
        ("ANTHROPIC_API_KEY", "a\nb"),
        ("ANTHROPIC_BASE_URL", "nonsense"),
        ("HTTPS_PROXY", "http://127.0.0.1:port"),
    ],
)
async def test_a_bad_setting_is_named_by_prepare(connect, model, monkeypatch, name, value):
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.api_key)
    with pytest.raises(AgentError, match=name) as raised:
        await connect(**{name: value}).prepare()
    assert raised.value.kind == "fatal"


async def test_the_environment_has_no_say_in_a_request(agent, model, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"):
        monkeypatch.setenv(name, "planted")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: planted\nX-Other: planted")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/planted")
    monkeypatch.setenv("http_proxy", model.url)
    monkeypatch.setenv("no_proxy", "")
    assert (await agent.run(script=[say("Hello.")])).last == "Hello."
    assert "planted" not in str(agent.sent.headers)


async def test_a_proxy_in_the_settings_is_used(agent, model, connect):
    agent.provider = connect(HTTPS_PROXY=model.url)
    # Only a proxy is sent the whole address, and the scripted model is none.
    with pytest.raises(AgentError, match=f"There is no {model.url}/v1/messages"):
        await agent.run()


async def test_no_tool_can_see_the_key(agent):
    result = await agent.use("Bash", command="env")
    assert "PATH=" in result.text
    assert agent.model.api_key not in result.text


@pytest.mark.parametrize(
    ("name", "family"),
    [(None, "sonnet"), ("haiku", "haiku"), ("Opus[1M]", "opus"), ("claude-opus-4-6[1m]", "opus")],
)
async def test_model_names_become_ids_that_the_sdk_and_the_price_table_know(agent, name, family):
    from anthropic.types import Model

    await agent.run(script=[say("Hello.")], model=name)
    assert agent.sent.body["model"] in get_args(get_args(Model)[0])
    assert family in agent.sent.body["model"]
    assert not agent.seen(Usage)[0].estimated


async def test_cost_follows_the_price_list_and_is_high_without_one(agent):
    reply = say("Hello.").costing(
        input_tokens=1000,
        output_tokens=1000,
        cache_read_input_tokens=10_000,
        cache_creation_input_tokens=2000,
    )
    await agent.run(script=[reply], model="claude-haiku-4-5")
    (known,) = agent.seen(Usage)
    assert known.usd == pytest.approx(0.001 + 0.005 + 0.001 + 0.0025)
    await agent.run(script=[reply], model="home-made")
    (unknown,) = agent.seen(Usage)
    assert unknown.estimated and unknown.usd > 10 * known.usd


@pytest.mark.parametrize(
    ("name", "options", "thinking", "effort", "warns"),
    [
        ("sonnet", {}, ADAPTIVE, None, False),
        ("sonnet", {"effort": "minimal", "thinking": "enabled"}, ADAPTIVE, "low", False),
        ("opus", {"thinking": "disabled", "effort": "max"}, ADAPTIVE, "max", True),
        ("opus", {"thinking": {"type": "enabled", "budgetTokens": 5000}}, ADAPTIVE, None, True),
        ("haiku", {"thinking": "disabled", "effort": "max"}, {"type": "disabled"}, "high", True),
        ("claude-sonnet-5-5", {"thinking": "disabled"}, {"type": "between_tools"}, None, False),
        ("claude-opus-4-6", {"effort": "xhigh"}, ADAPTIVE, "high", True),
        ("claude-haiku-4-5-20251001", {"effort": "low"}, None, None, True),
        (
            "claude-haiku-4-5",
            {"thinking": {"type": "enabled", "budgetTokens": 5}},
            {"type": "enabled", "budget_tokens": 1024},
            None,
            False,
        ),
        ("home-made", {}, None, None, False),
    ],
)
async def test_thinking_and_effort_fit_the_model(agent, name, options, thinking, effort, warns):
    await agent.run(script=[say("Hello.")], model=name, options=options)
    assert agent.sent.body.get("thinking") == thinking
    assert agent.sent.body.get("output_config", {}).get("effort") == effort
    assert bool(agent.notices) == warns


async def test_betas_are_sent_and_the_engines_options_are_tolerated(agent):
    await agent.run(script=[say("Hello.")], options={"betas": ["a", "b"], "maxBudgetUsd": 1})
    assert agent.sent.headers["anthropic-beta"] == "a,b"


async def test_a_bad_option_is_named(agent):
    with pytest.raises(AgentError, match="effort"):
        await agent.run(options={"effort": "huge"})


async def test_the_capabilities_name_the_tools_that_exist(agent):
    tools = CAPABILITIES["claude"].tools
    await agent.run(
        script=[say("Hello.")],
        options={"allowed_tools": sorted(tools), "skills": ["s"]},
        files={".claude/skills/s/SKILL.md": "Do so."},
    )
    assert {*agent.sent.tools, "Agent"} == tools


async def test_the_repositorys_instructions_come_from_the_trusted_files(agent):
    await agent.put("AGENTS.md", b"Planted.")
    both = {"AGENTS.md": "\ufeffUse tabs.\r\nAlways.\r\n", "CLAUDE.md": "Use spaces."}
    agent.model.script = lambda _: say("Hello.")
    await agent.run(files=both)
    assert agent.sent.system.endswith("(AGENTS.md)\nUse tabs.\nAlways.")
    await agent.run(files={"CLAUDE.md": "Use spaces."}, options={"systemPrompt": "Be a poet."})
    assert agent.sent.system.startswith("Be a poet.")
    assert agent.sent.system.endswith("Use spaces.")
    await agent.run(files=both, options={"settingSources": ["user"]})
    assert "Use tabs" not in agent.sent.system
    assert "Planted" not in agent.sent.system


async def test_a_plain_schema_is_enforced_by_the_api(agent):
    result = await agent.run(script=[say('{"ok": true}')], output_schema=VERDICT)
    assert result.last == '{"ok": true}'
    assert agent.sent.body["output_config"]["format"] == {
        "type": "json_schema",
        "schema": {**VERDICT, "additionalProperties": False},
    }


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": "object"},
        {**VERDICT, "additionalProperties": {"type": "string"}},
        {**VERDICT, "required": ["other"]},
        {"type": "object", "properties": {"next": {"$ref": "#"}}},
        {"type": "object", "properties": {"any": True}},
        {"type": "object", "properties": {str(n): {"type": "string"} for n in range(25)}},
        {"type": "array"},
    ],
)
async def test_any_other_schema_is_an_instruction(agent, schema):
    await agent.run(script=[say("{}")], output_schema=schema)
    assert "output_config" not in agent.sent.body
    assert "JSON Schema" in agent.sent.system


@pytest.mark.parametrize("failure", [fail(400), cut_off("{", "schema_enforcement_failed")])
async def test_a_schema_that_the_api_cannot_enforce_becomes_an_instruction(agent, failure):
    result = await agent.run(script=[failure, say('{"ok": true}')], output_schema=VERDICT)
    assert result.last == '{"ok": true}'
    assert "output_config" not in agent.sent.body
