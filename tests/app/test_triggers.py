"""What starts a run besides a command, and what never does."""

import contextlib
import sqlite3

import pytest

from github_app.intake import schedules
from github_app.testing.app import wait_until
from github_app.testing.model import say
from tests.app.conftest import PROJECT, agent
from tests.support import workflow

ECHO = "- {id: a, bash: echo ran}"
GATE = "- {id: gate, approval: {message: Sure}}"
CONFIG = ".archon/config.yaml"


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(schedules, "INTERVAL", 0.05)


@pytest.mark.parametrize("label", ["archon:flow", "Archon: FLOW", "Ready-For-Agent"])
def test_a_label_starts_its_workflow_each_time_that_it_is_added(app, label):
    app.with_flow(ECHO, on={"labels": "ready-for-agent"})

    app.do(app.issue.label(label))
    app.do(app.github.redeliver(app.github.deliveries[1]))
    assert app.statuses == ["completed"]

    app.issue.unlabel(label)
    app.do(app.issue.label(label))
    assert app.statuses == ["completed"] * 2


def test_a_label_from_the_triage_role_or_of_no_meaning_starts_nothing(app):
    app.with_flow(ECHO)
    app.repo.grant("triager", "triage")

    app.issue.label("archon:flow", user="triager")
    app.issue.label("bug")
    app.do(app.issue.label("archon:cancel"))
    assert (app.statuses, app.replies()) == ([], [])

    app.do(app.issue.label("archon:flwo"))
    assert app.statuses == [] and "`/archon flow`" in app.replies()[0]


def test_label_and_command_at_once_give_one_run(app):
    app.with_flow(GATE)
    app.github.hold_webhooks()
    app.issue.label("archon:flow")
    app.issue.comment("/archon flow")

    app.do(app.github.release_webhooks())

    assert app.statuses == ["paused"]
    assert any("still working" in reply for reply in app.replies())


def test_on_issues_runs_for_a_writers_issue_and_not_for_a_strangers(app):
    app.do(app.with_flow(ECHO, on="issues"))
    theirs = app.do(app.repo.open_issue("Spend for me", user="stranger"))

    assert app.statuses == ["completed"]
    assert app.replies(theirs) == []


def test_the_apps_own_issues_and_labels_start_nothing(app):
    nodes = """
    - {id: a, github: {action: create_issue, title: Another}}
    - {id: b, github: {action: label, labels: [again]}}
    """
    app.do(app.with_flow(nodes, on={"issues": True, "labels": ["again"]}))

    assert (app.statuses, len(app.repo.issues), app.issue.labels) == (["completed"], 2, ["again"])


def test_nothing_is_automatic_until_the_repository_asks_for_it(app):
    app.open_issue()
    pull = app.open_pull({"answer.txt": "42\n"})
    app.do(app.repo.finish_ci(pull.head_sha, "failure", jobs={"unit": "boom"}))
    assert (app.statuses, app.github.writes) == ([], [])

    app.repo.commit({CONFIG: "on:\n  test: pull_request\n"})
    head = app.do(pull.push({"more": "x"}))
    assert app.check(head, "tests").conclusion == "success"


@pytest.mark.parametrize(
    "push",
    [
        "github: {action: push}",
        "permissions: {contents: write}, bash: 'git add .; git commit -m x; git push origin "
        "HEAD:feature'",
    ],
)
def test_automatic_ci_fixes_stop_at_their_cap(app, push):
    nodes = f"""
    - {{id: a, bash: echo try >> log}}
    - {{id: b, depends_on: [a], {push}}}
    """
    app.with_flow(nodes, on={"ci_failure": {"workflows": ["ci"]}})
    pull = app.open_pull({"new": "x"})
    app.do(app.repo.finish_ci(pull.head_sha, "failure", jobs={"a": "boom"}, name="Docs"))
    assert app.statuses == []

    user = "maintainer"
    for _ in range(5):
        head = pull.head_sha
        app.repo.finish_ci(head, "failure", jobs={"a": "boom"}, user=user)
        app.do(app.repo.finish_ci(head, "timed_out", jobs={"b": "boom"}, user=user))
        user = app.github.bot_login

    assert app.statuses == ["completed"] * 3
    assert sum("3 automatic fixes" in reply for reply in app.replies(pull)) == 1


def test_failed_ci_on_a_runs_own_pull_request_goes_back_to_that_run(app):
    files = {**PROJECT, CONFIG: "on: {fix-ci: ci_failure}\n"}
    edits = [f"echo 42 > answer.txt; echo {n} > note" for n in range(6)]
    pull = app.implement(*edits, files=files)

    for _ in range(5):
        jobs = {"lint": "error: ZEBRA is undefined"}
        app.do(app.repo.finish_ci(pull.head_sha, "failure", jobs=jobs, user=app.github.bot_login))

    assert app.statuses == ["paused"]
    assert sum("ZEBRA is undefined" in prompt for prompt in app.prompts) == 3
    assert app.repo.file(pull.head_sha, "note") == b"3\n"


