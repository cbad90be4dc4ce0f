import pytest

from github_app.testing.model import call, say
from tests.support import git

BUILD = """
    - id: build
      prompt: Write 42 to answer.txt
      max_rounds: 2
      gates:
        - changed: true
        - bash: grep -x 42 answer.txt || { echo "not 42" >&2; exit 3; }
          check: tests
"""


def writes(content):
    return [call("Bash", command=f"echo {content} > answer.txt"), say("Done")]


def files_on(checkout, run):
    return set(git(checkout.root, "ls-tree", "--name-only", run["branch"]).split())


def test_a_failed_gate_sends_its_log_back_to_the_same_session(checkout, model):
    model.script = writes(41) + writes(42)
    checkout.flow(BUILD)

    run = checkout.json("run", "flow")

    assert (run.status, run.node("build")["round"]) == ("completed", 2)
    rework = model.requests[2]
    assert "rejected" in rework.prompt and "code 3" in rework.prompt and "not 42" in rework.prompt
    assert "Write 42" in rework.text
    assert [check["verdict"] for check in run["checks"]] == ["failed", "passed"]


def test_an_agent_that_only_says_done_is_seized_and_retry_passes_guidance_on(checkout, model):
    model.script = [say("Done"), say("Really done"), *writes(42)]
    checkout.flow(BUILD)
    run = checkout.json("run", "flow")
    assert (run.status, list(run["ways_out"])) == ("seized", ["retry", "accept", "cancel"])
    assert "no file changed" in run["wait"]["message"]

    assert checkout.json("retry", run.id, "Use the shell").status == "completed"
    assert "Use the shell" in model.requests[2].prompt


def test_accept_shows_as_an_override_and_the_check_stays_failed(checkout, model):
    model.script = writes(1) + writes(2)
    checkout.flow(BUILD)

    run = checkout.json("accept", checkout.json("run", "flow").id)

    assert (run.status, run.statuses) == ("completed", {"build": "overridden"})
    assert {check["verdict"] for check in run["checks"]} == {"failed"}


def test_files_made_by_setup_gates_and_checks_are_never_committed(checkout):
    checkout.add({".archon/config.yaml": "setup: echo s > by-setup; echo junk >> README.md\n"})
    checkout.flow("""
        - id: make
          bash: cp by-setup by-node
          gates: [{bash: touch by-gate; echo junk >> by-node}]
        - {id: smoke, depends_on: [make], check: true, bash: echo c > by-check}
        - {id: read, depends_on: [smoke], bash: cat by-check by-node}
    """)

    run = checkout.json("run", "flow")

    assert run["result"] == "c\ns"
    assert git(checkout.root, "diff", "--name-only", "main", run["branch"]) == "by-node"


def test_clearing_up_after_a_gate_spares_a_neighbours_work(checkout):
    checkout.flow("""
        - {id: quick, bash: touch quick, gates: [{bash: sleep 0.4}]}
        - {id: slow, bash: sleep 0.2; touch slow}
    """)

    assert {"quick", "slow"} <= files_on(checkout, checkout.json("run", "flow"))


def test_a_broken_setup_blocks_the_run_before_any_agent(checkout, model):
    checkout.add({".archon/config.yaml": "setup: echo no such package >&2; exit 1\n"})
    checkout.flow(BUILD)

    run = checkout.json("run", "flow")

    assert (run["wait"]["code"], model.requests) == ("unavailable", [])
    assert "no such package" in run["wait"]["message"]


FILES = {
    "ok.md": "# Title\r\n\r\n## Usage\r\n\r\n| a | b |\r\n|---|---|\r\n| 1 | 2 |\r\n| 3 | 4 |\r\n",
    "three.csv": "\ufeffa;b\n1;2\n\n3;4\n5;6\n",
}


@pytest.mark.parametrize(
    ("gates", "complaint"),
    [
        ("{exists: ok.md}, {sections: [Usage]}, {min_lines: 5}, {table_rows_min: 2}", None),
        ("{exists: .archon}, {exists: $ARTIFACTS_DIR/made}", None),
        ("{count_match: {ref: ok.md, tolerance: 1}, file: three.csv}", None),
        ("{sections: [Out]}, {min_lines: 1}", None),
        ("{exists: absent.md}", "`absent.md` must exist"),
        ("{sections: [Title, usage], file: ok.md}", "It lacks: `usage`"),
        ("{min_lines: 2}", "output must have at least 2 lines. It has 1"),
        ("{min_lines: 1, file: absent.md}", "cannot be read"),
        ("{table_rows_min: 4, file: three.csv}", "It has 3"),
        ("{exists: three.csv}, {count_match: {ref: ok.md}}", "It has 3, against 2"),
        ("{changed: false}, {exists: absent.md, when: \"$INPUTS.x == 'y'\"}", None),
    ],
)
def test_file_gates(checkout, gates, complaint):
    checkout.add(FILES)
    work = "touch $ARTIFACTS_DIR/made; echo '# Out'"

    run = checkout.run(
        f'- {{id: a, bash: "{work}", max_rounds: 1, gates: [{gates}]}}', "--input", "x=n"
    )

    assert complaint in run["wait"]["message"] if complaint else run.status == "completed"


def test_the_maker_is_told_the_requirements_up_front(checkout, model):
    model.script = [say("Done")]

    checkout.run(
        """
        - id: a
          prompt: Write it
          max_rounds: 1
          gates: [{exists: $ARGUMENTS.md}, {sections: [Exact Heading]}, {bash: make lint}]
          review: {viewpoints: [{id: kind, severity: high, rule: It is kind.}]}
    """,
        "notes",
    )

    [request] = model.requests  # and a failed gate costs no review
    for part in ("`notes.md` must exist", "`Exact Heading`", "`make lint`", "It is kind."):
        assert part in request.prompt
