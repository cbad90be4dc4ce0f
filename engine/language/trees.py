"""Where files come from: a commit, or a folder on this machine."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from engine.language import limits
from engine.language.problems import Invalid, Problem

_GENERATED = frozenset({".git", ".venv", "__pycache__", "node_modules"})


class Tree(Protocol):
    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        """Every file at or under these relative paths, by its path. Missing ones are left out."""


class Allowance:
    """Counts files as they are gathered, and refuses the one that passes the limits."""

    def __init__(self) -> None:
        self._files = self._bytes = 0

    def take(self, path: str, size: int) -> None:
        self._files += 1
        self._bytes += size
        if self._files > limits.SOURCES_FILES or self._bytes > limits.SOURCES_BYTES:
            message = (
                f"workflows, commands, scripts and skills come to more than "
                f"{limits.SOURCES_FILES:,} files or {limits.SOURCES_BYTES // limits.MIB} MiB"
            )
            raise Invalid([Problem(path=path, message=message, fix="Keep data files elsewhere.")])


class Folder:
    """A directory. Only in a `trusted` one may a symbolic link lead outside it.

    What is read here reaches agents, so a cloned repository must not link to a private key.
    """

    def __init__(self, path: Path | str, *, trusted: bool = False) -> None:
        self._root = Path(path).resolve()
        self._trusted = trusted

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        """Raises `Invalid`."""
        files: dict[str, bytes] = {}
        allowance = Allowance()
        try:
            for file in self._walk(paths, allowance):
                files[self._name(file)] = file.read_bytes()
        except OSError as error:
            message = f"cannot be read: {error.strerror}"
            fix = "Check its permissions."
            raise Invalid([Problem(path=str(error.filename), message=message, fix=fix)]) from None
        return files

    def _walk(self, paths: Sequence[str], allowance: Allowance) -> Iterator[Path]:
        pending: list[tuple[Path, tuple[Path, ...]]] = [(self._root / path, ()) for path in paths]
        while pending:
            path, above = pending.pop()
            if not path.exists():
                continue
            real = path.resolve()
            if not (self._trusted or self._holds(real)):
                message = "a symbolic link leads outside the repository's files"
                fix = "Replace the link with a copy."
                raise Invalid([Problem(path=self._name(path), message=message, fix=fix)])
            if path.is_file():
                allowance.take(self._name(path), path.stat().st_size)
                yield path
            elif path.is_dir() and not any(folder.is_relative_to(real) for folder in above):
                allowance.take(self._name(path), 0)
                inside = (*above, real)
                pending += [(p, inside) for p in path.iterdir() if p.name not in _GENERATED]

    def _holds(self, real: Path) -> bool:
        return real.is_relative_to(self._root) and not real.is_relative_to(self._root / ".git")

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()
