"""A bare git repository, set up to act like one of GitHub's."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from github_app.testing.github.errors import Refusal
from github_app.testing.github.push_rules import UPDATE_HOOK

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


class BareRepository:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        (path / "hooks").mkdir(parents=True)
        self.run("init", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (path / "config").open("a") as config:
            config.write(_CONFIG)
        hook = path / "hooks" / "update"
        hook.write_text(UPDATE_HOOK)
        hook.chmod(0o755)

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}, check: bool = True
    ) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if check and done.returncode:
            raise RuntimeError(f"git {args[0]} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}
    ) -> subprocess.CompletedProcess[bytes]:
        own = {"PATH": os.environ["PATH"], "GIT_DIR": str(self.path), "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *args], input=stdin, env={**own, **env}, capture_output=True)

    def text(self, *args: str) -> str:
        return self.run(*args).decode(errors="replace").removesuffix("\n")

    def resolve(self, ref: str, kind: str = "commit") -> str | None:
        """The object of that kind that a branch, tag or SHA names."""
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{{kind}}}")
        return self.run(*args, check=False).decode().strip() or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return not self.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode

    def store(self, kind: str, content: bytes) -> str:
        return self.run("hash-object", "-w", "-t", kind, "--stdin", stdin=content).decode().strip()

    def store_commit(self, tree: str, parents: Sequence[str], people: str, message: str) -> str:
        """`people` holds the header lines that follow the parents."""
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents), people, "", message]
        return self.store("commit", "\n".join(lines).encode())

    def merge(self, ours: str, theirs: str, message: str, user: str, when: float) -> str:
        """A merge commit, which no ref names yet."""
        merged = self.attempt("merge-tree", "--write-tree", ours, theirs)
        if merged.returncode:
            raise Refusal(409, "Merge conflict")
        people = f"author {_person(user, when)}\ncommitter {_person(user, when)}"
        return self.store_commit(merged.stdout.decode().strip(), [ours, theirs], people, message)

    def refs(self, prefix: str) -> dict[str, str]:
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return {name.removeprefix(prefix): sha for name, sha in map(str.split, lines)}

    def modes(self, ref: str) -> dict[str, str]:
        """The mode of each file, by path."""
        entries = (e.partition("\t") for e in self.text("ls-tree", "-rz", ref).split("\0") if e)
        return {path: about.split()[0] for about, _, path in entries}

    def commit(
        self, ref: str, parent: str | None, files: Files, message: str, user: str, when: float
    ) -> None:
        modes = self.modes(parent) if parent else {}
        stream = [
            f"commit {ref}\n".encode(),
            f"committer {_person(user, when)}\n".encode(),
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


def _person(user: str, when: float) -> str:
    return f"{user} <{user}@example.invalid> {int(when)} +0000"


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b\n" % (len(raw), raw)
