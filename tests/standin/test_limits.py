import pytest

from tests.standin.conftest import REPO, mint

COMMENTS = f"{REPO}/issues/1/comments"
BUTTON = {"label": "Retry", "identifier": "retry", "description": "Run it again"}
NOTE = {"path": "a", "start_line": 1, "end_line": 2, "annotation_level": "notice", "message": "m"}


def output(**fields):
    return {"output": {"title": "T", "summary": "S", **fields}}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({}, "body: Field required"),
        ({"body": 1}, "valid string"),
        ({"body": "b", "colour": "red"}, "colour"),
        ({"body": " "}, "blank"),
        ({"body": "é" * 32_769}, "too long"),
    ],
)
def test_a_bad_comment_is_a_violation(gh, api, issue, body, reason):
    assert api.post(COMMENTS, json=body).status_code == 422
    (violation,) = gh.violations
    assert violation.startswith(f"POST {COMMENTS}") and reason in violation
    assert issue.comments == []


def test_check_runs_have_limits(gh, api, repo):
    def create(fields):
        body = {"name": "tests", "head_sha": repo.head("main"), **fields}
        return api.post(f"{REPO}/check-runs", json=body).status_code

    refused = [
        {"status": "completed"},
        {"status": "waiting"},
        {"conclusion": "stale"},
        {"conclusion": None},
        {"head_sha": "main"},
        {"actions": [BUTTON] * 4},
        {"actions": [{**BUTTON, "label": "x" * 21}]},
        {"output": {"summary": "S"}},
        output(summary="é" * 32_768),
        output(text="é" * 32_768),
        output(colour="red"),
        output(annotations=[NOTE] * 51),
        output(annotations=[{**NOTE, "start_line": 0}]),
        output(annotations=[{**NOTE, "start_column": 1}]),
        output(annotations=[{**NOTE, "title": "x" * 256}]),
    ]
    assert [fields for fields in refused if create(fields) != 422] == []
    assert (len(gh.violations), repo.check_runs) == (len(refused), [])
    largest = output(summary="x" * 65_535, annotations=[NOTE] * 50)
    assert create({**largest, "actions": [BUTTON] * 3, "started_at": "2026-01-01T00:00:00Z"}) == 201


def test_unknown_routes_parameters_and_bad_json_are_violations(gh, api, issue):
    assert api.get(f"{REPO}/issues/99").status_code == 404
    assert gh.violations == []
    assert api.get(f"{REPO}/nonsense").status_code == 404
    assert api.get(f"{COMMENTS}?sort=created").status_code == 422
    assert api.post(COMMENTS, content="{").status_code == 400
    assert len(gh.violations) == 3


def test_pull_requests_that_github_would_not_open(gh, api, repo):
    def refusal(head, **fields):
        answer = api.post(
            f"{REPO}/pulls", json={"title": "T", "head": head, "base": "main", **fields}
        )
        return answer.json()["errors"][0] if answer.status_code == 422 else None

    repo.commit({"new.txt": ""}, branch="topic")
    repo.supports_drafts = False
    assert refusal("main")["message"] == "No commits between main and main"
    assert refusal("absent")["field"] == "head"
    assert refusal("topic", draft=True)["message"].startswith("Draft pull requests are not")
    assert refusal("topic") is None
    assert refusal("octo:topic")["message"] == "A pull request already exists for octo:topic."
    assert api.post(f"{REPO}/pulls/1/reviews", json={"event": "APPROVE"}).status_code == 422
    assert gh.violations == []


def test_lists_come_in_linked_pages(api, issue):
    bodies = [issue.comment(str(number)).body for number in range(105)]
    assert len(api.get(COMMENTS).json()) == 30
    first = api.get(COMMENTS, params={"per_page": 500})
    assert "/repositories/" in first.links["next"]["url"]
    second = api.get(first.links["next"]["url"])
    assert [c["body"] for c in first.json() + second.json()] == bodies
    assert (len(first.json()), set(second.links)) == (100, {"prev", "first"})


def test_since_goes_by_the_last_edit(gh, api, issue):
    edited = issue.comment("old")
    issue.comment("untouched")
    gh.advance(10)
    new = issue.comment("new")
    issue.edit_comment(edited, "edited")
    assert len(new.created_at) == len("2026-01-01T00:00:00Z")
    listed = api.get(COMMENTS, params={"since": new.created_at}).json()
    assert [c["body"] for c in listed] == ["edited", "new"]


def test_an_unchanged_resource_costs_nothing(api, issue):
    first = api.get(COMMENTS)
    condition = {"If-None-Match": first.headers["ETag"]}
    again = api.get(COMMENTS, headers=condition)
    assert (again.status_code, again.headers["X-RateLimit-Remaining"]) == (304, "4999")
    issue.comment("news")
    assert api.get(COMMENTS, headers=condition).status_code == 200


def test_the_primary_rate_limit_resets_hourly(gh, api):
    gh.limits.requests_per_hour = 2
    answers = [api.get(REPO) for _ in range(3)]
    assert [a.status_code for a in answers] == [200, 200, 403]
    assert answers[2].headers["X-RateLimit-Remaining"] == "0"
    assert "Retry-After" not in answers[2].headers
    gh.advance(3600)
    api.headers["Authorization"] = f"token {mint(gh)}"
    assert api.get(REPO).status_code == 200


def test_the_secondary_rate_limit_counts_writes(gh, api, issue):
    answers = [api.post(COMMENTS, json={"body": "b"}) for _ in range(81)]
    assert [a.status_code for a in answers] == [201] * 80 + [403]
    assert api.get(COMMENTS).status_code == 200
    assert "secondary rate limit" in gh.violations[0]
    gh.advance(int(answers[-1].headers["Retry-After"]))
    assert api.post(COMMENTS, json={"body": "b"}).status_code == 201


def test_a_failure_can_come_before_or_after_the_write(gh, api, issue):
    gh.fail("POST", "/comments$", status=429, times=2, headers={"Retry-After": "1"})
    gh.fail("POST", "/comments$", after_write=True)
    answers = [api.post(COMMENTS, json={"body": str(number)}) for number in range(4)]
    assert answers[0].headers["Retry-After"] == "1"
    assert [write.status for write in gh.writes] == [429, 429, 502, 201]
    assert [comment.body for comment in issue.comments] == ["2", "3"]
    assert (gh.writes[0].body, gh.violations) == ({"body": "0"}, [])
