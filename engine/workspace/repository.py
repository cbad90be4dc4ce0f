"""The run's private repository, which its agents use and may wreck, and the keeper's beside it."""

import asyncio
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.files import remove_tree, write_files
from engine.workspace.git import (
    AUTHOR,
    ENGINE_CONFIG,
    PLAIN_GIT,
    GitError,
    checked_ref,
    joined,
    quoted,
    run_git,
    skeleton,
    split,
)
from engine.workspace.layout import Layout
from engine.workspace.mirror import Mirror
from engine.workspace.sandbox import ResidentSandbox

_JUNK = """\
__pycache__/
*.pyc
.pytest_cache/
.mypy_cache/
.ruff_cache/
.hypothesis/
.tox/
.nox/
.coverage
*.egg-info/
.venv/
node_modules/
.DS_Store
"""
# These outrank any .gitattributes, so a file and its blob are always the same bytes.
_INFO = {
    "info/attributes": "* -text -filter -ident !eol !working-tree-encoding\n",
    "info/exclude": _JUNK,
}
_GIT = "git --git-dir=.git --work-tree=. -c core.hooksPath=/dev/null -c core.fsmonitor=false"
_MOVE = f"""
rm -f .git/index.lock .git/HEAD.lock ".git/$1.lock" .git/MERGE_HEAD
{_GIT} update-ref "$1" "$2" && {_GIT} symbolic-ref HEAD "$1" && {_GIT} read-tree --reset "$2" &&
{{ {_GIT} update-index -q --refresh || true; }}
"""
_UNSAVED = """
test -z "$(git status --porcelain; git rev-list -1 HEAD --not --remotes --tags)" ||
printf '%s\\0' "$displaypath"
"""
_FILLED = """
for p; do
    [ -e "$p/.git" ] || [ -z "$(ls -A "./$p" 2>/dev/null)" ] || printf '%s\\0' "$p"
done
"""
_COPY = 'mkdir -p "${1%/*}" && cat > "$1" && chmod "$2" "$1"'
_TIMEOUT = 120


def _shallow(git_dir: Path) -> dict[str, str]:
    path = git_dir / "shallow"
    return {"shallow": path.read_text()} if path.exists() else {}


def make_keeper(layout: Layout, mirror: Mirror | None) -> None:
    files = skeleton(ENGINE_CONFIG) | _INFO
    if mirror:
        files |= {"objects/info/alternates": "../../objects\n", **_shallow(mirror.path)}
    elif (theirs := layout.checkout_git_dirs()[1]).is_dir():
        files |= {"objects/info/alternates": f"{theirs}/objects\n", **_shallow(theirs)}
        if (theirs / "info/exclude").is_file():
            files["info/exclude"] += os.fsdecode((theirs / "info/exclude").read_bytes())
    for path in map(Path.resolve, layout.hidden):
        if layout.worktree in path.parents:
            files["info/exclude"] += f"\n{_pattern(str(path.relative_to(layout.worktree)))}"
    remove_tree(layout.keeper)
    write_files(layout.keeper, files)


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") + "\n"


