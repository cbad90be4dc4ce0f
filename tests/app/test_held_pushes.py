import pytest

from tests.app.publishing import AGENT, CI, OPEN, PUSH, bash, changed, does, flow, persons_pull

RIGHT = "echo 42 > answer.txt"
ALWAYS = "hold_push: always"


def ask_for_a_stranger(app):
    app.issue = app.repo.open_issue("Wrong answer", "Make it 42.", user="stranger")
    app.say("/archon flow")


@pytest.mark.parametrize(
    ("files", "config", "stranger", "held"),
    [
        (CI, "", True, True),
        ({".github/workflows/a.yaml": "on: push"}, "", True, True),
        ({".github/workflows/README.md": "None yet."}, "", True, False),
        (CI, "", False, False),
        (CI, "hold_push: never", True, False),
        ({}, ALWAYS, False, True),
    ],
)
def test_when_a_push_waits(app, files, config, stranger, held):
    flow(app, bash(RIGHT), files=files, config=config)

    ask_for_a_stranger(app) if stranger else app.say("/archon flow")

    assert (app.statuses, app.repo.branches() == ["main"]) == (
        ["paused" if held else "completed"],
        held,
    )


def test_each_tree_needs_its_own_approval_and_a_reason_goes_to_the_agent(app):
    flow(app, AGENT, OPEN, files=CI)
    does(app, f"{RIGHT}; touch litter", "rm litter")
    ask_for_a_stranger(app)
    assert "-0\n+42" in app.replies()[-1] and "litter" in app.replies()[-1]

    app.say("/archon reject No litter, please.")
    assert "No litter, please." in app.prompts[-1] and "litter" not in app.replies()[-1]
    assert (app.statuses, app.repo.branches()) == (["paused"], ["main"])
    app.say("/archon approve")

    assert (app.statuses, changed(app, app.repo.pulls[0].head_sha)) == (
        ["completed"],
        ["answer.txt"],
    )


def test_a_persons_push_after_the_question_makes_it_ask_again(app):
    flow(app, bash(RIGHT), PUSH, config=ALWAYS)
    pull = persons_pull(app)
    app.say("/archon flow", pull)
    theirs = app.do(app.repo.commit({"later": "x"}, branch="feature"))
    assert (app.statuses, pull.head_sha) == (["paused"], theirs)
    assert sum(":wait-" in reply for reply in app.replies(pull)) == 2

    app.say("/archon approve", pull)

    assert changed(app, "feature") == ["answer.txt", "later", "theirs"]


def test_a_rejection_with_no_agent_to_hear_it_ends_the_run_and_keeps_the_work(app):
    flow(app, bash(RIGHT), config=ALWAYS)
    app.say("/archon flow")

    app.say("/archon reject No.")

    assert (app.statuses, app.repo.branches()) == (["cancelled"], ["main"])
    assert b"+42" in app.archon("workflow", "get", app.run_id, "--patch").stdout


def test_the_question_hides_nothing_without_saying_so(app):
    script = r"printf '\0' > a.bin; printf 'x\342\200\256y\r```\n' > b; seq 9999 > c; touch last"
    flow(app, bash(script), config=ALWAYS)

    app.say("/archon flow")

    for part in (r"+x\u202ey\r```", "lines are cut", "1 binary file", "--patch` prints", " last "):
        assert part in app.replies()[-1]


def test_a_nodes_own_push_cannot_get_past_the_hold(app):
    script = f"{RIGHT}; git commit -qam Mine; git push"
    flow(app, bash(script), files=CI, permissions="{contents: write}")

    ask_for_a_stranger(app)

    assert (app.statuses, app.repo.branches()) == (["failed"], ["main"])
    assert "needs a maintainer's approval" in app.replies()[-1]
