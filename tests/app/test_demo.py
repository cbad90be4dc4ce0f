import os
import re
import subprocess

from github_app.testing.model import ScriptedModel
from tests.app.conftest import PROJECT, agent
from tests.support import ARCHON, commit_all, git, write


def demo(*arguments, **env):
    return subprocess.run(
        [*ARCHON, "demo", *arguments],
        env={**os.environ, "COLUMNS": "120", **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_the_demo_shows_the_whole_job_and_says_what_is_not_real():
    done = demo()

    assert done.returncode == 0, done.stdout
    story = [
        "stand-in",
        "scripted",
        "sent back",
        "Draft pull request",
        "requests changes",
        "ready for review",
    ]
    assert re.search(".*".join(story), done.stdout, re.DOTALL)
    assert "tests: success, archon / implement: success" in done.stdout


def test_a_rehearsal_works_on_a_copy_and_hands_over_a_patch(tmp_path):
    repo = tmp_path / "repo"
    write(repo, PROJECT)
    commit_all(repo)
    write(tmp_path, {"issue.md": "\ufeff# Wrong answer\r\n\r\nIt should be 42.\r\n"})
    arguments = ["--repo", str(repo), "--issue", str(tmp_path / "issue.md")]
    assert "ANTHROPIC_API_KEY" in demo(*arguments).stdout

    with ScriptedModel(agent("echo 42 > answer.txt")) as model:
        done = demo(*arguments, ANTHROPIC_API_KEY=model.api_key, ANTHROPIC_BASE_URL=model.url)

    assert done.returncode == 0, done.stdout
    assert ": Wrong answer\n\nIt should be 42." in model.requests[0].prompt
    assert (git(repo, "status", "-s"), git(repo, "branch")) == ("", "* main")
    git(repo, "apply", re.search(r"git apply (\S+)", done.stdout)[1])
    assert (repo / "answer.txt").read_text() == "42\n"
