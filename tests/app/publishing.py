"""What the tests of publishing share."""

from github_app.testing.model import call, say
from tests.app.conftest import PROJECT

CI = {".github/workflows/ci.yml": "on: push\n"}
OPEN = "{id: pr, depends_on: [work], github: {action: open_pr}}"
PUSH = "{id: push, depends_on: [work], github: {action: push}}"
AGENT = "{id: work, prompt: Work., gates: [{bash: make test, check: tests}]}"


def bash(script):
    return "id: work\n  bash: |\n    set -e\n" + "".join(f"    {s}\n" for s in script.split("\n"))


def flow(app, *nodes, files=None, config="", **keys):
    files = {**PROJECT, **(files or {}), **({".archon/config.yaml": config} if config else {})}
    return app.with_flow("\n".join(f"- {node}" for node in nodes), files, **keys)


def does(app, *commands):
    """The agent runs the next command for each prompt."""
    left = list(commands)
    app.model.script = lambda r: say("Done.") if r.turn else call("Bash", command=left.pop(0))


def persons_pull(app, files=None, branch="feature"):
    app.repo.commit(files or {"theirs": "x"}, branch=branch)
    return app.repo.open_pull(branch, "A feature")


def changed(app, ref, since="main"):
    return app.repo.git.text("diff", "-z", "--name-only", f"{since}...{ref}").split("\0")[:-1]
