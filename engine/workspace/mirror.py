"""One bare repository for each remote one. Runs borrow its objects and cannot write to it."""

import base64
import contextlib
import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine.workspace import tree_reader
from engine.workspace.files import locked, remove_tree, write_files
from engine.workspace.git import (
    ENGINE_CONFIG,
    GitError,
    PushRefused,
    Result,
    checked_ref,
    identity,
    in_thread,
    run_git,
    skeleton,
)

__all__ = ["GitError", "Mirror", "PushRefused", "Remote", "basic_credentials"]

_CONFIG = f"""{ENGINE_CONFIG}\
[core]
bare = true
fsync = objects,reference
fsyncMethod = batch
[http]
lowSpeedLimit = 1
lowSpeedTime = 120
"""
_FETCH = ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--update-shallow"]
_LOOSE_OBJECTS = 100  # a pack with more is kept whole


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    token: Callable[[], Awaitable[str]] | None = None


def basic_credentials(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


class Mirror:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    async def fetch(self, remote: Remote, ref: str) -> str | None:
        """The commit that a full ref name or HEAD has on the remote, now held here too."""
        await in_thread(self.create)
        # Each fetch lands on a ref of its own, so fetches neither wait for nor mislead each other.
        landing = f"refs/incoming/{os.urandom(8).hex()}"
        kept = self._fetched_path(checked_ref(ref))
        # Only the first download is worth waiting for, and git allows one shallow fetch at a time.
        alone = not kept.parent.exists() or (self.path / "shallow").exists()
        async with locked(self.path / "fetching") if alone else contextlib.nullcontext():
            result = await self._call(remote, _FETCH, f"+{ref}:{landing}")
        if result.code and "couldn't find remote ref" in result.errors:
            kept.unlink(missing_ok=True)
            return None
        result.checked()
        commit = (self.path / landing).read_text().strip()
        kept.parent.mkdir(exist_ok=True)
        (self.path / landing).replace(kept)
        if ref == "HEAD" or ref.startswith("refs/heads/"):
            return commit
        return await self._parse(f"{commit}^{{commit}}")

    async def fetch_branches(self, remote: Remote) -> None:
        """Hold the commits of all the remote's branches."""
        async with locked(self.path / "fetching"):
            refspec = "+refs/heads/*:refs/branches/*"
            (await self._call(remote, [*_FETCH, "--prune"], refspec)).checked()

    def last_fetched(self, ref: str) -> str | None:
        try:
            return self._fetched_path(ref).read_text().strip()
        except FileNotFoundError:
            return None

    async def remote_head(self, remote: Remote, branch: str) -> str | None:
        ref = checked_ref(f"refs/heads/{branch}")
        listed = (await self._call(remote, ["ls-remote", "--heads"], ref)).checked()
        lines = os.fsdecode(listed).split("\n")  # a name can end with a space that is not ASCII
        return next((line.split("\t")[0] for line in lines if line.endswith(f"\t{ref}")), None)

    async def push(self, remote: Remote, commit: str, branch: str) -> None:
        """Create the branch or fast-forward it."""
        refspec = f"{checked_ref(commit)}:{checked_ref(f'refs/heads/{branch}')}"
        result = await self._call(remote, ["push", "--porcelain"], refspec)
        rejected = re.findall(r"^!\t.*\t(\[.*rejected\].*)", os.fsdecode(result.output), re.M)
        if rejected or (result.code and "returned error: 403" in result.errors):
            said = re.findall(r"^remote: *(.*\S)", result.errors, re.M)
            reason = "\n".join([*(rejected or ["access denied (403)"]), *said])
            raise PushRefused(f"The push to {branch} was refused: {reason}")
        result.checked()

    def read_files(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Every file at or under the paths. Symlinks that leave the tree are skipped."""
        return tree_reader.read_files(self._run, commit, paths)

    async def tree_of(self, commit: str) -> str:
        return await self._parse(f"{commit}^{{tree}}")

    async def is_ancestor(self, a: str, b: str) -> bool:
        result = await self.git("merge-base", "--is-ancestor", "--end-of-options", a, b)
        return result.code != 1 and not result.checked()

    async def commit(
        self, tree: str, parents: Sequence[str], message: str, author: tuple[str, str]
    ) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
        result = await self.git("commit-tree", *options, tree, stdin=text, env=identity(author))
        return result.line()

    async def merged_tree(self, a: str, b: str) -> tuple[str, list[str]]:
        """The tree that merging two commits gives, and the paths that conflict."""
        options = ["--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories"]
        result = await self.git("merge-tree", "-z", *options, a, b)
        tree, *conflicts = (replace(result, code=0) if result.output else result).names()
        return tree, conflicts

    async def changed_paths(self, a: str, b: str) -> list[str]:
        return (await self.git("diff-tree", "-r", "-z", "--name-only", a, b, "--")).names()

    async def diff(self, a: str, b: str) -> bytes:
        """A patch for `git apply`."""
        return (await self.git("diff-tree", "-r", "-p", "--binary", a, b, "--")).checked()

    async def receive(self, pack: Path) -> None:
        """Take in the objects of an untrusted pack, each checked as `git fsck` would."""
        with pack.open("rb") as file:
            count = int.from_bytes(file.read(12)[8:])
        whole = ["index-pack", "--stdin", "--fix-thin"]
        command = whole if count > _LOOSE_OBJECTS else ["unpack-objects", "-q"]
        if count:
            (await self.git(*command, "--strict", stdin=pack)).checked()

    async def pin(self, name: str, commit: str) -> None:
        await self.pin_all({name: commit})

    async def pin_all(self, pins: Mapping[str, str]) -> None:
        await self._update_refs(
            [f"update refs/archon/{checked_ref(name)} {target}" for name, target in pins.items()]
        )

    async def unpin(self, prefix: str) -> None:
        """Drop the pin with this name and all under `prefix/`."""
        pattern = f"refs/archon/{checked_ref(prefix.rstrip('/'))}"
        listed = await self.git("for-each-ref", "--format=delete %(refname)", pattern)
        if commands := listed.line():
            await self._update_refs(commands.split("\n"))

    async def git(
        self, *args: str, stdin: bytes | Path = b"", env: Mapping[str, str] | None = None
    ) -> Result:
        return await in_thread(lambda: self._run(*args, stdin=stdin, env=env))

    def create(self) -> None:
        if (self.path / "HEAD").exists():
            return
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(6).hex()}")
        write_files(draft, skeleton(_CONFIG))
        # Git can read the empty tree without a file, but a pin needs one.
        run_git(draft, "hash-object", "-w", "-t", "tree", "--stdin").checked()
        try:
            draft.rename(self.path)
        except OSError as error:
            remove_tree(draft)
            if not (self.path / "HEAD").exists():
                raise GitError(f"Cannot make a mirror at {self.path}: {error.strerror}") from None

    def _run(
        self, *args: str, stdin: bytes | Path = b"", env: Mapping[str, str] | None = None
    ) -> Result:
        self.create()
        return run_git(self.path, *args, stdin=stdin, env=env)

    async def _parse(self, name: str) -> str:
        result = await self.git("rev-parse", "-q", "--verify", "--end-of-options", name)
        if result.code == 1:
            raise GitError(f"The mirror has no {name}.")
        return result.line()

    async def _update_refs(self, commands: list[str]) -> None:
        script = os.fsencode("".join(f"{command}\n" for command in commands))
        (await self.git("update-ref", "--stdin", stdin=script)).checked()

    def _fetched_path(self, ref: str) -> Path:
        # Hashed, because a branch `a` may be followed by a branch `a/b`.
        return self.path / "refs/fetched" / hashlib.sha256(os.fsencode(ref)).hexdigest()

    async def _call(self, remote: Remote, command: list[str], ref: str) -> Result:
        url = remote.url if ":" in remote.url else str(Path(remote.url).absolute())
        if remote.token is None:
            return await self.git(*command, "--", url, ref)
        token = await remote.token()
        credentials = basic_credentials(token)
        env = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "http.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
        }
        result = await self.git(*command, "--", url, ref, env=env)
        secret = f"{re.escape(credentials)}|{re.escape(token)}"
        errors = re.sub(secret, "***", result.errors)
        return replace(
            result,
            output=re.sub(secret.encode(), b"***", result.output) if result.code else result.output,
            errors=re.sub("could not read Username.*", "the remote refused the token", errors),
        )
