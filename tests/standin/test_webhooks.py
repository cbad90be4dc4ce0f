import json

import pytest
from githubkit import webhooks

from github_app.testing.github import Refusal
from tests.standin.conftest import REPO, events


def test_a_comment_returns_after_its_signed_delivery_is_answered(gh, issue, received):
    comment = issue.comment("/archon implement ✓")
    (request,) = received
    assert webhooks.verify(gh.webhook_secret, request.body, request.headers["X-Hub-Signature-256"])
    assert request.headers["X-GitHub-Event"] == "issue_comment"
    assert request.headers["X-GitHub-Delivery"] == comment.delivery.guid
    assert json.loads(request.body)["comment"]["body"] == "/archon implement ✓"
    assert comment.delivery.status == 202


def test_a_redelivery_keeps_its_guid(gh, issue, request):
    lost = issue.comment("while nobody listens").delivery
    received = request.getfixturevalue("received")
    again = gh.redeliver(lost)
    assert (lost.status, again.status) == (None, 202)
    assert (received[0].headers["X-GitHub-Delivery"], received[0].body) == (lost.guid, lost.body)


def test_held_deliveries_arrive_in_order_on_release(gh, issue, received):
    gh.hold_webhooks()
    comments = [issue.comment(text) for text in "abc"]
    assert received == []
    gh.release_webhooks()
    assert [request.body for request in received] == [c.delivery.body for c in comments]


def test_the_apps_own_writes_come_back(gh, api, issue, received):
    api.post(f"{REPO}/issues/1/comments", json={"body": "Working"})
    gh.release_webhooks()
    sender = json.loads(received[0].body)["sender"]
    assert (sender["login"], sender["type"]) == (gh.bot_login, "Bot")


def test_a_bot_without_the_suffix_cannot_be_looked_up(api, issue):
    assert issue.comment("hi", user="helper", bot=True).delivery.payload["sender"]["type"] == "Bot"
    assert api.get("/users/helper").status_code == 404


def test_a_lone_inline_comment_comes_with_an_empty_review(gh, pull):
    comment = pull.review_comment("long.txt", 5, "Why?")
    review, inline = (delivery.payload for delivery in gh.deliveries[-2:])
    assert (review["review"]["state"], review["review"]["body"]) == ("commented", None)
    assert inline["comment"]["pull_request_review_id"] == review["review"]["id"]
    assert comment.diff_hunk == "@@ -2,7 +2,7 @@ line 1\n line 2\n line 3\n line 4\n-line 5\n+five"
    assert comment.position == 5


def test_a_comment_must_be_on_the_diff(pull):
    for path, line in (("long.txt", 15), ("README.md", 1)):
        with pytest.raises(Refusal, match="part of the diff"):
            pull.review_comment(path, line, "?")
    assert pull.reviews == []


def test_a_review_can_be_of_an_older_commit(repo, pull):
    old = pull.head_sha
    new = repo.commit({"more.txt": ""}, branch="topic")
    payload = pull.review("approved", commit=old).delivery.payload
    assert (payload["review"]["commit_id"], payload["pull_request"]["head"]["sha"]) == (old, new)


def test_every_kind_of_delivery_fits_githubs_schema(gh, repo, issue, pull):
    for thread in (issue, pull):
        comment = thread.comment("first")
        thread.edit_comment(comment, "second")
        thread.delete_comment(comment)
        thread.edit(title="New", body="Newer")
        thread.label("bug")
        thread.unlabel("bug")
        thread.close()
        thread.reopen()
    repo.commit({"more.txt": ""}, branch="topic")
    pull.reply(pull.review_comment("long.txt", 5, "Why?"), "Because", gh.bot_login)
    pull.comment("Done", gh.bot_login)
    pull.draft = True
    pull.mark_ready()
    assert len(set(events(gh.deliveries))) == 19
    for delivery in gh.deliveries:
        assert webhooks.parse(delivery.event, delivery.body).installation.id == gh.installation_id
