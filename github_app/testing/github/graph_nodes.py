"""The stand-in's state as GraphQL objects. A field with arguments is a function."""

from collections import Counter
from collections.abc import Callable, Sequence

from github_app.testing.github import shapes
from github_app.testing.github.auth import BOT_LOGIN, Grant
from github_app.testing.github.errors import Json, found
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import CheckRun, Comment, Review
from github_app.testing.github.repository import Repository
from github_app.testing.github.site import Site

_ALWAYS_EMPTY = "assignees blockedBy blocking projectCards projectItems reviewRequests subIssues"
_THUMBS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


def _connection(nodes: Sequence[Json]) -> Callable[..., Json]:
    def page(_: object, first: int = 100, last: int = 0, after: str | None = None) -> Json:
        start = max(0, len(nodes) - last) if last else int(after or 0)
        end = start + first
        info = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[start:end], "totalCount": len(nodes), "pageInfo": info}

    return page


def actor(site: Site, login: str) -> Json:
    """GraphQL leaves `[bot]` off a bot's login."""
    user = shapes.user(site, login)
    return {"__typename": user["type"], "id": user["node_id"], "login": login.removesuffix("[bot]")}


def _author(repo: Repository, login: str) -> Json:
    return {"author": actor(repo.site, login), "authorAssociation": shapes.association(repo, login)}


def repository(repo: Repository, grant: Grant) -> Json:
    def numbered(threads: Sequence[Issue]) -> Callable[..., Json]:
        return lambda _, number: thread(found(t for t in threads if t.number == number), grant)

    def pulls(
        info: object,
        headRefName: str | None = None,
        baseRefName: str | None = None,
        states: Sequence[str] | None = None,
        orderBy: Json | None = None,
        **paging: object,
    ) -> Json:
        newest_first = orderBy is not None and orderBy["direction"] == "DESC"
        nodes = [
            thread(pr, grant)
            for pr in (repo.pulls[::-1] if newest_first else repo.pulls)
            if headRefName in (None, pr.head_ref)
            and baseRefName in (None, pr.base_ref)
            and (not states or pr.state.upper() in states)
        ]
        return _connection(nodes)(info, **paging)

    return {
        "id": repo.node_id,
        "name": repo.name,
        "nameWithOwner": repo.full_name,
        "owner": actor(repo.site, repo.owner),
        "url": repo.html_url,
        "sshUrl": repo.clone_url,
        "defaultBranchRef": {"name": repo.default_branch},
        "issue": numbered(repo.issues),
        "issueOrPullRequest": numbered(repo.threads),
        "pullRequest": numbered(repo.pulls),
        "pullRequests": pulls,
        "hasIssuesEnabled": True,
        **dict.fromkeys(("isPrivate", "hasWikiEnabled"), False),
        **dict.fromkeys(("mergeCommitAllowed", "rebaseMergeAllowed", "squashMergeAllowed"), True),
    }


def thread(item: Issue, grant: Grant) -> Json:
    grant.require(f"{item.permission}=read")
    labels = [shapes.label(item.repo, name) for name in item.labels]
    node = {
        "__typename": "Issue",
        "id": item.node_id,
        "number": item.number,
        "url": item.html_url,
        "title": item.title,
        "body": item.body or "",
        "state": item.state.upper(),
        "closed": item.state == "closed",
        "createdAt": item.created_at,
        "updatedAt": item.updated_at,
        "closedAt": item.closed_at,
        "comments": _connection([comment(item, remark) for remark in item.comments]),
        "labels": _connection([{**label, "id": label["node_id"]} for label in labels]),
        "repository": repository(item.repo, grant),
        "subIssuesSummary": {"total": 0, "completed": 0, "percentCompleted": 0},
        **dict.fromkeys(_ALWAYS_EMPTY.split(), _connection([])),
        **_author(item.repo, item.user),
    }
    return node | _pull(item, grant) if isinstance(item, Pull) else node


def _pull(pr: Pull, grant: Grant) -> Json:
    def commits(info: object, **paging: object) -> Json:
        shas = pr.repo.git.text("rev-list", "--reverse", f"{pr.base_sha}..{pr.head_sha}").split()
        return _connection([{"commit": _commit(pr.repo, sha)} for sha in shas])(info, **paging)

    return {
        "__typename": "PullRequest",
        "isDraft": pr.draft,
        "isCrossRepository": False,
        "maintainerCanModify": False,
        "mergeable": "UNKNOWN",
        "additions": pr.size["additions"],
        "deletions": pr.size["deletions"],
        "changedFiles": pr.size["changed_files"],
        "baseRefName": pr.base_ref,
        "baseRefOid": pr.base_sha,
        "headRefName": pr.head_ref,
        "headRefOid": pr.head_sha,
        "headRepository": repository(pr.repo, grant),
        "headRepositoryOwner": actor(pr.site, pr.repo.owner),
        "commits": commits,
        "reviews": _connection([_review(pr, review) for review in pr.reviews]),
    }


def comment(item: Issue, remark: Comment) -> Json:
    shape = shapes.comment(item, remark)
    return {
        "id": shape["node_id"],
        "url": shape["html_url"],
        "body": remark.body,
        "createdAt": remark.created_at,
        "includesCreatedEdit": bool(remark.edits),
        "isMinimized": False,
        "viewerDidAuthor": remark.user == BOT_LOGIN,
        "reactionGroups": [
            {"content": _THUMBS.get(name, name.upper()), "users": {"totalCount": count}}
            for name, count in Counter(remark.reactions).items()
        ],
        **_author(item.repo, remark.user),
    }


def _review(pr: Pull, review: Review) -> Json:
    shape = shapes.review(pr, review)
    return {
        "id": shape["node_id"],
        "body": shape["body"],
        "state": shape["state"],
        "submittedAt": review.submitted_at,
        "commit": _commit(pr.repo, review.commit),
        **_author(pr.repo, review.user),
    }


def _commit(repo: Repository, sha: str) -> Json:
    runs = [_check_run(run) for run in repo.check_runs if run.head_sha == sha]
    return {"oid": sha, "statusCheckRollup": {"contexts": _connection(runs)} if runs else None}


def _check_run(run: CheckRun) -> Json:
    return {
        "__typename": "CheckRun",
        "name": run.name,
        "status": run.status.upper(),
        "conclusion": run.conclusion and run.conclusion.upper(),
        "startedAt": run.started_at,
        "completedAt": run.completed_at,
        "detailsUrl": run.details_url,
        "checkSuite": {},
    }
