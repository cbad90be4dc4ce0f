import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.rights import Rights
from engine.workspace.mirror import Mirror, Remote
from engine.workspace.workspace import Isolation, Workspace

PERSON = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Tester"), ("EMAIL", "tester@example.com"))
}


def git(folder, *args, stdin=None):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **PERSON}
    done = subprocess.run(["git", "-C", folder, *args], env=env, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def commit(folder, files):
    put(folder, files)
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "Change", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")


async def attempt(workspace, script, rights=None, **options):
    sandbox = await workspace.sandbox(rights or Rights())
    return await sandbox.capture(["bash", "-ec", script], **options)


async def sh(workspace, script, rights=None, **options):
    done = await attempt(workspace, script, rights, **options)
    assert done.exit.code == 0, done
    return os.fsdecode(done.output).strip()


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    folder.mkdir()
    git(folder, "init", "-qb", "main")
    commit(folder, {"README.md": "hello\n"})
    commit(folder, {"src/app.py": "one\n", ".gitignore": "*.log\n"})
    return folder


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path / "data" / "mirror.git")


@pytest.fixture
async def make(tmp_path, origin, mirror):
    """Opens a workspace on the origin's main branch."""
    made = []

    async def make(name="run", restore=None, **overrides):
        data = tmp_path / "data"
        own = "checkout" in overrides
        if "base" not in overrides and not own:
            overrides["base"] = await mirror.fetch(Remote(str(origin)), "refs/heads/main")
        settings = {
            "name": name,
            "directory": data / "runs" / name,
            "mirror": None if own else mirror,
            "base": None,
            "branch": "archon/work",
            "base_branch": "main",
            "state_dir": data / "state",
            "sources_dir": data / "sources",
            "isolation": Isolation(hidden=(data,)),
        }
        made.append(Workspace(**settings | overrides))
        await made[-1].open(restore)
        return made[-1]

    yield make
    for workspace in made:
        await workspace.close()


@pytest.fixture
async def workspace(make):
    return await make()


@pytest.fixture(params=["sandboxed", "unsandboxed"])
async def either(request, make):
    return await make(isolation=Isolation(enabled=request.param == "sandboxed"))


@pytest.fixture
def files_of(mirror):
    return lambda tree: git(mirror.path, "ls-tree", "-rz", "--name-only", tree).split("\0")[:-1]


@pytest.fixture
def server():
    """A loopback server. `answer` gives a request's status, headers and body; `seen` lists them."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            httpd.seen.append(self)
            status, headers, body = httpd.answer(self)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.seen = []
        httpd.answer = lambda request: (200, {}, request.body or b"reached")
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
