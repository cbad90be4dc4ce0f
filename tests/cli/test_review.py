import json

import pytest

from github_app.testing.model import call, is_review, say, verdicts

REVIEWED = """
    - id: make
      prompt: Write the essay
      max_rounds: 3
      review:
        pass_when: %s
        model: small
        viewpoints:
          - {id: accurate, severity: high, rule: It is accurate.}
          - {id: sourced, severity: high, rule: It has sources.}
          - {id: tidy, severity: low, rule: It is tidy.}
"""
PASS, FAIL = ({"verdict": word, "evidence": "See line 1."} for word in ("pass", "fail"))


def maker(request):
    """Adds a line to a file each time that it is asked."""
    return say("Written") if request.turn else call("Bash", command="echo line >> essay.md")


def playing(reviewer, making=maker):
    return lambda request: reviewer(request) if is_review(request) else making(request)


def reviews(model):
    return [request for request in model.requests if is_review(request)]


def prompts(model):
    return [r.prompt for r in model.requests if r.turn == 0 and not is_review(r)]


@pytest.mark.parametrize("place", [[], ["--no-worktree"]])
def test_the_reviewer_is_separate_read_only_and_sees_the_diff(checkout, model, place):
    def reviewer(request):
        return verdicts(request) if request.turn else call("Write", file_path="x", content="x")

    model.script = playing(reviewer)
    checkout.flow(REVIEWED % "no_high_fail")

    assert checkout.json("run", "flow", *place).status == "completed"
    first, second = reviews(model)
    assert len(first.body["messages"]) == 1 and "haiku" in first.body["model"]
    assert "Write the essay" in first.prompt and "+line" in first.prompt
    assert "not available" in second.tool_results[0]
    assert not {"Write", "Edit", "Bash"} & set(first.tools)


def test_an_overall_pass_and_a_lowered_severity_do_not_save_a_high_failure(checkout, model):
    given = {"accurate": {**FAIL, "severity": "low"}, "sourced": PASS, "tidy": PASS}
    model.script = playing(lambda _: say(json.dumps({"overall": "pass", "verdicts": given})))

    run = checkout.run(REVIEWED % "no_high_fail")

    assert (run.status, len(reviews(model))) == ("seized", 3)
    for part in ("`accurate` (high) failed in 3 of 3", "round 2: See line 1.", "Written"):
        assert part in run["wait"]["message"]


@pytest.mark.parametrize(
    ("rule", "status"), [("no_high_fail", "completed"), ("all_pass", "seized")]
)
def test_the_rule_decides_what_a_low_failure_means(checkout, model, rule, status):
    model.script = playing(lambda request: verdicts(request, tidy="A mess"))

    assert checkout.run(REVIEWED % rule).status == status


@pytest.mark.parametrize(
    "given",
    [
        {"accurate": PASS, "tidy": PASS},
        {"accurate": PASS, "sourced": PASS, "tidy": PASS, "invented": PASS},
        {"accurate": {**PASS, "verdict": "partial-pass"}, "sourced": PASS, "tidy": PASS},
        {"accurate": {**PASS, "evidence": " "}, "sourced": PASS, "tidy": PASS},
    ],
)
def test_a_missing_extra_or_illegal_verdict_is_re_asked_and_never_passes(checkout, model, given):
    model.script = playing(lambda _: say(json.dumps({"verdicts": given})))

    run = checkout.run(REVIEWED % "no_high_fail")

    assert (run["wait"]["code"], len(reviews(model))) == ("bad_result", 4)
    accepted = checkout.json("accept", run.id, json.dumps({"verdicts": given}))
    assert (accepted.statuses["make"], accepted.node("make")["review"]) == ("overridden", None)


def test_rework_names_defects_with_repeated_failures_first(checkout, model):
    failures = iter([{"sourced": "None given"}, {"accurate": "Wrong", "sourced": "Still none"}, {}])
    model.script = playing(lambda request: verdicts(request, **next(failures)))

    run = checkout.run(REVIEWED % "no_high_fail")

    last = prompts(model)[-1]
    assert "rejected" in last and "defect to remove" in last and "not an answer" in last
    assert last.index("Failed 2 times") < last.index("Still none") < last.index("Wrong")
    rounds = run.node("make")["rounds"]
    assert [each["note"] for each in rounds] == ["failed sourced", "failed accurate, sourced", ""]
    assert sum(each["cost"]["usd"] for each in rounds) == pytest.approx(run["cost"]["usd"])


@pytest.mark.parametrize("first_try_writes", [True, False])
def test_a_maker_that_changes_nothing_is_reviewed_once(checkout, model, first_try_writes):
    def stubborn(request):
        if first_try_writes:
            rejected = "rejected" in request.prompt
            return say(f"No change needed, {len(model.requests)}") if rejected else maker(request)
        return say("Done")

    model.script = playing(lambda request: verdicts(request, accurate="Wrong"), stubborn)

    run = checkout.run(REVIEWED % "no_high_fail")

    assert (run.status, len(reviews(model)), len(prompts(model))) == ("seized", 1, 3)
    assert "has not changed" in prompts(model)[-1]
    checkout.json("retry", run.id, "Look again")
    assert len(reviews(model)) == 1 and "Look again" in prompts(model)[3]


