"""A flow's jumps, as dependencies and conditions.

A workflow has no cycles, so a flow may close one only with a `route`, which becomes `back_to`.
This reads the steps as written, so that their other mistakes do not hide a bad route.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.flowsmith.schema import RESULTS
from engine.language.document import Place
from engine.language.problems import did_you_mean, listed
from engine.language.report import Report

# A YAML 1.1 tool that rewrites a flow turns the keys `yes` and `no` into these.
_REWRITTEN = {"true": "yes", "false": "no"}
_MOST_ALTERNATIVES = 32

_Answers = tuple[tuple[str, str], ...]  # each judge that was passed, and what it said


class Jump(NamedTuple):
    result: str  # of the arbiter; "" for a step that has one way on
    target: str
    place: Place


@dataclass(slots=True)
class Stop:
    """A step's position in the workflow."""

    place: Place
    onward: list[Jump] = field(default_factory=list)
    back: Jump | None = None
    ancestors: set[str] = field(default_factory=set)
    always_before: list[str] = field(default_factory=list)  # on every way here, nearest last
    depends_on: list[str] = field(default_factory=list)
    when: str = ""

    def answer(self, jump: Jump) -> str:
        """What a judge with two ways on says for this one."""
        return "yes" if jump.result == RESULTS[self.place["type"].value][0] else "no"


def lay_out(steps: Mapping[str, Place], report: Report) -> dict[str, Stop]:
    """The steps that can be reached, each after all that can run before it."""
    names = list(steps)
    jumps = {
        name: _jumps(steps[name], following, steps, report)
        for name, following in zip(names, [*names[1:], None], strict=True)
    }
    stops = _walk(steps, jumps, report)
    sources: dict[str, list[str]] = {name: [] for name in stops}
    for name, stop in stops.items():
        if sources[name]:
            _join(name, sources[name], stops, report)
        for jump in stop.onward:
            sources[jump.target].append(name)
        _check_targets(name, stop, steps, report)
    for name in steps.keys() - stops.keys():
        message = f"nothing leads to the step `{name}`, so it is left out"
        report.warn(steps[name], message, "Name it in a `next` or `route`, or remove it.")
    return stops


def _jumps(
    step: Place, following: str | None, steps: Mapping[str, Place], report: Report
) -> list[Jump]:
    results = RESULTS.get(str(step["type"].value))
    if results:
        route = step["route"].items()
        written = [(_REWRITTEN.get(key, key).lower(), place) for key, place in route.items()]
        if isinstance(step["route"].value, dict) and sorted(r for r, _ in written) != sorted(
            results
        ):
            message = f"the `route` of a {step['type'].value} needs exactly {listed(results)}"
            report.error(step["route"], message, "Name one step for each.")
            written = [(result, place) for result, place in written if result in results]
    elif step.has("next"):
        written = [("", step["next"])]
    else:
        return [Jump("", following, step)] if following else []
    return [
        Jump(r, place.value, place) for r, place in written if _names_step(place, steps, report)
    ]


def _names_step(place: Place, steps: Mapping[str, Place], report: Report) -> bool:
    if not isinstance(place.value, str):
        return False  # the schema says so
    if place.value not in steps:
        fix = did_you_mean(place.value, steps, "Name the `id` of a step.")
        report.error(place, f"there is no step `{place.value}`", fix)
    return place.value in steps


def _walk(
    steps: Mapping[str, Place], jumps: Mapping[str, list[Jump]], report: Report
) -> dict[str, Stop]:
    """Depth first from the first step: a jump to one that is still open goes back."""
    first = next(iter(steps))
    opened = {first: (Stop(steps[first]), list(jumps[first]))}
    closed: dict[str, Stop] = {}
    while opened:
        name = next(reversed(opened))
        stop, pending = opened[name]
        if not pending:
            closed[name] = opened.pop(name)[0]
        elif (jump := pending.pop()).target in opened:
            _go_back(name, stop, jump, report)
        else:
            stop.onward.insert(0, jump)
            if jump.target not in closed:
                opened[jump.target] = Stop(steps[jump.target]), list(jumps[jump.target])
    return dict(reversed(closed.items()))


def _go_back(name: str, stop: Stop, jump: Jump, report: Report) -> None:
    if not jump.result:
        message = f"`{name}` leads back to `{jump.target}`, and only a `route` can go back"
        fix = "Put the steps to repeat before a `loop` or `branch`, and route back from there."
        report.error(jump.place, message, fix)
    elif stop.back:
        message = f"both routes of `{name}` go back, so the flow could never end"
        report.error(jump.place, message, "Route one result to a later step.")
    else:
        stop.back = jump


def _join(name: str, sources: list[str], stops: Mapping[str, Stop], report: Report) -> None:
    """The step waits for the last one that every way to it passes, and for all in between."""
    stop = stops[name]
    stop.ancestors = set(sources).union(*(stops[source].ancestors for source in sources))
    ways = [[*stops[source].always_before, source] for source in sources]
    stop.always_before = [ids[0] for ids in zip(*ways, strict=False) if len(set(ids)) == 1]
    fork = stop.always_before[-1]
    between = stop.ancestors - stops[fork].ancestors
    stop.depends_on = [each for each in stops if each in between]
    reached: dict[str, list[_Answers]] = {fork: [()]}
    for each in stop.depends_on:
        passed = stops[each]
        for jump in passed.onward:
            said = ((each, passed.answer(jump)),) if len(passed.onward) > 1 else ()
            for answers in reached[each]:
                _add(reached.setdefault(jump.target, []), answers + said)
            if len(reached[jump.target]) > _MOST_ALTERNATIVES:
                message = f"more than {_MOST_ALTERNATIVES} combinations of routes lead to `{name}`"
                report.error(stop.place, message, "Let the branches meet again sooner.")
                return
    # `&&` stops early, so the answer of a judge that was skipped is never read.
    stop.when = " || ".join(
        " && ".join(f"${judge}.output.answer == '{answer}'" for judge, answer in answers)
        for answers in reached[name]
    )


def _add(alternatives: list[_Answers], answers: _Answers) -> None:
    """Two ways that differ only in their last answer are one, in which that does not matter."""
    while answers:
        judge, answer = answers[-1]
        twin = (*answers[:-1], (judge, "no" if answer == "yes" else "yes"))
        if twin not in alternatives:
            break
        alternatives.remove(twin)
        answers = answers[:-1]
    alternatives.append(answers)


def _check_targets(name: str, stop: Stop, steps: Mapping[str, Place], report: Report) -> None:
    if stop.back and stop.back.target not in stop.always_before:
        message = f"`{name}` routes back to `{stop.back.target}`, which need not have run before it"
        report.error(stop.back.place, message, "Route back to a step that every way here passes.")
    for used in stop.place["uses"].items().values():
        if _names_step(used, steps, report) and used.value not in stop.ancestors:
            message = f"`{name}` uses `{used.value}`, which does not run before it"
            report.error(used, message, "Name only earlier steps in `uses`.")
    carried = stop.place["carry"]["to"]
    targets = [place.value for place in stop.place["route"].items().values()]
    if _names_step(carried, steps, report) and carried.value not in targets:
        message = f"no route of `{name}` leads to `{carried.value}`, so nothing would be carried"
        report.error(carried, message, "Name one of the steps in `route`.")
