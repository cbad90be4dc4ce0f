"""`archon workflow import`."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path

from engine.errors import Refused
from engine.flowsmith.conversion import convert
from engine.language import limits
from engine.language.trees import Folder
from github_app.cli.common import print_json, say, wants_json
from github_app.cli.project import Project
from github_app.dialect import DIALECT


def import_flow(path: Path, *, output: Path | None, force: bool) -> int:
    project = Project.here()
    try:
        with path.open("rb") as file:
            raw = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    converted = convert(str(path), raw, Folder(project.root), DIALECT)
    target = output or project.root / ".archon" / "workflows" / f"{converted.name}.yaml"
    if output is None:
        _check_name(project, converted.name, target)
    shown = os.path.relpath(target)
    _write(target, shown, converted.text, force)
    warnings = converted.warnings
    if wants_json():
        report = {"status": "imported", "workflow": converted.name, "path": shown}
        print_json(report | {"problems": [asdict(warning) for warning in warnings]})
        return 0
    for warning in warnings:
        say(f"{warning}\n", fg="yellow")
    say(f"Wrote {shown}.")
    if output is None:
        say(f"Run it with: archon workflow run {shlex.quote(converted.name)}")
    return 0


def _check_name(project: Project, name: str, target: Path) -> None:
    """Two workflows of one name are both rejected, so an import must not make a second."""
    for entry in project.catalog().entries():
        if entry.origin == "repo" and entry.name == name and project.root / entry.path != target:
            raise Refused(
                f"{entry.path} already has the name `{name}`. Change `flow.id`, or replace that "
                f"file with --output {entry.path} --force."
            )


def _write(target: Path, shown: str, text: str, force: bool) -> None:
    if os.path.lexists(target) and not force:
        raise Refused(f"{shown} already exists. Pass --force to replace it.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_symlink():
            target.unlink()  # replace the link, and not the file that it leads to
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refused(f"{shown} cannot be written: {error.strerror}.") from None