def test_work_that_is_only_words_is_reviewed_again_when_they_change(checkout, model):
    drafts = iter(["A bad haiku", "A good haiku"])

    def reviewer(request):
        return verdicts(request, **({"accurate": "Bad"} if "bad haiku" in request.prompt else {}))

    model.script = playing(reviewer, lambda _: say(next(drafts)))

    assert checkout.run(REVIEWED % "no_high_fail")["result"] == "A good haiku"


JUDGED = """
    - {id: before, bash: echo before >> trace}
    - {id: make, depends_on: [before], prompt: Write the essay}
    - {id: between, depends_on: [make], bash: echo between >> trace}
    - id: judge
      depends_on: [between]
      judge: {prompt: Is it long enough?, back_to: make, max_returns: 2}
    - {id: after, depends_on: [judge], bash: echo "after $judge.output.answer" >> trace}
"""


def judging(answers, making=maker):
    answers = iter(enumerate(answers, 1))

    def script(request):
        if "You are a judge" not in request.text:
            return making(request)
        number, answer = next(answers)
        return say(json.dumps({"answer": answer, "reason": f"Reason {number}"}))

    return script


def test_a_judges_no_sends_the_work_back_and_reruns_what_lies_between(checkout, model):
    model.script = judging(["no", "yes"])

    assert checkout.run(JUDGED).status == "completed"

    assert checkout.trace == ["before", "between", "between", "after yes"]
    rework = next(prompt for prompt in prompts(model) if "Reason 1" in prompt)
    assert "rejected" in rework
    assert not {"Write", "Edit", "Bash"} & set(model.requests[-1].tools)


def test_past_max_returns_a_judge_seizes_the_run_with_every_reason(checkout, model):
    model.script = judging(["no"] * 3)

    run = checkout.run(JUDGED)

    assert all(f"Reason {n}" in run["wait"]["message"] for n in (1, 2, 3))
    assert checkout.json("accept", run.id).statuses["judge"] == "overridden"
    assert checkout.trace[-1] == "after yes"


def test_a_judge_is_not_paid_to_look_at_the_same_work_twice(checkout, model):
    model.script = judging(["no"], lambda _: say("Done"))

    assert checkout.run(JUDGED.replace("between >> trace", "between")).status == "seized"
    assert "Nothing has changed" in prompts(model)[-1]


def test_without_back_to_a_judge_only_answers(checkout, model):
    model.script = judging(["no"])

    run = checkout.run("""
        - {id: judge, judge: {prompt: Is it a bug?}}
        - {id: fix, depends_on: [judge], when: "$judge.answer == 'yes'", bash: "true"}
    """)

    assert run.statuses == {"judge": "completed", "fix": "skipped"}


def test_work_in_ignored_files_counts_as_a_change(checkout, model):
    checkout.add({".gitignore": "essay.md\n"})
    failures = iter([{"accurate": "Wrong"}, {}])
    model.script = playing(lambda request: verdicts(request, **next(failures)))

    assert checkout.run(REVIEWED % "no_high_fail").status == "completed"


def test_words_are_the_work_of_a_node_that_writes_nothing_whatever_its_neighbours_do(
    checkout, model
):
    drafts = iter(["A bad haiku", "A good haiku"])

    def reviewer(request):
        return verdicts(request, **({"accurate": "Bad"} if "bad haiku" in request.prompt else {}))

    model.script = playing(reviewer, lambda _: say(next(drafts)))

    run = checkout.run(REVIEWED % "no_high_fail" + "    - {id: beside, bash: touch other}")

    assert run.node("make")["output"] == "A good haiku"


def test_a_verdict_does_not_carry_over_to_another_task(checkout, model):
    model.script = playing(
        verdicts, lambda r: say("Done") if r.turn else call("Bash", command="touch f")
    )
    run = checkout.run("""
        - {id: n, bash: 'echo >> ~/n; wc -l < ~/n'}
        - id: make
          depends_on: [n]
          prompt: Make it
          review: {viewpoints: [{id: follows, severity: high, rule: Follows plan $n.output}]}
        - {id: gate, depends_on: [make], approval: {message: OK?, on_reject: {back_to: n}}}
    """)

    checkout.json("reject", run.id)

    assert ["plan 2" in request.prompt for request in reviews(model)] == [False, True]


def test_a_review_is_paid_from_its_nodes_budget(checkout, model):
    model.script = playing(verdicts, lambda _: say("Done").costing(output_tokens=200_000))

    run = checkout.run(REVIEWED % "no_high_fail", budget="{node_usd: 1}")

    assert (run["wait"]["code"], reviews(model)) == ("budget_exceeded", [])
    assert checkout.json("retry", run.id).status == "completed"


def test_the_maker_hears_every_judge_that_rejects_at_once(checkout, model):
    model.script = judging(["no", "no", "yes", "yes"])

    checkout.run("""
        - {id: make, prompt: Write the essay}
        - {id: a, depends_on: [make], judge: {prompt: Long?, back_to: make}}
        - {id: b, depends_on: [make], judge: {prompt: Kind?, back_to: make}}
    """)

    assert any("Reason 1" in prompt and "Reason 2" in prompt for prompt in prompts(model))


def test_guidance_at_a_judges_halt_reaches_the_maker(checkout, model):
    model.script = judging(["no"] * 4 + ["yes"])
    run = checkout.run(JUDGED)
    (checkout.root / "essay.md").write_text("Edited by hand")

    assert checkout.json("retry", run.id, "Use tabs").status == "completed"
    assert any("Use tabs" in prompt and "Reason 4" in prompt for prompt in prompts(model))
