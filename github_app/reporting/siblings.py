"""The other runs on a run's thread, above all those of its workflow."""

from dataclasses import dataclass

from engine.runtime.state import RunState
from engine.service import Engine
from engine.store import runs
from github_app.origin import Origin, thread_link
from github_app.reporting import memory, text
from github_app.reporting.memory import Shown


def shares_comment(origin: Origin) -> bool:
    """Each push starts a new automatic run, and must not add a comment."""
    return origin.trigger not in (None, "merge_queue")


@dataclass(frozen=True, slots=True)
class Siblings:
    engine: Engine
    state: RunState
    unrelated: list[runs.RunRow]  # of other workflows
    newer: list[runs.RunRow]  # oldest first
    others: list[runs.RunRow]  # newest first
    since: float  # when the first of them all began

    @classmethod
    async def of(cls, engine: Engine, state: RunState) -> "Siblings":
        created, link = state.created, thread_link(Origin.of(state).number)
        rows = await engine.database.read(lambda db: runs.linked(db, created.project, link))
        others = [row for row in rows if row.workflow == created.workflow and row.id != state.id]
        newer = [row for row in reversed(others) if row.created_at > state.created_at]
        since = min([state.created_at, *(row.created_at for row in others)])
        unrelated = [row for row in rows if row.workflow != created.workflow]
        return cls(engine, state, unrelated, newer, others, since)

    def own(self, external_id: str) -> bool:
        """Whether a check run is this workflow's: from a run, or for a head that had none."""
        ids = (self.state.id, *(row.id for row in self.others))
        return external_id in ids or external_id.endswith(f"/{self.state.created.workflow}")

    async def promised_by_others(self) -> set[tuple[str | None, str]]:
        """The commit and name of each check that another workflow's run has yet to conclude."""
        states = [
            await self.engine.load(row.id) for row in self.unrelated if row.status in runs.ACTIVE
        ]
        return {(s.head, text.line(name)) for s in states for name in Origin.of(s).promised_checks}

    async def have_taken_the_comment(self, number: int) -> bool:
        for row in self.newer:
            origin = Origin.of(await self.engine.load(row.id))
            if shares_comment(origin) and origin.number == number:
                return True
        return False

    async def taken_commits(self) -> set[str | None]:
        """Where a newer run's checks count. A check that is made later would hide them."""
        return {(await self.engine.load(row.id)).created.base for row in self.newer}

    async def shared_comment(self, number: int) -> Shown | None:
        return await self.engine.database.read(
            lambda db: next(
                (
                    shown
                    for row in self.others
                    if (shown := memory.load(db, row.id)).shared_on == number and shown.comment_id
                ),
                None,
            )
        )
