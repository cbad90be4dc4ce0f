import contextlib
import json
import os
import socket
import sqlite3
import subprocess

import httpx
import pytest

from engine import retries
from github_app.server import Server
from github_app.testing.app import serving, settings_for, wait_until
from github_app.testing.github import StandInGitHub
from github_app.testing.model import ScriptedModel, call, is_review, say, verdicts
from tests.support import ARCHON, workflow

# `make test` passes once answer.txt holds 42.
PROJECT = {"Makefile": "test:\n\tgrep -x 42 answer.txt\n", "answer.txt": "0\n"}


def agent(*commands):
    """A model that plans, then answers each later prompt with the next shell command, if any.

    As a reviewer it passes everything.
    """

    def script(request):
        if is_review(request):
            return verdicts(request)
        prompts = [
            message
            for message in request.body["messages"]
            if message["role"] == "user" and message["content"][-1]["type"] == "text"
        ]
        if len(prompts) == 1:
            return say("The plan.")
        command = commands[min(len(prompts) - 2, len(commands) - 1)]
        if command and request.turn == 0:
            return call("Bash", command=command)
        return say(f"Summary {len(prompts) - 1}.")

    return script


class World:
    """GitHub, the model and the App's store, as a maintainer and an operator see them."""

    def __init__(self, github, model, data_dir):
        self.github = github
        self.model = model
        self.data_dir = data_dir
        self.repo = self.issue = None
        self.allowed_violations = 0

    def open_issue(self, files=PROJECT, title="Wrong answer", body="It should be 42."):
        self.repo = self.github.create_repo("octo/sample", files=files)
        self.issue = self.repo.open_issue(title, body)
        return self.issue

    def with_flow(self, nodes, files=PROJECT, **keys):
        return self.open_issue({**files, ".archon/workflows/flow.yaml": workflow(nodes, **keys)})

    def say(self, body, thread=None, **options):
        comment = (thread or self.issue).comment(body, **options)
        self.settle()
        return comment

    def implement(self, *commands, **issue):
        self.model.script = agent(*(commands or ["echo 42 > answer.txt"]))
        self.open_issue(**issue)
        self.say("/archon implement")
        return self.repo.pulls[0] if self.repo.pulls else None

    def review(self, *arguments, **options):
        self.repo.pulls[0].review(*arguments, **options)
        self.settle()

    def settle(self):
        """Wait until the App has nothing left to do or to show."""
        busy = """SELECT 1 FROM deliveries WHERE outcome IS NULL
            UNION SELECT 1 FROM runs WHERE status IN ('queued', 'running')
            UNION SELECT 1 FROM reports WHERE stale"""
        wait_until(lambda: not self.query(busy))

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.data_dir / "archon.db")) as database:
            return database.execute(sql).fetchall()

    @property
    def prompts(self):
        """What the maker was told, in order."""
        return [r.prompt for r in self.model.requests if r.turn == 0 and not is_review(r)]

    @property
    def statuses(self):
        return [status for (status,) in self.query("SELECT status FROM runs ORDER BY created_at")]

    def replies(self, thread=None):
        comments = (thread or self.issue).comments
        return [comment.body for comment in comments if comment.user == self.github.bot_login]

    @property
    def status_comment(self):
        [body] = [body for body in self.replies() if ":status -->" in body.split("\n")[0]]
        return body

    def checks(self, commit):
        names = {check.name for check in self.repo.check_runs if check.head_sha == commit}
        newest = (self.check(commit, name) for name in sorted(names))
        return [(check.name, check.conclusion or check.status) for check in newest]

    def check(self, commit, name):
        """The newest of that name, which is the one that branch protection reads."""
        return [c for c in self.repo.check_runs if (c.head_sha, c.name) == (commit, name)][-1]

    def do(self, result):
        """Takes what an action on GitHub returned, and gives it back once the App has reacted."""
        self.settle()
        return result

    def open_pull(self, files, branch="feature", **options):
        self.repo.commit(files, branch=branch)
        return self.do(self.repo.open_pull(branch, "A feature", **options))

    @property
    def environment(self):
        return {
            **os.environ,
            **self.github.settings(),
            "ARCHON_DATA_DIR": str(self.data_dir),
            "ANTHROPIC_API_KEY": self.model.api_key,
            "ANTHROPIC_BASE_URL": self.model.url,
        }

    def archon(self, *arguments):
        return subprocess.run([*ARCHON, *arguments], env=self.environment, capture_output=True)

    @property
    def run_id(self):
        return json.loads(self.archon("workflow", "runs", "--json").stdout)["runs"][0]["run_id"]


@pytest.fixture
def world(tmp_path):
    with StandInGitHub(tmp_path / "github") as github, ScriptedModel([]) as model:
        made = World(github, model, tmp_path / "data")
        yield made
        assert github.violations[made.allowed_violations :] == []


@pytest.fixture
def app(world, monkeypatch):
    """The world, with the server running in this process."""
    monkeypatch.setattr(retries, "BACKOFF", (0.01, 0.01, 0.01))
    keys = {"ANTHROPIC_API_KEY": world.model.api_key, "ANTHROPIC_BASE_URL": world.model.url}
    server = Server(settings_for(world.github, data_dir=world.data_dir, **keys))
    with serving(server, world.github) as world.url:
        yield world


@pytest.fixture
def serve(world):
    """Starts `archon serve` as a process of its own, each time that it is called."""
    processes = []

    def start():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [*ARCHON, "serve", "--port", str(port)]
        processes.append(process := subprocess.Popen(command, env=world.environment))

        def healthy():
            assert process.poll() is None
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/healthz").is_success

        wait_until(healthy)
        world.github.webhook_url = f"http://127.0.0.1:{port}/webhooks/github"
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()
