"""Whose approval opens a gate."""

import pytest

from tests.app.conftest import PROJECT
from tests.support import workflow


def gate(app, rule):
    pull = app.implement(files={**PROJECT, ".archon/config.yaml": f"approvers: {rule}\n"})
    for login in ("first", "second", "third"):
        app.repo.grant(login, "write")
    return pull


@pytest.mark.parametrize(
    "rule", ["['@FIRST']", "[octo/Core]", "{teams: core}", "{not_requester: true}"]
)
def test_only_the_named_can_approve(app, rule):
    app.github.teams = {"octo/core": ["first"]}
    pull = gate(app, rule)

    app.review("approved")
    assert app.statuses == ["paused"] and "did not count" in app.replies(pull)[-1]

    app.review("approved", user="first")
    assert app.statuses == ["completed"]


def test_any_writer_can_still_ask_for_changes(app):
    gate(app, "[first]")

    app.review("changes_requested", "Say ZEBRA", user="second")

    assert "Say ZEBRA" in app.prompts[-1]


def test_a_count_takes_different_people_whose_reviews_stand(app):
    pull = gate(app, "{count: 2}")
    review = app.do(pull.review("approved", user="first"))
    assert "1 of 2" in app.replies(pull)[-1]

    pull.dismiss(review)
    app.review("approved", user="second")
    app.say("/archon approve", pull, user="second")
    assert app.statuses == ["paused"]

    app.say("/archon approve", pull, user="third")
    assert app.statuses == ["completed"]
    assert b"second, third" in app.archon("workflow", "get", app.run_id, "--json").stdout


def test_a_push_voids_earlier_approvals_and_the_gate_asks_again_by_itself(app):
    pull = gate(app, "{count: 2}")
    app.review("approved", user="first")
    prompts = len(app.prompts)

    app.repo.commit({"elsewhere": "x"})
    head = app.do(pull.update_branch())
    assert head in app.replies(pull)[-1] and len(app.prompts) == prompts
    assert app.check(head, "tests").conclusion == "success"

    app.review("approved", user="second")
    assert app.statuses == ["paused"]


@pytest.mark.parametrize("verdict", ["approved", "changes_requested"])
def test_a_review_dismissed_before_it_is_read_does_not_count(app, verdict):
    pull = app.implement()
    app.github.hold_webhooks()
    pull.dismiss(pull.review(verdict, "Because"))

    app.do(app.github.release_webhooks())

    assert (app.statuses, len(app.prompts)) == (["paused"], 2)


def test_a_comment_review_gets_one_hint(app):
    pull = app.implement()
    before = len(app.replies(pull))

    app.review("commented", "Looks good")
    app.review("commented", "Really")

    [hint] = app.replies(pull)[before:]
    assert "leaves the gate open" in hint and app.statuses == ["paused"]


def test_accept_is_no_way_around_the_approvers(app):
    nodes = """
    - {id: a, bash: 'true'}
    - {id: g, depends_on: [a], approval: {message: Sure, on_reject: {back_to: a, max_attempts: 1}}}
    """
    app.with_flow(nodes, {".archon/config.yaml": "approvers: [first]"})

    for verb in ("flow", "reject", "accept"):
        app.say(f"/archon {verb}")

    assert app.statuses == ["seized"] and "did not count" in app.replies()[-1]


SIGN_OFF = """
- {id: t, bash: 'grep -x good state', check: smoke}
- {id: g, depends_on: [t], approval: {message: Sure}}
"""


def test_a_gate_on_a_persons_pull_request_tests_each_push(app):
    app.with_flow(SIGN_OFF)
    pull = app.open_pull({"state": "good\n"})
    app.say("/archon flow", pull)

    head = app.do(pull.push({"more": "x"}))
    assert app.checks(head) == [("archon / flow", "action_required"), ("smoke", "success")]

    head = app.do(pull.push({"state": "bad\n"}))
    assert (app.statuses, app.check(head, "smoke").conclusion) == (["failed"], "failure")


def test_a_forks_push_voids_the_gate_and_runs_nothing(app):
    app.with_flow(SIGN_OFF)
    pull = app.repo.fork_pull({"state": "good\n"})
    app.say("/archon flow", pull)
    head = app.do(pull.push({"state": "bad\n"}))

    app.say("/archon approve", pull)

    assert (app.statuses, app.checks(head)) == (["paused"], [])
    assert "has moved" in app.replies(pull)[-1]


def test_a_push_never_answers_a_plans_gate(app):
    kind = workflow("- {id: a, bash: 'true'}", "do", risk="destructive", inputs="{what: {}}")
    nodes = """
    - {id: a, bash: echo x > new}
    - {id: pr, depends_on: [a], github: {action: open_pr}}
    - {id: p, depends_on: [pr], plan: {goal: do it, steps: {do: do}}}
    """
    app.with_flow(nodes, {".archon/workflows/do.yaml": kind})
    app.say("/archon flow")
    [pull] = app.repo.pulls
    app.say("/archon approve", pull)
    asked = len(app.replies(pull))

    app.do(pull.push({"more": "x"}, user="maintainer"))

    assert (app.statuses, len(app.replies(pull))) == (["paused"], asked)
