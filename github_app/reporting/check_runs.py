"""Makes GitHub's check runs what they should be, within what GitHub lets an App change."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from engine.checks.reports import MAX_ANNOTATIONS
from engine.retries import retrying
from github_app.github.repository import Object, Repository
from github_app.reporting import text
from github_app.reporting.checks import WantedCheck
from github_app.reporting.memory import Shown, ShownCheck, digest
from github_app.reporting.siblings import Siblings

_BATCH = 50
_AS_BEFORE = "As before"


class CheckRuns:
    def __init__(
        self, repository: Repository, run_id: str, shown: Shown, siblings: Siblings
    ) -> None:
        self._siblings = siblings
        self._repository = repository
        self._run_id = run_id
        self._shown = shown

    def get(self, wanted: WantedCheck) -> ShownCheck | None:
        return self._shown.checks.get(wanted.key)

    async def show(self, wanted: WantedCheck) -> None:
        if wanted.yields:
            wanted = await self._unless_judged(wanted)
        old, notes = self.get(wanted), _notes(wanted)
        if old and old.digest == digest(wanted):
            return
        fields = wanted.fields | ({"details_url": url} if (url := self._shown.comment_url) else {})
        # An ended check run cannot be reopened, and an annotation cannot be taken back.
        if old and (
            (old.conclusion and not wanted.conclusion) or old.annotations not in ("", digest(notes))
        ):
            await self.clear_buttons(old)
            self._shown.replaced_checks.append(self._shown.checks.pop(wanted.key).id)
            old = None
        if old:
            await self._repository.edit_check(old.id, **fields)
            check_id, sent = old.id, 0
        else:
            made = await self._create(wanted, fields, notes[:_BATCH])
            if made is None:
                await self.show(wanted)
                return
            check_id, sent = made["id"], _BATCH
        record = self._shown.checks[wanted.key] = ShownCheck(
            id=check_id,
            commit=wanted.commit,
            name=wanted.name,
            conclusion=wanted.conclusion,
            state=wanted.state,
            buttons=bool(wanted.buttons),
            annotations=digest(notes) if notes else "",
            digest="",
        )
        if notes[sent:]:
            await retrying(lambda: self._annotate(check_id, wanted.output, notes))
        record.digest = digest(wanted)

    async def clear_buttons(self, check: ShownCheck) -> None:
        if check.buttons:
            await self._repository.edit_check(check.id, actions=[])
            check.buttons, check.digest = False, ""

    async def _create(
        self, wanted: WantedCheck, fields: dict[str, Any], notes: list[Object]
    ) -> Object | None:
        """None if an earlier try had landed after all. That one is then taken as ours."""
        identity = {"head_sha": wanted.commit, "name": wanted.name, "external_id": self._run_id}
        body = identity | fields | {"output": wanted.output | {"annotations": notes}}

        async def attempt() -> Object | None:
            if found := await self._find(wanted):
                self._shown.checks[wanted.key] = ShownCheck(
                    id=found["id"],
                    commit=wanted.commit,
                    name=wanted.name,
                    conclusion=found["conclusion"],
                    buttons=bool(found["conclusion"]),  # GitHub does not say
                    digest="",
                )
                return None
            return await self._repository.call("POST", "check-runs", **body)

        return await retrying(attempt)

    def _named_alike(self, wanted: WantedCheck) -> AsyncIterator[Object]:
        path = f"commits/{wanted.commit}/check-runs"
        return self._repository.pages(path, "check_runs", check_name=wanted.name, filter="all")

    async def _unless_judged(self, wanted: WantedCheck) -> WantedCheck:
        """Workflows can share a check's name. What another has concluded stands."""
        judged = [
            check
            async for check in self._named_alike(wanted)
            if check["conclusion"] not in (None, "skipped")
            and check["output"]["title"] != _AS_BEFORE
            and not self._siblings.own(check["external_id"] or "")
        ]
        if not judged:
            return wanted
        last = max(judged, key=lambda check: check["id"])
        if last["conclusion"] == wanted.state:
            return wanted
        summary = (
            f"This run has nothing new on this commit: [this result]({last['html_url']}) stands."
        )
        return replace(wanted, state=last["conclusion"], title=_AS_BEFORE, summary=summary)

    async def _find(self, wanted: WantedCheck) -> Object | None:
        replaced = self._shown.replaced_checks
        async for check in self._named_alike(wanted):
            if check["external_id"] == self._run_id and check["id"] not in replaced:
                return check
        return None

    async def _annotate(self, check_id: int, output: Object, notes: list[Object]) -> None:
        """Each request appends, so every try first asks GitHub how many it has."""
        ref, path = self._repository.ref, f"check-runs/{check_id}"
        count = (await self._repository.call("GET", path))["output"]["annotations_count"]
        for start in range(count, len(notes), _BATCH):
            await self._repository.github.send(
                ref.installation_id,
                ref.id,
                "PATCH",
                f"/repos/{ref.full_name}/{path}",
                json={"output": output | {"annotations": notes[start : start + _BATCH]}},
            )


def _notes(wanted: WantedCheck) -> list[Object]:
    return [
        {
            "path": each.path,
            "start_line": each.line,
            "end_line": each.end_line,
            "annotation_level": each.level,
            "title": text.plain(each.title, 240),
            "message": text.plain(each.message, 4000),
        }
        for each in list(dict.fromkeys(wanted.annotations))[:MAX_ANNOTATIONS]
    ]
