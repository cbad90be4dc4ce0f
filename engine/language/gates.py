"""A node's `gates` and `check`."""

import textwrap

from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.model import BashGate, ChangedGate, Check, FileGate, Gate
from engine.language.problems import listed
from engine.language.references import Template
from engine.language.schema.checks import GATE_KINDS, CheckSpec, GateSpec

LONG_TIMEOUT_MS = 1_800_000


def gates(draft: Draft) -> tuple[Gate, ...]:
    compiled: list[Gate] = []
    file = None  # of the nearest earlier `exists`
    for index, spec in enumerate(draft.spec.gates or ()):
        if gate := _gate(draft, spec, draft.place["gates"][index], file):
            compiled.append(gate)
            if isinstance(gate.test, FileGate) and gate.test.kind == "exists":
                file = gate.test.file
    return tuple(compiled)


def check(draft: Draft, written: bool | str | CheckSpec, place: Place) -> Check | None:
    if written is False:
        return None
    reports = []
    if isinstance(written, CheckSpec):
        for form, path in (("junit", written.junit), ("sarif", written.sarif)):
            if path:
                reports.append((form, draft.template(path, place["check"][form])))
        written = written.name
    name = draft.member.id if written is True else written
    taken = draft.compiler.check_names
    if draft.around.in_rows:
        message = "one `check` cannot stand for the many rows of a `for_each`"
        draft.report.error(place["check"], message, "Put the check on a node that comes after.")
    elif name.casefold() in taken:
        message = f"the check name `{name}` is already used by the node `{taken[name.casefold()]}`"
        draft.report.error(place["check"], message, "Give each check its own name.")
    taken.setdefault(name.casefold(), draft.member.id)
    return Check(name=name, reports=tuple(reports))


def _gate(draft: Draft, spec: GateSpec, place: Place, file: Template | None) -> Gate | None:
    kinds = [kind for kind in GATE_KINDS if getattr(spec, kind) is not None]
    if len(kinds) != 1:
        message = f"a gate is exactly one of {listed(GATE_KINDS)}"
        draft.report.error(place, message, "Write one list entry for each gate.")
        return None
    [kind] = kinds
    for key in ("timeout", "file"):
        if getattr(spec, key) and key not in GATE_KINDS[kind]:
            draft.report.error(place[key], f"the gate `{kind}` takes no `{key}`", "Remove it.")
    test: BashGate | ChangedGate | FileGate
    if spec.bash:
        timeout = (spec.timeout or LONG_TIMEOUT_MS) / 1000
        test = BashGate(program=draft.program(spec.bash, place["bash"]), timeout=timeout)
        name = textwrap.shorten(spec.bash[:200], 60, placeholder=" …")
    elif spec.changed is not None:
        if draft.spec.for_each and draft.spec.for_each.max_parallel > 1:
            message = "`changed` cannot tell one row's changes from those of rows beside it"
            draft.report.error(place, message, "Use `exists`, or `max_parallel: 1`.")
        test = ChangedGate(expected=spec.changed)
        name = f"changed: {str(spec.changed).lower()}"
    else:
        key = "exists" if spec.exists else "file"
        own = spec.exists or spec.file
        test = _file_gate(draft, spec, place, draft.template(own, place[key]) if own else file)
        name = f"{kind}: {test.file}" if test.file else kind
    shown = check(draft, spec.check, place)
    if shown and shown.reports and not spec.bash:
        message = f"the gate `{kind}` runs no command, so it writes no report"
        draft.report.error(place["check"], message, "Put `junit` and `sarif` on a `bash` gate.")
    when = draft.condition(spec.when, place["when"])
    return Gate(test=test, name=shown.name if shown else name, when=when, check=shown)


def _file_gate(draft: Draft, spec: GateSpec, place: Place, file: Template | None) -> FileGate:
    if spec.sections:
        sections = tuple(draft.template(text, place["sections"]) for text in spec.sections)
        return FileGate(kind="sections", file=file, sections=sections)
    if spec.min_lines is not None:
        return FileGate(kind="min_lines", file=file, number=spec.min_lines)
    if spec.table_rows_min is not None:
        return FileGate(kind="table_rows_min", file=file, number=spec.table_rows_min)
    if match := spec.count_match:
        ref = draft.template(match.ref, place["count_match"]["ref"])
        return FileGate(kind="count_match", file=file, number=match.tolerance, ref=ref)
    return FileGate(kind="exists", file=file)
