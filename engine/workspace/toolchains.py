"""Finds what the programs on the operator's PATH need, without the files that lie beside it."""

# ruff: noqa: PTH110, PTH112, PTH113 - unlike pathlib, os.path takes an unreadable path for absent
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "share")
# A file that identifies a kind of installation, and what that kind needs beyond `_PREFIX`.
_KINDS = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    "conda-meta": ("conda-meta", "ssl", "*-conda-linux-gnu"),
    "pkg/tool": ("pkg", "src", "api", "go.env", "VERSION"),
    "lib/jvm.cfg": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
    "Cellar": ("Cellar", "opt"),
}
_RUSTUP = ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp")
_DISTRIBUTION = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")


@dataclass(slots=True)
class Toolchains:
    paths: set[Path] = field(default_factory=set)
    env: dict[str, str] = field(default_factory=dict)


def find_toolchains(search_path: str, home: Path) -> Toolchains:
    found = Toolchains()
    for entry in dict.fromkeys(search_path.split(os.pathsep)):
        folder = Path(entry)
        if not folder.is_absolute() or not os.path.isdir(folder) or _is_personal(folder, home):
            continue
        found.paths.add(folder)
        _add_rustup(found, folder, home)
        if entry not in _DISTRIBUTION:
            found.paths.update(installation(folder, home))
            found.paths.update(_link_targets(folder, home))
    return found


def installation(folder: Path, home: Path) -> Iterator[Path]:
    """The parts of the installation whose programs are in `folder`."""
    if folder.name == ".bin" and folder.parent.name == "node_modules":
        yield folder.parent
    if folder.name not in _PROGRAM_FOLDERS:
        return
    prefix = folder.resolve().parent
    extras = [n for mark, names in _KINDS.items() if os.path.exists(prefix / mark) for n in names]
    if _holds_home(prefix, home) or prefix.name == ".local":
        return
    if extras or not _is_personal(prefix, home):
        for pattern in (*_PREFIX, *extras):
            yield from prefix.glob(pattern)


def _holds_home(folder: Path, home: Path) -> bool:
    return home.resolve().is_relative_to(folder.resolve())


def _is_personal(folder: Path, home: Path) -> bool:
    """A home folder, one above it, or somebody's project."""
    marks = (".git", ".env", ".ssh")
    return _holds_home(folder, home) or any(os.path.lexists(folder / mark) for mark in marks)


def _link_targets(folder: Path, home: Path) -> Iterator[Path]:
    """Installers such as npm, pipx and uv put only a symlink on the PATH."""
    seen = {folder.resolve()}
    for link in folder.glob("*"):
        if not (link.is_symlink() and os.path.isfile(link) and os.access(link, os.X_OK)):
            continue
        yield link
        while link.is_symlink():
            link = link.parent / link.readlink()
            link = link.parent.resolve() / link.name
            if link.parent in seen or str(link.parent) in _DISTRIBUTION:
                continue
            seen.add(link.parent)
            if packages := [parent for parent in link.parents if parent.name == "node_modules"]:
                yield packages[-1]
            elif parts := list(installation(link.parent, home)):
                yield from parts
                yield from link.parent.glob("python*")  # a tool's venv links to its interpreter
                yield from installation((link.parent / "python").resolve().parent, home)


def _add_rustup(found: Toolchains, folder: Path, home: Path) -> None:
    if not os.path.exists(folder / "rustup"):
        return
    for root in (os.environ.get("RUSTUP_HOME"), folder.parent.parent / ".rustup", home / ".rustup"):
        if root and os.path.isdir(Path(root, "toolchains")):
            found.paths.update(Path(root, name) for name in _RUSTUP)
            found.env.setdefault("RUSTUP_HOME", str(root))
            return
