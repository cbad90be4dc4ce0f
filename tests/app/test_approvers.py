"""Whose approval opens a gate."""

import pytest

from tests.app.conftest import PROJECT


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


def test_a_review_dismissed_before_it_is_read_does_not_count(app):
    pull = app.implement()
    app.github.hold_webhooks()
    pull.dismiss(pull.review("approved"))

    app.do(app.github.release_webhooks())

    assert app.statuses == ["paused"]


def test_a_comment_review_gets_one_hint(app):
    pull = app.implement()
    before = len(app.replies(pull))

    app.review("commented", "Looks good")
    app.review("commented", "Really")

    [hint] = app.replies(pull)[before:]
    assert "leaves the gate open" in hint and app.statuses == ["paused"]
