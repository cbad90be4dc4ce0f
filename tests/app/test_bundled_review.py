import json

import pytest

from github_app.testing.model import say
from tests.app.bundled import assert_golden, open_pull, posted, status

BEFORE = """\
def total(items):
    check(items)
    return sum(items)
"""
AFTER = """\
def total(items):
    return sum(items)


def mean(items):
    count = len(items) - 1
    return total(items) / count


def find(db, name):
    return db.execute(f"SELECT * FROM items WHERE name = '{name}'")
"""


def finding(quote, line=6, severity="high", problem="Wrong.", suggestion="", path="cart.py"):
    return {
        "path": path,
        "line": line,
        "quote": quote,
        "severity": severity,
        "problem": problem,
        "suggestion": suggestion,
    }


def reviewers(app, **findings):
    def script(request):
        part = request.prompt.split("Your part is ")[1].split(":")[0]
        return say(json.dumps({"findings": findings.get(part, [])}))

    app.model.script = script


@pytest.fixture
def pull(app):
    return open_pull(app, {"cart.py": AFTER}, base={"cart.py": BEFORE})


def test_findings_become_one_review_with_inline_comments(app, pull):
    reviewers(
        app,
        correctness=[
            finding(
                "    count = len(items) - 1\n    return total(items) / count",
                line=9,  # miscounted
                problem="The count is one too small: `mean([2, 4])` gives 6.",
                suggestion="    return total(items) / len(items)",
            ),
            finding("    check(items)", 2, "mid", "Items are no longer checked. Ask @octo/team."),
            finding("    return cache[name]", problem="The cache is never emptied."),
        ],
        security=[finding("db.execute(f", 11, "high", "`name` goes into the SQL.", "db.safe(")],
        tests=[
            finding(AFTER.splitlines()[-1], 11, "low", "No test calls `find`."),
            finding("def total(items):", 1, "low", "Not in this change.", path="other.py"),
        ],
    )

    app.say("/archon review", pull)

    [review] = pull.reviews
    assert (review.state, review.commit) == ("commented", pull.head_sha)
    assert_golden("review.md", f"{review.body}\n\n{posted(app, review.comments)}")
    assert app.statuses == ["completed"]
    assert app.checks(pull.head_sha) == [("archon / review", "failure")]
    notes = app.check(pull.head_sha, "archon / review").annotations
    assert sorted((n["start_line"], n["end_line"]) for n in notes) == [(6, 7), (11, 11)]
    assert "❌ `review`" in status(app, pull) and '"passed"' not in status(app, pull)
    assert [sorted(set(r.tools) & {"Bash", "Edit", "Write"}) for r in app.model.requests] == [
        []
    ] * 3
    assert "6 +    count = len(items) - 1\n" in app.prompts[0]


@pytest.mark.parametrize(
    "found", [[], [finding("count = len", severity="mid")], [finding("made up")], [finding(" ")]]
)
def test_without_a_founded_high_finding_it_passes_but_does_not_approve(app, pull, found):
    reviewers(app, correctness=found)

    app.say("/archon review", pull)

    [review] = pull.reviews
    assert review.state == "commented" and "not an approval" in review.body
    assert app.checks(pull.head_sha) == [("archon / review", "success")]


def test_a_finding_is_commented_on_once_and_still_counts(app, pull):
    reviewers(app, correctness=[finding("count = len")])
    app.github.fail("POST", "/reviews$", after_write=True)
    app.say("/archon review", pull)
    app.repo.commit({"notes.txt": "x\n"}, branch="feature")

    app.say("/archon review", pull)

    assert [len(review.comments) for review in pull.reviews] == [1, 0]
    assert "`cart.py:6` (high): Wrong." in pull.reviews[1].body
    assert app.checks(pull.head_sha) == [("archon / review", "failure")]


def test_if_github_refuses_the_inline_comments_the_body_lists_them(app, pull):
    reviewers(app, correctness=[finding("count = len")])
    app.github.fail("POST", "/reviews$", status=422)

    app.say("/archon review", pull)

    [review] = pull.reviews
    assert "`cart.py:6` (high): Wrong." in review.body and not review.comments


def test_a_suggestion_that_would_be_altered_is_not_offered(app, pull):
    reviewers(app, tests=[finding("count = len(items) - 1", suggestion="    n = 1  # fixes #3")])

    app.say("/archon review", pull)

    assert "suggestion" not in pull.review_comments[0].body


def test_odd_files_keep_their_names_and_lines(app):
    moved = "".join(f"line {n}\n" for n in range(30))
    files = {
        "a.bin": b"\0\xff",
        "old.txt": None,
        "new.txt": moved + "added\n",
        'ü "x".txt': "++ b/x\r\ndiff --git a/y b/y\r\nlast",
    }
    pull = open_pull(app, files, base={"old.txt": moved})
    reviewers(app, tests=[finding("last", path='ü "x".txt'), finding("added", path="new.txt")])

    app.say("/archon review", pull)

    assert [(c.path, c.line) for c in pull.review_comments] == [('ü "x".txt', 3), ("new.txt", 31)]
    assert "new.txt (renamed from old.txt)" in app.prompts[0]


