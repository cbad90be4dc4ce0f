"""Reads files out of a commit, following the symlinks that stay inside it."""

import io
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from engine.workspace.git import GitError, Result

MAX_FILES = 10_000
MAX_BYTES = 50 * 2**20


class _Object(NamedTuple):
    path: str
    kind: str
    id: str
    size: int


def read_files(git: Callable[..., Result], commit: str, paths: Sequence[str]) -> dict[str, bytes]:
    blobs: dict[str, _Object] = {}
    size = 0
    for count, found in enumerate(_walk(git, commit, paths), 1):
        if found.kind == "blob" and found.path not in blobs:
            blobs[found.path] = found
            size += found.size
        if count > MAX_FILES or size > MAX_BYTES:
            raise GitError(
                f"Too much to read at {found.path} in commit {commit[:12]}: the limit for "
                f"{', '.join(paths[:10])} is {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB."
            )
    request = "".join(f"{blob.id}\n" for blob in blobs.values()).encode()
    reply = io.BytesIO(git("cat-file", "--batch", stdin=request).checked())
    files = {}
    for blob in blobs.values():
        reply.readline()
        files[blob.path] = reply.read(blob.size + 1)[:-1]
    return files


def _walk(git: Callable[..., Result], commit: str, paths: Sequence[str]) -> Iterator[_Object]:
    # Each path comes with the folders that led to it, so that a link back up ends the walk.
    pending: dict[str, frozenset[str]] = {posixpath.normpath(p): frozenset() for p in paths}
    while pending:
        current, pending = pending, {}
        for found in _resolve(git, commit, list(current)):
            if found.kind == "blob":
                yield found
            elif found.kind == "tree" and found.id not in current[found.path]:
                for entry in _entries(git, found):
                    yield entry
                    if entry.kind == "link":
                        pending[entry.path] = current[found.path] | {found.id}


def _resolve(git: Callable[..., Result], commit: str, paths: list[str]) -> Iterator[_Object]:
    paths = [p for p in paths if "\n" not in p and p.split("/")[0] not in ("", "..")]
    request = "".join(f"{commit}:{'' if path == '.' else path}\n" for path in ["", *paths])
    result = git("cat-file", "--batch-check", "--follow-symlinks", stdin=os.fsencode(request))
    reply = io.BytesIO(result.checked())
    if reply.readline().endswith(b" missing\n"):
        raise GitError(f"The mirror has no commit {commit}.")
    for path in paths:
        words = os.fsdecode(reply.readline()).split()
        if words[0] in ("symlink", "dangling", "loop", "notdir"):
            reply.read(int(words[1]) + 1)
        elif words[-1].isdigit():
            yield _Object(path, words[1], words[0], int(words[2]))


def _entries(git: Callable[..., Result], folder: _Object) -> Iterator[_Object]:
    for line in git("ls-tree", "-r", "-l", "-z", folder.id).names():
        details, name = line.split("\t", 1)
        mode, kind, object_id, size = details.split()
        if kind == "blob":
            path = posixpath.normpath(f"{folder.path}/{name}")
            yield _Object(path, "link" if mode == "120000" else kind, object_id, int(size))
