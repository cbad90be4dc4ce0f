"""Compiles the agents that only read and give an opinion: reviewers and judges."""

from engine.language.agents import reader_for
from engine.language.draft import Draft
from engine.language.model import Judge, Prompt, Review, Viewpoint


def review(draft: Draft) -> Review | None:
    spec, place = draft.spec.review, draft.place["review"]
    if spec is None:
        return None
    viewpoints: dict[str, Viewpoint] = {}
    for index, view in enumerate(spec.viewpoints):
        where = place["viewpoints"][index]
        if view.id in viewpoints:
            draft.report.error(where, f"the viewpoint `{view.id}` is listed twice", "Rename one.")
        rule = draft.template(view.rule, where["rule"])
        viewpoints[view.id] = Viewpoint(id=view.id, severity=view.severity, rule=rule)
    if spec.pass_when == "no_high_fail" and all(v.severity != "high" for v in spec.viewpoints):
        message = "no viewpoint is `high`, so this review passes whatever it finds"
        draft.report.warn(place["viewpoints"], message, "Raise one, or set `pass_when: all_pass`.")
    return Review(
        viewpoints=tuple(viewpoints.values()),
        pass_when=spec.pass_when,
        agent=reader_for(draft, (spec, place)),
        brief=draft.template(spec.prompt, place["prompt"]) if spec.prompt else None,
    )


def judge(draft: Draft) -> Judge:
    spec, place = draft.spec.judge, draft.place["judge"]
    assert spec
    target = draft.upstream(spec.back_to, place["back_to"], "back_to") if spec.back_to else None
    text = draft.template(spec.prompt, place["prompt"])
    question = Prompt(
        text=text,
        agent=reader_for(draft),
        inherits=False,
        append_context=draft.lacks_context(text),
        max_asks=draft.max_asks,
    )
    back_to = target.id if target else None
    return Judge(question=question, back_to=back_to, max_returns=spec.max_returns)
