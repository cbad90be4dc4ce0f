"""File operations on the host that are safe next to a run's files."""

import contextlib
import fcntl
import os
import subprocess
from asyncio import sleep
from collections.abc import AsyncIterator, Mapping
from pathlib import Path


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(text))


def replace_file(path: Path, data: bytes) -> None:
    """After a crash the file holds either the old data or the new."""
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def remove_tree(path: Path) -> None:
    """Delete a folder of any depth and any modes, following no symlink."""
    if not os.path.lexists(path):
        return
    target = str(path.absolute())
    remove = ["rm", "-rf", target]
    unlock = ["find", target, "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx"]
    for command in (remove, [*unlock, "{}", ";"], remove):
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if not os.path.lexists(path):
            return
    raise OSError(f"Could not remove {path}: {result.stderr[:500].strip()}")


@contextlib.asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Exclude other tasks and processes, without holding a thread."""
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await sleep(0.02)
        yield
