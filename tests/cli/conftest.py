import json
import subprocess
from dataclasses import dataclass

import pytest

from github_app.cli.main import main
from github_app.testing.model import ScriptedModel
from tests.support import ARCHON, commit_all, workflow, write


@dataclass
class Done:
    code: int
    out: str
    err: str


class Run(dict):
    """The JSON that a command printed about a run."""

    @property
    def id(self):
        return self["run_id"]

    @property
    def status(self):
        return self["status"]

    @property
    def statuses(self):
        return {node["path"]: node["status"] for node in self["nodes"]}

    def node(self, path):
        return next(node for node in self["nodes"] if node["path"] == path)


class Checkout:
    """A user's repository, and the `archon` command run inside it."""

    def __init__(self, root, capfd):
        self.root = root
        self._capfd = capfd

    def add(self, files):
        write(self.root, files)
        commit_all(self.root)

    def flow(self, nodes, name="flow", **keys):
        self.add({f".archon/workflows/{name}.yaml": workflow(nodes, name, **keys)})

    def archon(self, *arguments):
        self._capfd.readouterr()
        code = main(list(arguments))
        return Done(code, *self._capfd.readouterr())

    def json(self, *arguments):
        """`archon workflow ... --json`."""
        return Run(json.loads(self.archon("workflow", *arguments, "--json").out))

    def run(self, nodes, *arguments, **keys):
        """Run these nodes in the checkout itself, where they can leave a trace."""
        self.flow(nodes, **keys)
        return self.json("run", "flow", "--no-worktree", *arguments)

    def spawn(self, *arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen([*ARCHON, *arguments], start_new_session=True, **options)

    @property
    def trace(self):
        path = self.root / "trace"
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def checkout(tmp_path, monkeypatch, capfd):
    root = tmp_path / "repo"
    root.mkdir()
    monkeypatch.chdir(root)
    made = Checkout(root, capfd)
    made.add({"README.md": "A project.\n", ".gitignore": "trace\n"})
    return made


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel([]) as scripted:
        monkeypatch.setenv("ANTHROPIC_API_KEY", scripted.api_key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", scripted.url)
        yield scripted
