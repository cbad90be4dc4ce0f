"""What the tests of the bundled workflows share."""

import json
import os
import re
from pathlib import Path

from github_app.testing.model import call, is_review, say, verdicts
from tests.app.conftest import PROJECT

GOLDEN = Path(__file__).parent / "golden" / "workflows"


def open_pull(app, files, base=PROJECT, **options):
    app.open_issue(base)
    app.repo.commit(files, branch="feature")
    return app.repo.open_pull("feature", "A feature", **options)


def worker(reply, *commands):
    """An agent that runs the next command in each round, and then gives `reply`."""
    waiting = list(commands)

    def script(request):
        if is_review(request):
            return verdicts(request)
        if request.turn == 0 and waiting:
            return call("Bash", command=waiting.pop(0))
        return say(reply if isinstance(reply, str) else json.dumps(reply))

    return script


def status(app, thread):
    return [body for body in app.replies(thread) if ":status -->" in body.split("\n")[0]][-1]


def posted(app, comments):
    """The App's inline comments, each under its place."""
    return "\n\n".join(
        f"## {c.path}:{f'{c.start_line}-' if c.start_line else ''}{c.line} ({c.side})\n\n{c.body}"
        for c in comments
        if c.user == app.github.bot_login
    )


def assert_golden(name, text):
    """`UPDATE_GOLDEN=1` writes the file anew."""
    text = re.sub(r"<!-- archon:.*? -->\n", "", text)
    text = re.sub(r"\b[0-9a-f]{40}\b", "COMMIT", text) + "\n"
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()
