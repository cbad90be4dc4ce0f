"""The keys of a flowsmith file."""

from typing import Annotated, Literal, TypeVar

from pydantic import ConfigDict, Field, StringConstraints, ValidationError

from engine.language.document import Place
from engine.language.references import NAME
from engine.language.report import Report
from engine.language.schema.base import Count, Section, Text, expecting
from engine.language.validation import explain

MOST_ROUNDS = 10

_Amount = Annotated[int, Field(ge=0)]
_Asks = Annotated[int, Field(ge=0, le=10)]
_Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]
_Jumps = Annotated[int, Field(ge=1, le=100)]
_Id = Annotated[
    str,
    StringConstraints(pattern=f"^{NAME}$", max_length=100),
    expecting("ASCII letters, digits, `_` and `-`, starting with a letter or `_`"),
]
_Texts = Annotated[list[Text], Field(min_length=1)]


class Keys(Section):
    """An unknown key is an error: dropping it might drop a check."""

    model_config = ConfigDict(extra="forbid")


class About(Keys):
    id: Annotated[
        str,
        StringConstraints(pattern=r"^\w[\w.-]*$", max_length=60),
        expecting("a file name of up to 60 letters, digits, `_`, `-` and `.`"),
    ]
    name: Text | None = None
    version: Literal[1] = 1
    goal: Text | None = None


class Defaults(Keys):
    max_rounds: _Rounds = 3
    max_asks: _Asks = 2


class Head(Keys):
    flow: About
    goal: Text | None = None
    paths: dict[str, Text]
    defaults: Defaults = Field(default_factory=Defaults)
    steps: Annotated[list[object], Field(min_length=1)]


class File(Keys):
    id: Text
    path: Text
    note: Text | None = None


class CountMatch(Keys):
    ref: Text
    tolerance: _Amount = 0


class Gate(Keys):
    exists: Text | None = None
    sections: _Texts | None = None
    min_lines: Count | None = None
    table_rows_min: Count | None = None
    count_match: CountMatch | None = None


class Brief(Keys):
    brief: Text | None = None
    brief_file: Text | None = None
    refs: list[Text] = Field(default_factory=list)


class Viewpoint(Keys):
    id: Text
    severity: Literal["high", "mid", "low"]
    rule: Text


class Checker(Brief):
    viewpoints: Annotated[list[Viewpoint], Field(min_length=1)]


class Rows(Keys):
    table: Text
    key: Annotated[Text | _Texts, expecting("a column's name or a list of them")]


class Carry(Keys):
    to: Text
    keys: list[Literal["reason"]] = Field(default_factory=list)


class Step(Keys):
    id: _Id
    type: str
    title: Text | None = None
    refs: list[Text] = Field(default_factory=list)
    inputs: list[File] = Field(default_factory=list)
    max_asks: _Asks | None = None


class Working(Step):
    outputs: list[File] = Field(default_factory=list)
    gates: list[Gate] = Field(default_factory=list)
    foreach: Rows | None = None
    next: Text | None = None


class Make(Working, Brief):
    pass


class MakeCheck(Working):
    maker: Brief
    checker: Checker
    pass_when: Literal["no_high_fail", "all_pass"] = "no_high_fail"
    max_rounds: _Rounds | None = None


class Judging(Step):
    arbiter: Brief
    uses: list[Text] = Field(default_factory=list)
    route: dict[str, Text]
    carry: Carry | None = None


class Branch(Judging):
    max_returns: _Jumps = 3


class Loop(Judging):
    max_returns: _Jumps = Field(alias="max_laps")


STEP_TYPES: dict[str, type[Make | MakeCheck | Branch | Loop]] = {
    "make": Make,
    "make-check": MakeCheck,
    "branch": Branch,
    "loop": Loop,
}
RESULTS = {"branch": ("yes", "no"), "loop": ("done", "again")}

_Keys = TypeVar("_Keys", bound=Keys)


def read(model: type[_Keys], place: Place, report: Report, what: str) -> _Keys | None:
    try:
        return model.model_validate(place.value)
    except ValidationError as failure:
        for error in failure.errors(include_url=False):
            report.error(*explain(error, place, what))
        return None
