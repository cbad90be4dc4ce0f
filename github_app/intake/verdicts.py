"""Check runs for a commit that gets no run, so that a required check never hangs."""

from dataclasses import dataclass
from typing import Any

from github_app.github.repository import Object
from github_app.intake.desk import Desk
from github_app.reporting import text

RUN = "run"  # the button's identifier
_PREFIX = "pull"


@dataclass(frozen=True, slots=True)
class Head:
    desk: Desk
    number: int
    commit: str
    key: str  # of the event, so that handling it again makes no second check

    async def conclude(
        self, workflow: str, name: str, conclusion: str, title: str, summary: str, **output: Any
    ) -> None:
        """`action_required` comes with a Run button."""
        button = {"label": "Run", "description": "Run it on this commit", "identifier": RUN}
        await self.desk.repository.check_once(
            self.commit,
            text.line(name),
            f"{_PREFIX}/{self.number}/{self.key[-40:].replace('/', '-')}-{conclusion}/{workflow}",
            status="completed",
            conclusion=conclusion,
            output={"title": title, "summary": text.cut(summary, text.BODY_LIMIT), **output},
            actions=[button] if conclusion == "action_required" else [],
        )

    async def checks(self) -> dict[str, Object]:
        """The App's newest check run of each name."""
        repository = self.desk.repository
        slug = (await repository.github.login()).removesuffix("[bot]")
        listed = repository.pages(f"commits/{self.commit}/check-runs", "check_runs")
        ours = [check async for check in listed if (check["app"] or {}).get("slug") == slug]
        return {check["name"]: check for check in sorted(ours, key=lambda check: check["id"])}


def subject(external_id: str) -> tuple[int, str] | None:
    """The pull request and the workflow of a check that `Head.conclude` made."""
    parts = external_id.split("/", 3)
    return (int(parts[1]), parts[3]) if len(parts) == 4 and parts[0] == _PREFIX else None
