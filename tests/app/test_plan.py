from github_app.testing.model import call, is_review, say, verdicts
from tests.support import workflow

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


def plan_of(app, nodes, risk, body):
    kind = workflow(nodes, "do", risk=risk, inputs="{what: {required: true}}")
    flow = workflow("- {id: p, evidence: [issue], plan: {steps: {do: do}}}")
    files = {".archon/workflows/do.yaml": kind, ".archon/workflows/flow.yaml": flow}
    app.open_issue(files, body=body)
    app.say("/archon flow")


def answer(app, *verbs):
    for verb in verbs:
        app.say(f"/archon {verb}")


FILING = "- {id: a, github: {action: create_issue, title: $INPUTS.what}}"


def test_a_new_plan_neither_overwrites_nor_hides_what_the_old_one_did(app):
    plan_of(app, FILING, "external", "- [ ] do: Alpha\n- [ ] do: Beta")
    answer(app, "step", "approve")
    app.issue.edit(body="- [x] do: Alpha\n- [ ] do: Beta")

    answer(app, "approve", "retry")
    assert "- Done: Alpha" in app.replies()[-1]
    answer(app, "approve")

    assert [issue.title for issue in app.repo.issues[1:]] == ["Alpha", "Beta"]


def test_an_external_step_that_has_run_asks_before_it_runs_again(app):
    plan_of(app, FILING, "external", "- [ ] do: Alpha\n- [ ] do: Beta")
    answer(app, "step", "approve")
    app.issue.edit(title="Another title")

    answer(app, "approve", "retry", "approve")
    assert "already run" in app.replies()[-1]
    answer(app, "skip")

    assert (app.statuses, len(app.repo.issues)) == (["completed"], 3)


def test_guidance_after_retry_reaches_the_steps(app):
    app.model.script = worker
    app.open_issue(body=TASKS)
    app.say("/archon plan")
    app.issue.edit(title="Another title")

    answer(app, "approve", "retry use ZEBRA", "approve")

    assert ["use ZEBRA" in prompt for prompt in app.prompts] == [True, True]


def test_a_goal_counts_although_the_issue_has_ticked_boxes(app):
    app.open_issue(body="- [x] I searched existing issues")

    app.say("/archon plan fix the answer")

    assert '"task": "fix the answer"' in app.replies()[-1]


def test_retry_asks_a_steps_rejected_gate_again(app):
    plan_of(app, "- {id: a, approval: {message: Sure}}", "low", "- [ ] do: Alpha")

    answer(app, "reject", "retry")
    assert app.statuses == ["paused"]
    answer(app, "approve")

    assert app.statuses == ["completed"]
