import pytest

from engine.language.references import Template, Variable
from tests.language.support import CONFIG, error, nodes_of, other, warning

PRESETS = """
assistants: {claude: {model: usual}}
tiers: {large: {provider: plain, model: big, effort: high}}
aliases: {"@fast": {provider: plain, model: quick}}
"""


@pytest.mark.parametrize(
    ("head", "keys", "provider", "model"),
    [
        ("", "", "claude", "usual"),
        ("model: own", "", "claude", "own"),
        ("model: own", "provider: claude", "claude", "own"),
        ("model: own", "provider: plain", "plain", None),
        ("", "model: small", "claude", "haiku"),
        ("", "model: medium, provider: plain", "plain", "sonnet"),
        ("", "model: large", "plain", "big"),
        ("", "model: large, provider: claude", "claude", "opus"),
        ("provider: claude", "model: large", "claude", "opus"),
        ("provider: claude", "model: '@fast'", "plain", "quick"),
        ("model: '@fast'", "provider: claude", "claude", "usual"),
    ],
)
def test_provider_and_model(head, keys, provider, model):
    agent = nodes_of(f"- {{id: a, prompt: p, {keys}}}", head, {CONFIG: PRESETS})["a"].work.agent
    assert (agent.provider, agent.model) == (provider, model)


def test_a_tier_only_fills_gaps():
    nodes = "- {id: a, prompt: p}\n- {id: b, prompt: p, effort: low}"
    a, b = nodes_of(nodes, "model: large", {CONFIG: PRESETS}).values()
    assert (a.work.agent.options, b.work.agent.options) == ({"effort": "high"}, {"effort": "low"})


def test_options_keep_their_yaml_names():
    node = """
        - id: a
          prompt: p
          idle_timeout: 5000
          allowed_tools: []
          systemPrompt: Mind $ARGUMENTS
          thinking: {type: enabled, budgetTokens: 2000}
          agents: {scout: {description: d, prompt: p, maxTurns: 2}}
    """
    agent = nodes_of(node, "modelReasoningEffort: high")["a"].work.agent
    scout = {"description": Template(("d",)), "prompt": Template(("p",)), "maxTurns": 2}
    assert agent.idle_timeout == 5
    assert agent.options == {
        "effort": "high",
        "allowed_tools": [],
        "systemPrompt": Template(("Mind ", Variable("ARGUMENTS"))),
        "thinking": {"type": "enabled", "budgetTokens": 2000},
        "agents": {"scout": scout},
    }


def test_a_loops_model_and_limits_reach_its_body():
    nodes = nodes_of(
        """
        - id: loop
          model: small
          denied_tools: [Bash]
          loop: {prompt: p, until: X, max_iterations: 1}
        - id: group
          model: large
          allowed_tools: [Read, Grep]
          denied_tools: [Grep]
          loop_group:
            until: X
            max_iterations: 1
            nodes:
              - {id: a, prompt: p, allowed_tools: [Read, Write], denied_tools: [Edit]}
              - {id: i, include: block}
        """,
        files=other("block", "- {id: b, prompt: p}"),
    )
    bodies = {**nodes["loop"].work.body.nodes, **nodes["group"].work.body.nodes}
    assert {i: (n.work.agent.model, n.work.agent.options) for i, n in bodies.items()} == {
        "loop": ("haiku", {"denied_tools": ["Bash"]}),
        "a": ("opus", {"allowed_tools": ["Read"], "denied_tools": ["Edit", "Grep"]}),
        "i__b": (None, {"allowed_tools": ["Read", "Grep"], "denied_tools": ["Grep"]}),
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("provider: pi", "The providers are"),
        ("model: '@fsat'", "Did you mean `@fast`?"),
        ("provider: plain, allowed_tools: []", "cannot enforce `allowed_tools`"),
        ("provider: plain, denied_tools: [Bash]", "cannot enforce"),
        ("provider: plain, maxBudgetUsd: 1", "cannot enforce"),
        ("provider: plain, hooks: {Stop: [{response: {}}]}", "cannot enforce"),
        ("provider: plain, sandbox: {filesystem: {denyWrite: [src]}}", "cannot enforce"),
        ("hooks: {TeammateIdle: [{response: {}}]}", "cannot run `TeammateIdle` hooks"),
        ("hooks: {PreToolUse: [{matcher: '(', response: {}}]}", "regular expression"),
        ("denied_tools: ['Bash(rm:*)']", "cannot be enforced"),
        ("provider: plain, context: {resume: first}", "cannot fork"),
        ("context: {resume: first}, depends_on: [first]", "cannot go on with `claude`"),
    ],
)
def test_errors(keys, words):
    nodes = f"- {{id: first, prompt: p, provider: plain}}\n- {{id: a, prompt: p, {keys}}}"
    assert words in str(error(nodes, files={CONFIG: PRESETS}))


@pytest.mark.parametrize("keys", ["betas: [x]", "sandbox: {enabled: true}", "pi: {}"])
def test_an_unsupported_option_is_dropped_with_a_warning(keys):
    node = f"- {{id: a, prompt: p, provider: plain, {keys}}}"
    assert "ignores" in warning(node).message
    assert nodes_of(node)["a"].work.agent.options == {}


def test_an_unknown_tool_warns():
    node = "- {id: a, prompt: p, allowed_tools: [Raed, bash, Web*, mcp__x__y]}"
    assert warning(node).fix == "Did you mean `Read`?"


def test_an_unknown_default_provider_points_at_the_config():
    problem = error("- {id: a, prompt: p}", files={CONFIG: "env: {}\nassistant: codex"})
    assert (problem.path, problem.line) == (CONFIG, 2)
