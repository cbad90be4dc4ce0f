import json
from collections import Counter

import pytest

from github_app.testing.app import wait_until
from github_app.testing.model import call, is_review, say, verdicts

TABLES = {
    "rows.csv": "ID,Full name\n1,it's $(a)\n2,b/c\n",
    "saved.csv": "\ufeffid;FULL NAME\r\n1;it's $(a)\r\n;\r\n2;b/c\r\n",
    "rows.md": "# Rows\n\n| ID | Full name |\n|---|---|\n| 1 | it's $(a) |\n| 2 | b/c |\n",
}


@pytest.mark.parametrize("table", TABLES)
def test_rows_come_from_a_table(checkout, table):
    checkout.add(TABLES)

    run = checkout.run(f"""
        - id: each
          for_each: {{table: {table}, key: [ID, Full name]}}
          bash: echo "$ITEM.ID.txt|$ITEM.Full_name|$ITEM_KEY"
    """)

    assert json.loads(run["result"]) == ["1.txt|it's $(a)|1_it's $(a)", "2.txt|b/c|2_b_c"]
    assert run.node("each")["progress"] == "2/2"


def test_rows_come_from_a_json_list_and_reach_prompts_and_children(checkout, model):
    model.script = lambda request: say(request.prompt)
    checkout.flow("- {id: a, bash: echo $INPUTS_N}", name="kid")

    run = checkout.run("""
        - {id: list, bash: 'echo ''[{"名前": "空", "a": {"b": 1}}]'''}
        - id: ask
          depends_on: [list]
          for_each: {items: $list.output}
          prompt: $ITEM.名前について $ITEM
        - id: kid
          depends_on: [list]
          for_each: {items: $list.output}
          workflow: kid
          with: {n: $ITEM.a.b}
    """)

    assert json.loads(run.node("ask")["output"]) == ['空について {"名前":"空","a":{"b":1}}']
    assert run.node("kid")["output"] == '["1"]'


def test_outside_for_each_item_is_an_ordinary_shell_variable(checkout):
    assert checkout.run("- {id: a, bash: 'ITEM=x; echo $ITEM.md'}")["result"] == "x.md"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("table: twice.csv", "line 2 and line 4 have the same key, `a`"),
        ("items: [a/b, a_b]", "item 1 and item 2 have the same key"),
        ("table: twice.csv, key: nmae", "It has: name"),
        ("table: absent.csv", "absent.csv cannot be read"),
        ("items: '{}'", "must be a JSON array"),
        ("items: [{a: ''}], key: a", "item 1: Its key is empty"),
    ],
)
def test_bad_rows_are_refused_before_any_starts(checkout, source, cause):
    checkout.add({"twice.csv": "name,n\na,1\nb,2\na,3\n"})

    run = checkout.run(f"- {{id: each, for_each: {{{source}}}, bash: echo ran >> trace}}")

    assert cause in run["summary"] and checkout.trace == []


def test_a_misspelt_field_names_those_that_exist(checkout):
    run = checkout.run("- {id: each, for_each: {items: [{name: x}]}, bash: echo $ITEM.names}")

    assert "It has: name" in run["summary"]


@pytest.mark.parametrize("parallel", [1, 4])
def test_a_kill_at_row_150_of_200_repeats_only_half_finished_rows(checkout, parallel):
    checkout.add({"rows.csv": "n\n" + "".join(f"{n}\n" for n in range(1, 201))})
    checkout.flow(f"""
        - id: each
          for_each: {{table: rows.csv, max_parallel: {parallel}}}
          bash: echo $ITEM.n >> trace; [ $ITEM.n -lt 150 ] || [ -e go ] || sleep 600
    """)
    process = checkout.spawn("workflow", "run", "flow", "--no-worktree", "--json")
    wait_until(lambda: len(checkout.trace) == 149 + parallel)
    process.kill()
    process.communicate()
    run_id = checkout.json("runs")["runs"][0]["run_id"]
    assert checkout.json("get", run_id).node("each")["progress"] == "149/200"
    (checkout.root / "go").touch()

    assert checkout.json("resume", run_id).status == "completed"

    counts = Counter(map(int, checkout.trace))
    assert counts == {n: 2 if 150 <= n < 150 + parallel else 1 for n in range(1, 201)}


