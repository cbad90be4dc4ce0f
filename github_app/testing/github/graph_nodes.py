"""The stand-in's state as GraphQL objects. A field with arguments is a function."""

from collections import Counter
from collections.abc import Callable, Sequence

from github_app.testing.github import shapes
from github_app.testing.github.auth import BOT_LOGIN, Grant
from github_app.testing.github.errors import Json, Violation, found
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import CheckRun, Comment, Review, ReviewComment
from github_app.testing.github.repository import Repository
from github_app.testing.github.site import Site

_ALWAYS_EMPTY = "assignees blockedBy blocking projectCards projectItems reviewRequests subIssues"
_MAX_PAGE = 100
_THUMBS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


def _connection(nodes: Sequence[Json]) -> Callable[..., Json]:
    def page(_: object, first: int = 0, last: int = 0, after: str | None = None) -> Json:
        def shown(_: object) -> Sequence[Json]:
            if not 1 <= (first or last) <= _MAX_PAGE:
                raise Violation(422, f"A connection needs `first` or `last`, up to {_MAX_PAGE}.")
            return nodes[start:end]

        start = max(0, len(nodes) - last) if last else int(after or 0)
        end = start + (first or last)
        info = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": shown, "totalCount": len(nodes), "pageInfo": info}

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
            and (not states or _state(pr) in states)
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


def _state(pr: Pull) -> str:
    return "MERGED" if pr.merged_by else pr.state.upper()


def _pull(pr: Pull, grant: Grant) -> Json:
    def commits(info: object, **paging: object) -> Json:
        shas = pr.repo.git.text("rev-list", "--reverse", f"{pr.base_sha}..{pr.head_sha}").split()
        return _connection([{"commit": _commit(pr.repo, sha)} for sha in shas])(info, **paging)

    def threads(info: object, **paging: object) -> Json:
        nodes = [review_thread(pr, c) for c in pr.review_comments if not c.in_reply_to]
        return _connection(nodes)(info, **paging)

    head = shapes.head_repository(pr.repo, pr.fork)
    owner = actor(pr.site, (pr.fork or pr.repo).owner)
    return {
        "__typename": "PullRequest",
        "state": _state(pr),
        "isDraft": pr.draft,
        "isCrossRepository": bool(pr.fork),
        "maintainerCanModify": False,
        "mergeable": "UNKNOWN",
        "additions": pr.size["additions"],
        "deletions": pr.size["deletions"],
        "changedFiles": pr.size["changed_files"],
        "baseRefName": pr.base_ref,
        "baseRefOid": pr.base_sha,
        "headRefName": pr.head_ref,
        "headRefOid": pr.head_sha,
        "headRepository": head
        and repository(pr.repo, grant)
        | {"id": head["node_id"], "nameWithOwner": head["full_name"], "owner": owner},
        "headRepositoryOwner": owner,
        "reviewThreads": threads,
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


def thread_id(first: ReviewComment) -> str:
    return f"PRRT_{first.id}"


def review_thread(pr: Pull, first: ReviewComment) -> Json:
    remarks = [c for c in pr.review_comments if first.id in (c.id, c.in_reply_to)]
    line = pr.line_now(first, first.line)
    return {
        "__typename": "PullRequestReviewThread",
        "id": thread_id(first),
        "isResolved": first.id in pr.resolved,
        "isOutdated": line is None,
        "path": first.path,
        "line": line,
        "startLine": pr.line_now(first, first.start_line),
        "originalLine": first.line,
        "originalStartLine": first.start_line,
        "diffSide": first.side,
        "comments": _connection([_review_comment(pr, remark) for remark in remarks]),
    }


def _review_comment(pr: Pull, remark: ReviewComment) -> Json:
    shape = shapes.review_comment(pr, remark)
    return {
        "id": shape["node_id"],
        "databaseId": remark.id,
        "fullDatabaseId": str(remark.id),
        "url": shape["html_url"],
        "body": remark.body,
        "diffHunk": remark.diff_hunk,
        "path": remark.path,
        "createdAt": remark.created_at,
        "updatedAt": remark.updated_at,
        "viewerDidAuthor": remark.user == BOT_LOGIN,
        **_author(pr.repo, remark.user),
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