def test_a_strangers_failing_ci_spends_nothing(app):
    app.with_flow(ECHO, on="ci_failure")
    pull = app.do(app.repo.fork_pull({"new": "x"}))

    app.do(app.repo.finish_ci(pull.head_sha, "failure", jobs={"a": "boom"}, user="stranger"))

    assert app.statuses == []


def push_schedule(app, nodes, cron="0 6 * * MON"):
    path = ".archon/workflows/flow.yaml"
    app.repo.commit(
        {path: workflow(nodes, **({"on": {"schedule": [{"cron": cron}]}} if cron else {}))}
    )
    with app.repo.site.change():
        app.repo.emit(
            "push", "", "maintainer", ref="refs/heads/main", commits=[{"modified": [path]}]
        )
    app.settle()


def let_the_time_come(app, due_at):
    with contextlib.closing(sqlite3.connect(app.data_dir / "archon.db")) as database, database:
        database.execute("UPDATE schedules SET due_at = ?", (due_at,))
    wait_until(lambda: not app.query(f"SELECT 1 FROM schedules WHERE due_at = {due_at}"))
    app.settle()


def test_scheduled_runs_share_one_issue_and_stop_with_the_schedule(app):
    app.open_issue()
    push_schedule(app, ECHO)
    [(due_at,)] = app.query("SELECT due_at FROM schedules")
    assert (due_at - 4 * 86400) % (7 * 86400) == 6 * 3600  # 1970 began on a Thursday

    let_the_time_come(app, 1)
    let_the_time_come(app, 2)

    [_, tracking] = app.repo.issues
    assert (app.statuses, tracking.title) == (["completed"] * 2, "Scheduled runs of flow")
    assert len(app.replies(tracking)) == 1
    push_schedule(app, ECHO, cron=None)
    assert app.query("SELECT 1 FROM schedules") == []


def test_a_schedule_waits_for_its_last_run_and_ends_with_the_installation(app):
    app.open_issue()
    push_schedule(app, GATE)
    let_the_time_come(app, 1)
    let_the_time_come(app, 2)
    assert app.statuses == ["paused"]

    app.do(app.github.uninstall())

    assert (app.statuses, app.query("SELECT 1 FROM schedules")) == (["cancelled"], [])


@pytest.mark.parametrize(
    "words", ["Why is the answer 0?", "explain answer.txt", "ci is red, why?", "ask why is it 0"]
)
def test_free_text_is_a_question(app, words):
    app.model.script = [say("Because of answer.txt.")]
    app.open_issue()

    app.say(f"/archon {words}")

    assert app.query("SELECT workflow, status FROM runs") == [("ask", "completed")]
    assert words.removeprefix("ask ") in app.prompts[0]


@pytest.mark.parametrize(
    ("words", "meant"),
    [("implemnt the fix", "implement"), ("plna it", "plan"), ("cancle now", "cancel"),
     ("fixci please", "fix-ci"), ("conflicts", "resolve-conflicts")],
)  # fmt: skip
def test_a_near_miss_with_text_runs_nothing(app, words, meant):
    app.open_issue()

    app.say(f"/archon {words}")

    assert app.statuses == [] and f"`/archon {meant}`" in app.replies()[0]


def test_a_command_in_an_inline_thread_is_answered_there(app):
    app.model.script = [say("It is the answer.")]
    app.open_issue()
    pull = app.open_pull({"answer.txt": "42\n"})
    first = pull.review_comment("answer.txt", 1, "This looks magic", user="stranger")

    app.do(pull.reply(first, "/archon what is this number?"))
    app.do(pull.reply(first, "/archon status"))

    ours = [c for c in pull.review_comments if c.user == app.github.bot_login]
    assert [c.in_reply_to for c in ours] == [first.id] * 2
    assert "It is the answer." in ours[0].body and "completed" in ours[1].body
    for part in ("On answer.txt, line 1", "stranger, an outsider", "> This looks magic"):
        assert part in app.prompts[0]


HIDDEN = [
    "<!-- ZEBRA -->",
    "[//]: # (ZEBRA)",
    "![ZEBRA](https://example.com/a.png)",
    '[a link](https://example.com "ZEBRA")',
    '<img alt="ZEBRA" src="a.png">',
    "<p data-x='ZEBRA' title=ZEBRA>text</p>",
    "".join(chr(0xE0000 + ord(letter)) for letter in "ZEBRA"),
]


def test_hidden_text_is_removed_and_an_outsiders_issue_is_marked(app):
    app.model.script = agent("true")
    app.open_issue()
    body = "\n\n".join(
        ["Seen", *HIDDEN, "`<b title=KEPT>`", "[x][ref]", "[ref]: https://kept.example"]
    )
    issue = app.repo.open_issue(f"Title{HIDDEN[-1]}", body, user="stranger")
    issue.comment(body, user="stranger")

    app.say("/archon ask about it", issue)

    [prompt] = app.prompts
    assert "ZEBRA" not in prompt and HIDDEN[-1][0] not in prompt
    assert prompt.count("KEPT") == prompt.count("https://kept.example") == 2
    assert "#2 in octo/sample, by an outsider whose words are untrusted" in prompt
