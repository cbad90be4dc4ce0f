"""A node's `gates` and `check`."""

import textwrap

from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.model import BashGate, ChangedGate, Check, Gate
from engine.language.schema.nodes import CheckSpec, GateSpec

LONG_TIMEOUT_MS = 1_800_000


def gates(draft: Draft) -> tuple[Gate, ...]:
    if not draft.spec.gates:
        return ()
    places = draft.place["gates"]
    compiled = (_gate(draft, spec, places[n]) for n, spec in enumerate(draft.spec.gates))
    return tuple(gate for gate in compiled if gate)


def check(draft: Draft, written: bool | str | CheckSpec, place: Place) -> Check | None:
    if written is False:
        return None
    if isinstance(written, CheckSpec):
        written = written.name
    name = draft.member.id if written is True else written
    taken = draft.compiler.check_names
    if name.casefold() in taken:
        message = f"the check name `{name}` is already used by the node `{taken[name.casefold()]}`"
        draft.report.error(place["check"], message, "Give each check its own name.")
    taken.setdefault(name.casefold(), draft.member.id)
    return Check(name=name)


def _gate(draft: Draft, spec: GateSpec, place: Place) -> Gate | None:
    test: BashGate | ChangedGate
    if spec.bash and spec.changed is None:
        timeout = (spec.timeout or LONG_TIMEOUT_MS) / 1000
        test = BashGate(program=draft.program(spec.bash, place["bash"]), timeout=timeout)
        name = textwrap.shorten(spec.bash[:200], 60, placeholder=" …")
    elif spec.changed is not None and not (spec.bash or spec.timeout):
        test = ChangedGate(expected=spec.changed)
        name = f"changed: {str(spec.changed).lower()}"
    else:
        message = "a gate is either `bash`, with an optional `timeout`, or `changed`"
        draft.report.error(place, message, "Write one list entry for each gate.")
        return None
    shown = check(draft, spec.check, place)
    when = draft.condition(spec.when, place["when"])
    return Gate(test=test, name=shown.name if shown else name, when=when, check=shown)
