import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.language import limits
from engine.language.yaml_reader import read_yaml
from tests.language.support import (
    CONFIG,
    MAIN,
    catalog,
    error,
    load,
    other,
    refusal,
    warning,
    with_main,
    workflow,
)


def test_all_errors_come_at_once_with_line_text_and_fix():
    nodes = """
        - id: plan
          prompt: Plan.
          timeout: "5"
        - id: build
          depends-on: [plan]
          bash: |
            echo start
            echo $plna.output $plan.output
        - id: ship
          depends_on: [biuld]
          when: $build.output = 'ok'
          command: gone
    """
    problems = refusal(with_main(nodes))
    assert [(p.line, p.text.strip()) for p in problems] == [
        (6, 'timeout: "5"'),
        (8, "depends-on: [plan]"),
        (11, "echo $plna.output $plan.output"),
        (13, "depends_on: [biuld]"),
        (14, "when: $build.output = 'ok'"),
        (15, "command: gone"),
    ]
    assert all(problem.fix for problem in problems)
    assert str(problems[3]) == (
        f"{MAIN}:13: `ship` depends on an unknown node `biuld`\n"
        "    depends_on: [biuld]\n"
        "  Did you mean `build`?"
    )


LOOP = "prompt: p, max_iterations: 2"
GROUP = "max_iterations: 2, until: X, nodes"


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("bash: true", "`bash` should be text, not true"),
        ("bash: ' '", "nothing to do"),
        ("bash: x, prompt: y", "several kinds"),
        ("promt: x", "Did you mean `prompt`?"),
        ("prompt: x, denied_tool: [Bash]", "Did you mean `denied_tools`?"),
        ("prompt: x, Model: opus", "Did you mean `model`?"),
        ("bash: x, wehn: y", "Did you mean `when`?"),
        ("bash: x, depends_on: null", "has no value"),
        ("bash: x, depends_on: first", "should be a list"),
        ("bash: x, depends_on: [a]", "cycle: a → a"),
        ("bash: x, always_run: yes", "`true` or `false`"),
        ("bash: x, trigger_rule: all-done", "Did you mean `all_done`?"),
        ("bash: x, timeout: 0", "greater than 0"),
        ("bash: x, retry: {max_attempts: 6}", "`retry.max_attempts` should be less"),
        ("bash: x, retry: {}", "`retry.max_attempts` is missing"),
        ("bash: x, isolation: worktree", "not allowed"),
        ("bash: x, context: {resume: first}", "not allowed"),
        ("bash: x, reply: last", "not allowed"),
        ("bash: x, network: [https://a.example]", "host names"),
        ("bash: x, permissions: {isues: read}", "Did you mean `issues`?"),
        ("bash: x, max_rounds: 11", "less than or equal to 10"),
        ("bash: x, gates: [{bash: y, changed: true}]", "exactly one of `bash`"),
        ("bash: x, check: t, gates: [{bash: y, check: T}]", "already used"),
        ("bash: 'eval \"$first.output\"', depends_on: [first]", "as code"),
        ("prompt: x, check: true", "not allowed"),
        ("prompt: x, context: new", "`fresh`, `shared` or"),
        ("prompt: x, hooks: {PreToolUs: []}", "Did you mean `PreToolUse`?"),
        ("prompt: x, agents: {My_Agent: {description: d, prompt: p}}", "hyphens"),
        ("prompt: x, output_format: {type: strnig}", "not a valid schema"),
        ("prompt: x, output_format: {$ref: 'urn:other'}", "not a valid schema"),
        ("prompt: x, context: {resume: first}, depends_on: [first]", "no agent session"),
        ("script: print(1)", "needs a `runtime`"),
        ("command: c, with: {a-b: 1, a_b: 2}", "INPUTS_A_B"),
        ("command: c, with: {x: {key: 1}}", "`{from:"),
        ("cancel: x, gates: [{changed: true}]", "not allowed"),
        (f"loop: {{{LOOP}}}", "no way to end"),
        (f"loop: {{{LOOP}, until: ' '}}", "is blank"),
        (f"loop: {{{LOOP}, until: X, command: c}}", "either `prompt` or `command`"),
        (f"loop: {{{LOOP}, until: X, interactive: true}}", "needs a `gate_message`"),
        (f"loop: {{{LOOP}, until_field: done}}", "not a required boolean"),
        (f"loop: {{{LOOP}, until: X}}, retry: {{max_attempts: 1}}", "not allowed"),
        (f"loop_group: {{{GROUP}: []}}", "is empty"),
        (f"loop_group: {{{GROUP}: [{{id: first, bash: x}}]}}", "already taken"),
        (f"loop_group: {{{GROUP}: [{{id: b, bash: x, depends_on: [first]}}]}}", "group depend"),
        (f"loop_group: {{{GROUP}: [{{id: b, workflow: kid}}]}}", "not allowed in a loop group"),
        ("approval: {message: m, decisions: [{id: revise}]}", "lacks `approve`"),
        ("approval: {message: m, decisions: [{id: approve}, {id: approve}]}", "twice"),
        ("approval: {message: m, decisions: [{id: approve}], on_reject: {prompt: p}}", "combined"),
        ("approval: {message: m, on_reject: {max_attempts: 2}}", "either `back_to` or `prompt`"),
        ("approval: {message: m, on_reject: {back_to: first}}", "not upstream"),
        ("approval: {message: m, on_reject: {back_to: frist}}", "Did you mean `first`?"),
        ("include: kid, input: x", "not allowed"),
        ("include: kid, mutates_checkout: false", "not allowed"),
        ("workflow: kid, input: x, with: {y: 1}", "cannot be combined"),
        ("workflow: kid, fan_out: {items: '[]', join: first_success}", "`all_done` or"),
        ("workflow: kid, fan_out: {items: '[]', as: y}, with: {y: 1}", "both by `as`"),
        ("workflow: kid, network: none", "not allowed"),
        ("notify: {channel: post}", "`channel` should be"),
        ("notify: {channel: mail, bodi: x, body: y}, retry: {max_attempts: 1}", "not allowed"),
        ("notify: {channel: mail, urgnt: true}", "Did you mean `urgent`?"),
    ],
)
def test_node_errors(node, words):
    files = {".archon/commands/c.md": "Go.", **other("kid", "- {id: k, bash: x}")}
    problem = error(f"- {{id: first, bash: x}}\n- {{id: a, {node}}}", files=files)
    assert words in f"{problem.message} {problem.fix}"
    assert (problem.path, problem.line) == (MAIN, 5)


