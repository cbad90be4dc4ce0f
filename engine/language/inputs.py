"""Checks the values given to a workflow against the inputs that it declares."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from engine.language.document import Place
from engine.language.model import InputSpec, Workflow
from engine.language.problems import Invalid, Problem, did_you_mean, listed
from engine.language.references import input_variable
from engine.language.report import Report
from engine.language.values import Json


def bind_inputs(workflow: Workflow, given: Mapping[str, Json]) -> dict[str, Json]:
    """The given values and the defaults. Raises `Invalid` for undeclared or missing ones."""
    faults = [*mismatches(workflow.name, workflow.inputs, given), *_clashes(given)]
    if faults:
        raise Invalid(Problem(path=workflow.path, message=m, fix=fix) for _, m, fix in faults)
    declared = workflow.inputs or {}
    return {name: spec.default.value for name, spec in declared.items() if spec.default} | {**given}


def mismatches(
    workflow: str, declared: Mapping[str, InputSpec] | None, given: Collection[str]
) -> Iterator[tuple[str, str, str]]:
    """The input's name, a message and a fix, for each one that is undeclared or missing."""
    if declared is None:
        return
    for name in given:
        if name not in declared:
            fix = did_you_mean(name, declared, f"Its inputs are: {listed(declared) or 'none'}.")
            yield name, f"the workflow `{workflow}` has no input `{name}`", fix
    for name, spec in declared.items():
        if spec.required and name not in given:
            about = f": {spec.description}" if spec.description else "."
            fix = f"Give `{name}` a value{about}"
            yield name, f"the workflow `{workflow}` needs the input `{name}`", fix


def check_variables(names: Iterable[str], place: Place, report: Report) -> None:
    for name, message, fix in _clashes(names):
        report.error(place[name], message, fix)


def _clashes(names: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    first: dict[str, str] = {}
    for name in names:
        variable = input_variable(name)
        if first.setdefault(variable, name) != name:
            message = f"`{first[variable]}` and `{name}` would share the variable {variable}"
            yield name, message, "Rename one."
