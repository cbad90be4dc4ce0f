"""YAML 1.2 (core schema) as plain JSON values, with the line of every entry.

PyYAML's own loader follows YAML 1.1, recurses, and expands aliases without a bound, so the
values are built here from libyaml's events.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from engine.language import limits
from engine.language.collector import collector_paused
from engine.language.document import Document, Place, Span
from engine.language.problems import Invalid, Problem
from engine.language.values import Json, text_of

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"""(?P<integer>[-+]?[0-9]{1,64})
      | (?P<based>0o[0-7]{1,64}|0x[0-9a-fA-F]{1,64})
      | (?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)
      | [-+]?\.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN)""",
    re.VERBOSE,
)
_CORE_TAG = "tag:yaml.org,2002:"
_VALUE_WEIGHT = 16  # what any value counts for against the alias limit, beside its text
_MERGE = object()
_NO_KEY = object()
_QUOTE_IT = (
    "Check the indentation (spaces, not tabs). Put quotes around text that holds `: ` or ` #`, "
    "or that starts with a symbol such as @, *, [ or {."
)


@collector_paused()
def read_yaml(path: str, raw: bytes) -> Document:
    """Never raises: what is wrong with the file is in the document's `problems`."""
    document = Document(path, raw)
    try:
        document.data = _Builder(document).build()
    except Invalid as refusal:
        document.problems += refusal.problems
        document.readable = False
        document.spans.clear()
    return document


def _scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if not match:
        return text
    if match["integer"] or match["based"]:
        return int(text, 0 if match["based"] else 10)
    number = float(text if match["real"] else text.replace(".", ""))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass(slots=True)
