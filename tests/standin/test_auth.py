import time

import pytest

from tests.standin.conftest import REPO, app_jwt, client, mint, request_token


@pytest.mark.parametrize(("claim", "offset"), [("exp", -5), ("exp", 700), ("iat", 300), ("iss", 0)])
def test_a_jwt_with_a_bad_claim_is_refused(gh, claim, offset):
    value = int(time.time()) + offset if offset else "1"
    with client(gh, app_jwt(gh, **{claim: value})) as app:
        assert app.get("/app").status_code == 401


def test_each_credential_opens_only_its_own_routes(gh, api):
    assert api.get("/app").status_code == 401
    with client(gh, app_jwt(gh)) as app:
        assert (app.get("/app").status_code, app.get(REPO).status_code) == (200, 401)
    with client(gh, app_jwt(gh)[:-8] + "A" * 8) as altered:
        assert altered.get("/app").status_code == 401


def test_a_token_is_long_and_lasts_an_hour(gh, api):
    (token,) = gh.tokens
    assert token.startswith(f"ghs_{gh.app_id}_") and len(token) > 400
    gh.advance(3500)
    assert api.get(REPO).status_code == 200
    gh.advance(100)
    assert api.get(REPO).status_code == 401
    assert request_token(gh).status_code == 201


def test_a_token_can_be_narrowed(gh, issue, pull):
    gh.create_repo("octo/other")
    with client(gh, mint(gh, repositories=["sample"], permissions={"issues": "write"})) as api:
        assert api.get("/repos/octo/other/pulls").status_code == 404
        assert api.post(f"{REPO}/issues/1/comments", json={"body": "b"}).status_code == 201
        refused = api.post(f"{REPO}/issues/2/comments", json={"body": "b"})
    assert refused.status_code == 403
    assert refused.headers["X-Accepted-GitHub-Permissions"] == "pull_requests=write"


@pytest.mark.parametrize(
    "scope", [{"permissions": {"workflows": "write"}}, {"repositories": ["octo/sample"]}]
)
def test_a_token_cannot_exceed_the_installation(gh, repo, scope):
    assert request_token(gh, **scope).status_code == 422
    assert gh.tokens == []
