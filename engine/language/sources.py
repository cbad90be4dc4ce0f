"""The files that a run depends on, frozen before its first node."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engine.language.document import Place, decode
from engine.language.trees import Allowance, Folder, Tree
from engine.language.yaml_reader import read_yaml

__all__ = ["Folder", "Sources", "Tree", "collect"]

CONFIG_KEYS = ("home/config.yaml", "repo/.archon/config.yaml")  # weakest first
SKILLS = ".claude/skills"
_LAYOUT = ("workflows", "commands", "scripts", "config.yaml")
_AT_THE_ROOT = ("AGENTS.md", "CLAUDE.md", ".gitmodules")
_FORMAT = b"archon-sources 1"


@dataclass(frozen=True)
class Sources:
    """Keyed `repo/<path>`, `home/<path under ~/.archon>` or `bundled/<path>`."""

    files: Mapping[str, bytes]

    def to_bytes(self) -> bytes:
        """A line that names the format, a line of JSON with each key's size, then the files."""
        keys = sorted(self.files)
        index = json.dumps({key: len(self.files[key]) for key in keys}).encode()
        return b"\n".join((_FORMAT, index, b"".join(self.files[key] for key in keys)))

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Sources":
        if not stored.startswith(_FORMAT + b"\n"):
            raise ValueError("These sources were stored in a format that this release cannot read.")
        _, index, content = stored.split(b"\n", 2)
        files, start = {}, 0
        for key, size in json.loads(index).items():
            files[key] = content[start : start + size]
            start += size
        if start != len(content):
            raise ValueError("The stored sources are damaged: their length is wrong.")
        return cls(files)

    def repository_texts(self) -> Mapping[str, str]:
        return {
            key.removeprefix("repo/"): decode(raw)
            for key, raw in self.files.items()
            if key.startswith("repo/")
        }

    def setting(self, section: str, name: str) -> Any:
        """A config value as written, for what must be known even when the config is invalid."""
        for key in reversed(CONFIG_KEYS):
            if key in self.files:
                value = read_yaml(key, self.files[key]).root[section][name].value
                if value is not None:
                    return value
        return None


def collect(repo: Tree, *, home: Tree | None, bundled: Tree) -> Sources:
    """Reads `repo` at most twice and the others once. Raises `Invalid` past the limits."""
    files: dict[str, bytes] = {}
    allowance = Allowance()

    def gather(origin: str, tree: Tree, paths: list[str]) -> None:
        for path, raw in tree.read(paths).items():
            allowance.take(path, len(raw))
            files[f"{origin}/{path}"] = raw

    gather("repo", repo, [*(f".archon/{name}" for name in _LAYOUT), *_AT_THE_ROOT])
    if home is not None:
        gather("home", home, list(_LAYOUT))
    gather("bundled", bundled, ["."])
    files.pop("bundled/__init__.py", None)
    if named := {path for path in map(repository_path, _named_paths(Sources(files))) if path}:
        gather("repo", repo, sorted(named))
    return Sources(files)


def shown(key: str) -> str:
    """A key as the user would name the file."""
    origin, _, path = key.partition("/")
    return {"repo": path, "home": f"~/.archon/{path}"}.get(origin, key)


def is_yaml(key: str) -> bool:
    return key.lower().endswith((".yaml", ".yml"))


def repository_path(written: object) -> str | None:
    """The path in its plain form, or None if it names nothing inside the repository."""
    if not isinstance(written, str) or not written.isprintable() or len(written.encode()) > 255:
        return None
    path = posixpath.normpath(written.strip())
    return None if path.split("/")[0] in ("", ".", "..", ".git") else path


def _named_paths(sources: Sources) -> Iterator[object]:
    yield sources.setting("commands", "folder")
    for key, raw in sources.files.items():
        if is_yaml(key) and any(map(decode(raw).__contains__, ("mcp", "skills"))):
            yield from _agent_files(read_yaml(key, raw).root["nodes"])


def _agent_files(nodes: Place) -> Iterator[object]:
    for node in nodes.items().values():
        yield node["mcp"].value
        for agent in (node, *node["agents"].items().values()):
            for skill in agent["skills"].items().values():
                if isinstance(skill.value, str) and repository_path(skill.value):
                    yield f"{SKILLS}/{skill.value.strip()}"
        yield from _agent_files(node["loop_group"]["nodes"])
