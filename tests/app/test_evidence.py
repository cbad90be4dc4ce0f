import pytest

from tests.support import workflow

RESTING = """
    - {id: read, evidence: [%s], bash: 'cat docs/*.md; echo >> ~/reads; wc -l < ~/reads'}
    - {id: gate, depends_on: [read], approval: {message: "Read $read.output"}}
    - {id: act, depends_on: [gate], bash: 'echo "acted on $read.output"'}
"""
FILES = {"docs/spec.md": "Use base 10.\n", "other.txt": "x\n"}


def paused_on(app, evidence):
    app.with_flow(RESTING % evidence, FILES)
    app.say("/archon flow")
    assert app.statuses == ["paused"]


def on_a_pull_request(app, evidence, nodes=RESTING):
    app.with_flow(nodes % evidence, FILES)
    app.repo.commit({"feature.txt": "x"}, branch="feature")
    return app.repo.open_pull("feature", "A feature")


def test_an_issue_edited_during_the_pause_blocks_the_approval_and_shows_the_change(app):
    pull = app.implement()
    app.issue.edit(body="It should be 43.")

    app.review("approved")

    assert (app.statuses, pull.draft) == (["blocked"], True)
    assert "-It should be 42.\n+It should be 43." in app.replies(pull)[-1]
    assert "`issue` (stale)" in app.status_comment
    app.say("/archon accept", pull)
    assert (app.statuses, pull.draft) == (["completed"], False)
    assert "override" not in app.status_comment


def test_retry_plans_again_on_exactly_the_version_that_was_shown(app):
    pull = app.implement()
    app.issue.edit(title="New title", body="Second version")
    app.review("approved")
    app.issue.edit(body="Third version")

    app.say("/archon retry", pull)
    assert app.statuses == ["blocked"] and "-Second version\n+Third" in app.replies(pull)[-1]
    assert len(app.prompts) == 2
    app.say("/archon retry", pull)

    replanned = app.prompts[2]
    assert "New title\n\nThird version" in replanned and "should be 42" not in replanned
    assert (app.statuses, pull.draft) == (["paused"], True)  # the old approval is void
    assert "carry out" in app.prompts[3]


def test_edits_that_nobody_can_see_change_nothing(app):
    paused_on(app, "issue")
    app.issue.edit(body="It should be 42.\r\n<!-- a hidden note -->")

    app.say("/archon approve")

    assert app.statuses == ["completed"]


def test_an_issue_edited_before_the_first_node_is_stale_at_once(app):
    issue = app.with_flow(RESTING % "issue", FILES)
    app.github.hold_webhooks()
    issue.comment("/archon flow")
    issue.edit(body="Something that the maintainer never saw")

    app.github.release_webhooks()
    app.settle()

    assert app.statuses == ["blocked"] and "never saw" in app.replies()[-1]


def test_an_unrelated_change_on_the_base_branch_blocks_nothing(app):
    paused_on(app, "'path:docs/*.md'")
    app.repo.commit({"other.txt": "y\n", "docs/deep/more.md": "z"})

    app.say("/archon approve")

    assert app.statuses == ["completed"]


def test_a_deleted_evidence_file_can_be_accepted_but_not_retried(app):
    paused_on(app, "path:docs/spec.md")
    app.repo.commit({"docs/spec.md": None})

    app.say("/archon approve")
    assert "is missing" in app.replies()[-1] and "/archon retry" not in app.replies()[-1]
    app.say("/archon retry")
    assert app.statuses == ["blocked"] and "did not count" in app.replies()[-1]
    app.say("/archon accept")

    assert app.statuses == ["completed"] and "(missing)" in app.status_comment


@pytest.mark.parametrize("published", [False, True])
def test_retry_on_a_changed_file_reads_it_and_keeps_it_out_of_the_pull_request(app, published):
    publish = "\n    - {id: pr, depends_on: [read], github: {action: open_pr}}" * published
    nodes = RESTING.replace("cat docs", "touch ours; cat docs") % "path:docs"
    app.with_flow(nodes + publish, FILES)
    app.say("/archon flow")
    thread = app.repo.pulls[0] if published else app.issue
    app.repo.commit({"docs/spec.md": "Use base 16.\n"})

    app.say("/archon approve", thread)
    assert "-Use base 10.\n+Use base 16." in app.replies(thread)[-1]
    app.say("/archon retry", thread)
    assert "Read Use base 16.\n2" in app.replies(thread)[-1]
    app.say("/archon approve", thread)

    [pull] = app.repo.pulls
    assert app.statuses == ["completed"]
    assert app.repo.git.text("diff", "--name-only", f"main...{pull.head_sha}") == "ours"


@pytest.mark.parametrize("verb", ["retry", "accept"])
def test_a_persons_push_during_the_pause_blocks_the_run_and_is_kept(app, verb):
    push = """
    - {id: edit, depends_on: [act], bash: touch ours}
    - {id: push, depends_on: [edit], github: {action: push}}
    - {id: after, depends_on: [push], bash: "true"}
    """
    pull = on_a_pull_request(app, "head", RESTING + push)
    app.say("/archon flow", pull)
    theirs = app.repo.commit({"docs/theirs.md": "Theirs\n"}, branch="feature", message="My edit")

    app.say("/archon approve", pull)
    assert app.statuses == ["blocked"] and "My edit" in app.replies(pull)[-1]
    app.say(f"/archon {verb}", pull)
    if verb == "retry":
        assert "Theirs" in app.replies(pull)[-1]
        app.say("/archon approve", pull)

    assert app.statuses == ["completed"]  # so the run's own push did not make it stale
    assert app.repo.git.text("rev-parse", "feature^") == theirs
    assert {"ours", "docs/theirs.md"} <= set(app.repo.paths("feature"))


