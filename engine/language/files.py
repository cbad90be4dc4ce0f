"""Finds the command, script, skill and MCP files that a node names."""

import json
from collections.abc import Mapping, Sequence

from engine.language.document import Document, Place, decode
from engine.language.draft import Draft
from engine.language.problems import did_you_mean
from engine.language.references import Template
from engine.language.sources import SKILLS, repository_path, shown
from engine.language.upstream import COMMANDS, copy_advice


def command_text(draft: Draft, name: str, place: Place) -> Template:
    library = draft.compiler.library
    folders = library.commands(draft.scope.file.entry)
    keys = _first(folders, name)
    if name.startswith(".") or any(part in name for part in ("/", "\\", "..")):
        fix = "Give the file's name alone, without its folder or `.md`."
        draft.report.error(place, f"`{name}` is not a command name", fix)
    elif not keys and name in COMMANDS:
        message = f"`{name}` is one of Archon's built-in commands, which are not bundled here"
        fix = copy_advice("commands", f"{name}.md", _folder(draft, "commands"))
        draft.report.error(place, message, fix)
    elif not keys:
        fix = _suggest(name, folders, f"Create {_folder(draft, 'commands')}/{name}.md.")
        draft.report.error(place, f"there is no command `{name}`", fix)
    else:
        raw = library.sources.files[keys[0]]
        document = Document(shown(keys[0]), raw, decode(raw))
        if document.data.strip():
            return draft.prose(document.root)
        draft.report.error(place, f"the command file {document.path} is blank", "Write its prompt.")
    return Template(())


def script_key(draft: Draft, name: str, place: Place) -> str | None:
    folders = draft.compiler.library.scripts(draft.scope.file.entry)
    keys = _first(folders, name)
    if len(keys) == 1:
        return keys[0]
    if keys:
        message = f"several scripts are named `{name}`: {', '.join(map(shown, keys))}"
        draft.report.error(place, message, "Rename all but one.")
    else:
        suffix = "py" if draft.spec.runtime == "uv" else "ts"
        fix = _suggest(name, folders, f"Create {_folder(draft, 'scripts')}/{name}.{suffix}.")
        draft.report.error(place, f"there is no script `{name}`", fix)
    return None


def check_skill(draft: Draft, name: str, place: Place) -> None:
    path = f"{SKILLS}/{name}/SKILL.md"
    if f"repo/{path}" not in draft.compiler.library.sources.files:
        message = f"the repository has no skill `{name}`"
        draft.report.error(place, message, f"Commit it as {path}.", near=name)


def mcp_path(draft: Draft, written: str, place: Place) -> str:
    """The path as `Sources.repository_texts` has it."""
    path = repository_path(written)
    raw = draft.compiler.library.sources.files.get(f"repo/{path}") if path else None
    if path is None or raw is None:
        fix = "Commit the file, and give its path from the repository's root."
        # A node with a condition is how a workflow uses a server only where it is set up.
        complain = draft.report.warn if draft.spec.when and path else draft.report.error
        complain(place, f"the repository has no MCP file `{written}`", fix)
    elif fault := _mcp_fault(decode(raw)):
        fix = 'Write a JSON map of servers: {"name": {"command": "..."}}.'
        draft.report.error(place, f"the MCP file `{path}` {fault}", fix)
    return path or written


def _mcp_fault(text: str) -> str | None:
    try:
        servers = json.loads(text)
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON: {error}"
    if isinstance(servers, dict) and list(servers) == ["mcpServers"]:
        servers = servers["mcpServers"]
    if isinstance(servers, dict) and all(isinstance(each, dict) for each in servers.values()):
        return None
    return "is not a map of servers"


def _first(folders: Sequence[Mapping[str, list[str]]], name: str) -> list[str]:
    return next((folder[name] for folder in folders if name in folder), [])


def _suggest(name: str, folders: Sequence[Mapping[str, list[str]]], otherwise: str) -> str:
    return did_you_mean(name, (known for folder in folders for known in folder), otherwise)


def _folder(draft: Draft, kind: str) -> str:
    return f"{shown(draft.scope.file.entry.package or 'repo/.archon')}/{kind}"
