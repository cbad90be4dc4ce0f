"""The check on a pull request that changes `.archon/`. Its files are read, and never run."""

import asyncio

from engine.language.catalog import Catalog
from engine.language.problems import Invalid, Problem
from github_app.dialect import DIALECT
from github_app.github.repository import Object
from github_app.intake import filters
from github_app.intake.starts import Start
from github_app.intake.verdicts import Head
from github_app.reporting import text

NAME = "archon: workflow files"
_ANNOTATIONS = 50  # as many as one request takes


async def check(head: Head, at: Start) -> bool:
    """Also if the default branch's config has errors, since then no trigger works."""
    commit, where = head.commit, "These files take effect once they are on the default branch."
    if not await filters.changed(head.desk.mirror, at, [".archon/**"], []):
        trusted, commit = await head.desk.trusted()
        if not _has_broken_config(trusted):
            return False
        where = "No workflow can run, because the default branch's config has errors."
    try:
        catalog = Catalog(await head.desk.sources_at(commit), DIALECT)
        problems = await asyncio.to_thread(catalog.validate)
    except Invalid as invalid:
        problems = invalid.problems
    problems.sort(key=lambda problem: problem.severity != "error")
    errors = sum(problem.severity == "error" for problem in problems)
    summary = where
    if problems:
        summary += "\n\n" + text.block("\n\n".join(map(str, problems[:200])), 50_000)
    placed = [problem for problem in problems if problem.path.startswith(".archon/")]
    await head.conclude(
        "",
        NAME,
        "failure" if errors else "success",
        f"{errors} error(s), {len(problems) - errors} warning(s)",
        summary,
        annotations=[_annotation(problem) for problem in placed[:_ANNOTATIONS]],
    )
    return True


def _has_broken_config(catalog: Catalog) -> bool:
    try:
        return not catalog.config
    except Invalid:
        return True


def _annotation(problem: Problem) -> Object:
    return {
        "path": problem.path,
        "start_line": problem.line or 1,
        "end_line": problem.line or 1,
        "annotation_level": "failure" if problem.severity == "error" else "warning",
        "message": text.plain(f"{problem.message}\n{problem.fix}".strip(), 2000),
    }
