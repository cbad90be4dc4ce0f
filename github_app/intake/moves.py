"""A gate is about one commit. If the pull request moves on, the gate tests and asks again."""

from engine.runtime import halts
from engine.runtime.events import Answer
from engine.runtime.state import RunState
from github_app.intake.desk import Desk
from github_app.origin import Origin

# A plan's or a loop's gate is about the next step. A push of its work takes new commits in.
_ABOUT_A_COMMIT = ("approval", "github")


def shown_commit(state: RunState) -> str | None:
    """The commit that the open gate is about, if it is about one."""
    wait = state.wait
    if not (wait and wait.is_gate and state.step(wait.path).kind in _ABOUT_A_COMMIT):
        return None
    return wait.commit or (state.head if Origin.of(state).pull_branch else None)


async def new_head(desk: Desk, state: RunState) -> str | None:
    """The pull request's head, if that is no longer what the open gate is about."""
    shown, origin = shown_commit(state), Origin.of(state)
    if shown is None or origin.trigger == "merge_queue":
        return None
    if state.published:
        remote = desk.repository.remote(fresh=True)
        head = await desk.mirror.remote_head(remote, state.published[-1].branch)
    elif any("head" in step.now.evidence for step in state.steps.values()):
        return None  # the workflow has said what a push means to it
    else:
        head = await desk.fetch(f"refs/pull/{origin.number}/head")
        if state.checkpoint and await desk.mirror.is_ancestor(shown, head):
            # A node's own `git push` is no news.
            head = None if await desk.mirror.is_ancestor(head, state.checkpoint.commit) else head
    return head if head != shown else None


async def follow(desk: Desk, state: RunState, head: str, by: str, key: str) -> bool:
    """Have the run test `head` and ask again, unless it is a stranger's or gets its own run."""
    assert state.wait
    origin = Origin.of(state)
    if origin.fork or origin.trigger == "pull_request":
        return False
    refresh = Answer(verb=halts.REFRESH, by=by, text=head, key=key)
    await desk.engine.answer(state.id, refresh, state.wait.id)
    return True
