"""What people do while `address` or `fix-ci` is at work."""

from tests.app.bundled import open_pull, status, worker


def meanwhile(app, script, action):
    waiting = [action]

    def interrupted(request):
        if waiting:
            waiting.pop()()
        return script(request)

    app.model.script = interrupted


def test_a_comment_that_address_has_not_read_waits_for_the_next_run(app):
    pull = open_pull(app, {"answer.txt": "42\n"})
    thread = pull.review_comment("answer.txt", 1, "Why?")
    script = worker({"replies": [{"thread": thread.id, "reply": "It is so."}]})
    meanwhile(app, script, lambda: pull.reply(thread, "Also add a README line."))
    app.say("/archon address", pull)
    assert "README line" not in app.prompts[-1]

    app.say("/archon address", pull)

    assert app.prompts[-1].index("It is so.") < app.prompts[-1].index("README line")
    app.say("/archon address", pull)
    assert "No unresolved review thread" in status(app, pull)


def test_fix_ci_does_not_claim_a_persons_commit(app):
    pull = open_pull(app, {"answer.txt": "42\n"})
    app.repo.finish_ci(pull.head_sha, jobs={"unit": "It failed."})
    meanwhile(app, worker("The runner was down."), lambda: pull.push({"late.txt": "x\n"}))

    app.say("/archon fix-ci", pull)

    assert "Nothing was pushed." in status(app, pull)
