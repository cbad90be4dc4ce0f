import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import jwt
import pytest

from github_app.testing.github import StandInGitHub

LINES = "".join(f"line {number}\n" for number in range(1, 41))
REPO = "/repos/octo/sample"


def app_jwt(gh, **claims):
    now = int(time.time())
    claims = {"iss": str(gh.app_id), "iat": now - 60, "exp": now + 540, **claims}
    return jwt.encode(claims, gh.private_key, "RS256")


def client(gh, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=gh.api_url, headers=headers, trust_env=False, verify=False)


def request_token(gh, **scope):
    with client(gh, app_jwt(gh)) as app:
        return app.post(f"/app/installations/{gh.installation_id}/access_tokens", json=scope)


def mint(gh, **scope):
    return request_token(gh, **scope).json()["token"]


def events(deliveries):
    return [f"{delivery.event}.{delivery.payload['action']}" for delivery in deliveries]


def git(directory, *args):
    identity = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid"]
    command = ["git", *identity, "-c", "http.proxy=", "-c", "core.askPass=true", *args]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def remote(repo, token):
    return repo.clone_url.replace("://", f"://x-access-token:{token}@")


@pytest.fixture
def gh(tmp_path):
    with StandInGitHub(tmp_path / "github") as gh:
        yield gh


@pytest.fixture
def repo(gh):
    return gh.create_repo("octo/sample", files={"README.md": "Sample\n", "long.txt": LINES})


@pytest.fixture
def api(gh, repo):
    with client(gh, mint(gh)) as api:
        yield api


@pytest.fixture
def issue(repo):
    return repo.open_issue("Add a greeting", "It should say hello.")


@pytest.fixture
def pull(repo):
    changed = LINES.replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")
    repo.commit({"long.txt": changed}, branch="topic")
    return repo.open_pull("topic", "Spell out numbers", user="contributor")


@pytest.fixture
def received(gh):
    """What a real HTTP server at the App's webhook URL was sent."""
    seen = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(SimpleNamespace(headers=self.headers, body=body))
            self.send_response(202)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        gh.webhook_url = f"http://127.0.0.1:{server.server_port}/webhooks/github"
        yield seen
        server.shutdown()
