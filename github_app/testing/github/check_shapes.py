"""The JSON of check runs, their suites, and GitHub Actions' runs and jobs."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

from github_app.testing.github import commit_shapes, shapes
from github_app.testing.github.errors import Json

if TYPE_CHECKING:
    from github_app.testing.github.records import CheckRun, Job, WorkflowRun
    from github_app.testing.github.repository import Repository

ACTIONS_APP_ID = 15368


def _pulls(repo: Repository, commit: str) -> list[Json]:
    """The open pull requests whose head is the commit. GitHub leaves out those from forks."""
    home = {"id": repo.id, "url": repo.url, "name": repo.name}
    return [
        {
            "id": pr.id,
            "number": pr.number,
            "url": pr.url,
            "head": {"ref": pr.head_ref, "sha": pr.head_sha, "repo": home},
            "base": {"ref": pr.base_ref, "sha": pr.base_sha, "repo": home},
        }
        for pr in repo.pulls
        if pr.state == "open" and pr.head_sha == commit and not pr.fork
    ]


def _suite_id(commit: str, app: str | None = None) -> int:
    return int(commit[:10], 16) + bool(app)


def check_run(repo: Repository, run: CheckRun) -> Json:
    url = f"{repo.url}/check-runs/{run.id}"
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
        "check_suite": {"id": _suite_id(run.head_sha, run.app)},
        "app": shapes.app(repo.site) | ({"id": ACTIONS_APP_ID, "slug": run.app} if run.app else {}),
        "pull_requests": _pulls(repo, run.head_sha),
    }


def suite(repo: Repository, commit: str) -> Json:
    """The App's suite on a commit, as it is once somebody has asked for more."""
    number = _suite_id(commit)
    url = f"{repo.url}/check-suites/{number}"
    names = {run.name for run in repo.check_runs if run.head_sha == commit and not run.app}
    return {
        "id": number,
        "node_id": f"CS_{number}",
        "head_sha": commit,
        "head_branch": repo.branch_with(commit),
        "head_commit": commit_shapes.summary(repo, commit),
        "before": None,
        "after": commit,
        "status": "queued",
        "conclusion": None,
        "url": url,
        "check_runs_url": f"{url}/check-runs",
        "latest_check_runs_count": len(names),
        "app": shapes.app(repo.site),
        "pull_requests": _pulls(repo, commit),
        **dict.fromkeys(("created_at", "updated_at"), repo.site.clock.stamp()),
    }


def workflow(repo: Repository, name: str) -> Json:
    number = zlib.crc32(name.encode())
    path = f".github/workflows/{'-'.join(name.lower().split())}.yml"
    return {
        "id": number,
        "node_id": f"W_{number}",
        "name": name,
        "path": path,
        "state": "active",
        "url": f"{repo.url}/actions/workflows/{number}",
        "html_url": f"{repo.html_url}/blob/{repo.default_branch}/{path}",
        "badge_url": f"{repo.html_url}/workflows/{number}/badge.svg",
        **dict.fromkeys(("created_at", "updated_at"), repo.site.created_at),
    }


def workflow_run(repo: Repository, run: WorkflowRun) -> Json:
    url = f"{repo.url}/actions/runs/{run.id}"
    flow, head = workflow(repo, run.name), commit_shapes.summary(repo, run.head_sha)
    suite_id = _suite_id(run.head_sha, "github-actions")
    return {
        "id": run.id,
        "node_id": f"WFR_{run.id}",
        "name": run.name,
        "display_title": head["message"].partition("\n")[0],
        "path": flow["path"],
        "workflow_id": flow["id"],
        "workflow_url": flow["url"],
        "event": run.event,
        "status": "completed",
        "conclusion": run.conclusion,
        "run_number": run.number,
        "run_attempt": 1,
        "previous_attempt_url": None,
        "head_sha": run.head_sha,
        "head_branch": run.head_branch,
        "head_commit": head,
        "repository": shapes.repository(repo),
        "head_repository": shapes.head_repository(repo, run.fork),
        "pull_requests": _pulls(repo, run.head_sha),
        "check_suite_id": suite_id,
        "check_suite_node_id": f"CS_{suite_id}",
        "check_suite_url": f"{repo.url}/check-suites/{suite_id}",
        "url": url,
        "html_url": f"{repo.html_url}/actions/runs/{run.id}",
        **shapes.links(url, "jobs logs artifacts cancel rerun"),
        **dict.fromkeys(("actor", "triggering_actor"), shapes.user(repo.site, run.user)),
        **dict.fromkeys(("created_at", "updated_at", "run_started_at"), run.created_at),
    }


def job(repo: Repository, run: WorkflowRun, item: Job) -> Json:
    check = item.check
    outcome = {
        "status": check.status,
        "conclusion": check.conclusion,
        "started_at": check.started_at,
        "completed_at": check.completed_at,
    }
    return {
        "id": check.id,
        "node_id": f"CR_{check.id}",
        "name": check.name,
        "run_id": run.id,
        "run_attempt": 1,
        "workflow_name": run.name,
        "head_sha": run.head_sha,
        "head_branch": run.head_branch,
        "created_at": run.created_at,
        "url": f"{repo.url}/actions/jobs/{check.id}",
        "run_url": f"{repo.url}/actions/runs/{run.id}",
        "html_url": f"{repo.html_url}/actions/runs/{run.id}/job/{check.id}",
        "check_run_url": f"{repo.url}/check-runs/{check.id}",
        "labels": ["ubuntu-latest"],
        "steps": [{"name": f"Run {check.name}", "number": 1, **outcome}],
        **outcome,
        **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
    }
