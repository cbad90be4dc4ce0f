from github_app.testing.model import call, is_review, say, verdicts

TASKS = """Please:

- [x] Add what is done already
- [ ] Explain where the answer comes from
- [ ] Fix the answer
"""


def worker(request):
    if is_review(request):
        return verdicts(request)
    if "<question>" in request.prompt:
        return say("It comes from answer.txt.")
    return say("Fixed.") if request.turn else call("Bash", command="echo 42 > answer.txt")


def test_the_bundled_plan_is_posted_and_carried_out_once_approved(app):
    app.model.script = worker
    app.open_issue(body=TASKS)

    app.say("/archon plan")

    posted = app.replies()[-1]
    assert (app.statuses, app.model.requests) == (["paused"], [])
    assert "deterministic planner" in posted and "done already" not in posted
    assert (
        "Step 1: `investigate`, risk `low`" in posted and "Step 2: `change`, risk `write`" in posted
    )
    assert '"task": "Fix the answer"' in posted

    app.say("/archon approve")

    [pull] = app.repo.pulls
    assert app.statuses == ["completed"] and "It comes from answer.txt." in pull.body
    assert ("tests", "success") in app.checks(pull.head_sha)
    assert (
        "| `investigate` | low | maintainer | fresh | completed | unchecked |" in app.status_comment
    )
    assert "| `change` | write | maintainer | fresh | completed | passed |" in app.status_comment


def test_a_plan_does_not_run_against_an_issue_that_was_rewritten(app):
    app.model.script = worker
    app.open_issue(body=TASKS)
    app.say("/archon plan")
    app.issue.edit(body="- [ ] Explain the licence")

    app.say("/archon approve")
    assert (app.statuses, app.model.requests) == (["blocked"], [])
    app.say("/archon retry")

    assert app.statuses == ["paused"] and "Explain the licence" in app.replies()[-1]
    assert "Fix the answer" not in app.replies()[-1]


def test_evidence_is_checked_between_the_steps_too(app):
    def editing(request):
        app.issue.edit(body="Something else")
        return worker(request)

    app.model.script = editing
    app.open_issue(body=TASKS)
    app.say("/archon plan")

    app.say("/archon approve")

    assert (app.statuses, len(app.model.requests)) == (["blocked"], 1)
    assert "| `change` | write | maintainer | stale | waiting | pending |" in app.status_comment


def test_a_goal_is_planned_by_keywords_and_can_be_decided_step_by_step(app):
    app.model.script = worker
    app.open_issue()
    app.say("/archon plan find the cause, then fix it")

    app.say("/archon step")
    assert "Step 1" in app.replies()[-1] and "Step 2" not in app.replies()[-1]
    app.say("/archon approve")
    app.say("/archon skip")

    assert (app.statuses, app.repo.pulls, len(app.model.requests)) == (["completed"], [], 1)
