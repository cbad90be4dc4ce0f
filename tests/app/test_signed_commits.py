import threading

import pytest

from github_app.github import signing
from github_app.testing.app import wait_until
from tests.app.publishing import AGENT, OPEN, PUSH, bash, changed, does, flow, persons_pull

GATE = "{id: gate, depends_on: [pr], approval: {message: Fine?, on_reject: {back_to: work}}}"


def signed_flow(app, *nodes, **options):
    flow(app, *nodes, **options)
    app.repo.requires_signatures = True


def commits(app, ref):
    return app.repo.git.text("rev-list", f"main..{ref}").split()


def test_checks_and_the_gate_are_bound_to_the_signed_commits(app):
    signed_flow(app, AGENT, OPEN, GATE)
    does(app, "echo 42 > answer.txt", "touch more")
    app.say("/archon flow")
    app.review("changes_requested", "More")
    [pull] = app.repo.pulls
    assert pull.head_sha in app.replies(pull)[-1]

    app.review("approved")

    assert set(commits(app, pull.head_sha)) == app.repo.verified and len(app.repo.verified) == 2
    latest = {c.name: c.conclusion for c in app.repo.check_runs if c.head_sha == pull.head_sha}
    assert list(latest.values()) == ["success", "success"]
    assert not any("receive-pack" in request.path for request in app.github.requests)


def test_a_push_that_is_refused_for_its_signature_is_made_again_signed(app):
    app.allowed_violations = 1
    signed_flow(app, bash("touch new"))
    app.github.fail("GET", "/rules/branches/", status=403, times=2)

    app.say("/archon flow")

    assert app.statuses == ["completed"] and app.repo.pulls[0].head_sha in app.repo.verified


def test_a_merge_keeps_its_parents(app):
    signed_flow(app, bash("git merge -q origin/main; touch new"), PUSH)
    pull = persons_pull(app)
    parents = [pull.head_sha, app.repo.commit({"image": b"\0\1"})]

    app.say("/archon flow", pull)

    assert app.repo.git.text("log", "-1", "--format=%P", "feature").split() == parents
    assert pull.head_sha in app.repo.verified and changed(app, "feature") == ["new", "theirs"]


@pytest.mark.parametrize("landed", [True, False])
@pytest.mark.parametrize("path", ["/git/commits$", "/git/refs$"])
def test_a_lost_request_or_answer_leaves_one_commit(app, path, landed):
    signed_flow(app, bash("touch new"))
    app.github.fail("POST", path, after_write=landed)

    app.say("/archon flow")

    assert app.statuses == ["completed"] and len(commits(app, app.repo.pulls[0].head_sha)) == 1


def test_a_crash_after_the_branch_moved_makes_no_second_commit(world, serve):
    server, killed = serve(), threading.Event()
    signed_flow(world, bash("touch new"))
    pushed = world.repo.pushed
    world.repo.pushed = lambda *user: (server.kill(), killed.set(), pushed(*user))
    world.issue.comment("/archon flow")
    wait_until(killed.is_set)
    world.repo.pushed = pushed

    serve()
    world.settle()

    assert world.statuses == ["completed"]
    assert commits(world, world.repo.pulls[0].head_sha) == list(world.repo.verified)


def test_many_text_files_need_few_requests(app):
    signed_flow(app, bash("for n in $(seq 250); do echo $n > $n.txt; done"))

    app.say("/archon flow")

    assert len(changed(app, app.repo.pulls[0].head_sha)) == 250
    assert sum(r.method == "POST" and "/git/" in r.path for r in app.github.requests) == 5


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (r"touch $'caf\351'", "not UTF-8"),
        (f"head -c {signing.MAX_BYTES + 1} /dev/zero > big", "bytes of new content"),
        (r"for n in $(seq 101); do printf '\0%s' $n > $n; done", "binary or large files"),
    ],
)
def test_what_the_api_cannot_take_is_refused(app, script, reason):
    signed_flow(app, bash(script))

    app.say("/archon flow")

    assert (app.statuses, app.repo.branches()) == (["blocked"], ["main"])
    assert reason in app.replies()[-1]
