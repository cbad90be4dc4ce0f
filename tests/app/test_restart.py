import threading

import pytest

from github_app.testing.app import wait_until
from tests.app.conftest import agent


def test_a_restart_while_paused_loses_nothing(world, serve):
    server = serve()
    pull = world.implement("echo 42 > answer.txt", "touch extra")
    server.kill()
    serve()

    world.review("changes_requested", "More")
    world.review("approved")

    assert "The plan." in world.model.requests[-2].text
    assert (world.statuses, pull.draft, len(world.replies())) == (["completed"], False, 1)
    assert {"extra", "answer.txt"} <= set(world.repo.paths(pull.head_sha))


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_restart_in_the_middle_of_the_work_repeats_nothing(world, serve, stop):
    server = serve()
    script = agent("echo 42 > answer.txt; echo once >> log")
    reached, restarted = threading.Event(), threading.Event()

    def slow(request):
        if request.tool_results:
            reached.set()
            restarted.wait()
        return script(request)

    world.model.script = slow
    world.open_issue().comment("/archon implement")
    reached.wait()
    getattr(server, stop)()
    server.wait()
    restarted.set()
    serve()
    world.settle()

    [pull] = world.repo.pulls
    assert world.repo.file(pull.head_sha, "log") == b"once\n"
    assert (world.statuses, len(world.replies()), len(world.model.requests)) == (["paused"], 1, 5)


def test_a_delivery_that_was_acknowledged_is_acted_on_after_a_crash(world, serve):
    server = serve()
    issue = world.with_flow("- {id: a, bash: echo done}")
    world.github.fail("GET", "/permission$", times=2)
    issue.comment("/archon flow")
    server.kill()
    server.wait()
    assert world.statuses == []

    serve()
    world.settle()

    assert world.statuses == ["completed"]


def test_a_second_server_leaves_a_living_run_alone(world, serve):
    release = threading.Event()
    script = agent("echo 42 > answer.txt")
    world.model.script = lambda request: release.wait() and script(request)
    serve()
    world.open_issue().comment("/archon implement")
    wait_until(lambda: world.model.requests)

    serve()
    world.issue.comment("/archon status")
    wait_until(lambda: len(world.replies()) == 2)
    release.set()
    world.settle()

    assert (world.statuses, len(world.model.requests)) == (["paused"], 4)
