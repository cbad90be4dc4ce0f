"""Finds workflows, commands and scripts by name among the frozen files."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from engine.language.document import Document, decode
from engine.language.problems import Problem, UnknownWorkflow, closest, listed
from engine.language.sources import Sources, is_yaml, repository_path, shown
from engine.language.upstream import WORKFLOWS, copy_advice
from engine.language.yaml_reader import read_yaml

Origin = Literal["repo", "home", "bundled"]
_ROOTS: Mapping[Origin, str] = {"repo": "repo/.archon", "home": "home", "bundled": "bundled"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    name: str  # the file's stem, if it has no usable name
    description: str
    path: str
    origin: Origin
    problems: tuple[Problem, ...] = ()  # the errors that show without compiling
    package: str | None = None  # the key of the folder with a packaged workflow's own files
    document: Document = field(repr=False, compare=False)


class Library:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._indexes: dict[tuple[str, tuple[str, ...]], dict[str, list[str]]] = {}

    @cached_property
    def entries(self) -> list[Entry]:
        """A stronger origin hides a weaker one's workflow of the same file name or name."""
        entries: list[Entry] = []
        for origin in _ROOTS:
            if origin == "bundled" and self._switched_off("loadDefaultWorkflows"):
                continue
            files = {posixpath.basename(entry.path) for entry in entries}
            names = {entry.name for entry in entries}
            entries += _reject_twins(
                entry
                for entry in self._entries_of(origin)
                if posixpath.basename(entry.path) not in files and entry.name not in names
            )
        return sorted(entries, key=lambda entry: (entry.name, entry.path))

    def find(self, name: str, *, exact: bool = False) -> Entry:
        """Raises `UnknownWorkflow`."""
        name = name.strip()
        if name in self._by_name:
            return self._by_name[name]
        folded = name.casefold()
        loose = [] if exact else self._by_name.values()
        steps = (
            [e for e in loose if e.name.casefold() == folded],
            [e for e in self.entries if e.problems and _stem(e.path).casefold() == folded],
            [e for e in loose if e.name.casefold().endswith(f"-{folded}")],
        )
        hits = next(filter(None, steps), [])
        if len(hits) == 1:
            return hits[0]
        raise self._unknown(name, [entry.name for entry in hits])

    def commands(self, entry: Entry) -> list[Mapping[str, list[str]]]:
        """For each folder that `entry` takes commands from, strongest first: keys by name."""
        if entry.package:
            return [self._index(f"{entry.package}/commands", (".md",))]
        folders = ["repo/.archon/commands", "repo/.archon/commands/defaults"]
        folders += [*self._command_folder, "home/commands"]
        if entry.origin == "bundled" or self._bundled_commands:
            folders.append("bundled/commands")
        return [self._index(folder, (".md",)) for folder in folders]

    def scripts(self, entry: Entry) -> list[Mapping[str, list[str]]]:
        roots = [entry.package] if entry.package else list(_ROOTS.values())
        return [self._index(f"{root}/scripts", (".ts", ".js", ".py")) for root in roots]

    @cached_property
    def _by_name(self) -> Mapping[str, Entry]:
        return {entry.name: entry for entry in self.entries}

    @cached_property
    def _command_folder(self) -> list[str]:
        folder = repository_path(self.sources.setting("commands", "folder"))
        return [f"repo/{folder}"] if folder else []

    @cached_property
    def _bundled_commands(self) -> bool:
        return not self._switched_off("loadDefaultCommands")

    def _switched_off(self, name: str) -> bool:
        return self.sources.setting("defaults", name) is False

    def _under(self, folder: str, depth: int) -> list[str]:
        """The keys that are exactly `depth` subfolders below `folder`."""
        slashes = folder.count("/") + 1 + depth
        keys = (key for key in self.sources.files if key.startswith(f"{folder}/"))
        return sorted(key for key in keys if key.count("/") == slashes)

    def _index(self, folder: str, suffixes: tuple[str, ...]) -> Mapping[str, list[str]]:
        if (folder, suffixes) not in self._indexes:
            index = self._indexes[folder, suffixes] = {}
            for key in self._under(folder, 0) + self._under(folder, 1):
                if key.lower().endswith(suffixes):
                    index.setdefault(_stem(key), []).append(key)
        return self._indexes[folder, suffixes]

    def _entries_of(self, origin: Origin) -> Iterator[Entry]:
        folder = f"{_ROOTS[origin]}/workflows"
        top = self._under(folder, 0) + (self._under("bundled", 0) if origin == "bundled" else [])
        taken = {posixpath.basename(key) for key in top}
        nested = [key for key in self._under(folder, 1) if posixpath.basename(key) not in taken]
        for key in filter(is_yaml, top + nested):
            yield self._entry(key, origin, None)
        packages = defaultdict(list)
        for key in filter(is_yaml, self._under(folder, 2)):
            packages[posixpath.dirname(key)].append(key)
        for package, keys in packages.items():
            for entry in (self._entry(key, origin, package) for key in keys):
                message = f"{shown(package)} holds {len(keys)} YAML files; a package has one"
                yield entry if len(keys) == 1 else _broken(entry, message, "Give each a folder.")

    def _entry(self, key: str, origin: Origin, package: str | None) -> Entry:
        document = read_yaml(shown(key), self.sources.files[key])
        problems = [problem for problem in document.problems if problem.severity == "error"]
        texts = {}
        for name in ("name", "description"):
            place = document.root[name]
            texts[name] = place.value.strip() if isinstance(place.value, str) else ""
            if document.readable and not texts[name]:
                fix = f"Add a line `{name}: ...` with some text at the top of the file."
                problems.append(place.problem(f"a workflow needs a `{name}`", fix))
        return Entry(
            name=texts["name"] or _name_line(document) or _stem(key),
            description=texts["description"],
            path=document.path,
            origin=origin,
            problems=tuple(problems),
            package=package,
            document=document,
        )

    def _unknown(self, name: str, several: list[str]) -> UnknownWorkflow:
        by_stem = [entry.name for entry in self.entries if _stem(entry.path) == name]
        suggestions = several or by_stem or closest(name, self._by_name)
        message = f"there is no workflow named `{name}`"
        if several:
            message, fix = f"`{name}` fits several workflows", f"Name one: {listed(several)}."
        elif name in WORKFLOWS:
            message += ": it is one of Archon's built-in workflows, which are not bundled here"
            fix = copy_advice("workflows", f"{name}.yaml", ".archon/workflows")
        elif suggestions:
            fix = f"Did you mean `{suggestions[0]}`?"
        else:
            fix = f"The workflows are: {listed(self._by_name) or 'none'}."
        problem = Problem(path=".archon/workflows", message=message, fix=fix)
        return UnknownWorkflow([problem], suggestions)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _name_line(document: Document) -> str:
    """The name of a file that is not valid YAML, so that asking for it shows its errors."""
    lines = [] if document.readable else decode(document.raw[:4096]).split("\n")
    line = next((line for line in lines if line.startswith("name:")), "")
    name = read_yaml(document.path, line.encode()).root["name"].value
    return name.strip() if isinstance(name, str) else ""


def _broken(entry: Entry, message: str, fix: str) -> Entry:
    problem = entry.document.root["name"].problem(message, fix)
    return replace(entry, problems=(*entry.problems, problem))


def _reject_twins(entries: Iterable[Entry]) -> Iterator[Entry]:
    by_name = defaultdict(list)
    for entry in entries:
        by_name[entry.name].append(entry)
    for name, (first, *others) in by_name.items():
        message = f"the name `{name}` is also used by "
        yield _broken(first, message + others[0].path, "Rename one.") if others else first
        yield from (_broken(other, message + first.path, "Rename one.") for other in others)
