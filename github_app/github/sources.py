"""The evidence that lives on GitHub. A recheck is one conditional request."""

from typing import Any
from urllib.parse import quote

from engine.evidence.files import BaseBranchFiles
from engine.evidence.source import MISSING, Source, Unreadable, version_of
from engine.evidence.updates import move_base
from engine.runtime import publish
from engine.runtime.context import Context
from engine.runtime.events import Version
from engine.runtime.run import Run
from github_app.github.client import GitHub, GitHubError
from github_app.github.repository import Repository
from github_app.origin import Origin, issue_text


def source(github: GitHub, run: Run, kind: str) -> Source:
    reader = _Reader(github, run)
    if kind == "path":
        branch = run.state.created.base_branch or ""
        began_there = reader.origin.pull_branch is None
        return BaseBranchFiles(lambda: reader.fetched_tip(branch), began_there=began_there)
    return {"issue": _Issue, "head": _Head, "ci": _Checks}[kind](reader)


class _Reader:
    def __init__(self, github: GitHub, run: Run) -> None:
        self.run = run
        self.origin = Origin.of(run.state)
        self.repository = Repository(github, self.origin.repository)

    async def get(self, path: str) -> Any:
        """None if it is gone."""
        try:
            return await self.repository.latest(path)
        except GitHubError as error:
            if error.status in (404, 410):
                return None
            raise Unreadable(str(error)) from None

    async def fetched_tip(self, branch: str) -> str | None:
        found = await self.get(f"git/ref/heads/{quote(branch)}")
        return (
            await self._fetched(f"refs/heads/{branch}", found["object"]["sha"]) if found else None
        )

    async def fetched_pull(self) -> str | None:
        """A fork's branch is not in this repository."""
        number = self.origin.number
        found = await self.get(f"pulls/{number}")
        return (
            await self._fetched(f"refs/pull/{number}/head", found["head"]["sha"]) if found else None
        )

    async def _fetched(self, ref: str, commit: str) -> str | None:
        state, mirror = self.run.state, self.run.mirror
        if commit in (state.base, state.head, mirror.last_fetched(ref)):
            return str(commit)
        return await mirror.fetch(self.repository.remote(fresh=True), ref)


class _OnGitHub(Source):
    def __init__(self, reader: _Reader) -> None:
        self._reader = reader
        self._origin = reader.origin


class _Issue(_OnGitHub):
    one_per_run = True

    async def at_start(self, context: Context, argument: str) -> Version:
        return await self._version(context, self._origin.title, self._origin.body)

    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        found = await self._reader.get(f"issues/{self._origin.number}")
        return await self._version(context, found["title"], found["body"]) if found else MISSING

    async def _version(self, context: Context, title: str, body: str | None) -> Version:
        return await version_of(context, issue_text(title, body), title=title)


class _Head(_OnGitHub):
    one_per_run = True

    async def at_start(self, context: Context, argument: str) -> Version:
        return Version(fingerprint=context.run.state.head)

    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        assert known
        branch = self._branch(context)
        if branch is None:  # there is no pull request yet, so nobody can have pushed to it
            return known
        reader, elsewhere = (
            self._reader,
            self._origin.fork and self._origin.trigger != "merge_queue",
        )
        tip = await (reader.fetched_pull() if elsewhere else reader.fetched_tip(branch))
        if tip is None:
            return MISSING
        ours = tip == known.fingerprint or await publish.is_own_head(context, tip)
        return known if ours else Version(fingerprint=tip)

    async def describe(self, context: Context, argument: str, old: Version, new: Version) -> str:
        ours, theirs, mirror = (
            context.run.state.head or "",
            new.fingerprint or "",
            context.run.mirror,
        )
        commits = await mirror.git("log", "--format=%h %an: %s", "-20", f"{ours}..{theirs}")
        files = await mirror.git("diff-tree", "-r", "--patch-with-stat", ours, theirs)
        return b"\n".join((commits.checked(), files.checked())).decode(errors="replace")

    async def bring_in(self, context: Context, argument: str, version: Version) -> None:
        branch, commit = self._branch(context), version.fingerprint
        assert branch and commit
        if context.run.state.published:
            async with context.site.alone():
                await publish.merge_pushed(context, branch, commit)
        else:
            await move_base(context, commit)

    def _branch(self, context: Context) -> str | None:
        published = context.run.state.published
        return published[-1].branch if published else self._origin.pull_branch


class _Checks(_OnGitHub):
    """Other Apps' check runs. They stay those of the commit first read, whatever the run pushes."""

    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        commit = (known and known.details.get("commit")) or context.run.state.head
        ours = (await self._reader.repository.github.login()).removesuffix("[bot]")
        checks: list[dict[str, Any]] = []
        page = 1
        while found := await self._reader.get(
            f"commits/{commit}/check-runs?per_page=100&page={page}"
        ):
            checks += found["check_runs"]
            if page * 100 >= found["total_count"]:
                break
            page += 1
        lines = [
            f"{check['name']}: {check['conclusion'] or 'not finished'}"
            for check in checks
            if (check["app"] or {}).get("slug") != ours
        ]
        if not lines:
            return MISSING.model_copy(update={"details": {"commit": commit}})
        return await version_of(context, "\n".join(sorted(lines)), commit=commit)
