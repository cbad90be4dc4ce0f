"""The actions that prepare a push to a pull request's own branch."""

from engine.runtime import events as ev
from engine.runtime.signals import Cancelled, NodeFailed
from engine.workspace.git import PLAIN_GIT
from github_app.github.actor import Actor
from github_app.github.repository import Object
from github_app.origin import own_pull

# Git's own merge, so that an agent finds the conflict as a person would. It is safe to repeat.
_MERGE = """git reset -q --hard && git update-ref "refs/remotes/origin/$1" "$2" &&
{ git -c merge.conflictStyle=diff3 merge -q --no-commit --no-ff "$2"; git cat-file -e MERGE_HEAD; }
"""
_STARTED = "merge_started"
_TIMEOUT = 600


class Merger(Actor):
    async def require_push(self) -> Object:
        self._pull_to_read()
        origin, name = self._origin, self._state.created.workflow
        if own_pull(self._state):
            return {"branch": self._state.created.branch}
        if origin.fork or origin.pull_branch == origin.repository.default_branch:
            place = "in a fork" if origin.fork else "the default branch"
            raise Cancelled(
                f"`{name}` pushes to the pull request's branch. This one is {place}, "
                "and no run pushes there."
            )
        return {"branch": origin.pull_branch}

    async def merge_base(self) -> Object:
        """The next push is a merge commit, with the base branch's tip as its second parent."""
        context, state, mirror = self._context, self._state, self._context.run.mirror
        branch = (await self.require_push())["branch"]
        base, tip = await self._base_tip()
        head, head_tree = state.head, state.head_tree
        assert head and head_tree
        conflicts = (await mirror.merged_tree(head, tip))[1]
        if conflicts:
            await mirror.pin(f"{state.id}/merged-base", tip)
            await self._merge(base, tip)
            tree = await mirror.tree_of(tip)
            if not state.published:  # or else `tip` would take the place of the head
                context.record(ev.Published, branch=branch, commit=head, tree=head_tree)
            if tip not in state.merged:
                context.run.journal.record(ev.BaseMerged(commit=tip, tree=tree))
        listed = "\n".join(conflicts[:200])
        if conflicts[200:]:
            listed += f"\n({len(conflicts) - 200} more are left out; `git status` has them all.)"
        sides = {"branch": branch, "base": base, "ours": head, "theirs": tip}
        return {"count": len(conflicts), "text": listed, **sides}

    async def _merge(self, base: str, tip: str) -> None:
        context = self._context
        async with context.site.alone():
            if not context.step.now.notes.get(_STARTED):
                if (await context.site.checkpoint()).tree != self._state.head_tree:
                    raise NodeFailed("`merge_base` would undo unpushed work. Put `push` before it.")
                context.note(_STARTED, True)
                await context.flush()
            done = await (await context.sandbox()).capture(
                ["sh", "-c", _MERGE, "sh", base, tip], env=PLAIN_GIT, timeout=_TIMEOUT, limit=4000
            )
            if done.exit.code:
                said = done.output.decode(errors="replace")
                raise NodeFailed(f"git could not merge `{base}`:\n{said}")
            await context.site.checkpoint()
