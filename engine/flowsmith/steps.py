"""The node for each step."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engine.flowsmith import schema
from engine.flowsmith.routing import Stop
from engine.flowsmith.schema import Branch, Brief, Judging, Loop, Make, MakeCheck, Step, Working
from engine.flowsmith.texts import Texts
from engine.language.document import Place
from engine.language.report import Report

Keys = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Converter:
    steps: Mapping[str, Make | MakeCheck | Branch | Loop]
    stops: Mapping[str, Stop]
    goal: str
    defaults: schema.Defaults
    texts: Texts
    report: Report

    def node(self, name: str) -> Keys:
        step, stop = self.steps[name], self.stops[name]
        node = {
            "id": name,
            "description": step.title,
            "depends_on": stop.depends_on or None,
            "trigger_rule": "none_failed_min_one_success" if len(stop.depends_on) > 1 else None,
            "when": stop.when or None,
            "max_asks": step.max_asks,
        }
        if isinstance(step, Judging):
            return _given(node | {"judge": self._judge(step, stop)})
        return _given(node | self._maker(step, stop.place))

    def _maker(self, step: Make | MakeCheck, place: Place) -> Keys:
        gates = list(self._gates(step, place))
        node: Keys = {"context": "fresh", "reply": "last"}
        if step.foreach:
            table = self.texts.path(place["foreach"]["table"])
            node["for_each"] = {"table": table, "key": step.foreach.key}
        brief, at = (step, place) if isinstance(step, Make) else (step.maker, place["maker"])
        node["prompt"] = _paragraphs(
            *self._task(step, place, brief, at),
            _section("Your row", "Work on this row alone: $ITEM" if step.foreach else ""),
            _section("Outputs (write these, and change no other file)", self._outputs(step, place)),
        )
        node["gates"] = gates or None
        rounds = 1
        if isinstance(step, MakeCheck):
            node["review"] = self._review(step, place["checker"])
            rounds = step.max_rounds or self.defaults.max_rounds
        if gates or isinstance(step, MakeCheck):
            # flowsmith's free try after a failed gate is a round here.
            node["max_rounds"] = min(rounds + bool(gates), schema.MOST_ROUNDS)
        return node

    def _task(self, step: Step, place: Place, brief: Brief, at: Place) -> list[str]:
        inputs = self._files(step.inputs, self._paths(place["inputs"]))
        return [
            _section("Purpose of the whole flow", self.texts.prose(self.goal)),
            _section(self.texts.prose(step.title or step.id), self.texts.brief(brief, at)),
            self._references(place, at),
            _section("Inputs", inputs),
            *self._carried(step.id),
        ]

    def _references(self, *places: Place) -> str:
        paths = (self.texts.path(ref) for at in places for ref in at["refs"].items().values())
        return _section("Read these first", _bullets(dict.fromkeys(paths)))

    def _files(self, files: list[schema.File], paths: Iterable[str]) -> str:
        return _bullets(
            f"{self.texts.prose(file.id)}: {path}"
            + (f" ({self.texts.prose(file.note)})" if file.note else "")
            for file, path in zip(files, paths, strict=True)
        )

    def _outputs(self, step: Working, place: Place) -> str:
        return self._files(step.outputs, self._output_paths(step, place))

    def _output_paths(self, step: Working, place: Place) -> list[str]:
        paths = self._paths(place["outputs"])
        return [posixpath.join(path, "$ITEM_KEY.md") for path in paths] if step.foreach else paths

    def _paths(self, files: Place) -> list[str]:
        return [self.texts.path(file["path"]) for file in files.items().values()]

    def _carried(self, name: str) -> Iterator[str]:
        """A reason that goes back is delivered by the engine; one that goes forward, by this."""
        for judge in self.stops[name].depends_on:
            step = self.steps.get(judge)
            if isinstance(step, Judging) and step.carry and step.carry.to == name:
                advice = "If its reason names a defect, you must remove that defect."
                yield _section(f"The verdict of {judge}", f"${judge}.output\n\n{advice}")

    def _gates(self, step: Working, place: Place) -> Iterator[Keys]:
        written = place["gates"].items().values()
        present = [self.texts.path(at["exists"]) for at in written if at.has("exists")]
        files = [path for path in self._output_paths(step, place) + present if path[-1] != "/"]
        for gate, at in zip(step.gates, written, strict=True):
            if len(at.value) != 1:
                self.report.error(at, "a gate has exactly one key", "Write one entry for each.")
            elif gate.exists:
                yield {"exists": self.texts.path(at["exists"])}
            elif not files:
                message = f"the step has no output file for `{next(iter(at.value))}` to read"
                self.report.error(at, message, "List that file first in `outputs`.")
            else:
                yield self._test(gate, at) | {"file": files[0]}

    def _test(self, gate: schema.Gate, place: Place) -> Keys:
        if gate.sections:
            return {"sections": [self.texts.literal(heading) for heading in gate.sections]}
        if gate.count_match:
            ref = self.texts.path(place["count_match"]["ref"])
            return {"count_match": {"ref": ref, "tolerance": gate.count_match.tolerance}}
        return gate.model_dump(exclude_none=True)

    def _review(self, step: MakeCheck, place: Place) -> Keys:
        brief = self.texts.brief(step.checker, place, required=False)
        viewpoints = [
            {"id": view.id, "severity": view.severity, "rule": self.texts.prose(view.rule)}
            for view in step.checker.viewpoints
        ]
        prompt = _paragraphs(brief, self._references(place)) or None
        return _given({"pass_when": step.pass_when, "prompt": prompt, "viewpoints": viewpoints})

    def _judge(self, step: Branch | Loop, stop: Stop) -> Keys:
        yes, no = schema.RESULTS[step.type]
        if stop.back and stop.back.result == yes:
            yes, no = no, yes  # only a "no" sends work back
        prompt = _paragraphs(
            *self._task(step, stop.place, step.arbiter, stop.place["arbiter"]),
            *map(self._evidence, step.uses),
            _section("Your answer", _question(yes, no)),
        )
        if not stop.back:
            return {"prompt": prompt}
        return {"prompt": prompt, "back_to": stop.back.target, "max_returns": step.max_returns}

    def _evidence(self, name: str) -> str:
        step = self.steps.get(name)
        if not (isinstance(step, Working) and name in self.stops):
            return _section(f"The verdict of {name}", f"${name}.output")
        files = self._files(step.outputs, self._paths(self.stops[name].place["outputs"]))
        summary = "" if step.foreach else f"Its own summary: ${name}.output"
        return _section(f"The work of {name}", _paragraphs(files, summary))


def _question(yes: str, no: str) -> str:
    if yes == "yes":
        return 'Answer "yes" or "no", by the criteria above.'
    return (
        f'The criteria above lead to the result "{yes}" or "{no}". The question to you is: '
        f'is the result "{yes}"? Answer "yes" if it is "{yes}", and "no" if it is "{no}".'
    )


def _given(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value is not None}


def _section(heading: str, body: str) -> str:
    return f"## {heading}\n\n{body.strip()}" if body else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _paragraphs(*texts: str) -> str:
    return "\n".join(f"{text}\n" for text in texts if text)
