"""The real githubkit calls every route, and parses each answer with GitHub's own schemas."""

import pytest
from githubkit import AppAuthStrategy, GitHub
from githubkit.cache import MemCacheStrategy

HERE = ("octo", "sample")


@pytest.fixture
def app(gh):
    auth = AppAuthStrategy(gh.app_id, gh.private_key)
    # The default token cache is shared by the whole process.
    cache = MemCacheStrategy()
    return GitHub(
        auth, base_url=gh.api_url, cache_strategy=cache, http_cache=False, trust_env=False
    )


@pytest.fixture
def kit(gh, app, repo):
    with app.with_auth(app.auth.as_installation(gh.installation_id)) as kit:
        yield kit
    assert gh.violations == []


def test_app_users_repository_and_refs(gh, app, kit, repo):
    assert app.rest.apps.get_authenticated().parsed_data.slug + "[bot]" == gh.bot_login
    assert kit.rest.users.get_by_username(gh.bot_login).parsed_data.type == "Bot"
    assert kit.rest.repos.get(*HERE).parsed_data.clone_url == repo.clone_url
    assert kit.rest.git.get_ref(*HERE, "heads/main").parsed_data.object_.sha == repo.head("main")


@pytest.mark.parametrize(
    ("role", "permission"),
    [(None, "read"), ("triage", "read"), ("maintain", "write"), ("admin", "admin")],
)
def test_roles_show_as_coarser_permissions(kit, repo, role, permission):
    if role:
        repo.grant("stranger", role)
    answer = kit.rest.repos.get_collaborator_permission_level(*HERE, "Stranger").parsed_data
    assert (answer.permission, answer.role_name) == (permission, role or "read")


def test_issues_and_labels(gh, kit, repo, pull):
    issues = kit.rest.issues
    number = issues.create(*HERE, title="Found", body="b", labels=["bug"]).parsed_data.number
    labels = issues.add_labels(*HERE, number, labels=["BUG", "archon:fix"]).parsed_data
    assert [label.name for label in labels] == repo.issues[0].labels == ["bug", "archon:fix"]
    assert len(issues.remove_label(*HERE, number, "bug").parsed_data) == 1
    assert len(issues.list_labels_on_issue(*HERE, number).parsed_data) == 1
    assert issues.get(*HERE, pull.number).parsed_data.pull_request
    assert [i.number for i in issues.list_for_repo(*HERE).parsed_data] == [number, pull.number]
    ours = issues.list_for_repo(*HERE, creator=gh.bot_login).parsed_data
    assert [i.number for i in ours] == [number]


def test_comments_and_reactions(gh, kit, issue):
    issues, react = kit.rest.issues, kit.rest.reactions.create_for_issue_comment
    made = issues.create_comment(*HERE, issue.number, body="first").parsed_data
    assert issues.update_comment(*HERE, made.id, body="second").parsed_data.body == "second"
    assert issues.get_comment(*HERE, made.id).parsed_data.user.login == gh.bot_login
    assert react(*HERE, made.id, content="eyes").parsed_data.content == "eyes"
    assert react(*HERE, made.id, content="eyes").status_code == 200
    (comment,) = issue.comments
    assert (comment.body, comment.edits, comment.reactions) == ("second", ["first"], ["eyes"])
    assert len(issues.list_comments(*HERE, issue.number).parsed_data) == 1


def test_pulls_from_draft_to_ready(gh, kit, repo):
    sha = repo.commit({"new.txt": "a\nb\n", "README.md": None}, branch="archon/issue-1")
    pulls = kit.rest.pulls
    made = pulls.create(*HERE, title="T", head="archon/issue-1", base="main", draft=True)
    pr = made.parsed_data
    assert (pr.draft, pr.head.sha, pr.commits, pr.additions, pr.deletions) == (True, sha, 1, 2, 1)
    assert pulls.update(*HERE, pr.number, body="Closes #1").parsed_data.body == "Closes #1"
    assert len(pulls.list(*HERE, head="octo:archon/issue-1").parsed_data) == 1
    assert pulls.list(*HERE, head="octo:other").parsed_data == []
    kit.graphql(
        "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id})"
        " { pullRequest { isDraft } } }",
        {"id": pr.node_id},
    )
    assert pulls.get(*HERE, pr.number).parsed_data.draft is False
    pulls.update(*HERE, pr.number, state="closed")
    assert pulls.list(*HERE).parsed_data == []
    assert len(pulls.list(*HERE, state="all").parsed_data) == 1
    assert [write.method for write in gh.writes] == ["POST", "PATCH", "POST", "PATCH"]


def test_reviews_and_their_comments(kit, pull):
    pulls, at = kit.rest.pulls, (*HERE, pull.number)
    review = pull.review("changes_requested", None, [{"path": "long.txt", "line": 30, "body": "?"}])
    seen = pulls.get_review(*at, review.id).parsed_data
    assert (seen.state, seen.body, seen.commit_id) == ("CHANGES_REQUESTED", "", pull.head_sha)
    (inline,) = pulls.list_comments_for_review(*at, review.id).parsed_data
    assert inline.diff_hunk.startswith("@@ -27,7 +27,7 @@")
    assert inline.diff_hunk.endswith(" line 29\n-line 30\n+thirty")
    reply = pulls.create_reply_for_review_comment(*at, inline.id, body="Done").parsed_data
    assert reply.in_reply_to_id == inline.id
    kit.rest.reactions.create_for_pull_request_review_comment(*HERE, inline.id, content="+1")
    assert review.comments[0].reactions == ["+1"]
    note = {"path": "long.txt", "line": 5, "body": "Hm"}
    assert pulls.create_review(*at, event="COMMENT", comments=[note]).parsed_data.id
    assert [c.body for c in pulls.list_review_comments(*at).parsed_data] == ["?", "Done", "Hm"]
    assert len(pulls.list_reviews(*at).parsed_data) == 3


def test_check_runs(kit, repo, pull):
    checks = kit.rest.checks
    note = {
        "path": "a",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "notice",
        "message": "m",
    }
    output = {"title": "T", "summary": "S", "annotations": [note]}
    checks.create(*HERE, name="tests", head_sha=pull.head_sha)
    made = checks.create(*HERE, name="tests", head_sha=pull.head_sha, output=output).parsed_data
    assert (made.status, made.pull_requests[0].number) == ("queued", pull.number)
    done = checks.update(*HERE, made.id, conclusion="success", output=output).parsed_data
    assert (done.status, done.output.annotations_count) == ("completed", 2)
    assert checks.get(*HERE, made.id).parsed_data.completed_at
    assert [r.id for r in checks.list_for_ref(*HERE, "topic").parsed_data.check_runs] == [made.id]
    assert checks.list_for_ref(*HERE, "topic", filter_="all").parsed_data.total_count == 2
    assert (repo.check_runs[1].conclusion, repo.check_runs[1].summary) == ("success", "S")
