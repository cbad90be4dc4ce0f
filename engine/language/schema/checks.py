"""The keys that check a node's work: `gates`, `check`, `review` and `judge`."""

from typing import Annotated, Literal

from pydantic import Field

from engine.language.schema.agent import AgentDefaults
from engine.language.schema.base import Positive, Section, Text, expecting

_AtLeast = Annotated[int, Field(ge=0)]

# Each kind of gate, with the keys that it takes beside `when` and `check`.
GATE_KINDS = {
    "bash": ("timeout",),
    "changed": (),
    "exists": (),
    "sections": ("file",),
    "min_lines": ("file",),
    "table_rows_min": ("file",),
    "count_match": ("file",),
}


class CheckSpec(Section):
    name: Text
    junit: Text | None = Field(None, description="The JUnit XML that the command writes; a glob.")
    sarif: Text | None = Field(None, description="The SARIF that the command writes; a glob.")


CheckKey = Annotated[bool | Text | CheckSpec, expecting("`true`, a name or `{name: ...}`")]


class CountMatchSpec(Section):
    ref: Text = Field(description="The path of the table to compare with.")
    tolerance: _AtLeast = 0


class GateSpec(Section):
    bash: Text | None = Field(None, description="Passes if this exits with 0.")
    timeout: Positive | None = Field(None, description="Milliseconds; 30 minutes by default.")
    changed: bool | None = Field(None, description="Whether the node must have changed files.")
    exists: Text | None = Field(None, description="The path of a file or folder.")
    sections: list[Text] | None = Field(None, min_length=1, description="Markdown headings.")
    min_lines: _AtLeast | None = None
    table_rows_min: _AtLeast | None = None
    count_match: CountMatchSpec | None = None
    file: Text | None = Field(
        None, description="By default that of the last `exists` above, or else the node's output."
    )
    when: str | None = None
    check: CheckKey = False


class ViewpointSpec(Section):
    id: Text
    severity: Literal["high", "mid", "low"]
    rule: Text


class ReviewSpec(AgentDefaults):
    viewpoints: list[ViewpointSpec] = Field(min_length=1, max_length=50)
    pass_when: Literal["no_high_fail", "all_pass"] = "no_high_fail"
    prompt: Text | None = Field(None, description="More instructions for the reviewer.")


class JudgeSpec(Section):
    prompt: Text = Field(description="A question to which yes means that the work may go on.")
    back_to: Text | None = Field(None, description="The upstream node that works again on a no.")
    max_returns: int = Field(3, ge=1, le=100)
