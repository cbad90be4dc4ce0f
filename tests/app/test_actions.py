import shutil

import pytest

RIGHT = "echo 42 > answer.txt"


def test_a_run_that_completes_with_unpublished_changes_opens_a_draft(app):
    app.with_flow("- {id: a, bash: touch new}")

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert pull.draft and "new" in app.repo.paths(pull.head_sha)
    assert "Not tested" in pull.body and "Closes #1" in pull.body
    assert app.checks(pull.head_sha) == [("archon / flow", "success")]


def test_a_failed_run_publishes_nothing_and_says_where_its_work_is(app):
    app.with_flow("- {id: a, bash: touch new}\n- {id: b, bash: exit 7}")

    app.say("/archon flow")

    assert (app.statuses, app.repo.branches()) == (["failed"], ["main"])
    assert "code 7" in app.status_comment and "--patch" in app.status_comment


def test_a_check_does_not_count_for_files_that_changed_after_it(app):
    app.with_flow("""
        - {id: tests, check: true, bash: "true"}
        - {id: edit, depends_on: [tests], bash: touch late}
    """)

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert app.checks(pull.head_sha) == [("archon / flow", "success")]
    assert "not tested" in pull.body


@pytest.mark.parametrize("pushes", [True, False])
def test_a_persons_branch_is_pushed_to_only_by_a_push_action(app, pushes):
    push = "\n- {id: b, depends_on: [a], github: {action: push, message: Tidy up}}"
    app.with_flow("- {id: a, bash: touch new}" + push * pushes)
    app.repo.commit({"theirs": "x"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")

    app.say("/archon flow", pull)

    assert ("new" in app.repo.paths("feature"), len(app.repo.pulls)) == (pushes, 1)
    assert ("--patch" in app.replies(pull)[0]) != pushes


def test_a_repeated_action_updates_what_it_made(app):
    app.with_flow("""
        - {id: n, bash: 'echo >> ~/count; wc -l < ~/count'}
        - {id: say, depends_on: [n], github: {action: comment, body: Take $n.output}}
        - {id: file, depends_on: [n], github: {action: create_issue, title: Follow-up $n.output}}
        - {id: tag, depends_on: [n], github: {action: label, labels: [seen]}}
        - id: gate
          depends_on: [say, file, tag]
          approval: {message: "See #$file.output.number", on_reject: {back_to: n}}
    """)
    app.say("/archon flow")

    app.say("/archon reject")

    assert [reply.split("\n")[1] for reply in app.replies() if "\nTake" in reply] == ["Take 2"]
    assert [issue.title for issue in app.repo.issues[1:]] == ["Follow-up 2"]
    assert app.issue.labels == ["seen"] and "See #2" in app.replies()[-1]


def test_a_review_action_only_comments(app):
    app.with_flow("""
        - {id: a, bash: touch new}
        - {id: pr, depends_on: [a], github: {action: open_pr, title: Mine, draft: false}}
        - {id: review, depends_on: [pr], github: {action: review, body: Seen}}
    """)

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert (pull.title, pull.draft) == ("Mine", False)
    assert [(review.state, review.body.endswith("Seen")) for review in pull.reviews] == [
        ("commented", True)
    ]


def test_a_refused_push_blocks_the_run_with_githubs_reason(app):
    app.allowed_violations = 1
    app.implement(f"{RIGHT}; mkdir -p .github/workflows; touch .github/workflows/ci.yml")

    assert app.statuses == ["blocked"]
    assert "workflow" in app.replies()[-1] and "/archon accept" not in app.replies()[-1]


def test_without_drafts_the_pull_request_is_an_ordinary_one(app):
    app.with_flow("- {id: a, bash: touch new}")
    app.repo.supports_drafts = False

    app.say("/archon flow")

    assert [pull.draft for pull in app.repo.pulls] == [False]


@pytest.mark.parametrize("path", ["/pulls$", "/comments$", "/check-runs$", "git-receive-pack$"])
def test_a_write_whose_answer_is_lost_is_not_repeated(app, path):
    app.github.fail("POST", path, after_write=True)

    pull = app.implement()

    assert (app.statuses, len(app.repo.pulls), len(app.replies())) == (["paused"], 1, 1)
    assert len(app.checks(pull.head_sha)) == 2
    assert app.repo.git.text("rev-list", "--count", f"main..{pull.head_sha}") == "1"


def test_an_outage_of_github_blocks_the_run_until_a_retry(app):
    app.github.fail("POST", "/pulls$", times=4)
    assert (app.implement(), app.statuses) == (None, ["blocked"])

    app.say("/archon retry")

    assert (app.statuses, len(app.repo.pulls)) == (["paused"], 1)


def test_a_rate_limit_is_waited_out(app):
    app.github.fail("POST", "/pulls$", status=403, headers={"retry-after": "1"})

    assert app.implement() and app.statuses == ["paused"]


def test_tokens_that_expire_mid_run_are_renewed(app):
    pull = app.implement(RIGHT, "touch extra")
    script = app.model.script
    app.model.script = lambda request: app.github.advance(3700) or script(request)

    app.review("changes_requested", "More")

    assert app.statuses == ["paused"] and "extra" in app.repo.paths(pull.head_sha)


def test_a_deleted_status_comment_comes_back_and_a_copied_marker_fools_nothing(app):
    app.implement()
    issue, ours = app.issue, app.issue.comments[-1]
    copy = issue.comment(ours.body, user="stranger")
    issue.delete_comment(ours)

    app.review("approved")

    assert "completed" in app.status_comment.split("\n")[1] and copy.edits == []


def test_rows_show_as_done_of_total(app):
    app.with_flow("- {id: each, for_each: {items: [a, b, c]}, bash: '[ $ITEM != b ]'}")

    app.say("/archon flow")

    assert "failed, 2/3 rows" in app.status_comment and "`each, row c`" in app.status_comment


@pytest.mark.skipif(not shutil.which("gh"), reason="gh is not on PATH")
def test_a_workflow_that_pushes_and_opens_its_own_pull_request_gets_no_second_one(app):
    app.with_flow(
        """
        - id: ship
          bash: |
            set -e
            touch new; git add new; git commit -qm Mine; git push -qu origin HEAD
            gh pr create --title Mine --body "By gh"
            env
        """,
        permissions="{contents: write, pull-requests: write}",
    )

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert (app.statuses, pull.body) == (["completed"], "By gh")
    assert app.repo.git.text("log", "--format=%s", f"main..{pull.head_sha}") == "Mine"
    assert not any(token in app.status_comment for token in app.github.tokens)