def test_on_resume_rows_are_matched_by_key_not_by_place(checkout):
    checkout.add({"rows.csv": "k\na\nbad\nc\ngone\n"})
    run = checkout.run("""
        - id: each
          for_each: {table: rows.csv}
          bash: echo $ITEM.k | tee -a trace; [ $ITEM.k != bad ]
    """)
    assert "1 of 4 rows failed" in run["summary"]
    (checkout.root / "rows.csv").write_text("k\nnew\nc\na\n")

    resumed = checkout.json("resume", run.id)

    assert (resumed["result"], resumed.node("each")["progress"]) == ('["new","c","a"]', "3/3")
    assert checkout.trace == ["a", "bad", "c", "gone", "new"]


def test_each_row_has_its_own_gates_review_rounds_and_cost(checkout, model):
    def script(request):
        key = request.text.partition("Describe ")[2][0]
        if is_review(request):
            return verdicts(request, **({"clear": "Muddy"} if key == "c" else {}))
        if request.turn or (key == "b" and "rejected" not in request.prompt):
            return say(f"Done {key}")
        return call("Bash", command=f"echo x >> {key}.md")

    model.script = script
    checkout.flow("""
        - id: each
          for_each: {items: [a, b, c], max_parallel: 3}
          prompt: Describe $ITEM
          max_rounds: 2
          gates: [{exists: $ITEM_KEY.md}, {bash: test -s $ITEM.md}]
          review: {viewpoints: [{id: clear, severity: high, rule: It is clear.}]}
    """)
    run = checkout.json("run", "flow")
    assert (run["wait"]["path"], run.node("each")["progress"]) == ("each[c]", "2/3")

    finished = checkout.json("accept", run.id)

    rows = {row["name"]: row for row in finished.node("each")["rows"]}
    notes = {name: row["note"].partition(" by ")[0] for name, row in rows.items()}
    assert notes == {"a": "", "b": "2 rounds", "c": "2 rounds, accepted"}
    assert sum(r["cost"]["usd"] for r in rows.values()) == pytest.approx(finished["cost"]["usd"])
    assert finished.statuses["each"] == "overridden"


def test_rows_run_side_by_side_up_to_max_parallel(checkout):
    run = checkout.run("""
        - id: each
          for_each: {items: [1, 2, 3, 4], max_parallel: 2}
          timeout: 20000
          bash: |
            echo + >> trace; until [ $(wc -l < trace) -ge 2 ]; do sleep 0.01; done
            echo - >> trace
    """)

    running = [checkout.trace[:n].count("+") - checkout.trace[:n].count("-") for n in range(9)]
    assert (run.status, max(running)) == ("completed", 2)


def test_rows_that_are_sent_back_keep_their_cost(checkout, model):
    model.script = lambda request: say("Done")
    run = checkout.run("""
        - {id: each, for_each: {items: [a/b, "c[1]"]}, prompt: Do $ITEM}
        - {id: gate, depends_on: [each], approval: {message: OK?, on_reject: {back_to: each}}}
    """)

    each = checkout.json("reject", run.id, "Shorter").node("each")

    assert sum(row["cost"]["usd"] for row in each["rows"]) == pytest.approx(each["cost"]["usd"])
    assert ["Shorter" in request.prompt for request in model.requests] == [False] * 2 + [True] * 2


def test_a_check_that_child_runs_share_passes_only_if_it_passes_in_all(checkout):
    checkout.flow("- {id: unit, check: true, bash: '[ $ARGUMENTS = good ]'}", name="kid")

    run = checkout.run("- {id: each, for_each: {items: [bad, good]}, workflow: kid, input: $ITEM}")

    assert [check["verdict"] for check in run["checks"]] == ["failed"]


def test_a_parallel_rows_reviewer_sees_that_rows_change_first(checkout, model):
    def script(request):
        if is_review(request):
            return verdicts(request)
        key = request.prompt.split()[1]
        return (
            say("Done")
            if request.turn
            else call("Bash", command=f"seq -f '{key}%g' 6000 > {key}.md")
        )

    model.script = script

    checkout.run("""
        - id: each
          for_each: {items: [ant, bee, cat], max_parallel: 3}
          prompt: Write $ITEM
          review: {viewpoints: [{id: ok, severity: high, rule: Fine.}]}
    """)

    for request in filter(is_review, model.requests):
        assert f"+{request.prompt.partition('Write ')[2][:3]}6000" in request.prompt
