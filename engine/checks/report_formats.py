"""JUnit XML and SARIF as annotations. Each reader raises `ValueError` for a file it cannot read."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree
from pydantic import AliasPath, BaseModel, Field, ValidationError

from engine.checks.places import Files
from engine.language.document import decode
from engine.runtime.events import Annotation

_MESSAGE_LIMIT = 2000
_SEARCHED = 20_000  # characters of a failure's text in which its place is looked for
_LEVELS = {"error": "failure", "warning": "warning"}


def junit(content: bytes, files: Files) -> Iterator[Annotation]:
    try:
        root = ElementTree.fromstring(content)
    except DefusedXmlException:
        raise ValueError("it declares XML entities") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not XML: {error}") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError("it is not JUnit XML")
    for case in root.iter("testcase"):
        for fault in (*case.findall("failure"), *case.findall("error")):
            said, trace = fault.get("message", ""), (fault.text or "").strip()
            message = trace if said in trace else f"{said}\n\n{trace}".strip()
            if place := _place(case, message[:_SEARCHED], files):
                path, line = place
                yield _annotation(path, line, line, "failure", case.get("name", ""), message)


def _place(case: Element, trace: str, files: Files) -> tuple[str, int] | None:
    """The failing line in the test's own file; else the test's line; else the trace's first."""
    named = list(files.named_in(trace))
    own = files.find(case.get("file") or case.get("classname", ""))
    if own is None:
        return next(iter(named), None)
    line = case.get("line", "")
    declared = max(int(line), 1) if line.isdecimal() and len(line) < 8 else 1
    return next((place for place in named if place[0] == own), (own, declared))


def _at(*path: str | int, default: Any = None) -> Any:
    first, *rest = path
    return Field(default, validation_alias=AliasPath(str(first), *rest))


_WHERE = ("locations", 0, "physicalLocation")


class _Result(BaseModel):
    rule: str = _at("ruleId", default="")
    kind: str = "fail"
    level: str | None = None
    message: str = _at("message", "text", default="")
    suppressions: list[dict[str, Any]] | None = None
    uri: str | None = _at(*_WHERE, "artifactLocation", "uri")
    artifact: int = _at(*_WHERE, "artifactLocation", "index", default=-1)
    line: int = _at(*_WHERE, "region", "startLine", default=1)
    end_line: int = _at(*_WHERE, "region", "endLine", default=1)


class _Rule(BaseModel):
    id: str = ""
    level: str = _at("defaultConfiguration", "level", default="warning")


class _Artifact(BaseModel):
    uri: str = _at("location", "uri", default="")


class _Run(BaseModel):
    results: list[_Result] | None = None
    rules: list[_Rule] = _at("tool", "driver", "rules", default=[])
    artifacts: list[_Artifact] = []


class _Sarif(BaseModel):
    runs: list[_Run]


def sarif(content: bytes, files: Files) -> Iterator[Annotation]:
    try:
        log = _Sarif.model_validate_json(decode(content))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(f"it is not SARIF: {where} {first['msg']}") from None
    for run in log.runs:
        levels = {rule.id: rule.level for rule in run.rules}
        uris = {index: artifact.uri for index, artifact in enumerate(run.artifacts)}
        for result in run.results or ():
            uri = result.uri or uris.get(result.artifact, "")
            path = files.find(unquote(uri.removeprefix("file:")))
            suppressed = any(
                s.get("status", "accepted") == "accepted" for s in result.suppressions or ()
            )
            if path and result.kind == "fail" and not suppressed:
                level = _LEVELS.get(result.level or levels.get(result.rule, "warning"), "notice")
                line = max(result.line, 1)
                end = max(result.end_line, line)
                yield _annotation(path, line, end, level, result.rule, result.message)


def _annotation(path: str, line: int, end: int, level: str, title: str, text: str) -> Annotation:
    message = text[:_MESSAGE_LIMIT] or title[:200] or "No reason was given."
    return Annotation(
        path=path, line=line, end_line=end, level=level, title=title[:200], message=message
    )
