import json

import pytest

from github_app.testing import model as replies
from github_app.testing.model import call, say

SCHEMA = """
    - id: ask
      prompt: Classify
      output_format:
        type: object
        properties: {kind: {enum: [bug, feature]}, note: {type: string}}
        required: [kind]
    - id: use
      depends_on: [ask]
      when: $ask.output.kind == 'bug'
      bash: echo "$ask.output.kind/$ask.output.note" >> trace
"""


def echo(request):
    return say(f"re: {request.prompt}")


def heard(model):
    """For each prompt, the earlier prompts of its session."""
    prompts = [request.prompt for request in model.requests]
    return {r.prompt: [p for p in prompts if f"re: {p}" in r.text] for r in model.requests}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (replies.empty(), "empty"),
        (replies.refuse(), "refus"),
        (replies.cut_off(), "cut off"),
        (replies.fail(401, "invalid x-api-key"), "ANTHROPIC_API_KEY"),
    ],
)
def test_a_reply_that_is_no_result_fails_the_node_with_the_cause(checkout, model, reply, cause):
    model.script = lambda request: reply

    run = checkout.run("- {id: work, prompt: Do it}")

    assert run.status == "failed"
    assert cause in run["summary"]


def test_a_missing_key_is_named(checkout):
    assert "ANTHROPIC_API_KEY" in checkout.run("- {id: work, prompt: Do it}")["summary"]


def test_an_outage_blocks_the_run_and_a_retry_goes_on(checkout, model):
    model.script = lambda request: replies.fail(529, headers={"retry-after": "0"})
    run = checkout.run("- {id: work, prompt: Do it, retry: {max_attempts: 1, delay_ms: 1000}}")
    assert (run["wait"]["code"], list(run["ways_out"])) == ("unavailable", ["retry", "cancel"])

    model.script = [say("Back")]

    assert checkout.json("retry", run.id)["result"] == "Back"


def test_output_is_every_message_unless_reply_is_last(checkout, model):
    model.script = [call("Glob", "Looking.", pattern="*"), say("Found.")] * 2

    run = checkout.run("""
        - {id: all, prompt: One}
        - {id: last, depends_on: [all], prompt: Two, reply: last}
    """)

    assert [node["output"] for node in run["nodes"]] == ["Looking.\n\nFound.", "Found."]


def test_a_reply_that_breaks_the_schema_is_asked_for_again(checkout, model):
    model.script = [say("A bug, I think"), say('{"kind": "typo"}'), say('{"kind": "bug"}')]

    assert checkout.run(SCHEMA).status == "completed"
    assert checkout.trace == ["bug/"]
    assert "/kind" in model.requests[2].prompt


def test_after_three_re_asks_the_run_is_seized(checkout, model):
    model.script = lambda request: say("{}")

    run = checkout.run(SCHEMA)

    assert (run.status, run["wait"]["code"], len(model.requests)) == ("seized", "bad_result", 4)
    assert "as JSON" in checkout.json("accept", run.id)["wait"]["message"]
    checkout.json("accept", run.id, '{"kind": "bug", "note": "by hand"}')
    assert checkout.trace == ["bug/by hand"]


@pytest.mark.parametrize("order", ["layers", "eager"])
def test_sessions_follow_the_chain_that_was_fixed_at_load(checkout, model, order):
    model.script = echo

    checkout.run(
        """
        - {id: a, prompt: A}
        - {id: between, depends_on: [a], bash: "true"}
        - {id: b, depends_on: [between], prompt: B}
        - {id: skipped, depends_on: [b], when: "$between.output == 'x'", prompt: S}
        - {id: c, depends_on: [skipped], trigger_rule: all_done, prompt: C}
        - {id: d, depends_on: [c], prompt: D, context: fresh}
        - {id: e, depends_on: [d], prompt: E}
        - {id: wide, depends_on: [e], prompt: W}
        - {id: fork, depends_on: [e], prompt: F, context: {resume: a}}
        - {id: end, depends_on: [wide, fork], prompt: Z}
        """,
        order=order,
    )

    assert heard(model) == {
        "A": [],
        "B": ["A"],
        "C": ["A", "B"],
        "D": [],
        "E": ["D"],
        "W": [],
        "F": ["A"],
        "Z": [],
    }


def test_a_persisted_session_is_continued_by_the_next_run(checkout, model):
    model.script = echo
    checkout.run("- {id: chat, prompt: $ARGUMENTS, persist_session: true}", "one")

    checkout.json("run", "flow", "two")

    assert heard(model) == {"one": [], "two": ["one"]}


def test_inserted_text_is_not_scanned_again(checkout, model):
    model.script = echo

    checkout.run(
        """
        - {id: secret, bash: echo hidden}
        - {id: ask, depends_on: [secret], prompt: "$ARGUMENTS|$INPUTS.x"}
        """,
        "$secret.output $& $$",
        "--input",
        "x=$ARGUMENTS",
    )

    assert model.requests[0].prompt == "$secret.output $& $$|$ARGUMENTS"


