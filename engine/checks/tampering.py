"""Finds changes to what decides whether the tests pass, so that a reviewer is told of them."""

import asyncio
import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from engine.language.model import BashGate, Graph, Shell
from engine.workspace.mirror import Mirror

_CONFIGURATION = re.compile(
    r"(GNU)?[Mm]akefile|.*\.mk|[Jj]ustfile|conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py"
    r"|setup\.cfg|\.coveragerc|sitecustomize\.py|(jest|vitest|vite|karma|playwright|ava)\.conf.*"
    r"|\.mocharc.*|\.npmrc|nextest\.toml|build\.rs"
)
# Manifests change for many reasons. These are the parts of each that bear on the tests.
_PARTS = {
    "pyproject.toml": (("tool", "pytest"), ("tool", "coverage"), ("tool", "tox")),
    "package.json": (("scripts",), ("jest",), ("mocha",), ("ava",)),
    "Cargo.toml": (("test",), ("lib",), ("workspace", "members"), ("package", "autotests")),
}
_TEST_FILE = re.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)test_|[._](test|spec)\.\w+$")


def commands_of(graph: Graph) -> Iterator[str]:
    """The text of every gate and check."""
    for node in graph.walk():
        yield from (g.test.program.text for g in node.gates if isinstance(g.test, BashGate))
        if isinstance(node.work, Shell) and node.check:
            yield node.work.program.text


async def edits(mirror: Mirror, old: str, new: str, commands: Iterable[str]) -> list[str]:
    """The paths that differ between two commits and that the commands rest on."""
    words = {w.removeprefix("./") for c in commands for w in re.findall(r"[\w./+-]+", c)}
    listed = await mirror.git(
        "diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=AMDT", old, new
    )
    entries = iter(listed.names())
    found = []
    for status, path in zip(entries, entries, strict=True):
        name = PurePosixPath(path).name
        if status == "D" and _TEST_FILE.search(path):
            found.append(f"{path} (deleted)")
        elif name in _PARTS:
            before, after = [await asyncio.to_thread(_parts, mirror, c, path) for c in (old, new)]
            found += [path] if before != after else []
        elif (
            _CONFIGURATION.fullmatch(name)
            or path.startswith(".archon/")
            or (path in words and await _is_program(mirror, old, path))
        ):
            found.append(path)
    return found


async def _is_program(mirror: Mirror, commit: str, path: str) -> bool:
    """A command may also just name the file that it tests."""
    if path.endswith((".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl")):
        return True
    return (await mirror.git("ls-tree", commit, "--", path)).output.startswith(b"100755")


def _parts(mirror: Mirror, commit: str, path: str) -> list[Any]:
    text = mirror.read_files(commit, [path]).get(path, b"").decode("utf-8-sig", errors="replace")
    try:
        data = json.loads(text or "{}") if path.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return [text]
    return [_dig(data, keys) for keys in _PARTS[PurePosixPath(path).name]]


def _dig(data: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data