@pytest.mark.parametrize(
    ("head", "words"),
    [
        ("steps: [x]", "`steps` is not supported"),
        ("provider: codex", "The providers are: `claude`, `plain`."),
        ("returns: b", "names no node"),
        ("outcome_field: ok", "needs `returns`"),
        ("returns: a\noutcome_field: ok", "one object"),
        ("evidence_policy: true", "should be a map"),
        ("order: fast", "`layers` or `eager`"),
        ("budget: {usd: -1}", "greater than 0"),
        ("setup: echo $a.output", "before any node"),
        ("mutates-checkout: false", "Did you mean"),
        ("inputs: {a-b: {}, a_b: {}}", "INPUTS_A_B"),
    ],
)
def test_workflow_errors(head, words):
    assert words in str(error("- {id: a, bash: x}", head))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: main\nnodes: [{id: a, bash: x}]", "needs a `description`"),
        ("name: main\ndescription: d", "`nodes` is missing"),
        (workflow("- just text"), "a node should be a map"),
        (workflow("- {id: 1, bash: x}"), "`id` should be text"),
        (workflow("- {id: INPUTS, bash: x}"), "reserved"),
        (workflow("- {id: a, bash: x}\n- {id: ' a', bash: x}"), f"node at {MAIN}:4"),
    ],
)
def test_file_errors(text, words):
    (problem,) = refusal(catalog({MAIN: text}))
    assert words in problem.message


