"""The buttons of check runs, and Re-run."""

from tests.app.conftest import PROJECT


def press(app, check, verb, **options):
    [identifier] = [a["identifier"] for a in check.actions if a["identifier"].startswith(verb)]
    return app.do(app.repo.press(check, identifier, **options))


def test_approve_opens_the_gate_for_a_writer_only(app):
    pull = app.implement()
    check = app.check(pull.head_sha, "archon / implement")

    press(app, check, "approve", user="stranger")
    assert app.statuses == ["paused"]
    press(app, check, "approve")

    assert (app.statuses, pull.draft) == (["completed"], False)
    assert app.check(pull.head_sha, "archon / implement").conclusion == "success"


def test_a_second_press_does_not_answer_the_next_gate(app):
    app.with_flow("""
    - {id: one, approval: {message: One}}
    - {id: two, depends_on: [one], approval: {message: Two}}
    """)
    pull = app.open_pull({"new": "x"})
    app.say("/archon flow", pull)
    check = app.check(pull.head_sha, "archon / flow")
    app.github.hold_webhooks()
    press(app, check, "approve")
    press(app, check, "approve")

    app.do(app.github.release_webhooks())

    assert app.statuses == ["paused"]
    assert any("out of date" in reply for reply in app.replies(pull))
    press(app, app.check(pull.head_sha, "archon / flow"), "cancel")
    assert app.statuses == ["cancelled"]


def test_reject_passes_the_inline_comments_on(app):
    pull = app.implement("echo 42 > answer.txt", "echo why > note")
    app.do(pull.review_comment("answer.txt", 1, "Say ZEBRA why"))

    press(app, app.check(pull.head_sha, "archon / implement"), "reject")

    assert "Say ZEBRA why" in app.prompts[-1] and app.repo.file(pull.head_sha, "note")


FLAKY = """
- {id: count, bash: echo x >> "$STATE_DIR/count"}
- id: a
  depends_on: [count]
  check: smoke
  bash: cd "$STATE_DIR"; test -e seen || { touch seen; exit 1; }; wc -l < count
"""


def test_retry_resumes_and_rerun_starts_anew(app):
    app.with_flow(FLAKY, PROJECT, on="pull_request")
    head = app.open_pull({"new": "x"}).head_sha

    press(app, app.check(head, "archon / flow"), "retry")
    assert (app.statuses, app.check(head, "smoke").conclusion) == (["completed"], "success")
    assert "\n1\n" in app.check(head, "smoke").summary

    app.do(app.repo.rerun(app.check(head, "smoke")))
    assert app.statuses == ["completed"] * 2 and "\n2\n" in app.check(head, "smoke").summary

    app.do(app.repo.rerun_suite(head))
    assert app.statuses == ["completed"] * 3


def test_rerun_does_not_open_a_gate(app):
    pull = app.implement()

    app.do(app.repo.rerun(app.check(pull.head_sha, "archon / implement")))

    assert app.statuses == ["paused"] and "`/archon approve`" in app.replies(pull)[-1]
