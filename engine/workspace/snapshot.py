"""Turns a folder into a git tree and back, with git that runs in the keeper's sandbox."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.git import PLAIN_GIT, GitError, Result, innermost, joined
from engine.workspace.sandbox import ResidentSandbox

# A folder that holds one of these untracked files is a build cache or a virtualenv.
_JUNK_MARKS = ("/CACHEDIR.TAG", "/.rustc_info.json", "/pyvenv.cfg")
# Git walks into a nested repository once the index has any path inside it.
_DOORSTOP = ".archon-nested"
_NO_SUCH_BLOB = "1" * 40
_TIMEOUT = 600

LeftOut = Callable[[str], bool]  # is asked about untracked paths


@dataclass(frozen=True, slots=True)
class KeeperGit:
    """Git with the engine's config, attributes and objects, whatever the worktree holds."""

    sandbox: Callable[[], Awaitable[ResidentSandbox]]
    git_dir: str

    async def __call__(
        self,
        *args: str,
        stdin: bytes | Path = b"",
        stdout: Path | None = None,
        env: Mapping[str, str] | None = None,
        folder: str = "/",
        timeout: float = _TIMEOUT,
    ) -> Result:
        box = await self.sandbox()
        with box.scratch_file() as source, box.scratch_file() as out, box.scratch_file() as errors:
            if stdin and isinstance(stdin, bytes):
                source.write_bytes(stdin)
            exit = await box.run(
                ["git", "-C", folder, *args],
                stdin=stdin if isinstance(stdin, Path) else source if stdin else None,
                stdout=stdout or out,
                stderr=errors,
                env={**PLAIN_GIT, "GIT_DIR": self.git_dir, **(env or {})},
                timeout=timeout,
            )
            said = os.fsdecode(errors.read_bytes())
            if exit.timed_out:
                said += f"it was still running after {timeout:g} seconds"
            elif exit.refusals:
                said += "the files do not fit on the disk, or in a checkpoint's 1 GiB"
            return Result(args[0], exit.code, b"" if stdout else out.read_bytes(), said)

    async def shell(self, script: str, stdin: bytes = b"") -> None:
        """Run a script in the worktree, with the git directory as `$1`."""
        box = await self.sandbox()
        done = await box.capture(["sh", "-c", script, "sh", self.git_dir], stdin=stdin)
        if done.exit.code:
            raise GitError(f"Could not tidy the worktree: {os.fsdecode(done.output[-500:])}")