@pytest.mark.parametrize(
    ("extra", "head", "words"),
    [
        (", colour: green", "", "`colour` is ignored"),
        (", colour: {}", "", "`colour` is ignored"),
        (", idle_timeout: 5", "", "no effect on a node of kind `bash`"),
        ("", "notes: hello", "`notes` is ignored"),
        ("", "effort: extreme", "it is ignored"),
        ("", "inputs: {x: null}", "it is ignored"),
        ("", "inputs: {x: {required: true, default: 1}}", "it is ignored"),
    ],
)
def test_warnings(extra, head, words):
    problem = warning(f"- {{id: a, bash: x{extra}}}", head)
    assert words in problem.message
    assert problem.severity == "warning"


def test_a_dropped_value_leaves_the_default():
    assert load("- {id: a, bash: x}", "mutates_checkout: 'no'").mutates_checkout


def test_a_flood_of_errors_is_cut_short():
    problems = refusal(with_main("\n".join(f"- {{id: n{n}}}" for n in range(1000))))
    assert len(problems) == limits.PROBLEMS + 1
    assert "stopped after" in problems[-1].message


RICH = {
    MAIN: workflow(
        """
        - {id: a, prompt: $INPUTS.x, model: "@m", allowed_tools: [Read], thinking: {type: enabled},
           hooks: {PreToolUse: [{matcher: Read, response: {}}]},
           agents: {b: {description: d, prompt: p, tools: [Read]}},
           output_format: {type: object, properties: {ok: {type: boolean}}, required: [ok]}}
        - {id: b, depends_on: [a], command: c, with: {v: {from: $a.output.ok, if_skipped: 1}},
           context: {resume: a}, gates: [{bash: t, check: {name: t}, when: $a.ok == true}]}
        - {id: c, depends_on: [b], include: kid, with: {y: $b.output}, when: $a.ok == true}
        - {id: d, depends_on: [c], workflow: kid, fan_out: {items: $c.output, as: y}}
        - {id: e, depends_on: [d], approval: {message: m, on_reject: {back_to: b}}}
        - id: f
          depends_on: [e]
          loop_group:
            max_iterations: 2
            until_bash: test $g.output
            nodes: [{id: g, loop: {prompt: $LOOP_PREV.g.output, until: X, max_iterations: 1}}]
        - {id: h, notify: {channel: mail, to: [x]}, permissions: {issues: read}, network: [a.b]}
        """,
        "inputs: {x: {default: 1}}\nreturns: a\noutcome_field: ok\nbudget: {usd: 1}\nsetup: s",
    ),
    **other("kid", "- {id: k, bash: echo $INPUTS.y}", "inputs: {y: {required: true}}"),
    CONFIG: """
        aliases: {"@m": {provider: claude, model: m, effort: low}}
        assistants: {claude: {model: m, settingSources: [project]}}
        worktree: {copyFiles: [.env]}
        commands: {folder: p}
        env: {A: 1}
        setup: s
    """,
}


def _slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


@settings(max_examples=400)
@given(st.data())
def test_a_damaged_file_loads_or_is_explained(data):
    files = {path: read_yaml(path, text.encode()).data for path, text in RICH.items()}
    odd = [None, True, 0, -1.5, "", " ", "a", "g", "main", "$f.output", "(", [], ["a"], [[]], {}]
    for _ in range(data.draw(st.integers(1, 2))):
        slots = list(_slots(files))
        container, key = slots[data.draw(st.integers(0, len(slots) - 1))]
        if data.draw(st.booleans()):
            container[key] = json.loads(json.dumps(data.draw(st.sampled_from(odd))))
        else:
            del container[key]
    texts = {path: json.dumps(value) for path, value in files.items()}
    problems = catalog({**texts, ".archon/commands/c.md": "$INPUTS.v"}).validate()
    assert all(problem.line and problem.fix for problem in problems)


def test_the_undamaged_file_has_no_problem():
    assert catalog({**RICH, ".archon/commands/c.md": "$INPUTS.v"}).validate() == []