@dataclass(frozen=True, kw_only=True)
class PrivateRepository:
    """Once it is built, only an agent's own sandbox runs git in it or writes to it."""

    layout: Layout
    mirror: Mirror
    base: str
    branch: str
    base_branch: str | None
    origin: str
    sandbox: Callable[[], Awaitable[ResidentSandbox]]

    def build(self, head: str, tree: str | None, artifacts: str | None) -> None:
        """Check out into new folders. This runs on the host, before anything else has."""
        layout = self.layout
        remove_tree(layout.worktree)
        make_keeper(layout, self.mirror)
        write_files(layout.worktree / ".git", self._files(head))
        self._check_out(head, layout.worktree, "worktree.base")
        for copy in (layout.worktree / ".git/index", layout.keeper / "worktree.now"):
            shutil.copy2(layout.keeper / "worktree.base", copy)
        if tree:
            self._check_out(tree, layout.worktree, "worktree.now")
        if artifacts:
            remove_tree(layout.artifacts)
            layout.artifacts.mkdir()
            self._check_out(artifacts, layout.artifacts, "artifacts.now")

    async def move_to(self, commit: str) -> None:
        """Put the branch and the index at a commit in the mirror. A wrecked .git is made anew."""
        if await self._shell(_MOVE, self._ref, commit) is not None:
            return
        await self._shell("chmod -R u+rwx .git/; rm -rf .git")
        sandbox = await self.sandbox()
        for name, text in self._files(commit).items():
            await sandbox.write(f".git/{name}", os.fsencode(text))
        if await self._shell(_MOVE, self._ref, commit) is None:
            raise GitError(f"Could not put the branch {self.branch} at {commit}.")

    async def recover(self, head: str) -> None:
        """Undo what a killed git or a careless agent left."""
        if await self._shell(f"rm -f .git/*.lock; {_GIT} cat-file -e HEAD") is None:
            await self.move_to(head)

    async def exclude(self, paths: Iterable[str]) -> None:
        """Keep paths out of the agent's own `git status` and `git add`."""
        patterns = os.fsencode("".join(map(_pattern, paths)))
        await self._shell("cat >> .git/info/exclude", stdin=patterns)

    async def lacking(self, paths: Iterable[str]) -> list[str]:
        script = """xargs -0 sh -c 'for p; do [ -e "$p" ] || printf "%s\\0" "$p"; done' sh"""
        return split(await self._shell(script, stdin=joined(paths)) or b"")

    async def copy(self, source: Path, path: str) -> None:
        sandbox = await self.sandbox()
        mode = f"{source.stat().st_mode & 0o777:o}"
        with sandbox.scratch_file() as copy, sandbox.scratch_file() as log:
            # Never the file itself: a process can reopen its stdin for writing.
            await asyncio.to_thread(shutil.copyfile, source, copy)
            argv = ["sh", "-c", _COPY, "sh", f"./{path}", mode]
            if (await sandbox.run(argv, stdin=copy, stdout=log, stderr=log)).code:
                raise OSError(f"Could not copy {path}: {log.read_text(errors='replace').strip()}")

    async def unsaved_submodules(self) -> list[str]:
        if not os.path.lexists(self.layout.worktree / ".gitmodules"):
            return []
        script = 'git submodule foreach --quiet --recursive "$1" 2>/dev/null'
        edited = split(await self._shell(script, _UNSAVED) or b"")
        # `foreach` passes over one that was never fetched, but a node can still write in it.
        links = split(await self._shell(f"{_GIT} ls-files -sz | grep -az ^160000") or b"")
        paths = [link.partition("\t")[2] for link in links]
        return edited + split(await self._shell(_FILLED, *paths) or b"")

    @property
    def _ref(self) -> str:
        return checked_ref(f"refs/heads/{self.branch}")

    def _files(self, head: str) -> dict[str, str]:
        config = (
            "[core]\nrepositoryformatversion = 0\nbare = false\nlogAllRefUpdates = true\n"
            "[gc]\nauto = 0\n[maintenance]\nauto = false\n[push]\ndefault = current\n"
            f"[user]\nname = {AUTHOR[0]}\nemail = {AUTHOR[1]}\n"
            f'[remote "origin"]\nurl = {quoted(self.origin)}\n'
            "fetch = +refs/heads/*:refs/remotes/origin/*\n"
        )
        files = skeleton(config, self._ref) | _INFO | _shallow(self.mirror.path)
        files |= {"objects/info/alternates": "../../../objects\n", self._ref: f"{head}\n"}
        if self.base_branch:
            ref = checked_ref(f"refs/remotes/origin/{self.base_branch}")
            tip = self.mirror.last_fetched(f"refs/heads/{self.base_branch}") or self.base
            files |= {ref: f"{tip}\n", "refs/remotes/origin/HEAD": f"ref: {ref}\n"}
        return files

    def _check_out(self, tree: str, folder: Path, index: str) -> None:
        keeper = self.layout.keeper
        env = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(keeper / index)}
        run_git(keeper, "read-tree", "--reset", "-u", tree, env=env).checked()

    async def _shell(self, script: str, *args: str, stdin: bytes = b"") -> bytes | None:
        """The script's output, or None if it fails."""
        done = await (await self.sandbox()).capture(
            ["sh", "-c", script, "sh", *args], stdin=stdin, env=PLAIN_GIT, timeout=_TIMEOUT
        )
        return None if done.exit.code else done.output
