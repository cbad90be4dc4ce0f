"""Follows the agent's HEAD and index. Both are read as data: no config of theirs has a say."""

import re
from pathlib import Path

from engine.workspace.git import EMPTY_TREE, GitError, Result, split
from engine.workspace.layout import Layout
from engine.workspace.snapshot import KeeperGit

_GITLINK = "160000"
_READ_SECONDS = 10  # a FIFO can stand where git expects a file
_IMPORT_SECONDS = 300
_MAX_PATHSPECS = 200


class History:
    def __init__(self, git: KeeperGit, layout: Layout, base: str | None) -> None:
        self._git = git
        self._layout = layout
        self._base = base
        self._unsound: set[str] = set()

    @property
    def _git_dir(self) -> str:
        if self._layout.checkout:
            return str(self._layout.checkout_git_dirs()[0])
        return f"{self._layout.places.worktree}/.git"

    async def claimed_head(self) -> str | None:
        result = await self._git(
            "rev-parse", "HEAD", env={"GIT_DIR": self._git_dir}, timeout=_READ_SECONDS
        )
        head = result.output.decode(errors="replace").strip()
        return head if not result.code and re.fullmatch("[0-9a-f]{40}", head) else None

    async def head(self, known: str | None) -> str | None:
        """HEAD, with its objects copied to the keeper; `known` if it is broken or unrelated."""
        head = await self.claimed_head()
        if head is None or head == known or head in self._unsound:
            return known
        if self._base is None or await self._import(head, self._base, known or self._base):
            return head
        self._unsound.add(head)
        return known

    async def side_branches(self, base: str, head: str) -> dict[str, str]:
        """The branches with commits that `head` lacks, with their objects copied to the keeper."""
        listing = await self._git(
            *("for-each-ref", "--count=50", "--format=%(objectname) %(refname:lstrip=2)"),
            "refs/heads",
            env={"GIT_DIR": self._git_dir},
            timeout=_READ_SECONDS,
        )
        found: dict[str, str] = {}
        for line in listing.output.decode(errors="replace").splitlines():
            commit, _, name = line.partition(" ")
            if commit not in (base, head) and await self._import(commit, base, base):
                own = await self._git("rev-list", "-1", commit, "--not", base, head)
                found |= {name: commit} if own.output else {}
        return found

    async def staged(self, head: str | None) -> frozenset[str]:
        """The files that `git add` has made tracked since `head`."""
        result = await self._git(
            *("diff-index", "--cached", "-z", "--diff-filter=A", head or EMPTY_TREE),
            env={"GIT_INDEX_FILE": f"{self._git_dir}/index"},
            timeout=_READ_SECONDS,
        )
        modes = {} if result.code else _modes(result)
        return frozenset(path for path, mode in modes.items() if mode != _GITLINK)

    async def misplaced(self, head: str | None, left_out: frozenset[str]) -> list[str]:
        """What the run has committed but should not have.

        That is the files that must stay out, and any nested repository that `git add` took for a
        submodule, which would stand in the place of its files.
        """
        if self._base is None or head is None or head == self._base:
            return []
        added = _modes(
            await self._git("diff-tree", "-r", "-z", "--diff-filter=AT", self._base, head)
        )
        links = {path for path, mode in added.items() if mode == _GITLINK}
        if links:
            options = ["-z", f"--blob={head}:.gitmodules", "--get-regexp", r"\.path$"]
            declared = await self._git("config", *options)
            if not declared.code:
                links -= {entry.partition("\n")[2] for entry in declared.names()}
        return [*links, *left_out.intersection(added)]

    async def from_others(self, paths: frozenset[str]) -> frozenset[str]:
        """Those of `paths` that a commit from outside the run has, as on a fetched branch."""
        if not paths:
            return paths
        own = {"GIT_DIR": self._git_dir}
        tips = {self._base} if self._base else set()
        for names in (("--remotes", "--tags"), ("FETCH_HEAD",)):
            result = await self._git("rev-parse", *names, env=own, timeout=_READ_SECONDS)
            tips.update(re.findall("[0-9a-f]{40}", result.output.decode(errors="replace")))
        result = await self._git(
            *("log", "--ignore-missing", "--stdin", "--full-history", "--no-renames", "-m"),
            *("-z", "--format=", "--name-only", "--diff-filter=A", "--"),
            *(paths if len(paths) <= _MAX_PATHSPECS else ()),
            stdin="".join(f"{tip}\n" for tip in tips).encode(),
            env={
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": f"{self._git_dir}/objects",
                "GIT_LITERAL_PATHSPECS": "1",
            },
            timeout=_IMPORT_SECONDS,
        )
        return paths.intersection(split(result.output))

    async def pack(self, path: Path, revisions: list[str], *options: str, theirs: str = "") -> None:
        result = await self._git(
            *("pack-objects", "-q", "--revs", "--stdout", *options),
            stdin="".join(f"{revision}\n" for revision in revisions).encode(),
            stdout=path,
            env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": theirs},
            timeout=_IMPORT_SECONDS,
        )
        result.checked()

    async def _import(self, head: str, base: str, known: str) -> bool:
        # Going through a pack hashes each object again, so none can pass for another.
        with (await self._git.sandbox()).scratch_file() as pack:
            try:
                revisions = [head, f"^{base}", f"^{known}"]
                await self.pack(pack, revisions, "--window=0", theirs=f"{self._git_dir}/objects")
                (await self._git("unpack-objects", "-q", "--strict", stdin=pack)).checked()
                (await self._git("merge-base", base, head)).checked()
                return (await self._git("cat-file", "-t", head)).line() == "commit"
            except GitError:
                return False


def _modes(diff: Result) -> dict[str, str]:
    """Each path of a raw diff, with its new mode."""
    words = diff.names()
    return {path: how.split()[1] for how, path in zip(words[::2], words[1::2], strict=True)}
