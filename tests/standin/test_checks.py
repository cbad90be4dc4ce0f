import httpx
import pytest
from githubkit import webhooks
from githubkit_schemas.latest import models

from github_app.testing.github import Refusal
from tests.standin.conftest import REPO, client, events, mint

BUTTON = {"label": "Approve", "identifier": "approve", "description": "Let the run go on"}
NOTE = {"path": "a", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "m"}


def create(api, commit, **fields):
    return api.post(f"{REPO}/check-runs", json={"name": "gate", "head_sha": commit, **fields})


def output(*annotations):
    return {"output": {"title": "t", "summary": "s", "annotations": annotations}}


def test_only_a_completed_checks_own_buttons_can_be_pressed(api, repo):
    url = create(api, repo.head(), status="in_progress", actions=[BUTTON]).json()["url"]
    [check] = repo.check_runs
    with pytest.raises(Refusal, match="not a completed"):
        repo.press(check, "approve")
    api.patch(url, json={"conclusion": "action_required"})
    with pytest.raises(Refusal, match="no button reject"):
        repo.press(check, "reject")
    payload = repo.press(check, "approve", "stranger").payload
    assert payload["requested_action"] == {"identifier": "approve"}
    assert payload["sender"]["login"] == "stranger"


@pytest.mark.parametrize("fork", [False, True])
def test_check_events_fit_the_schema_and_name_no_forks_pull_request(gh, api, repo, pull, fork):
    commit = (repo.fork_pull({"a": ""}, branch="main") if fork else pull).head_sha
    create(api, commit, conclusion="failure", actions=[BUTTON])
    [check] = repo.check_runs
    sent = [repo.press(check, "approve"), repo.rerun(check), repo.rerun_suite(commit)]
    assert events(sent) == [
        "check_run.requested_action",
        "check_run.rerequested",
        "check_suite.rerequested",
    ]
    for delivery in [*sent, repo.finish_ci(commit).delivery]:
        subject = getattr(webhooks.parse(delivery.event, delivery.body), delivery.event)
        assert [found.number for found in subject.pull_requests] == ([] if fork else [1])
    assert sent[2].payload["check_suite"]["head_branch"] == (None if fork else "topic")


@pytest.mark.parametrize(
    "fields",
    [
        {"actions": [BUTTON] * 4},
        {"actions": [{**BUTTON, "label": "x" * 21}]},
        {"actions": [{**BUTTON, "identifier": "x" * 21}]},
        {"actions": [{**BUTTON, "description": "x" * 41}]},
        output(*[NOTE] * 51),
        output({**NOTE, "title": "x" * 256}),
        output({**NOTE, "message": "🙂" * 16_385}),
        output({**NOTE, "annotation_level": "error"}),
    ],
)
def test_buttons_and_annotations_past_a_limit_are_violations(gh, api, repo, fields):
    url = create(api, repo.head(), actions=[BUTTON] * 3, **output(*[NOTE] * 50)).json()["url"]
    assert create(api, repo.head(), **fields).status_code == 422
    assert create(api, repo.head(), status="completed", conclusion="failure", **fields).is_error
    assert api.patch(url, json=fields).status_code == 422
    assert len(gh.violations) == 3


def test_another_apps_check_is_not_ours_to_change(gh, api, repo):
    theirs = repo.report_check(repo.head(), "gate", "failure")
    ours = create(api, repo.head()).json()["id"]
    listed = api.get(f"{REPO}/commits/main/check-runs", params={"app_id": gh.app_id}).json()
    assert [run["id"] for run in listed["check_runs"]] == [ours]
    assert api.patch(f"{REPO}/check-runs/{theirs.id}", json={"name": "x"}).status_code == 403


def test_a_failed_jobs_log_is_behind_a_link_that_expires(gh, api, repo, pull):
    repo.finish_ci(repo.head(), "success")
    repo.finish_ci(pull.head_sha, jobs={"lint": "ok", "test": "one\ntwo ✗\n"}, passed=["lint"])
    runs = api.get(f"{REPO}/actions/runs", params={"head_sha": pull.head_sha}).json()
    [run] = map(models.WorkflowRun.model_validate, runs["workflow_runs"])
    lint, test = map(models.Job.model_validate, api.get(run.jobs_url).json()["jobs"])
    assert (run.head_branch, lint.conclusion, test.conclusion) == ("topic", "success", "failure")
    assert api.get(test.check_run_url).json()["app"]["slug"] == "github-actions"
    redirect = api.get(f"{test.url}/logs")
    assert redirect.status_code == 302
    log = httpx.get(redirect.headers["Location"], trust_env=False).text
    assert [line.partition("Z ")[2] for line in log.splitlines()] == ["one", "two ✗"]
    gh.advance(60)
    assert httpx.get(redirect.headers["Location"], trust_env=False).status_code == 403


def test_workflows_are_listed_by_their_files(api, repo):
    repo.commit({".github/workflows/ci.yml": "on: push\n", ".github/workflows/notes.md": ""})
    repo.finish_ci(repo.head())
    listed = api.get(f"{REPO}/actions/workflows").json()["workflows"]
    assert [models.Workflow.model_validate(item).name for item in listed] == ["CI"]


def test_actions_are_hidden_without_their_permission(gh, repo):
    del gh.permissions["actions"]
    run = repo.finish_ci(repo.head())
    assert gh.deliveries == []
    paths = ("workflows", "runs", f"runs/{run.id}/jobs", f"jobs/{run.jobs[0].check.id}/logs")
    with client(gh, mint(gh)) as api:
        assert {api.get(f"{REPO}/actions/{path}").status_code for path in paths} == {403}
