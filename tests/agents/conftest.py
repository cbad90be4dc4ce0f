import asyncio
import os
import subprocess

import pytest

from engine.agents.registry import Providers
from engine.rights import Rights
from engine.workspace.mirror import Mirror, Remote
from engine.workspace.workspace import Isolation, Workspace
from github_app.testing.model import ScriptedModel
from tests.agents.driver import Agent


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def connect(model):
    """Makes a `claude` provider for the scripted model, with any settings overridden."""
    made = []

    def connect(**overrides):
        settings = {"ANTHROPIC_API_KEY": model.api_key, "ANTHROPIC_BASE_URL": model.url}
        made.append(Providers(settings | overrides))
        return made[-1].get("claude")

    yield connect
    for providers in made:
        await providers.close()


@pytest.fixture(scope="session")
def origin(tmp_path_factory):
    """A mirror's path, and its one commit, which is empty."""
    folder = tmp_path_factory.mktemp("origin")
    git = ["git", "-C", folder, "-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    for command in ("init -qb main", "commit -q --allow-empty -m Start"):
        subprocess.run([*git, *command.split()], check=True, env={"PATH": os.environ["PATH"]})
    mirror = Mirror(tmp_path_factory.mktemp("mirror") / "mirror.git")
    return mirror.path, asyncio.run(mirror.fetch(Remote(str(folder)), "refs/heads/main"))


@pytest.fixture
async def open_sandbox(tmp_path, origin):
    """Opens a real sandbox on a new worktree, which may reach the given loopback hosts."""
    mirror, base = origin
    made = []

    async def open_sandbox(*hosts):
        folder = tmp_path / str(len(made))
        workspace = Workspace(
            name="run",
            directory=folder / "run",
            mirror=Mirror(mirror),
            base=base,
            branch="archon/work",
            base_branch="main",
            state_dir=folder / "state",
            sources_dir=folder / "sources",
            isolation=Isolation(private_hosts=hosts),
        )
        made.append(workspace)
        await workspace.open()
        return await workspace.sandbox(Rights(network=hosts or "none"))

    yield open_sandbox
    for workspace in made:
        await workspace.close()


@pytest.fixture
async def agent(connect, model, open_sandbox):
    return Agent(connect(), model, await open_sandbox())
