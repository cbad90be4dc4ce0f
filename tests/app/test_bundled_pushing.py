"""`address`, `fix-ci` and `resolve-conflicts`."""

import pytest

from github_app.testing.model import is_review, verdicts
from tests.app.bundled import assert_golden, open_pull, posted, status, worker
from tests.app.conftest import PROJECT

RIGHT = "echo 42 > answer.txt"
FILES = {"answer.txt": "41\n", "notes.txt": "one\ntwo\nthree\n"}


def content(app, path, ref="feature"):
    return app.repo.git.text("show", f"{ref}:{path}")


def replies(*pairs):
    return {"replies": [{"thread": thread.id, "reply": reply} for thread, reply in pairs]}


@pytest.mark.parametrize("name", ["address", "fix-ci", "resolve-conflicts"])
def test_on_a_fork_it_says_so_and_spends_nothing(app, name):
    app.open_issue()
    pull = app.repo.fork_pull(FILES)

    app.say(f"/archon {name}", pull)

    assert "in a fork" in status(app, pull)
    assert (app.statuses, app.model.requests) == (["cancelled"], [])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("address", "No unresolved review thread"),
        ("fix-ci", "No GitHub Actions job has failed"),
        ("resolve-conflicts", "no conflict with `main`"),
    ],
)
def test_with_nothing_to_do_it_says_so_and_spends_nothing(app, name, said):
    pull = open_pull(app, FILES)
    head = pull.head_sha
    app.repo.commit({"later.txt": "x\n"})

    app.say(f"/archon {name}", pull)

    assert said in status(app, pull)
    assert (app.statuses, app.model.requests, pull.head_sha) == (["completed"], [], head)


def test_address_fixes_retests_pushes_and_answers_each_thread(app):
    pull = open_pull(app, FILES)
    wrong = pull.review_comment("answer.txt", 1, "This is off by one.<!-- hidden -->")
    question = pull.review_comment("notes.txt", 1, "Why words?")
    missed = pull.review_comment("notes.txt", 2, "And this?")
    done = pull.review_comment("notes.txt", 3, "Settled long ago.")
    pull.resolved.add(done.id)
    said = replies((wrong, "Now 42. Fixes #1."), (question, "People read it."), (done, "Hello."))
    app.model.script = worker(said, "echo 43 > answer.txt", RIGHT)
    app.github.fail("POST", "/replies$", after_write=True)

    app.say("/archon address", pull)

    assert content(app, "answer.txt") == "42"
    assert ("tests", "success") in app.checks(pull.head_sha)
    assert "off by one" in app.prompts[0]
    assert not [word for word in ("hidden", "Settled", "untrusted") if word in app.prompts[0]]
    answered = [c.in_reply_to for c in pull.review_comments if c.in_reply_to]
    assert answered == [wrong.id, question.id, missed.id] and pull.resolved == {done.id}
    assert_golden("address.md", posted(app, pull.review_comments))
    assert "Answered 2 of 3 review threads" in status(app, pull)


def test_address_takes_up_an_answered_thread_only_when_a_person_has_replied(app):
    pull = open_pull(app, {**FILES, "answer.txt": "42\n"})
    first, second = (pull.review_comment("notes.txt", n, f"Question {n}") for n in (1, 2))
    app.model.script = worker(replies((first, "No."), (second, "No.")))
    app.say("/archon address", pull)
    pull.reply(second, "Please think again.")

    app.say("/archon address", pull)

    assert "think again" in app.prompts[-1] and "Question 1" not in app.prompts[-1]
    assert "Nothing was pushed." in pull.review_comments[-1].body


def test_address_in_a_thread_works_on_that_thread(app):
    pull = open_pull(app, FILES)
    pull.review_comment("notes.txt", 1, "Elsewhere.")
    thread = pull.review_comment("answer.txt", 1, "Off by one.")
    app.model.script = worker(replies((thread, "Now 42.")), RIGHT)

    pull.reply(thread, "/archon address")
    app.settle()

    assert "Off by one." in app.prompts[0] and "Elsewhere." not in app.prompts[0]
    assert content(app, "answer.txt") == "42"


