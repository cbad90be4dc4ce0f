"""Whether a pull request's change is one that `on.pull_request` asks for."""

import os
import re
from fnmatch import fnmatchcase

from engine.language.schema.triggers import PullRequestSpec
from engine.workspace.mirror import Mirror
from github_app.intake.starts import Start


async def reason_to_skip(mirror: Mirror, spec: PullRequestSpec, at: Start) -> str | None:
    wanted, unwanted = _split(spec.branches, spec.branches_ignore)
    fits = [any(fnmatchcase(at.base_branch, each) for each in some) for some in (wanted, unwanted)]
    if fits[1] or (wanted and not fits[0]):
        return "Its `branches` filter leaves out this base branch."
    wanted, unwanted = _split(spec.paths, spec.paths_ignore)
    if (wanted or unwanted) and not await changed(mirror, at, wanted, unwanted):
        return "No changed file fits its `paths` filter."
    return None


async def changed(mirror: Mirror, at: Start, wanted: list[str], unwanted: list[str]) -> list[str]:
    """The paths that the pull request changes. A renamed file counts under both names."""
    target = mirror.last_fetched(f"refs/heads/{at.base_branch}") or at.commit
    fork_point = await mirror.git("merge-base", target, at.commit)
    specs = [f":(glob){_glob(each)}" for each in wanted]
    specs += [f":(glob,exclude){_glob(each)}" for each in unwanted]
    old = target if fork_point.code else fork_point.line()
    listed = await mirror.git("diff-tree", "-r", "-z", "--name-only", old, at.commit, "--", *specs)
    return os.fsdecode(listed.checked()).split("\0")[:-1]


def _split(patterns: list[str], ignored: list[str]) -> tuple[list[str], list[str]]:
    negated = [each[1:] for each in patterns if each.startswith("!")]
    return [each for each in patterns if not each.startswith("!")], [*negated, *ignored]


def _glob(pattern: str) -> str:
    """Actions reads `**.py` as any depth, where git wants `**/*.py`."""
    plain = pattern.removeprefix("./").lstrip("/")
    return re.sub(r"\*\*(?=[^/])", "**/*", plain)