class Folder:
    """Keeps two indexes: `base` has the tracked files, `now` has the last snapshot."""

    def __init__(self, git: KeeperGit, name: str, path: str, *, ignoring: bool) -> None:
        self._keeper = git
        self._name = name
        self._path = path
        self._ignoring = ignoring
        self._applied: tuple[set[str], set[str]] | None = None  # what `now` differs in from `base`
        self._racy_until = 0.0
        self.unsaved: list[str] = []

    async def track(self, tree: str, *, plus: Iterable[str], minus: Iterable[str]) -> None:
        """Say which paths belong in a snapshot even if they are ignored."""
        self._applied = None
        (await self._git("base", "read-tree", "--reset", "-i", tree)).checked()
        await self._remove("base", minus)
        await self._reserve("base", plus)
        await self._refresh()
        self._racy_until = time.time() // 1 + 1.1

    async def snapshot(self, left_out: LeftOut) -> str:
        if 0 < self._racy_until < time.time():
            # Git rereads every file that is as new as the index, until the index is rewritten.
            self._racy_until = 0
            await self._refresh()
        (changed, deleted), (new, nested) = await asyncio.gather(
            self._differences(), self._untracked("base", left_out)
        )
        changed = (changed | new) - {folder + _DOORSTOP for folder in nested}
        deleted |= {folder + _DOORSTOP for folder in nested}
        applied, self._applied = self._applied, None
        if applied is None or not (applied[0] <= changed and applied[1] <= deleted):
            await self._keeper.shell(f'cp -p "$1/{self._name}.base" "$1/{self._name}.now"')
            applied = (set(), set())
        await self._remove("now", deleted - applied[1])
        await self._add(changed)
        tree = (await self._git("now", "write-tree", "--missing-ok")).line()
        self._applied = (changed, deleted)
        return tree

    async def reset(self, tree: str) -> None:
        """Make the last snapshot's files those of `tree`. Other files stay."""
        (await self._git("now", "read-tree", "--reset", "-u", tree)).checked()

    def forget(self) -> None:
        """The next snapshot starts again from the tracked files."""
        self._applied = None

    async def new_files(self, left_out: LeftOut) -> tuple[set[str], set[str]]:
        """The files and nested repositories that the last snapshot does not have."""
        files, nested = await self._untracked("now", left_out)
        await self._remove("now", [folder + _DOORSTOP for folder in nested])
        return files, nested

    async def delete(self, files: Iterable[str], tree: str) -> None:
        """Delete as git does: through no symlink, and with the folders that become empty."""
        await self._reserve("now", files)
        await self.reset(tree)

    async def outside_snapshot(self) -> list[str]:
        """Paths beyond the last snapshot. A folder with nothing in it stands for its files."""
        return await self._others("now", "--directory")

    async def ignored(self) -> list[str]:
        """What git ignores. An ignored folder stands for its files, and is not entered."""
        return innermost(await self._others("now", "--ignored", "--directory"))

    async def paths(self) -> list[str]:
        """The files of the last snapshot."""
        return (await self._git("now", "ls-files", "-z")).names()

    async def _differences(self) -> tuple[set[str], set[str]]:
        # Looking for edits in a submodule would run git with that submodule's config.
        options = ["-z", "--name-status", "--ignore-submodules=dirty"]
        words = (await self._git("base", "diff-files", *options)).names()
        deleted = {path for how, path in zip(words[::2], words[1::2], strict=True) if how == "D"}
        return set(words[1::2]) - deleted, deleted

    async def _untracked(self, index: str, left_out: LeftOut) -> tuple[set[str], set[str]]:
        nested: set[str] = set()
        while True:
            paths = await self._others(index)
            if self._ignoring:
                junk = tuple(p[: p.rindex("/") + 1] for p in paths if p.endswith(_JUNK_MARKS))
                paths = [p for p in paths if not left_out(p) and not p.startswith(junk)]
            found = {path for path in paths if path.endswith("/")}
            if found <= nested:
                return set(paths) - found, nested
            nested |= found
            await self._reserve(index, [folder + _DOORSTOP for folder in found])

    async def _others(self, index: str, *options: str) -> list[str]:
        ignore = ["--exclude-standard"] if self._ignoring else []
        return (await self._git(index, "ls-files", "-z", "--others", *ignore, *options)).names()

    async def _add(self, paths: set[str]) -> None:
        self.unsaved = []
        if not paths:
            return
        command = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
        result = await self._git("now", *command, stdin=joined(sorted(paths)))
        result.checked()
        lines, refused = result.errors.split("\n"), "Ignoring path "
        self.unsaved = [line.removeprefix(refused) for line in lines if line.startswith(refused)]

    async def _refresh(self) -> None:
        options = ["-q", "--ignore-submodules", "--ignore-missing", "--refresh"]
        await self._git("base", "update-index", *options)

    async def _reserve(self, index: str, paths: Iterable[str]) -> None:
        await self._set(index, f"100644 {_NO_SUCH_BLOB}", paths)

    async def _remove(self, index: str, paths: Iterable[str]) -> None:
        await self._set(index, f"0 {_NO_SUCH_BLOB}", paths)

    async def _set(self, index: str, entry: str, paths: Iterable[str]) -> None:
        if lines := joined(f"{entry}\t{path}" for path in sorted(paths)):
            (await self._git(index, "update-index", "-z", "--index-info", stdin=lines)).checked()

    async def _git(self, index: str, *args: str, stdin: bytes = b"") -> Result:
        env = {
            "GIT_WORK_TREE": self._path,
            "GIT_INDEX_FILE": f"{self._keeper.git_dir}/{self._name}.{index}",
        }
        return await self._keeper(*args, stdin=stdin, env=env, folder=self._path)