class _Open:
    """A list or map whose end has not been read yet."""

    value: Any
    start: Any  # the event that opened it
    weight_before: int
    height: int = 0
    spans: dict[Any, Span] = field(default_factory=dict)
    key: Any = _NO_KEY
    key_mark: Any = None
    merged: list[dict[str, Any]] = field(default_factory=list)


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._stack = [_Open([], None, 0)]  # the bottom list takes the file's documents
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, weight, height
        self._weight = 0
        self._aliased = 0

    def build(self) -> Any:
        if len(self._document.raw) > limits.FILE_BYTES:
            message = f"the file is larger than {limits.FILE_BYTES // limits.MIB} MiB"
            fix = "Move long prompts to .archon/commands/ and scripts to .archon/scripts/."
            raise Invalid([Problem(path=self._document.path, message=message, fix=fix)])
        try:
            self._read_events()
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self._document.raw.count(b"\n", 0, error.position)
            place = Place(self._document, None, Span(line, 0, line))
            fix = "Save the file as UTF-8, without control characters."
            raise Invalid([place.problem(f"unreadable text: {error.reason}", fix)]) from None
        return next(iter(self._stack[0].value), None)

    def _read_events(self) -> None:
        handlers = {
            yaml.ScalarEvent: self._on_scalar,
            yaml.AliasEvent: self._on_alias,
            yaml.MappingStartEvent: self._on_start,
            yaml.SequenceStartEvent: self._on_start,
            yaml.MappingEndEvent: self._on_end,
            yaml.SequenceEndEvent: self._on_end,
        }
        for event in yaml.parse(self._document.raw, yaml.CSafeLoader):
            if handler := handlers.get(type(event)):
                handler(event)

    def _on_scalar(self, event: Any) -> None:
        value, tag = event.value, event.tag
        if tag and not tag.startswith(_CORE_TAG):
            warning = self._at(event.start_mark).problem(
                f"YAML reads `{tag}` as a tag, so it is not part of the value",
                "If it belongs to the text, put quotes around the whole value.",
                severity="warning",
            )
            self._note(warning)
        if not event.style and tag != _CORE_TAG + "str":
            value = _MERGE if value == "<<" and self._wants_key() else _scalar(value)
        weight = len(event.value) + _VALUE_WEIGHT
        self._weight += weight
        if event.anchor and value is not _MERGE:
            self._anchors[event.anchor] = (value, weight, 0)
        self._add(value, event.start_mark, event.end_mark.line, 0)

    def _on_alias(self, event: Any) -> None:
        mark = event.start_mark
        if event.anchor not in self._anchors:
            fix = f"Define `&{event.anchor}` earlier, outside this entry, or quote the text."
            raise self._refusal(mark, f"the alias `*{event.anchor}` has no anchor", fix)
        value, weight, height = self._anchors[event.anchor]
        self._weight += weight
        self._aliased += weight
        if self._aliased > limits.ALIAS_BYTES:
            message = f"aliases add more than {limits.ALIAS_BYTES // limits.MIB} MiB to the file"
            raise self._refusal(mark, message, "Share long text through a command file.")
        self._check_nesting(height, mark)
        self._add(value, mark, mark.line, height)

    def _on_start(self, event: Any) -> None:
        self._check_nesting(1, event.start_mark)
        value: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        self._stack.append(_Open(value, event, self._weight))
        self._weight += _VALUE_WEIGHT

    def _on_end(self, event: Any) -> None:
        done = self._stack.pop()
        for source in done.merged:
            for key, span in self._document.spans[id(source)].items():
                if key not in done.value:
                    done.value[key], done.spans[key] = source[key], span
        self._document.spans[id(done.value)] = done.spans
        self._document.containers.append(done.value)
        if anchor := done.start.anchor:
            self._anchors[anchor] = (done.value, self._weight - done.weight_before, done.height + 1)
        self._add(done.value, done.start.start_mark, event.end_mark.line, done.height + 1)

    def _wants_key(self) -> bool:
        return self._stack[-1].key is _NO_KEY and isinstance(self._stack[-1].value, dict)

    def _add(self, value: Any, mark: Any, last_line: int, height: int) -> None:
        parent = self._stack[-1]
        parent.height = max(parent.height, height)
        if isinstance(parent.value, list):
            if parent.start is None and value is None:
                return  # an empty document, as after a closing `---`
            if parent.start is None and parent.value:
                raise self._refusal(mark, "the file holds several documents", "Remove the `---`.")
            parent.spans[len(parent.value)] = Span(mark.line, mark.column, last_line)
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            if isinstance(value, dict | list):
                raise self._refusal(mark, "a key must be text", _QUOTE_IT)
            parent.key, parent.key_mark = value if value is _MERGE else text_of(value), mark
        else:
            self._set(parent, value, last_line)
            parent.key = _NO_KEY

    def _set(self, parent: _Open, value: Any, last_line: int) -> None:
        key, mark = parent.key, parent.key_mark
        if key is _MERGE:
            sources = value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in sources):
                raise self._refusal(mark, "`<<` merges maps only", "Write `<<: *anchor`.")
            parent.merged += sources
        elif key in parent.value:
            message = f"the key `{key}` is already set on line {parent.spans[key].line + 1}"
            self._note(self._at(mark).problem(message, "Keep one of the two."))
        else:
            parent.value[key] = value
            parent.spans[key] = Span(mark.line, mark.column, last_line)

    def _check_nesting(self, height: int, mark: Any) -> None:
        if len(self._stack) - 1 + height > limits.NESTING:
            message = f"lists and maps are nested more than {limits.NESTING} deep"
            raise self._refusal(mark, message, "Flatten the structure.")

    def _note(self, problem: Problem) -> None:
        if len(self._document.problems) < limits.PROBLEMS or problem.severity == "error":
            self._document.problems.append(problem)
        if len(self._document.problems) > limits.PROBLEMS:
            raise Invalid([])

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> Invalid:
        message = f"invalid YAML: {error.problem}"
        if error.context and error.context_mark:
            message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        return self._refusal(error.problem_mark, message, _QUOTE_IT)

    def _at(self, mark: Any) -> Place:
        return Place(self._document, None, Span(mark.line, mark.column, mark.line))

    def _refusal(self, mark: Any, message: str, fix: str) -> Invalid:
        return Invalid([self._at(mark).problem(message, fix)])
