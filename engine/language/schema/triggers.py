"""The `on` key: what starts a workflow besides a command."""

from datetime import UTC, datetime
from typing import Annotated, Any

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from engine.language.problems import did_you_mean, listed
from engine.language.schema.base import Section, Text


def next_time(cron: str, after: float) -> float:
    return next(CronSim(cron, datetime.fromtimestamp(after, UTC))).timestamp()


def _checked_cron(cron: str) -> str:
    if len(cron.split()) != 5:
        raise ValueError("a schedule has five fields, such as `0 6 * * MON`")
    try:
        next_time(cron, 0)
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"`{cron}` is not a cron schedule: {error or 'it never comes'}") from None
    return cron


def _checked_glob(glob: str) -> str:
    if ".." in glob.lstrip("!").split("/") or not glob.strip("!/") or not glob.isprintable():
        raise ValueError(f"`{glob}` names nothing inside the repository")
    return glob


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _switched_on(value: Any) -> Any:
    """A bare `pull_request:` is on, with no filter."""
    if value is None or value is True:
        return {}
    return None if value is False else value


def _as_map(value: Any) -> Any:
    """`on: issues` and `on: [issues, pull_request]`, as in GitHub Actions; or `on: false`."""
    names = [] if value is False else _listed(value)
    plain = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names, True) if plain else value


def _bare_cron(value: Any) -> Any:
    return value["cron"] if isinstance(value, dict) and list(value) == ["cron"] else value


Names = Annotated[list[Text], BeforeValidator(_listed)]
_Globs = Annotated[list[Annotated[Text, AfterValidator(_checked_glob)]], BeforeValidator(_listed)]
_Cron = Annotated[str, BeforeValidator(_bare_cron), AfterValidator(_checked_cron)]
_SWITCH = BeforeValidator(_switched_on)


class PullRequestSpec(Section):
    branches: Names = Field([], description="Patterns for the base branch; `!` excludes.")
    paths: _Globs = Field([], description="Globs, one of which a changed file fits; `!` excludes.")
    branches_ignore: Names = Field([], alias="branches-ignore")
    paths_ignore: _Globs = Field([], alias="paths-ignore")
    drafts: bool = Field(True, description="False waits until the pull request is ready.")


class IssuesSpec(Section):
    """An issue is opened."""


class CiFailureSpec(Section):
    workflows: Names = Field([], description="Names of Actions workflows. By default, any.")


class TriggersSpec(Section):
    nullable = True

    labels: Names = Field([], description="Adding one of these labels starts the workflow.")
    pull_request: Annotated[PullRequestSpec | None, _SWITCH] = None
    issues: Annotated[IssuesSpec | None, _SWITCH] = None
    ci_failure: Annotated[CiFailureSpec | None, _SWITCH] = None
    schedule: Annotated[list[_Cron], BeforeValidator(_listed)] = Field([], description="In UTC.")


def _short_form(value: Any) -> Any:
    written, known = _as_map(value), ("pull_request", "issues", "ci_failure")
    for name in () if written is value else written:
        if name not in known:
            fix = did_you_mean(name, known, f"Those are {listed(known)}.")
            raise ValueError(f"`{name}` is no trigger that can stand alone. {fix}")
    return written


Triggers = Annotated[TriggersSpec, BeforeValidator(_short_form)]


def readable_part(written: Any) -> TriggersSpec:
    """A trigger that has an error stands without its filters, if it can."""
    written = _as_map(written)
    if not isinstance(written, dict):
        return TriggersSpec()
    try:
        return TriggersSpec.model_validate(written)
    except ValidationError as failure:
        bad = {error["loc"][0] for error in failure.errors()}
    kept = {key: value for key, value in written.items() if key not in bad}
    return TriggersSpec.model_validate(kept | dict.fromkeys(bad - {"labels", "schedule"}, True))
