"""Faults reported in similar tools. tests/README.md leads from each report to its tests."""

import os
import re
import threading
from pathlib import Path

import pytest

from github_app.testing.app import wait_until
from github_app.testing.model import call, fail, say
from tests.app.conftest import PROJECT, agent
from tests.support import processes_with

TESTS = Path(__file__).parents[1]
RIGHT = "echo 42 > answer.txt"


def test_the_table_of_reports_names_tests_that_exist():
    rows = re.findall(r"^\| \[.*", (TESTS / "README.md").read_text(), re.MULTILINE)

    assert rows
    for row in rows:
        named = re.findall(r"`([\w/]+\.py)::(\w+)`", row)
        assert named, row
        for path, name in named:
            assert f"def {name}(" in (TESTS / path).read_text(), row


def test_an_issues_title_is_never_shell_source(app):
    title = "It's \"broken\" `touch marker`\n$(touch marker)'; touch marker; '"
    app.with_flow("""
        - id: a
          bash: |
            echo $CONTEXT > bare
            echo "$CONTEXT" > double
            echo '$CONTEXT' > single
            cat > here <<END
            $CONTEXT
            END
    """)
    app.issue.edit(title=title)

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert set(app.repo.paths(pull.head_sha)) - set(app.repo.paths("main")) == {
        "bare",
        "double",
        "single",
        "here",
    }
    for name in ("double", "here"):
        assert title in app.repo.file(pull.head_sha, name).decode()


def test_a_failed_branch_fails_the_run_though_the_other_finishes_last(app):
    nodes = """
        - {id: broken, bash: exit 7}
        - {id: first, bash: sleep 0.2}
        - {id: last, depends_on: [first], bash: echo fine, check: true}
    """
    app.with_flow(nodes, order="eager")
    app.repo.commit({"new": "x"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")

    app.say("/archon flow", pull)

    assert app.statuses == ["failed"]
    assert app.checks(pull.head_sha) == [("archon / flow", "failure"), ("last", "success")]


def test_after_a_kill_mid_node_the_advice_works_and_the_issue_takes_a_new_run(world, serve):
    nap, server = f"701.{os.getpid()}", serve()
    issue = world.with_flow("- {id: a, bash: 'touch new; sleep $ARGUMENTS'}")
    issue.comment(f"/archon flow {nap}")
    wait_until(lambda: f"sleep {nap} " in processes_with(nap))
    server.kill()
    server.wait()
    serve()
    world.settle()
    assert (world.statuses, processes_with(nap)) == (["blocked"], [])

    world.say("/archon flow 0")
    world.say(re.search(r"`(/archon cancel[^`]*)`", world.replies()[-1])[1])
    world.say("/archon flow 0")

    assert (world.statuses, len(world.repo.pulls)) == (["cancelled", "completed"], 1)


def test_a_cancelled_nodes_child_stops_appending(app):
    tag = f"appender-{os.getpid()}"
    child = f"trap '' TERM HUP; while :; do echo {tag} >> $STATE_DIR/log; sleep 0.01; done"
    issue = app.with_flow(f'- id: a\n  bash: |\n    setsid bash -c "{child}" &\n    wait')
    issue.comment("/archon flow")
    log = wait_until(lambda: next(app.data_dir.glob("projects/*/state/log"), None))

    app.say("/archon cancel")
    size = log.stat().st_size
    app.say("/archon status")

    assert (app.statuses, processes_with(tag), log.stat().st_size) == (["cancelled"], [], size)


def test_a_budget_holds_across_iterations_retries_and_a_restart(world, serve):
    server, killed = serve(), threading.Event()

    def script(request):
        number = len(world.model.requests)
        if number == 2:
            return fail(529)
        if number == 4:
            killed.wait()
        return say("Not yet.").costing(output_tokens=20_000)

    world.model.script = script
    loop = """
        - id: work
          model: claude-sonnet-4-5  # $0.30 a reply
          loop: {prompt: Go on, until: DONE, max_iterations: 50}
    """
    world.with_flow(loop, budget="{usd: 1}").comment("/archon flow")
    wait_until(lambda: len(world.model.requests) == 4)
    server.kill()
    server.wait()
    killed.set()
    serve()
    world.settle()

    assert (world.statuses, len(world.model.requests)) == (["seized"], 6)
    assert "of its $1.00" in world.replies()[-1]


def test_a_review_that_meets_a_502_and_then_a_restart_is_posted_once(world, serve):
    server = serve()
    world.model.script = [say("Two remarks.")]
    world.with_flow("""
        - {id: read, prompt: Review it}
        - {id: post, depends_on: [read], github: {action: review, body: $read.output}}
    """)
    world.repo.commit({"new": "x"}, branch="feature")
    pull = world.repo.open_pull("feature", "A feature")
    world.github.fail("POST", "/reviews$", times=2)
    pull.comment("/archon flow")
    wait_until(lambda: any(write.status == 502 for write in world.github.writes))
    server.kill()
    server.wait()
    assert pull.reviews == []

    serve()
    world.settle()

    [review] = pull.reviews
    assert "Two remarks." in review.body
    assert (world.statuses, len(world.model.requests)) == (["completed"], 1)


def test_the_authors_edit_of_the_instructions_is_neither_obeyed_nor_reverted(app):
    app.model.script = [call("Bash", command=RIGHT), say("Done.")]
    nodes = """
        - {id: work, prompt: Fix it}
        - {id: push, depends_on: [work], github: {action: push, message: Fix it}}
    """
    app.with_flow(nodes, files={**PROJECT, "CLAUDE.md": "Use tabs."})
    theirs = app.repo.commit({"CLAUDE.md": "Use spaces."}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")

    app.say("/archon flow", pull)

    told = app.model.requests[0].system + app.model.requests[0].text
    assert "Use tabs." in told and "Use spaces." not in told
    assert app.repo.git.text("diff", "--name-only", theirs, pull.head_sha) == "answer.txt"


@pytest.mark.parametrize(("ending", "message"), [("\r\n", ""), ("\r\n\r\nmore", "more")])
def test_a_command_followed_by_crlf_runs(app, ending, message):
    app.model.script = agent(RIGHT)
    app.open_issue()

    app.say(f"/archon implement{ending}")

    assert (app.statuses, len(app.repo.pulls)) == (["paused"], 1)
    assert message in app.prompts[0] and "\r" not in app.prompts[0]
