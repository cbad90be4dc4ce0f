"""A bare git repository, set up to act like one of GitHub's."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

Files = Mapping[str, str | bytes | None]

_CONFIG = """\
[http]
    receivepack = true
[receive]
    hideRefs = refs/pull
    autogc = false
[uploadpack]
    allowAnySHA1InWant = true
    allowFilter = true
"""

# With -c, a merge lists only the files that differ from all of its parents.
_UPDATE_HOOK = """\
#!/bin/sh
[ -n "$MAY_CHANGE_WORKFLOWS" ] && exit 0
case $3 in *[!0]*) ;; *) exit 0 ;; esac
file=$(git log -c --format= --name-only "$3" --not --all -- .github/workflows | grep . | head -n 1)
[ -z "$file" ] && exit 0
echo "refusing to allow a GitHub App to create or update workflow \\`$file\\`" \\
    "without \\`workflows\\` permission" >&2
exit 1
"""


class BareRepository:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        (path / "hooks").mkdir(parents=True)
        self.run("init", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (path / "config").open("a") as config:
            config.write(_CONFIG)
        hook = path / "hooks" / "update"
        hook.write_text(_UPDATE_HOOK)
        hook.chmod(0o755)

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}, check: bool = True
    ) -> bytes:
        own = {"PATH": os.environ["PATH"], "GIT_DIR": str(self.path), "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *args], input=stdin, env={**own, **env}, capture_output=True)
        if check and done.returncode:
            raise RuntimeError(f"git {args[0]} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout

    def text(self, *args: str) -> str:
        return self.run(*args).decode(errors="replace").removesuffix("\n")

    def resolve(self, ref: str) -> str | None:
        """The commit that a branch, tag or SHA names."""
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return self.run(*args, check=False).decode().strip() or None

    def refs(self, prefix: str) -> dict[str, str]:
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return {name.removeprefix(prefix): sha for name, sha in map(str.split, lines)}

    def modes(self, ref: str) -> dict[str, str]:
        """The mode of each file, by path."""
        entries = (e.partition("\t") for e in self.text("ls-tree", "-rz", ref).split("\0") if e)
        return {path: about.split()[0] for about, _, path in entries}

    def commit(
        self, branch: str, parent: str | None, files: Files, message: str, user: str, when: float
    ) -> None:
        modes = self.modes(parent) if parent else {}
        stream = [
            f"commit refs/heads/{branch}\n".encode(),
            f"committer {user} <{user}@example.invalid> {int(when)} +0000\n".encode(),
            _data(message),
            f"from {parent}\n".encode() if parent else b"",
        ]
        for path, content in files.items():
            quoted = json.dumps(path, ensure_ascii=False)
            if content is None:
                stream.append(f"D {quoted}\n".encode())
            else:
                mode = modes.get(path, "100644")
                stream += [f"M {mode} inline {quoted}\n".encode(), _data(content)]
        self.run("fast-import", "--quiet", stdin=b"".join(stream))


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b\n" % (len(raw), raw)
