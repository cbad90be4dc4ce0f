"""GitHub Actions: workflows, their runs, jobs and logs."""

import secrets

from github_app.testing.github import check_shapes
from github_app.testing.github.errors import found
from github_app.testing.github.records import WorkflowRun
from github_app.testing.github.rest.routing import Call, Reply, route
from github_app.testing.github.site import Download

_READ = "actions=read"
_LINK_SECONDS = 60


@route("GET {repo}/actions/workflows", _READ)
def list_workflows(call: Call) -> Reply:
    """One for each file in .github/workflows, named after it, and one for each that has run."""
    repo = call.repo
    paths = repo.paths(repo.default_branch) if repo.git.resolve(repo.default_branch) else []
    files = {
        path: check_shapes.workflow(repo, path) | {"path": path}
        for path in paths
        if path.rpartition("/")[0] == ".github/workflows" and path.endswith((".yml", ".yaml"))
    }
    ran = (check_shapes.workflow(repo, run.name) for run in repo.workflow_runs)
    workflows = files | {workflow["path"]: workflow for workflow in ran}
    return call.page(list(workflows.values()), dict, "workflows")


@route("GET {repo}/actions/runs", _READ, query="head_sha branch event status")
def list_runs(call: Call) -> Reply:
    query = call.query
    runs = [
        run
        for run in reversed(call.repo.workflow_runs)
        if query.get("head_sha") in (None, run.head_sha)
        and query.get("branch") in (None, run.head_branch)
        and query.get("event") in (None, run.event)
        and query.get("status") in (None, "completed", run.conclusion)
    ]
    return call.page(runs, lambda run: check_shapes.workflow_run(call.repo, run), "workflow_runs")


@route("GET {repo}/actions/runs/{id}", _READ)
def get_run(call: Call) -> Reply:
    return Reply(check_shapes.workflow_run(call.repo, _run(call)))


@route("GET {repo}/actions/runs/{id}/jobs", _READ, query="filter")
def list_jobs(call: Call) -> Reply:
    run = _run(call)
    return call.page(run.jobs, lambda job: check_shapes.job(call.repo, run, job), "jobs")


@route("GET {repo}/actions/jobs/{id}/logs", _READ)
def get_log(call: Call) -> Reply:
    """A redirect to a link that needs no token. The log has a byte-order mark and timestamps."""
    jobs = (job for run in call.repo.workflow_runs for job in run.jobs)
    job = found(job for job in jobs if job.check.id == call.id)
    moment = job.check.started_at.replace("Z", ".0000000Z")
    text = "".join(f"{moment} {line}\n" for line in job.log.removesuffix("\n").split("\n"))
    path, site = f"/logs/{secrets.token_hex()}", call.site
    site.downloads[path] = Download(text.encode("utf-8-sig"), site.clock.now() + _LINK_SECONDS)
    return Reply(None, 302, {"Location": f"{site.url}{path}"})


def _run(call: Call) -> WorkflowRun:
    return found(run for run in call.repo.workflow_runs if run.id == call.id)
