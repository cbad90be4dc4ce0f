"""Git on the host, for repositories that no run can write."""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
AUTHOR = ("Archon", "archon@noreply.invalid")

# Only the repository's own config counts.
PLAIN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "LC_ALL": "C",
}
ENGINE_CONFIG = """\
[core]
repositoryformatversion = 0
hooksPath = /dev/null
attributesFile = /dev/null
excludesFile = /dev/null
logAllRefUpdates = false
commitGraph = false
multiPackIndex = false
filesRefLockTimeout = 10000
packedRefsTimeout = 10000
[gc]
auto = 0
pruneExpire = never
[maintenance]
auto = false
"""

_INHERITED = ("GIT_SSL_", "GIT_SSH", "GIT_PROXY_SSL_", "GIT_EXEC_PATH")
_TRANSIENT = re.compile(
    r"could not resolve|(failed to|couldn't|unable to) connect|connection (reset|refused|closed)"
    r"|timed out|too slow|(error:|HTTP) (408|429|5\d\d)|early EOF|hung up|unexpected disconnect"
    r"|empty reply|(recv|send) failure|transfer closed|TLS connection|\.lock': File exists",
    re.IGNORECASE,
)
# Slow fetches must not use up the event loop's few default threads.
_THREADS = ThreadPoolExecutor(64, thread_name_prefix="git")


class GitError(Exception):
    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class PushRefused(GitError):
    """The remote said no. Trying again will not help."""


@dataclass(frozen=True, slots=True)
class Result:
    command: str
    code: int
    output: bytes
    errors: str

    def checked(self) -> bytes:
        if self.code:
            raise GitError(
                f"git {self.command} failed: {self.errors[-2000:].strip() or self.code}",
                transient=bool(_TRANSIENT.search(self.errors)),
            )
        return self.output

    def line(self) -> str:
        return os.fsdecode(self.checked()).strip()

    def names(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return split(self.checked())


def run_git(
    git_dir: Path, *args: str, stdin: bytes | Path = b"", env: Mapping[str, str] | None = None
) -> Result:
    from git.cmd import Git

    ours = {**PLAIN_GIT, "GIT_DIR": str(git_dir), **(env or {})}
    # GitPython can add to the environment but not take from it.
    unset = [
        f"-u{name}"
        for name in os.environ
        if name.startswith("GIT_") and not name.startswith(_INHERITED) and name not in ours
    ]
    with stdin.open("rb") if isinstance(stdin, Path) else tempfile.TemporaryFile() as source:
        if isinstance(stdin, bytes):
            source.write(stdin)
            source.seek(0)
        code, output, errors = Git(git_dir).execute(
            ["env", *unset, "git", *args] if unset else ["git", *args],
            istream=source,
            env=ours,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    return Result(args[0], code, output, errors)


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


def skeleton(config: str, head: str = "refs/heads/unborn") -> dict[str, str]:
    """The files of an empty repository: what `git init` makes, without the user's templates."""
    return {"HEAD": f"ref: {head}\n", "config": config, "objects/info/packs": "", "refs/.keep": ""}


def joined(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def split(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\0")[:-1]


def innermost(ignored: list[str]) -> list[str]:
    """`ls-files --directory` also lists a folder whose files are all ignored, just before them."""
    return [a for a, b in pairwise([*ignored, ""]) if not (a.endswith("/") and b.startswith(a))]


def identity(author: tuple[str, str]) -> dict[str, str]:
    return {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in zip(("NAME", "EMAIL"), author, strict=True)
    }


def quoted(value: str) -> str:
    """A value as a git config file holds it."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", "\\n") + '"'


def checked_ref(ref: str) -> str:
    """The rules of `git check-ref-format`, so that a name is never an option or a refspec."""
    if re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-+/]|[/.]$|^$", ref):
        raise GitError(f"{ref!r} is not a valid name for a git ref.")
    return ref
