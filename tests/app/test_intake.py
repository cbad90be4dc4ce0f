import hashlib
import hmac
import json
import os
from urllib.parse import urlencode

import httpx
import pytest

from github_app.intake.commands import Command, NearMiss, parse
from github_app.testing.app import wait_until
from tests.support import processes_with, workflow

ECHO = "- {id: a, bash: 'echo \"got [$ARGUMENTS]\"'}"
GATE = "- {id: gate, approval: {message: OK?}}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/archon implement", Command("implement")),
        ("/archon implement\r\n\r\nmore", Command("implement", "more")),
        (
            "\ufeff\r\n  /Archon \t IMPLEMENT  Keep Case\r\nand this ",
            Command("implement", "Keep Case\nand this"),
        ),
        ("/archon\u00a0approve.", Command("approve")),
        ("/archon", Command("help")),
        ("/archon reject a<!-- unseen\n-->b", Command("reject", "ab")),
        ("/archon reject `<!--` stays <!-- x -->", Command("reject", "`<!--` stays")),
        ("/archon reject\n```\n<!-- a -->\n```", Command("reject", "```\n<!-- a -->\n```")),
        ("/archon reject so\n\n<!-- open\n\nhidden", Command("reject", "so")),
        ("> /archon approve", None),
        ("> quoted\n/archon approve", None),
        ("`/archon approve`", None),
        ("```\n/archon approve\n```", None),
        ("    /archon approve", None),
        ("\t/archon approve", None),
        ("<!--\n/archon approve\n-->", None),
        ("Try /archon approve", None),
        ("/assign me", None),
        ("", None),
    ],
)
def test_parsing(body, expected):
    assert parse(body) == expected


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("/archn implement", "/archon implement"),
        ("/archon-implement", "/archon implement"),
        ("Thanks!\r\n\r\n/archon approve", "first line"),
    ],
)
def test_near_misses(body, advice):
    found = parse(body)
    assert isinstance(found, NearMiss) and advice in found.advice


def post(app, body, secret=None, event="issue_comment", guid="1"):
    key = (secret or app.github.webhook_secret).encode()
    signature = "sha256=" + hmac.new(key, body, hashlib.sha256).hexdigest()
    headers = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event, "X-GitHub-Delivery": guid}
    return httpx.post(f"{app.url}/webhooks/github", content=body, headers=headers)


def test_bad_deliveries_are_refused_and_not_stored(app):
    url, huge = f"{app.url}/webhooks/github", b" " * (25 * 2**20 + 1)

    assert post(app, b"{}", secret="wrong").status_code == 401
    assert httpx.post(url, content=b"{}").status_code == 401
    for body in (b"{", b"[]", b"\xff", b'{"action": "created"}', b"[" * 100_000):
        assert post(app, body).status_code == 400
    assert post(app, b"{}", event="").status_code == 400
    assert post(app, huge).status_code == 413
    assert httpx.post(url, content=iter([huge])).status_code == 413
    assert app.query("SELECT guid FROM deliveries") == []
    assert post(app, b"{}", event="ping").status_code == 202


def test_a_command_starts_one_run_however_it_is_delivered(app):
    app.with_flow(ECHO)
    delivery = app.say("/archon FLOW hello\r\nthere").delivery
    body = delivery.body if isinstance(delivery.body, bytes) else json.dumps(delivery.body).encode()

    app.github.redeliver(delivery)
    assert post(app, body, guid="another").is_success
    assert post(app, urlencode({"payload": body}).encode(), guid="as a form").is_success
    app.settle()

    assert app.statuses == ["completed"] and app.replies() == [app.status_comment]
    assert "got [hello\nthere]" in app.status_comment


def test_edits_bots_and_strangers_start_nothing(app):
    issue = app.with_flow(ECHO)

    issue.edit_comment(issue.comment("Hello"), "/archon flow")
    app.say("/archon flow", user="Copilot", bot=True)
    assert app.replies() == []
    app.say("/archon flow", user="stranger")

    assert app.statuses == [] and "write access" in app.replies()[0]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("/archon implemnt", "`/archon implement`"),
        ("/archon aprove", "`/archon approve`"),
        ("/archon @everyone", "/archon help"),
        ("/archon approve", "no run here"),
        ("/archon help", "`/archon flow`"),
        ("/archon status", "No run"),
    ],
)
def test_what_starts_nothing_gets_one_reply(app, body, said):
    app.with_flow(ECHO)

    app.say(body)

    [reply] = app.replies()
    assert said in reply and "@everyone" not in reply and app.statuses == []


def test_an_invalid_workflow_gets_one_comment_with_file_line_and_fix(app):
    app.with_flow("- {id: a, bash: 'true'}\n- {id: b, bash: 'true', depends-on: [a]}")

    app.say("/archon flow")

    [reply] = app.replies()
    assert ".archon/workflows/flow.yaml:5" in reply and "`depends_on`" in reply
    assert app.statuses == []


def test_a_second_writing_run_is_refused_with_a_link_but_a_reader_is_not(app):
    reader = workflow(ECHO, "look", mutates_checkout="false")
    issue = app.with_flow(GATE, {".archon/workflows/look.yaml": reader})
    issue.comment("/archon flow")

    app.say("/archon flow")
    status = next(comment for comment in issue.comments if comment.body == app.status_comment)
    assert any(f"issuecomment-{status.id}" in r and "still working" in r for r in app.replies())

    app.say("/archon look")
    assert app.statuses == ["paused", "completed"]
    app.say("/archon cancel")
    app.say("/archon flow")
    assert app.statuses == ["cancelled", "completed", "paused"]


def test_a_runs_pull_request_holds_its_branch(app):
    pull = app.implement()

    app.say("/archon implement", pull)

    assert app.statuses == ["paused"] and "still working" in app.replies(pull)[-1]


def test_with_two_waiting_runs_the_answer_must_name_one(app):
    app.with_flow(GATE, mutates_checkout="false")
    app.say("/archon flow")
    app.say("/archon flow")

    app.say("/archon approve")
    assert app.statuses == ["paused", "paused"] and "Say which" in app.replies()[-1]
    app.say(f"/archon approve {app.run_id}")
    assert app.statuses == ["paused", "completed"]


def test_cancel_stops_the_processes_and_keeps_the_work(app):
    nap = f"700.{os.getpid()}"
    issue = app.with_flow(f"- {{id: a, bash: 'echo kept > new; setsid sleep {nap} & sleep {nap}'}}")
    issue.comment("/archon flow")
    wait_until(lambda: processes_with(nap).count(f"sleep {nap} ") == 2)

    app.say("/archon cancel")

    assert (app.statuses, processes_with(nap)) == (["cancelled"], [])
    assert "+kept" in app.status_comment
    wait_until(lambda: not list((app.data_dir / "runs").iterdir()))


def test_a_pull_requests_own_workflow_files_are_not_run(app):
    app.with_flow("- {id: a, bash: echo trusted; cat new, check: smoke}")
    changed = {".archon/workflows/flow.yaml": workflow("- {id: a, bash: echo changed}")}
    app.repo.commit({**changed, "new": "from the branch"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")

    app.say("/archon flow", pull)

    assert "trusted\nfrom the branch" in app.replies(pull)[0]
    assert {("archon / flow", "success"), ("smoke", "success")} < set(app.checks(pull.head_sha))
