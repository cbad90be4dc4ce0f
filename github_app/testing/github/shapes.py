"""The JSON that GitHub sends for each thing, in REST responses and in webhooks."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING
from urllib.parse import quote

from github_app.testing.github.auth import APP_ID, APP_SLUG, BOT_LOGIN, INSTALLATION_ID
from github_app.testing.github.errors import Json

if TYPE_CHECKING:
    from github_app.testing.github.hunks import Change
    from github_app.testing.github.issues import Issue
    from github_app.testing.github.pulls import Pull
    from github_app.testing.github.records import Comment, Fork, Review, ReviewComment
    from github_app.testing.github.repository import Repository
    from github_app.testing.github.site import Site

_EVENTS = (
    "check_run check_suite issue_comment issues merge_group pull_request pull_request_review "
    "pull_request_review_comment workflow_run"
)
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


def links(url: str, names: str) -> Json:
    """Links that the schemas require. Only those that name a route lead anywhere."""
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _hrefs(**urls: str) -> Json:
    return {name: {"href": url} for name, url in urls.items()}


def _nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


def user(site: Site, login: str) -> Json:
    account = site.account(login)
    url = f"{site.api_url}/users/{quote(account.login)}"
    return {
        "login": account.login,
        "id": account.id,
        "node_id": f"U_{account.id}",
        "type": account.type,
        "site_admin": False,
        "gravatar_id": "",
        "url": url,
        "html_url": f"{site.url}/{quote(account.login)}",
        **links(url, _USER_LINKS),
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


def installation(site: Site) -> Json:
    owner = user(site, site.repositories[0].owner if site.repositories else "maintainer")
    return {
        "id": INSTALLATION_ID,
        "app_id": APP_ID,
        "app_slug": APP_SLUG,
        "account": owner,
        "target_id": owner["id"],
        "target_type": owner["type"],
        "repository_selection": "selected",
        "access_tokens_url": f"{site.api_url}/app/installations/{INSTALLATION_ID}/access_tokens",
        "repositories_url": f"{site.api_url}/installation/repositories",
        "html_url": f"{site.url}/settings/installations/{INSTALLATION_ID}",
        "permissions": dict(site.installation.permissions),
        "events": _EVENTS.split(),
        **dict.fromkeys(("created_at", "updated_at"), site.created_at),
        **_nulls("single_file_name suspended_by suspended_at"),
    }


def repository_name(repo: Repository) -> Json:
    """A repository as installation events list it."""
    shape = repository(repo)
    return {key: shape[key] for key in ("id", "node_id", "name", "full_name", "private")}


def head_repository(repo: Repository, fork: Fork | None) -> Json | None:
    if not fork:
        return repository(repo)
    if fork.deleted:
        return None
    name = f"{fork.owner}/{repo.name}"
    moved = {
        key: value.replace(repo.full_name, name) if isinstance(value, str) else value
        for key, value in repository(repo).items()
    }
    owner = user(repo.site, fork.owner)
    return moved | {"id": fork.id, "node_id": f"R_{fork.id}", "owner": owner, "fork": True}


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
        **links(repo.url, _REPOSITORY_LINKS),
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
    if any(team.startswith(f"{repo.owner.lower()}/") for team in repo.site.teams_of(login)):
        return "MEMBER"
    if login.lower() in repo.roles:
        return "COLLABORATOR"
    return "CONTRIBUTOR" if any(p.merged_by and p.user == login for p in repo.pulls) else "NONE"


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
        **links(thread.issue_url, "labels events"),
    }
    for pr in thread.repo.pulls:
        if pr is thread:
            urls = {"url": pr.url, "html_url": pr.html_url, "merged_at": pr.merged_at}
            shape |= {"draft": pr.draft, "pull_request": urls | _patches(pr)}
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


def _branch(repo: Repository, ref: str, sha: str, fork: Fork | None = None) -> Json:
    owner = (fork or repo).owner
    return {
        "label": f"{owner}:{ref}",
        "ref": ref,
        "sha": sha,
        "user": user(repo.site, owner),
        "repo": head_repository(repo, fork),
    }


def pull_summary(pr: Pull) -> Json:
    """A pull request as lists and review events show it."""
    urls = {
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
        "head": _branch(pr.repo, pr.head_ref, pr.head_sha, pr.fork),
        "base": _branch(pr.repo, pr.base_ref, pr.base_sha),
        "requested_reviewers": [],
        "requested_teams": [],
        "_links": _hrefs(self=pr.url, html=pr.html_url, **urls),
        **{f"{name}_url": url for name, url in urls.items()},
        **_patches(pr),
        "merged_at": pr.merged_at,
        "merge_commit_sha": pr.merge_commit,
        "auto_merge": None,
    }


def pull(pr: Pull) -> Json:
    return {
        **pull_summary(pr),
        **pr.size,
        "comments": len(pr.comments),
        "review_comments": len(pr.review_comments),
        "merged": bool(pr.merged_by),
        "merged_by": user(pr.site, pr.merged_by) if pr.merged_by else None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
        "mergeable": None,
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
        "line": pr.line_now(remark, remark.line),
        "start_line": pr.line_now(remark, remark.start_line),
        **{f"original_{name}": value for name, value in place.items()},
        **({"in_reply_to_id": remark.in_reply_to} if remark.in_reply_to else {}),
    }


def changed_file(pr: Pull, change: Change) -> Json:
    added, removed, path = change.count("+"), change.count("-"), quote(change.path)
    return {
        "sha": change.blob,
        "filename": change.path,
        "status": change.status,
        "additions": added,
        "deletions": removed,
        "changes": added + removed,
        "blob_url": f"{pr.repo.html_url}/blob/{pr.head_sha}/{path}",
        "raw_url": f"{pr.repo.html_url}/raw/{pr.head_sha}/{path}",
        "contents_url": f"{pr.repo.url}/contents/{path}?ref={pr.head_sha}",
        **({"patch": change.patch} if change.patch else {}),
        **({"previous_filename": change.old_path} if change.status == "renamed" else {}),
    }