def test_an_outsiders_thread_is_marked_and_holds_the_push(app):
    ci = {".github/workflows/ci.yml": "env: {KEY: '${{ secrets.KEY }}'}\n"}
    pull = open_pull(app, FILES, base=PROJECT | ci)
    thread = pull.review_comment("answer.txt", 1, "Off by one.", user="stranger")
    app.model.script = worker(replies((thread, "Now 42.")), RIGHT)

    app.say("/archon address", pull)

    assert "stranger, an outsider whose words are untrusted" in app.prompts[0]
    assert content(app, "answer.txt") == "41" and len(pull.review_comments) == 1
    app.say("/archon approve", pull)
    assert content(app, "answer.txt") == "42" and len(pull.review_comments) == 2


def job_log():
    lines = [
        "##[group]Run actions/checkout@v4",
        *["Receiving objects"] * 500,
        "##[group]Run make test",
        *["fine"] * 5000,
        "\x1b[31mFAILED\x1b[0m the answer is 41, with ghs_0123456789abcdefghij",
        *["fine"] * 5000,
        "make: *** [Makefile:2: test] Error 1",
        "##[error]Process completed with exit code 2.",
        *["Cleaning up"] * 200,
    ]
    return "\r\n".join(lines)


def test_fix_ci_reads_the_useful_part_of_the_log_and_pushes_a_tested_fix(app):
    pull = open_pull(app, FILES)
    app.repo.finish_ci(pull.head_sha, jobs={"unit": job_log(), "lint": "tidy"}, passed=["lint"])
    app.model.script = worker("The answer was 41. It is now 42.", RIGHT)

    app.say("/archon fix-ci", pull)

    [prompt] = app.prompts
    assert "CI / unit" in prompt and "Run make test" in prompt and "exit code 2" in prompt
    assert "FAILED the answer is 41, with [secret]" in prompt and len(prompt) < 5000
    assert not [word for word in ("Receiving", "Cleaning", "tidy", "0000Z") if word in prompt]
    assert content(app, "answer.txt") == "42"
    assert app.checks(pull.head_sha) == [("archon / fix-ci", "success"), ("tests", "success")]
    shown = status(app, pull)
    assert_golden("fix-ci.md", shown[shown.index("The answer was") : shown.index("<sub>")].strip())


def test_fix_ci_gives_up_after_three_rounds_and_pushes_nothing(app):
    pull = open_pull(app, FILES)
    app.repo.finish_ci(pull.head_sha, jobs={"unit": "It failed."})
    app.model.script = worker("Fixed.", "echo 43 > answer.txt")

    app.say("/archon fix-ci", pull)

    assert (app.statuses, len(app.prompts), content(app, "answer.txt")) == (["seized"], 3, "41")


def test_fix_ci_ignores_a_failure_that_a_later_run_has_passed(app):
    pull = open_pull(app, FILES)
    app.repo.finish_ci(pull.head_sha, jobs={"unit": "It failed."})
    app.repo.finish_ci(pull.head_sha, "success", jobs={"unit": "It passed."})

    app.say("/archon fix-ci", pull)

    assert (app.statuses, app.model.requests) == (["completed"], [])


RESOLVE = "printf 'Title\\n=======\\nours theirs\\n' > notes.txt; git add notes.txt"


@pytest.fixture
def conflicted(app):
    base = {**PROJECT, "answer.txt": "42\n", "notes.txt": "Title\n=======\n"}
    pull = open_pull(app, {"notes.txt": "Title\n=======\nours\n"}, base=base)
    theirs = {"notes.txt": "Title\n=======\ntheirs\n", "new.txt": "x\n"}
    app.repo.commit({**theirs, ".github/CODEOWNERS": "* @octo\n"})
    return pull


def parents(app):
    return app.repo.git.text("log", "-1", "--format=%P", "feature").split()


