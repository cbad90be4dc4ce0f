"""What the tests of the command line and of the App share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ARCHON = [sys.executable, "-m", "github_app.cli"]


def workflow(nodes, name="flow", **keys):
    """A workflow file's text, from the YAML of its nodes."""
    head = "".join(f"{key}: {value}\n" for key, value in keys.items())
    body = textwrap.indent(textwrap.dedent(nodes).strip("\n"), "  ")
    return f"name: {name}\ndescription: A test.\n{head}nodes:\n{body}\n"


def write(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def git(root, *arguments, stdin=None):
    identity = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=root, input=stdin, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit_all(root):
    if not Path(root, ".git").exists():
        git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", "Add files")


def processes_with(word):
    """The command lines of living processes that contain `word`."""
    found = []
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit() and int(entry.name) != os.getpid():
            try:
                line = (
                    (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
                )
            except OSError:
                continue
            if word in line:
                found.append(line)
    return found
