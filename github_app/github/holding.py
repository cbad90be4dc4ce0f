"""When a run may not push: never, or not until a maintainer has seen the diff."""

import asyncio
import re

from engine.runtime import halts, rework
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.signals import Cancelled, Retest
from engine.workspace.addresses import Refused
from engine.workspace.git import EMPTY_TREE
from github_app.origin import Origin, heard_outsider
from github_app.reporting import text

WORKFLOWS = ".github/workflows/"

_WORKFLOW_FILE = re.compile(r"\.github/workflows/[^/]*\.ya?ml", re.IGNORECASE)
_DIFF_BYTES = 12_000
_FILES_BYTES = 4_000


def why_never(origin: Origin) -> str | None:
    if origin.trigger == "merge_queue":
        return "this run tests a merge queue's commit"
    return "this pull request comes from a fork" if origin.fork else None


async def check_push(run: Run, commit: str) -> None:
    """A node's own `git push` cannot wait for a person, so it is refused instead."""
    if reason := why_never(Origin.of(run.state)):
        raise Refused(f"A run cannot push, because {reason}.")
    if reason := await _why_held(run, commit):
        raise Refused(
            f"This push needs a maintainer's approval, because {reason}. `git push` cannot wait "
            "for one: use `github: {action: push}` or `open_pr`, or set `hold_push: never`."
        )


async def require_approval(context: Context, branch: str, start: str, tree: str) -> None:
    """Returns if `tree` may be pushed. `start` has the files without the run's changes."""
    if not (reason := await _why_held(context.run, tree)):
        return
    maker = rework.maker(context)
    message = (
        f"The push to {text.code(branch)} waits for your approval, because {reason}.\n\n"
        f"{await _shown_diff(context.run, start, tree)}\n\n"
        f"Your approval counts for these files only (tree `{tree[:12]}`)."
    )
    back = f"with a reason, send the work back to `{maker}`; without one, " if maker else ""
    choices = {"approve": "push this diff", "reject": f"{back}end the run and keep its work"}
    answer = await context.ask(f"push:{tree}", message, choices)
    if answer.verb == "approve":
        return
    if answer.verb == halts.REFRESH:
        raise Retest
    if not (maker and answer.text.strip()):
        raise Cancelled.by_rejection(answer)
    said = f"{answer.by} read the diff and asks for changes:\n\n{answer.text}"
    raise rework.send_back(context, maker, said, halts.MAX_RETRIES)


async def _why_held(run: Run, tree: str) -> str | None:
    if run.config.hold_push == "always":
        return "`hold_push` is `always`"
    if run.config.hold_push == "never" or not heard_outsider(run.state):
        return None
    # A pull request also runs the workflows that only its base branch has.
    base = run.mirror.last_fetched(f"refs/heads/{run.state.created.base_branch}")
    for each in (tree, base or EMPTY_TREE):
        listed = await run.mirror.git("ls-tree", "-z", "--name-only", each, "--", WORKFLOWS)
        if any(map(_WORKFLOW_FILE.fullmatch, listed.names())):
            return (
                "the run has read text from someone without write access, and a push starts this "
                "repository's Actions with its secrets"
            )
    return None


async def _shown_diff(run: Run, start: str, tree: str) -> str:
    async def diff(form: str) -> bytes:
        command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", form, start, tree, "--")
        return (await run.mirror.git(*command)).checked()

    files, patch = await asyncio.gather(diff("--stat=160,120,40"), diff("--patch"))
    if not patch:
        return "It adds only a merge commit, with no change of the run's own."
    head = patch if len(patch) <= _DIFF_BYTES else patch[: patch.rfind(b"\n", 0, _DIFF_BYTES) + 1]
    shown = "".join(map(_visible, head.decode(errors="backslashreplace")))
    gaps = []
    if lines := patch.count(b"\n", len(head)):
        gaps.append(f"the last {lines:,} lines are cut")
    if binary := patch.count(b"\nBinary files "):
        gaps.append(f"the content of {binary:,} binary file{'s' * (binary > 1)} is left out")
    if text.plain(shown, _DIFF_BYTES).replace("\u200b", "") != shown:
        gaps.append("some text is masked or cut")
    parts = [
        text.block(files.decode(errors="replace"), _FILES_BYTES),
        text.block(shown, _DIFF_BYTES, "diff"),
    ]
    if gaps:
        parts.append(
            f"**This is not the whole diff**: {'; '.join(gaps)}. On the server, "
            f"`archon workflow get {run.state.id} --patch` prints all of it."
        )
    return "\n\n".join(parts)


def _visible(character: str) -> str:
    """So that no control or direction character can hide code from the reader."""
    return character if character.isprintable() or character in "\n\t" else ascii(character)[1:-1]
