"""`ask`, `test` and `triage`."""

import pytest

from tests.app.bundled import assert_golden, open_pull, status, worker


def test_ask_answers_and_can_only_read(app):
    app.model.script = worker("It is in `answer.txt`.")
    app.open_issue()

    app.say("/archon ask Where is the answer?")

    [request] = app.model.requests
    assert "Where is the answer?" in request.prompt and "It should be 42." in request.prompt
    assert sorted(request.tools) == ["Glob", "Grep", "Read"]
    assert "It is in `answer.txt`." in app.status_comment


@pytest.mark.parametrize(("answer", "conclusion"), [("42\n", "success"), ("41\n", "failure")])
def test_test_shows_a_check_and_calls_no_model(app, answer, conclusion):
    pull = open_pull(app, {"answer.txt": answer})

    app.say("/archon test", pull)

    assert app.checks(pull.head_sha) == [("archon / test", conclusion), ("tests", conclusion)]
    assert not app.model.requests


def test_test_annotates_a_failing_pytest(app):
    pull = open_pull(
        app, {"test_sum.py": "def test_sum():\n    assert 1 + 1 == 3\n"}, base={"x": ""}
    )

    app.say("/archon test", pull)

    [check] = [check for check in app.repo.check_runs if check.name == "tests"]
    assert [(each["path"], each["start_line"]) for each in check.annotations] == [
        ("test_sum.py", 2)
    ]


def test_without_tests_nothing_is_green(app):
    pull = open_pull(app, {"notes.txt": "x\n"}, base={"README.md": "Hello\n"})

    app.say("/archon test", pull)

    assert "not tested" in status(app, pull)
    assert {conclusion for _, conclusion in app.checks(pull.head_sha)} == {"cancelled"}


def test_triage_adds_only_labels_that_exist(app):
    chosen = ["BUG", "bug", "urgent", "archon:implement", "Archon:Test"]
    summary = "`answer.txt` holds 0, and `make test` expects 42."
    app.model.script = worker({"summary": summary, "labels": chosen})
    app.open_issue()
    app.repo.labels += ["bug", "question", "archon:implement", "Archon:Test"]

    app.say("/archon triage")

    assert app.issue.labels == ["bug"] and "urgent" not in app.repo.labels
    assert "- question" in app.prompts[0] and "archon:" not in app.prompts[0].lower()
    shown = app.status_comment
    assert_golden("triage.md", shown[shown.index(summary) : shown.index("<sub>")].strip())


def test_triage_works_in_a_repository_without_labels(app):
    app.model.script = worker({"summary": "A bug.", "labels": []})
    app.open_issue()

    app.say("/archon triage")

    assert "No label was added." in app.status_comment


def test_a_comment_action_answers_in_the_thread_that_asked(app):
    app.with_flow("""
        - {id: n, bash: 'echo >> ~/count; wc -l < ~/count'}
        - {id: say, depends_on: [n], github: {action: comment, body: Take $n.output}}
        - {id: gate, depends_on: [say], approval: {message: Fine, on_reject: {back_to: n}}}
    """)
    app.repo.commit({"x": "x\n"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")
    first = pull.review_comment("x", 1, "/archon flow")
    app.settle()

    app.say("/archon reject", pull)

    takes = [(c.in_reply_to, c.body[-6:]) for c in pull.review_comments if "\nTake" in c.body]
    assert takes == [(first.id, "Take 2")]


def test_triage_neither_offers_nor_adds_a_label_that_a_trigger_uses(app):
    app.model.script = worker({"summary": "A bug.", "labels": ["bug", "ready"]})
    app.open_issue({".archon/config.yaml": "on:\n  implement: {labels: [READY]}\n"})
    app.repo.labels += ["bug", "Ready"]

    app.say("/archon triage")

    assert app.issue.labels == ["bug"] and "- Ready" not in app.prompts[0]