def test_ci_is_other_apps_checks_on_the_commit(app):
    pull = on_a_pull_request(app, "ci")
    app.repo.report_check(pull.head_sha, "build", "failure")
    app.say("/archon flow", pull)
    assert app.statuses == ["paused"]  # although the App has added a check of its own
    app.repo.report_check(pull.head_sha, "build", "success")

    app.say("/archon approve", pull)

    assert "-build: failure\n+build: success" in app.replies(pull)[-1]


def test_a_source_that_cannot_be_read_is_tried_again_and_never_taken_as_fresh(app):
    paused_on(app, "issue")
    app.github.fail("GET", "/issues/1$", times=4)

    app.say("/archon approve")
    assert app.statuses == ["blocked"] and "`issue` (unknown)" in app.status_comment
    assert "/archon accept" not in app.replies()[-1]
    app.github.fail("GET", "/issues/1$", times=2)
    app.say("/archon retry")

    assert app.statuses == ["completed"]


def test_a_recheck_is_one_conditional_request_for_each_source_and_layer(app):
    wide = "".join(f"- {{id: n{n}, depends_on: [read], bash: 'true'}}\n" for n in range(8))
    read = "- {id: read, evidence: [issue, 'path:docs/*', path:other.txt], bash: 'true'}\n"
    app.with_flow(read + wide, FILES)

    app.say("/archon flow")

    for ending in ("/issues/1", "/git/ref/heads/main"):
        asked = [request.status for request in app.github.requests if request.path.endswith(ending)]
        assert len(asked) == 2
    assert asked == [200, 304]  # the issue's own answer changes with each comment


def test_retries_have_a_limit(app):
    paused_on(app, "issue")
    for number in range(6):
        app.issue.edit(body=f"Version {number}")
        app.say("/archon approve")
        offered = "/archon retry" in app.replies()[-1]
        app.say("/archon retry")
        assert (offered, app.statuses) == (
            (True, ["paused"]) if number < 5 else (False, ["blocked"])
        )


def force_push(app, files):
    commit = app.repo.commit(files, branch="amended", message="Amended")
    with app.repo.site.change():
        app.repo.git.run("update-ref", "refs/heads/feature", commit)
        app.repo.pushed("maintainer")
    return commit


def test_retry_after_a_force_push_works_on_the_new_commit_and_brings_nothing_back(app):
    more = """
    - {id: early, bash: echo kept > ours}
    - {id: push, depends_on: [act], github: {action: push}}
    """
    nodes = RESTING + more
    app.with_flow(nodes % "head", FILES)
    pull = app.open_pull({"docs/spec.md": "First try\n", "docs/secret.md": "PASSWORD\n"})
    app.say("/archon flow", pull)
    amended = force_push(app, {"docs/spec.md": "Amended\n"})

    for verb in ("approve", "retry"):
        app.say(f"/archon {verb}", pull)
    assert "Amended" in app.replies(pull)[-1] and "PASSWORD" not in app.replies(pull)[-1]
    app.say("/archon approve", pull)

    assert app.statuses == ["completed"]
    assert app.repo.git.text("rev-parse", "feature^@") == amended
    assert app.repo.git.text("diff", "--name-only", amended, "feature") == "ours"


@pytest.mark.parametrize("on_pull", [False, True])
def test_a_version_that_the_worktree_cannot_have_is_not_called_fresh(app, on_pull):
    nodes = RESTING.replace("cat docs/*.md;", "echo Ours > docs/spec.md;")
    pull = on_a_pull_request(app, "path:docs/spec.md", nodes)
    thread = pull if on_pull else app.issue
    app.say("/archon flow", thread)
    app.repo.commit({"docs/spec.md": "Use base 16.\n"})

    for verb in ("approve", "retry"):
        app.say(f"/archon {verb}", thread)

    assert app.statuses == ["blocked"] and "cannot be done again" in app.replies(thread)[-1]
    assert "(stale)" in app.replies(thread)[0]
    app.say("/archon accept", thread)
    assert app.statuses == ["completed"]


def test_a_child_run_checks_the_artifact_that_its_parent_read(app):
    child = {".archon/workflows/kid.yaml": workflow("- {id: a, bash: 'true'}", "kid")}
    nodes = """
    - {id: make, bash: 'echo 1 > "$ARTIFACTS_DIR/spec"'}
    - {id: read, depends_on: [make], evidence: ['artifact:spec'], bash: 'true'}
    - {id: use, depends_on: [read], workflow: kid}
    """
    app.with_flow(nodes, child)

    app.say("/archon flow")

    assert app.statuses == ["completed"]


def test_requested_changes_reach_the_agent_although_the_issue_was_edited(app):
    pull = app.implement()
    app.issue.edit(body="It should be 42. Thanks")
    app.review("changes_requested", "Rename to ZEBRA")

    app.say("/archon retry", pull)

    assert "Rename to ZEBRA" in app.prompts[2]


def test_a_no_needs_no_fresh_evidence(app):
    paused_on(app, "issue")
    app.issue.edit(body="Changed")

    app.say("/archon reject")

    assert app.statuses == ["cancelled"]