def test_a_spent_budget_stops_before_the_next_call_and_a_retry_gives_one_more(checkout, model):
    model.script = lambda request: call("Glob", pattern=f"*{request.turn}").costing(
        output_tokens=200_000
    )

    run = checkout.run("- {id: work, prompt: Do it}", budget="{usd: 1}")
    assert (run["wait"]["code"], len(model.requests)) == ("budget_exceeded", 1)
    assert checkout.json("accept", run.id).status == "invalid"

    assert (checkout.json("retry", run.id).status, len(model.requests)) == ("seized", 2)


def test_the_operators_cap_is_above_any_retry(checkout, model, monkeypatch):
    monkeypatch.setenv("ARCHON_MAX_BUDGET_USD", "0.5")
    model.script = [call("Glob", pattern="*").costing(output_tokens=1_000_000)]

    run = checkout.run("- {id: work, prompt: Do it}", budget="{usd: 1000}")

    assert (run.status, run["budget_usd"], list(run["ways_out"])) == ("seized", 0.5, ["cancel"])


def test_a_run_has_a_budget_by_default_and_a_node_may_have_its_own(checkout, model):
    model.script = [call("Glob", pattern="*").costing(output_tokens=100_000)]

    run = checkout.run("- {id: work, prompt: Do it, maxBudgetUsd: 0.01}")

    assert (run.status, run["budget_usd"]) == ("failed", 20)
    assert "maxBudgetUsd" in run["summary"]


def test_working_time_is_budgeted(checkout):
    run = checkout.run(
        """
        - {id: slow, bash: sleep 1.3}
        - {id: next, depends_on: [slow], bash: echo next >> trace}
        """,
        budget="{minutes: 0.02}",
    )

    assert (run["wait"]["code"], checkout.trace) == ("budget_exceeded", [])


def spends(millions_of_tokens):
    return lambda request: (
        say("Done")
        if request.turn
        else call("Glob", pattern="*").costing(output_tokens=int(millions_of_tokens * 1e6))
    )


def test_a_node_has_a_budget_by_default(checkout, model):
    model.script = spends(1)

    run = checkout.run("- {id: work, prompt: Do it}", budget="{usd: 100}")

    assert "budget.node_usd" in run["wait"]["message"]
    assert checkout.json("retry", run.id).status == "completed"


def test_a_childs_spending_counts_for_its_parent(checkout, model):
    model.script = spends(0.2)
    checkout.flow("- {id: work, prompt: Do it}", name="kid", budget="{usd: 50}")

    run = checkout.run("- {id: call, workflow: kid}", budget="{usd: 1}")

    assert "budget.usd" in run["wait"]["message"]
    assert run.node("call")["cost"] == run["cost"] and run["cost"]["output_tokens"] == 200_000


def test_a_repositorys_runs_share_a_daily_budget(checkout, model):
    model.script = spends(0.2)
    checkout.add({".archon/config.yaml": "budget: {daily_usd: 1}\n"})
    first = checkout.run("- {id: work, prompt: Do it}", mutates_checkout="false")

    second = checkout.json("run", "flow")

    assert [run["wait"]["code"] for run in (first, second)] == ["budget_exceeded"] * 2
    assert (len(model.requests), "budget.daily_usd" in second["wait"]["message"]) == (1, True)
    assert checkout.json("retry", first.id).status == "completed"


def test_an_unknown_price_is_a_marked_estimate(checkout, model):
    model.script = [say("Done")]

    run = checkout.run("- {id: work, prompt: Do it, model: claude-unheard-of}")

    assert run["cost"]["usd"] > 0 and run["cost"]["estimated"]
    assert "~$" in checkout.archon("workflow", "get", run.id).out


def test_the_journal_exports_as_json_lines(checkout, model):
    model.script = spends(0.001)
    run = checkout.run("- {id: work, prompt: Do it}")

    lines = checkout.archon("workflow", "get", run.id, "--jsonl").out.splitlines()

    events = [json.loads(line) for line in lines]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (events[0]["type"], events[-1]["type"]) == ("RunCreated", "RunEnded")
    assert sum(e["usd"] for e in events if e["type"] == "Spent") == run["cost"]["usd"]


def test_an_agent_may_ask_up_to_max_asks_times(checkout, model):
    model.script = [call("Ask", question="Colour?"), call("Ask", question="Size?"), say("Done")]

    run = checkout.run("- {id: work, prompt: Do it, max_asks: 1}")
    assert (run.status, run["wait"]["message"]) == ("paused", "Colour?")
    assert list(run["ways_out"]) == ["answer", "cancel"]
    seized = checkout.json("answer", run.id, "Red")
    assert seized["wait"]["code"] == "bad_result" and "Size?" in seized["wait"]["message"]

    assert checkout.json("retry", run.id, "Large").status == "completed"
    assert [request.prompt.split()[-1] for request in model.requests] == ["it", "Red", "Large"]


def test_by_default_an_agent_cannot_ask(checkout, model):
    model.script = [call("Ask", question="Colour?"), say("Done")]

    assert checkout.run("- {id: work, prompt: Do it}").status == "completed"
