"""Turns a command in a folder into a request for a run."""

import getpass
import re
from collections.abc import Mapping

from engine.errors import Refused
from engine.language.config import Config
from engine.language.values import Json
from engine.service import Engine, Request, new_run_id
from engine.workspace.mirror import Remote
from github_app.cli.local_sources import branch_tip
from github_app.cli.project import Project


async def request_for(
    engine: Engine,
    project: Project,
    name: str,
    message: str,
    inputs: Mapping[str, Json],
    *,
    in_place: bool,
    throwaway: bool = False,
) -> Request:
    """A `throwaway` run gets a worktree even if its workflow asks for the checkout."""
    sources, run_id = project.sources(), new_run_id()
    catalog = engine.catalog(sources)
    workflow = catalog.load(name)
    if in_place and workflow.worktree:
        raise Refused(
            f"`{workflow.name}` sets `worktree.enabled`, so --no-worktree cannot be used."
        )
    in_place |= workflow.worktree is False and not throwaway
    base_branch = _base_branch(project, catalog.config)
    base, on_base_branch = None, False
    if not in_place:
        base, on_base_branch = await _base(engine, project, catalog.config, base_branch)
    slug = re.sub(r"[^a-z0-9]+", "-", workflow.name.lower()).strip("-")[:40] or "run"
    return Request(
        id=run_id,
        project=project.key,
        sources=sources,
        workflow=workflow.name,
        inputs=inputs,
        base=base,
        facts={
            "subject": str(project.root),
            "requested_by": user(),
            "arguments": message.encode(errors="replace").decode(),
            "base_branch": base_branch,
            "branch": f"archon/{slug}-{run_id[:6]}",
            "checkout": str(project.root) if in_place else None,
            "origin": {"on_base_branch": on_base_branch},
            "holds": ("this checkout",) if in_place and workflow.mutates_checkout else (),
        },
    )


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "the local user"


def _base_branch(project: Project, config: Config) -> str | None:
    if config.base_branch:
        return config.base_branch
    prefix = "refs/remotes/origin/"
    if default := project.git("symbolic-ref", "--quiet", f"{prefix}HEAD"):
        return default.removeprefix(prefix)
    return project.git("symbolic-ref", "--quiet", "--short", "HEAD")


async def _base(
    engine: Engine, project: Project, config: Config, base_branch: str | None
) -> tuple[str, bool]:
    """The commit to start from: the configured base branch, or else the one checked out.

    Also, whether it is the base branch's newest.
    """
    if not (project.root / ".git").exists():
        raise Refused(f"{project.root} is not a git repository. Use --no-worktree to run in it.")
    mirror = engine.mirror(project.key)
    tip = await branch_tip(mirror, project.root, base_branch)
    commit = tip if config.base_branch else await mirror.fetch(Remote(str(project.root)), "HEAD")
    if commit is None:
        where = f"on `{base_branch}` (worktree.baseBranch)" if config.base_branch else "yet"
        raise Refused(f"The repository has no commit {where}. Commit first, or use --no-worktree.")
    return commit, commit == tip
