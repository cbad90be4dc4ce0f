"""Check runs."""

from datetime import datetime

from github_app.testing.github import check_shapes
from github_app.testing.github.auth import APP_ID
from github_app.testing.github.clock import stamp
from github_app.testing.github.errors import Json, Violation, found
from github_app.testing.github.records import CheckRun
from github_app.testing.github.rest.routing import Call, Reply, route


@route(
    "POST {repo}/check-runs",
    "checks=write",
    "ReposOwnerRepoCheckRunsPostBodyOneof0 ReposOwnerRepoCheckRunsPostBodyOneof1",
)
def create_check_run(call: Call) -> Reply:
    sha, site = call.body["head_sha"], call.site
    if call.commit(sha) != sha:
        raise Violation(422, "Validation Failed", "head_sha must be a full SHA")
    run = CheckRun(
        id=site.next_id(), name=call.body["name"], head_sha=sha, started_at=site.clock.stamp()
    )
    _apply(call, run)
    call.repo.check_runs.append(run)
    return Reply(check_shapes.check_run(call.repo, run), 201)


@route(
    "PATCH {repo}/check-runs/{id}",
    "checks=write",
    "ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof0 "
    "ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof1",
)
def update_check_run(call: Call) -> Reply:
    run = _run(call)
    if run.app:
        raise Violation(403, "A check run can only be modified by the App that created it")
    _apply(call, run)
    return get_check_run(call)


@route("GET {repo}/check-runs/{id}", "checks=read")
def get_check_run(call: Call) -> Reply:
    return Reply(check_shapes.check_run(call.repo, _run(call)))


@route(
    "GET {repo}/commits/{ref}/check-runs", "checks=read", query="check_name status filter app_id"
)
def list_check_runs(call: Call) -> Reply:
    sha, query = call.commit(call.parts["ref"]), call.query
    runs = [run for run in call.repo.check_runs if run.head_sha == sha]
    if query.get("filter", "latest") == "latest":
        runs = list({(run.app, run.name): run for run in runs}.values())
    runs = [
        run
        for run in sorted(runs, key=lambda run: -run.id)
        if query.get("check_name") in (None, run.name)
        and query.get("status") in (None, run.status)
        and query.get("app_id") in (None, str(check_shapes.ACTIONS_APP_ID if run.app else APP_ID))
    ]
    return call.page(runs, lambda run: check_shapes.check_run(call.repo, run), "check_runs")


def _run(call: Call) -> CheckRun:
    return found(run for run in call.repo.check_runs if run.id == call.id)


def _problem(body: Json) -> str | None:
    output = body.get("output")
    if body.get("conclusion") == "stale":
        return "only GitHub can set the conclusion stale"
    if body.get("status") in ("waiting", "requested", "pending"):
        return f"only GitHub Actions can set the status {body['status']}"
    if body.get("status") == "completed" and "conclusion" not in body:
        return "the status completed needs a conclusion"
    if "completed_at" in body and "conclusion" not in body:
        return "completed_at needs a conclusion"
    if output and "title" not in output:
        return "output needs a title"
    for note in output.get("annotations", []) if output else []:
        if not 1 <= note["start_line"] <= note["end_line"]:
            return "an annotation's lines count from 1, and cannot end before they start"
        if note["start_line"] != note["end_line"] and note.keys() & {"start_column", "end_column"}:
            return "an annotation can have columns only within one line"
    return None


def _apply(call: Call, run: CheckRun) -> None:
    body, output = call.body, call.body.get("output", {})
    if problem := _problem(body):
        raise Violation(422, "Validation Failed", problem)
    if "conclusion" in body:
        run.status, run.conclusion = "completed", body["conclusion"]
        run.completed_at = call.site.clock.stamp()
    elif "status" in body:
        run.status, run.conclusion, run.completed_at = body["status"], None, None
    for name in body.keys() & {"name", "external_id", "details_url", "actions"}:
        setattr(run, name, body[name])
    for name in body.keys() & {"started_at", "completed_at"}:
        setattr(run, name, stamp(datetime.fromisoformat(body[name]).timestamp()))
    for name in output.keys() & {"title", "summary", "text"}:
        setattr(run, name, output[name])
    run.annotations += output.get("annotations", [])
