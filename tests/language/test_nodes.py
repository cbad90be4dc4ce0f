from engine.language.model import ChangedGate, Check, Constant, Extension, Fallback, Retry
from engine.language.references import Output, Template, Variable
from tests.language.support import load, nodes_of


def test_times_are_seconds_and_a_check_gets_longer():
    nodes = nodes_of("""
        - {id: plain, bash: x, retry: {max_attempts: 2}}
        - {id: quick, bash: x, timeout: 300, check: {name: Fast}}
        - {id: smoke, bash: x, check: true}
    """)
    assert [node.work.timeout for node in nodes.values()] == [120, 0.3, 1800]
    assert [node.check for node in nodes.values()] == [
        None,
        Check(name="Fast"),
        Check(name="smoke"),
    ]
    assert nodes["plain"].retry == Retry(extra_tries=2, delay=3)


def test_gates():
    node = nodes_of("""
        - {id: plan, bash: x}
        - id: build
          depends_on: [plan]
          prompt: p
          reply: last
          max_rounds: 5
          gates:
            - {changed: true, when: $plan.output == 'edit'}
            - {bash: make test, check: tests}
            - {bash: make lint, timeout: 60000}
    """)["build"]
    changed, tests, lint = node.gates
    assert [gate.name for gate in node.gates] == ["changed: true", "tests", "make lint"]
    assert (changed.test, str(changed.when)) == (
        ChangedGate(expected=True),
        "$plan.output == 'edit'",
    )
    assert (tests.check, tests.test.timeout, lint.test.timeout) == (Check(name="tests"), 1800, 60)
    assert (node.max_rounds, node.work.reply, node.reads) == (5, "last", ("plan",))


def test_bindings_and_scripts():
    nodes = """
        - {id: a, bash: x}
        - id: named
          depends_on: [a]
          script: report
          runtime: uv
          with: {n: 1, text: see $a.output, maybe: {from: $a.output.f, if_skipped: null}}
        - {id: inline, depends_on: [a], script: const d = $a.output, runtime: bun}
    """
    nodes = nodes_of(nodes, files={".archon/scripts/report.py": "print(1)"})
    assert nodes["named"].inputs == {
        "n": Constant(1),
        "text": Template(("see ", Output("a"))),
        "maybe": Fallback(Output("a", ("f",)), Constant(None)),
    }
    assert nodes["named"].work.program.references == ()
    assert nodes["inline"].work.program.references == (Output("a"),)


def test_context_is_appended_unless_named_and_sessions_persist_unless_fresh():
    nodes = "- {id: a, prompt: p}\n- {id: b, prompt: $ISSUE_CONTEXT, context: fresh}"
    works = [node.work for node in nodes_of(nodes, "persist_sessions: true").values()]
    assert [(w.append_context, w.persist) for w in works] == [(True, True), (False, False)]


def test_an_interactive_loop():
    workflow = load("""
        - id: a
          network: public
          output_format: {properties: {done: {type: boolean}}, required: [done]}
          loop:
            prompt: p
            max_iterations: 4
            until_field: done
            interactive: true
            gate_message: See $ARTIFACTS_DIR
    """)
    node = workflow.graph.nodes["a"]
    body = node.work.body.nodes["a"]
    assert workflow.interactive
    assert node.work.gate_message.references == (Variable("ARTIFACTS_DIR"),)
    assert (body.output_format, body.rights) == (node.output_format, node.rights)
    assert not body.work.append_context


def test_approvals():
    nodes = nodes_of(
        """
        - {id: a, bash: x}
        - {id: back, depends_on: [a], approval: {message: m, on_reject: {back_to: a}}}
        - {id: revise, approval: {message: m, on_reject: {prompt: p, max_attempts: 2}}}
        - {id: pick, approval: {message: m, decisions: [{id: approve, label: Go}, {id: redo}]}}
        """,
        "model: large",
    )
    assert nodes["back"].work.on_reject.back_to == "a"
    assert nodes["revise"].work.on_reject.reviser.agent.model == "opus"
    assert nodes["pick"].work.decisions == {"approve": "Go", "redo": "redo"}


def test_a_host_kind_gets_templates_except_for_choices():
    nodes = """
        - {id: a, bash: x}
        - {id: b, depends_on: [a], notify: {channel: $ARGUMENTS, to: [$a.output]}}
    """
    node = nodes_of(nodes)["b"]
    to = [Template((Output("a"),))]
    settings = {"channel": "$ARGUMENTS", "body": Template(()), "to": to, "urgent": False}
    assert (node.work, node.reads) == (Extension(kind="notify", settings=settings), ("a",))
