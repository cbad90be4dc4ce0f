import pytest
from githubkit import webhooks
from githubkit_schemas.latest import models

from github_app.testing.github import Refusal
from tests.standin.conftest import LINES, REPO, client, events, git, mint, remote

THREADS = """query($first: Int, $after: String) {
  repository(owner: "octo", name: "sample") { pullRequest(number: 1) {
    reviewThreads(first: $first, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved isOutdated path line comments(first: 100) {
        nodes { databaseId author { login __typename } authorAssociation body diffHunk }
      } }
} } } }"""
RESOLVE = """mutation($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { thread { isResolved } }
}"""


def ask(api, query, **variables):
    return api.post("/graphql", json={"query": query, "variables": variables}).json()


def threads(api, first=100, **paging):
    answer = ask(api, THREADS, first=first, **paging)
    return answer["data"]["repository"]["pullRequest"]["reviewThreads"]


def test_a_merge_lands_the_change_then_closes_what_it_fixes(gh, api, repo, pull, issue):
    base = repo.commit({"other.txt": "x"})
    pull.edit(body=f"Closes #{issue.number}")
    merged = pull.merge()
    assert repo.git.text("rev-parse", "main^1", "main^2").split() == [base, pull.head_sha]
    assert b"thirty" in repo.file(merged, "long.txt")
    assert events(gh.deliveries[-2:]) == ["pull_request.closed", "issues.closed"]
    assert gh.deliveries[-2].payload["pull_request"]["merged"] is True
    shown = api.get(f"{REPO}/pulls/1").json()
    assert (shown["merge_commit_sha"], shown["author_association"]) == (merged, "CONTRIBUTOR")
    with pytest.raises(Refusal, match="cannot be reopened"):
        pull.reopen()


def test_a_conflict_stops_a_merge_an_update_and_the_queue(repo, pull):
    base = repo.commit({"long.txt": LINES.replace("line 5\n", "5\n")})
    for action in (pull.merge, pull.update_branch, pull.enqueue):
        with pytest.raises(Refusal, match="conflict"):
            action()
    assert (pull.state, repo.head(), repo.branches()) == ("open", base, ["main", "topic"])


@pytest.mark.parametrize("fork", [False, True])
def test_a_push_and_an_update_move_the_head(gh, repo, pull, fork):
    pull = repo.fork_pull({"a.txt": "a"}) if fork else pull
    pushed = pull.push({"b.txt": "b"})
    repo.commit({"c.txt": "c"})
    updated = pull.update_branch()
    moves = [(d.payload["action"], d.payload["after"]) for d in gh.deliveries[-2:]]
    assert moves == [("synchronize", pushed), ("synchronize", updated)]
    assert {"b.txt", "c.txt"} <= set(repo.paths(pull.pull_ref))
    with pytest.raises(Refusal, match="no new commits"):
        pull.update_branch()


def test_a_forks_main_is_only_at_the_pull_ref_and_outlives_the_fork(gh, api, repo, tmp_path):
    start = repo.head()
    pull = repo.fork_pull({"a.txt": "a"}, branch="main")
    shown = models.PullRequest.model_validate(api.get(f"{REPO}/pulls/1").json())
    assert (shown.head.label, shown.head.repo.full_name) == ("stranger:main", "stranger/sample")
    assert shown.head.repo.id != shown.base.repo.id
    assert api.get(f"{REPO}/pulls", params={"head": "octo:main"}).json() == []
    pull.delete_fork()
    assert api.get(f"{REPO}/pulls/1").json()["head"]["repo"] is None
    refs = git(tmp_path, "ls-remote", "--refs", remote(repo, mint(gh))).stdout.split()
    assert refs == [start, "refs/heads/main", pull.head_sha, "refs/pull/1/head"]


def test_a_commit_leads_to_its_pull_requests_except_an_open_forks(api, repo, pull):
    def numbers(commit):
        return [found["number"] for found in api.get(f"{REPO}/commits/{commit}/pulls").json()]

    first, fork = pull.head_sha, repo.fork_pull({"a.txt": "a"})
    pull.push({"b.txt": "b"})
    assert (numbers(first), numbers(repo.head()), numbers(fork.head_sha)) == ([1], [], [])
    assert numbers(fork.merge()) == [2]


def test_a_dismissed_review_shows_as_such(api, pull):
    pull.dismiss(pull.review("approved"))
    assert [review["state"] for review in api.get(f"{REPO}/pulls/1/reviews").json()] == [
        "DISMISSED"
    ]
    with pytest.raises(Refusal, match="commented"):
        pull.dismiss(pull.review("commented", "Hm."))


def test_the_queue_asks_for_checks_on_a_merge_commit(gh, repo, pull):
    base = repo.commit({"other.txt": "x"})
    commit = pull.enqueue()
    group = gh.deliveries[-1].payload["merge_group"]
    assert group["head_ref"] == f"refs/heads/gh-readonly-queue/main/pr-1-{base}"
    assert repo.git.resolve(group["head_ref"]) == group["head_sha"] == commit
    assert repo.git.contains(commit, pull.head_sha)
    assert repo.head() == base