def test_what_the_base_branch_gained_is_not_reviewed(app, pull):
    app.repo.commit({"later.py": "pass\n"})
    reviewers(app)

    app.say("/archon review", pull)

    assert "cart.py" in app.prompts[0] and "later.py" not in app.prompts[0]


def test_3000_files_are_reviewed_with_what_was_left_out_stated(app):
    files = {f"src/m{n:04}.py": f"value = {n}\n" * 20 for n in range(3000)}
    pull = open_pull(app, files)
    reviewers(app, tests=[finding("value = 2999", 1, path="src/m2999.py")])

    app.say("/archon review", pull)

    [review] = pull.reviews
    assert "of 3,000 changed files" in app.prompts[0] and len(app.prompts[0]) < 210_000
    assert_golden("review-large.md", review.body)
    assert [comment.path for comment in review.comments] == ["src/m2999.py"]


def test_a_fork_is_reviewed(app):
    app.open_issue({"cart.py": BEFORE})
    pull = app.repo.fork_pull({"cart.py": AFTER}, "main")
    reviewers(app, correctness=[finding("count = len")])

    app.say("/archon review", pull)

    assert [comment.line for comment in pull.review_comments] == [6]
    assert app.repo.branches() == ["main"]


@pytest.mark.parametrize("name", ["review", "address", "fix-ci", "resolve-conflicts"])
def test_on_an_issue_it_says_so_and_spends_nothing(app, name):
    app.open_issue()

    app.say(f"/archon {name}")

    assert f"`{name}` works on a pull request" in status(app, app.issue)
    assert (app.statuses, app.model.requests) == (["cancelled"], [])


def test_findings_of_the_wrong_shape_fail_the_node(app):
    app.with_flow("""- {id: a, github: {action: review, findings: '{"path": 1}'}}""")
    app.repo.commit({"x": "x\n"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")

    app.say("/archon flow", pull)

    assert "`findings` cannot be used" in status(app, pull) and not pull.reviews


def test_a_loosely_given_quote_or_path_still_counts(app, pull):
    loose = [
        finding("def total(items):\n    check(items)", 1),
        finding("+def mean(items):", suggestion="+def average(items):"),
        finding("6 +    count = len(items) - 1\n7 +    return total(items) / count"),
        finding("def find(db, name):", path="/work/tree/cart.py"),
        finding("db.execute", path="b/cart.py"),
    ]
    reviewers(app, correctness=loose)

    app.say("/archon review", pull)

    places = [(c.side, c.line) for c in pull.review_comments]
    assert places == [("LEFT", 2), ("RIGHT", 5), ("RIGHT", 7), ("RIGHT", 10), ("RIGHT", 11)]
    assert "suggestion" not in posted(app, pull.review_comments)
    assert app.checks(pull.head_sha) == [("archon / review", "failure")]


def test_findings_that_were_set_aside_are_not_denied(app, pull):
    reviewers(app, correctness=[finding("made up"), finding("12 +")])

    app.say("/archon review", pull)

    assert "set aside: 2" in pull.reviews[0].body and "no findings" not in pull.reviews[0].body


def test_source_with_a_nul_is_reviewed_and_an_image_is_named_as_left_out(app):
    pull = open_pull(app, {"[a].js": b"// \0\nbad()\n", "a.png": bytes(range(256))})
    reviewers(app, security=[finding("bad()", 2, path="[a].js")])

    app.say("/archon review", pull)

    [review] = pull.reviews
    assert "2 +bad()" in app.prompts[0] and "`[a].js:2` (high)" in review.body
    assert "as binary: 1 of 2" in review.body and "`a.png`" in review.body
    assert app.checks(pull.head_sha) == [("archon / review", "failure")]


def test_files_that_are_too_large_are_shown_from_their_start(app):
    pull = open_pull(app, {"a.py": "x = 1234567890\n" * 15000, "b.js": "y();" * 60000})
    reviewers(app)

    app.say("/archon review", pull)

    assert "1 +x = 1234567890" in app.prompts[0] and "1 +y();" in app.prompts[0]
    assert len(app.prompts[0]) < 210_000 and "in part: 2 of 2" in pull.reviews[0].body


@pytest.mark.parametrize(
    ("start", "copies", "conclusion"),
    [(bytes(range(256)), 0, "success"), (b"// \0\n", 3_500_000, "failure")],
    ids=["an image", "text too large to open"],
)
def test_shown_nothing_it_passes_only_if_there_is_no_text(app, start, copies, conclusion):
    pull = open_pull(app, {"file": start + b"bad()\n" * copies})
    reviewers(app)

    app.say("/archon review", pull)

    assert app.checks(pull.head_sha) == [("archon / review", conclusion)]