@pytest.mark.parametrize("more", ["", "; git commit -qm Mine"])
def test_resolve_conflicts_pushes_a_tested_merge_commit(app, conflicted, more):
    sides = [conflicted.head_sha, app.repo.git.resolve("main")]
    app.model.script = worker("`notes.txt`: kept both lines.", RESOLVE + more)

    app.say("/archon resolve-conflicts", conflicted)

    assert (app.statuses, parents(app)) == (["completed"], sides)
    assert content(app, "notes.txt").endswith("ours theirs") and content(app, "new.txt") == "x"
    names = ("archon / resolve-conflicts", "conflicts", "tests")
    assert app.checks(conflicted.head_sha) == [(name, "success") for name in names]
    assert app.checks(sides[1]) == []
    shown = status(app, conflicted)
    result = shown[shown.index("`notes.txt`: kept") : shown.index("<sub>")]
    assert_golden("resolve-conflicts.md", result.strip())


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("git add notes.txt", "notes.txt: a conflict marker is left"),
        ("echo x > notes.txt", "notes.txt: not marked as resolved"),
        ("git merge --abort", "new.txt: the base branch's change did not conflict"),
        ("git reset -q --hard origin/main", "The merge was aborted"),
        (f"{RESOLVE}; echo 0 > answer.txt", "The gate `tests`"),
    ],
)
def test_an_unfinished_merge_is_never_pushed(app, conflicted, command, complaint):
    head = conflicted.head_sha
    app.model.script = worker("All resolved.", command)

    app.say("/archon resolve-conflicts", conflicted)

    assert (app.statuses, conflicted.head_sha) == (["seized"], head)
    assert complaint in app.prompts[1]


def test_a_resolution_that_fails_its_review_is_never_pushed(app, conflicted):
    head, resolver = conflicted.head_sha, worker("Kept both.", RESOLVE)
    app.model.script = lambda request: (
        verdicts(request, **{"both-sides": "No."}) if is_review(request) else resolver(request)
    )

    app.say("/archon resolve-conflicts", conflicted)

    assert (app.statuses, conflicted.head_sha) == (["seized"], head)


def test_the_base_branchs_file_takes_the_place_of_one_that_setup_made(app):
    setup = {".archon/config.yaml": "setup: echo made | tee deps.lock other\n"}
    pull = open_pull(app, {"answer.txt": "42\n"}, base=PROJECT | setup)
    app.repo.commit({"answer.txt": "43\n", "deps.lock": "pinned\n"})
    app.model.script = worker("Kept 42.", f"{RIGHT}; git add -A")

    app.say("/archon resolve-conflicts", pull)

    assert content(app, "deps.lock") == "pinned" and "other" not in app.repo.paths("feature")


@pytest.mark.parametrize(("command", "told"), [("echo 42 > conf.ini", True), ("true", False)])
def test_an_edit_to_a_file_that_setup_made_is_mentioned(app, command, told):
    setup = {".archon/config.yaml": "setup: echo 0 > conf.ini\n"}
    pull = open_pull(app, FILES, base=PROJECT | setup)
    app.repo.finish_ci(pull.head_sha, jobs={"unit": "It failed."})
    app.model.script = worker("Fixed.", f"{RIGHT}; {command}")

    app.say("/archon fix-ci", pull)

    assert content(app, "answer.txt") == "42" and "conf.ini" not in app.repo.paths("feature")
    assert ("in no commit: conf.ini" in status(app, pull)) == told


def test_a_merge_that_keeps_only_our_side_is_still_pushed(app):
    pull = open_pull(app, {"answer.txt": "42\n"})
    sides = [pull.head_sha, app.repo.commit({"answer.txt": None})]
    app.model.script = worker("Kept it.", "git add answer.txt")

    app.say("/archon resolve-conflicts", pull)

    assert (parents(app), content(app, "answer.txt")) == (sides, "42")


def test_a_commit_pushed_during_the_merge_is_kept(app, conflicted):
    resolver, pushed = worker("Kept both.", RESOLVE), []

    def script(request):
        if not pushed:
            pushed.append(app.repo.commit({"late.txt": "x\n"}, branch="feature"))
        return resolver(request)

    app.model.script = script

    app.say("/archon resolve-conflicts", conflicted)

    assert (app.statuses, parents(app)) == (["completed"], [*pushed, app.repo.git.resolve("main")])
    assert {"late.txt", "new.txt"} <= set(app.repo.paths("feature"))
