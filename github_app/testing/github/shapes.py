"""The JSON that GitHub sends for each thing, in REST responses and in webhooks."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING
from urllib.parse import quote

from github_app.testing.github.auth import APP_ID, APP_SLUG, BOT_LOGIN
from github_app.testing.github.errors import Json

if TYPE_CHECKING:
    from github_app.testing.github.issues import Issue
    from github_app.testing.github.pulls import Pull
    from github_app.testing.github.records import CheckRun, Comment, Review, ReviewComment
    from github_app.testing.github.repository import Repository
    from github_app.testing.github.site import Site

_EVENTS = "issue_comment issues pull_request pull_request_review pull_request_review_comment"
_REACTIONS = "+1 -1 laugh confused heart hooray eyes rocket"
_USER_LINKS = (
    "avatar events followers following gists organizations received_events repos starred "
    "subscriptions"
)
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents "
    "contributors deployments downloads events forks git_commits git_refs git_tags hooks "
    "issue_comment issue_events issues keys labels languages merges milestones notifications "
    "pulls releases stargazers statuses subscribers subscription tags teams trees"
)
_REPOSITORY_ZEROS = (
    "forks forks_count network_count size stargazers_count subscribers_count watchers "
    "watchers_count"
)
_REPOSITORY_OFF = (
    "archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki private"
)


def _links(url: str, names: str) -> Json:
    """Links that the schemas require. Only those that name a route lead anywhere."""
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _hrefs(**urls: str) -> Json:
    return {name: {"href": url} for name, url in urls.items()}


def _nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


def user(site: Site, login: str) -> Json:
    account = site.account(login)
    url = f"{site.url}/users/{quote(account.login)}"
    return {
        "login": account.login,
        "id": account.id,
        "node_id": f"U_{account.id}",
        "type": account.type,
        "site_admin": False,
        "gravatar_id": "",
        "url": url,
        "html_url": f"{site.url}/{quote(account.login)}",
        **_links(url, _USER_LINKS),
    }


def profile(site: Site, login: str) -> Json:
    return {
        **user(site, login),
        **_nulls("name company blog location email hireable bio"),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
        **dict.fromkeys(("created_at", "updated_at"), site.created_at),
    }


def app(site: Site) -> Json:
    return {
        "id": APP_ID,
        "node_id": f"A_{APP_ID}",
        "slug": APP_SLUG,
        "name": APP_SLUG.title(),
        "description": None,
        "owner": user(site, "maintainer"),
        "external_url": site.url,
        "html_url": f"{site.url}/apps/{APP_SLUG}",
        "permissions": dict(site.installation.permissions),
        "events": _EVENTS.split(),
        **dict.fromkeys(("created_at", "updated_at"), site.created_at),
    }


def repository(repo: Repository) -> Json:
    open_issues = sum(thread.state == "open" for thread in repo.threads)
    return {
        "id": repo.id,
        "node_id": repo.node_id,
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": user(repo.site, repo.owner),
        "default_branch": repo.default_branch,
        "visibility": "public",
        "topics": [],
        "has_issues": True,
        "url": repo.url,
        **dict.fromkeys(("html_url", "svn_url"), repo.html_url),
        **dict.fromkeys(("clone_url", "git_url", "ssh_url"), repo.clone_url),
        **dict.fromkeys(("open_issues", "open_issues_count"), open_issues),
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), repo.site.created_at),
        **dict.fromkeys(_REPOSITORY_ZEROS.split(), 0),
        **dict.fromkeys(_REPOSITORY_OFF.split(), False),
        **_nulls("description homepage language license mirror_url"),
        **_links(repo.url, _REPOSITORY_LINKS),
    }


def label(repo: Repository, name: str) -> Json:
    number = zlib.crc32(name.lower().encode())
    return {
        "id": number,
        "node_id": f"LA_{number}",
        "url": f"{repo.url}/labels/{quote(name)}",
        "name": name,
        "color": "ededed",
        "default": False,
        **_nulls("description archived_at archived_by"),
    }


def association(repo: Repository, login: str) -> str:
    return "COLLABORATOR" if login.lower() in repo.roles else "NONE"


def _author(repo: Repository, login: str) -> Json:
    return {"user": user(repo.site, login), "author_association": association(repo, login)}


def _reactions(url: str, given: list[str]) -> Json:
    counts = {name: given.count(name) for name in _REACTIONS.split()}
    return {"url": f"{url}/reactions", "total_count": len(given), **counts}


def _thread(thread: Issue) -> Json:
    return {
        "id": thread.id,
        "node_id": thread.node_id,
        "number": thread.number,
        "title": thread.title,
        "body": thread.body,
        "state": thread.state,
        "labels": [label(thread.repo, name) for name in thread.labels],
        "locked": False,
        "assignees": [],
        "html_url": thread.html_url,
        "comments_url": f"{thread.issue_url}/comments",
        "created_at": thread.created_at,
        "updated_at": thread.updated_at,
        "closed_at": thread.closed_at,
        **_author(thread.repo, thread.user),
        **_nulls("assignee milestone active_lock_reason"),
    }


def _patches(thread: Issue) -> Json:
    return {f"{kind}_url": f"{thread.html_url}.{kind}" for kind in ("diff", "patch")}


def issue(thread: Issue) -> Json:
    shape = {
        **_thread(thread),
        "url": thread.issue_url,
        "repository_url": thread.repo.url,
        "comments": len(thread.comments),
        "reactions": _reactions(thread.issue_url, []),
        **_links(thread.issue_url, "labels events"),
    }
    for pr in thread.repo.pulls:
        if pr is thread:
            links = {"url": pr.url, "html_url": pr.html_url, "merged_at": None, **_patches(pr)}
            shape |= {"draft": pr.draft, "pull_request": links}
    return shape


def _comment(repo: Repository, remark: Comment, url: str) -> Json:
    return {
        "id": remark.id,
        "url": url,
        "body": remark.body,
        "created_at": remark.created_at,
        "updated_at": remark.updated_at,
        "reactions": _reactions(url, remark.reactions),
        **_author(repo, remark.user),
    }


def comment(thread: Issue, remark: Comment) -> Json:
    return {
        **_comment(thread.repo, remark, f"{thread.repo.url}/issues/comments/{remark.id}"),
        "node_id": f"IC_{remark.id}",
        "html_url": f"{thread.html_url}#issuecomment-{remark.id}",
        "issue_url": thread.issue_url,
        "performed_via_github_app": app(thread.site) if remark.user == BOT_LOGIN else None,
    }


def reaction(site: Site, remark: Comment, content: str) -> Json:
    number = zlib.crc32(f"{remark.id} {content}".encode())
    return {
        "id": number,
        "node_id": f"REA_{number}",
        "user": user(site, BOT_LOGIN),
        "content": content,
        "created_at": site.clock.stamp(),
    }


def _branch(repo: Repository, ref: str, sha: str) -> Json:
    owner = user(repo.site, repo.owner)
    name = f"{repo.owner}:{ref}"
    return {"label": name, "ref": ref, "sha": sha, "user": owner, "repo": repository(repo)}


def pull_summary(pr: Pull) -> Json:
    """A pull request as lists and review events show it."""
    links = {
        "issue": pr.issue_url,
        "comments": f"{pr.issue_url}/comments",
        "commits": f"{pr.url}/commits",
        "review_comments": f"{pr.url}/comments",
        "review_comment": f"{pr.repo.url}/pulls/comments{{/number}}",
        "statuses": f"{pr.repo.url}/statuses/{pr.head_sha}",
    }
    return {
        **_thread(pr),
        "url": pr.url,
        "draft": pr.draft,
        "head": _branch(pr.repo, pr.head_ref, pr.head_sha),
        "base": _branch(pr.repo, pr.base_ref, pr.base_sha),
        "requested_reviewers": [],
        "requested_teams": [],
        "_links": _hrefs(self=pr.url, html=pr.html_url, **links),
        **{f"{name}_url": url for name, url in links.items()},
        **_patches(pr),
        **_nulls("merged_at merge_commit_sha auto_merge"),
    }


def pull(pr: Pull) -> Json:
    return {
        **pull_summary(pr),
        **pr.size,
        "comments": len(pr.comments),
        "review_comments": len(pr.review_comments),
        "merged": False,
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
        **_nulls("mergeable merged_by"),
    }


def review(pr: Pull, verdict: Review) -> Json:
    html_url = f"{pr.html_url}#pullrequestreview-{verdict.id}"
    return {
        "id": verdict.id,
        "node_id": f"PRR_{verdict.id}",
        "state": verdict.state.upper(),
        "body": verdict.body or "",
        "commit_id": verdict.commit,
        "submitted_at": verdict.submitted_at,
        "html_url": html_url,
        "pull_request_url": pr.url,
        "_links": _hrefs(html=html_url, pull_request=pr.url),
        **_author(pr.repo, verdict.user),
    }


def review_comment(pr: Pull, remark: ReviewComment) -> Json:
    url = f"{pr.repo.url}/pulls/comments/{remark.id}"
    html_url = f"{pr.html_url}#discussion_r{remark.id}"
    place = {
        "commit_id": remark.commit,
        "position": remark.position,
        "line": remark.line,
        "start_line": remark.start_line,
    }
    return {
        **_comment(pr.repo, remark, url),
        "node_id": f"PRRC_{remark.id}",
        "pull_request_review_id": remark.review_id,
        "path": remark.path,
        "diff_hunk": remark.diff_hunk,
        "side": remark.side,
        "start_side": remark.side if remark.start_line else None,
        "subject_type": "line",
        "html_url": html_url,
        "pull_request_url": pr.url,
        "_links": _hrefs(self=url, html=html_url, pull_request=pr.url),
        **place,
        **{f"original_{name}": value for name, value in place.items()},
        **({"in_reply_to_id": remark.in_reply_to} if remark.in_reply_to else {}),
    }


def check_run(repo: Repository, run: CheckRun) -> Json:
    url = f"{repo.url}/check-runs/{run.id}"
    home = {"id": repo.id, "url": repo.url, "name": repo.name}
    return {
        "id": run.id,
        "node_id": f"CR_{run.id}",
        "name": run.name,
        "head_sha": run.head_sha,
        "external_id": run.external_id,
        "status": run.status,
        "conclusion": run.conclusion,
        "started_at": run.started_at,
        "completed_at": run.completed_at,
        "url": url,
        "html_url": f"{repo.html_url}/runs/{run.id}",
        "details_url": run.details_url or repo.site.url,
        "output": {
            "title": run.title,
            "summary": run.summary,
            "text": run.text,
            "annotations_count": len(run.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": int(run.head_sha[:10], 16)},
        "app": app(repo.site) | ({"id": 1, "slug": run.app} if run.app else {}),
        "pull_requests": [
            {
                "id": pr.id,
                "number": pr.number,
                "url": pr.url,
                "head": {"ref": pr.head_ref, "sha": pr.head_sha, "repo": home},
                "base": {"ref": pr.base_ref, "sha": pr.base_sha, "repo": home},
            }
            for pr in repo.pulls
            if pr.state == "open" and pr.head_sha == run.head_sha
        ],
    }
