"""The files that `archon workflow test` reads."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from engine.language.problems import Invalid
from engine.language.report import Report
from engine.language.validation import validated
from engine.language.yaml_reader import read_yaml


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Script(_Strict):
    """What a node does in place of its work. With `outputs`, it gives the next one each time."""

    output: Any = None
    outputs: list[Any] = []
    fails: str = ""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give exactly one of `output`, `outputs` and `fails`")
        return self


class Expectation(_Strict):
    status: Literal["completed", "failed", "cancelled", "paused", "blocked", "seized"] = "completed"
    nodes: dict[str, Literal["completed", "failed", "skipped", "pending", "waiting"]] = {}
    outputs: dict[str, Any] = {}
    prompts: dict[str, str] = {}  # text that a scripted agent's prompt must contain


class Case(_Strict):
    name: str = ""
    workflow: str
    message: str = ""
    inputs: dict[str, Any] = {}
    nodes: dict[str, Script] = {}
    answers: list[str] = []  # as typed after `/archon`, one for each time that the run waits
    expect: Expectation = Expectation()


def read_cases(path: Path) -> list[Case]:
    """A file holds one case or a list of them. Raises `Invalid`."""
    document, report = read_yaml(str(path), path.read_bytes()), Report()
    report.add(document.problems)
    cases = []
    if document.readable:
        root = document.root
        places = list(root.items().values()) if isinstance(root.value, list) else [root]
        for place in places:
            if case := validated(Case, place, report, what="the test case")[0]:
                name = case.name or f"{path.name}:{place.span.line + 1}"
                cases.append(case.model_copy(update={"name": name}))
    # A misspelt expectation would pass unseen, so here a warning is an error.
    if report.errors or report.warnings:
        raise Invalid([*report.errors, *report.warnings])
    return cases