@pytest.mark.parametrize(
    ("place", "status"),
    [
        ({"line": 5}, 200),
        ({"line": 5, "side": "LEFT"}, 200),
        ({"start_line": 3, "line": 5}, 200),
        ({"line": 15}, 422),
        ({"start_line": 5, "line": 5}, 422),
        ({"start_line": 1, "line": 5}, 422),
        ({"start_line": 5, "line": 30}, 422),
    ],
)
def test_an_inline_comment_lies_within_one_hunk(api, pull, place, status):
    comments = [{"path": "long.txt", "body": "?", **place}]
    review = {"event": "COMMENT", "commit_id": pull.head_sha, "comments": comments}
    assert api.post(f"{REPO}/pulls/1/reviews", json=review).status_code == status
    assert len(pull.reviews) == (status == 200)


def test_threads_are_paged_and_follow_their_lines(gh, api, repo, pull):
    first = pull.review_comment("long.txt", 5, "Why?")
    pull.review_comment("long.txt", 30, "And this?", user="stranger")
    reply = api.post(f"{REPO}/pulls/1/comments/{first.id}/replies", json={"body": "So."}).json()
    api.patch(f"{REPO}/pulls/comments/{reply['id']}", json={"body": "Because."})
    pull.push({"long.txt": repo.file("topic", "long.txt").replace(b"five\n", b"5\nV\n")})
    page = threads(api, first=1)
    [changed], [moved] = page["nodes"], threads(api, after=page["pageInfo"]["endCursor"])["nodes"]
    assert (changed["isOutdated"], changed["line"]) == (True, None)
    assert (moved["isOutdated"], moved["line"]) == (False, 31)
    question, answer = changed["comments"]["nodes"]
    assert (question["databaseId"], question["authorAssociation"]) == (first.id, "COLLABORATOR")
    assert answer["author"] == {"login": "archon", "__typename": "Bot"}
    assert answer["body"] == "Because."
    assert gh.violations == []


@pytest.mark.parametrize("first", [None, 101])
def test_a_page_of_threads_has_a_size_of_at_most_100(gh, api, pull, first):
    assert "errors" in ask(api, THREADS, first=first)
    assert len(gh.violations) == 1


def test_resolving_a_thread_needs_write_access_to_contents(gh, api, pull):
    first = pull.review_comment("long.txt", 5, "Why?")
    [thread] = threads(api)["nodes"]
    with client(gh, mint(gh, permissions={"pull_requests": "write"})) as narrow:
        assert ask(narrow, RESOLVE, id=thread["id"])["errors"][0]["type"] == "FORBIDDEN"
    assert pull.resolved == set()
    ask(api, RESOLVE, id=thread["id"])
    assert pull.resolved == {first.id}
    assert threads(api)["nodes"][0]["isResolved"]


def test_files_show_renames_deletions_and_binaries(api, repo):
    moved = LINES.replace("line 5\n", "five\n")
    repo.fork_pull({"long.txt": None, "é b.txt": moved, "README.md": None, "a.bin": b"\0\1"})
    files = [models.DiffEntry.model_validate(f) for f in api.get(f"{REPO}/pulls/1/files").json()]
    assert [(f.filename, f.status, f.additions, f.deletions, bool(f.patch)) for f in files] == [
        ("README.md", "removed", 0, 1, True),
        ("a.bin", "added", 0, 0, False),
        ("é b.txt", "renamed", 1, 1, True),
    ]
    assert files[2].previous_filename == "long.txt"


def test_only_3000_files_are_listed(api, repo):
    repo.fork_pull({f"many/{number}": "x\n" for number in range(3001)})
    last = api.get(f"{REPO}/pulls/1/files", params={"per_page": 100, "page": 30})
    assert (len(last.json()), "next" in last.links) == (100, False)
    assert api.get(f"{REPO}/pulls/1").json()["changed_files"] == 3001


def test_a_label_is_made_on_first_use_and_keeps_its_spelling(api, repo, issue):
    repo.labels.append("Bug")
    api.post(f"{REPO}/issues/1/labels", json={"labels": ["bug", "area/ui"]})
    api.delete(f"{REPO}/issues/1/labels/area%2Fui")
    assert issue.labels == ["Bug"]
    assert [label["name"] for label in api.get(f"{REPO}/labels").json()] == ["area/ui", "Bug"]


@pytest.mark.parametrize("fork", [False, True])
def test_the_deliveries_of_a_pull_requests_life_fit_githubs_schema(gh, repo, pull, fork):
    pull = repo.fork_pull({"long.txt": "new\n"}) if fork else pull
    comment = pull.review_comment("long.txt", 5 - 4 * fork, "Why?")
    pull.edit_review_comment(comment, "Why so?")
    pull.dismiss(pull.review("changes_requested", "No."))
    pull.push({"long.txt": "newer\n"})
    pull.reply(comment, "Outdated now.")
    pull.enqueue()
    if fork:
        pull.delete_fork()
    pull.merge()
    assert len(set(events(gh.deliveries))) == 8
    for delivery in gh.deliveries:
        webhooks.parse(delivery.event, delivery.body)
