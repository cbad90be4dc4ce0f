"""What people see of a run, word for word. `UPDATE_GOLDEN=1 pytest` writes the files anew."""

import os
import re
from pathlib import Path

import pytest

from github_app.reporting import reporter
from github_app.testing.app import wait_until
from github_app.testing.model import call, say
from tests.app.conftest import PROJECT
from tests.app.reporting import latest, pull_with

FLOW = """
- {id: build, prompt: Set the answer., max_asks: 1, max_rounds: 2,
   gates: [{bash: sh test.sh, check: tests}]}
- {id: push, depends_on: [build], github: {action: push}}
- {id: smoke, depends_on: [push], bash: sh smoke.sh, check: true}
- {id: docs, depends_on: [push], when: "$push.output.branch == 'docs'", bash: "true"}
- {id: sign-off, depends_on: [smoke], approval: {message: Is this ready to merge?}}
"""
RIGHT, WRONG = (call("Bash", command=f"echo {n} > answer.txt") for n in (42, 41))
SCENES = {
    "running": (RIGHT, "sleep 600"),
    "gate": (RIGHT, "echo Smoke test passed."),
    "completed": (RIGHT, "echo Smoke test passed."),
    "failure": (RIGHT, "echo 'error: GET /answer gave 500' >&2; exit 1"),
    "halt": (WRONG, "true"),
    "question": (call("Ask", question="Should the answer be in base ten?"), "true"),
}
# What differs from run to run.
VARYING = {
    r"\b[0-9a-f]{40}\b": "c0ffee1" + "0" * 33,
    r"(?<= on )[0-9a-f]{7}\b": "c0ffee1",
    r"(?<=index )\w+\.\.\w+": "0000000..1111111",
    r"\d+(\.\d)? s\b": "1.0 s",
    r"\| (1\.0 s)? \|(?= (~?\$[\d.]+)? \|)": "| 1.0 s |",
    r"(pending|skipped) \| 1\.0 s": r"\1 | ",
    r"(?<!of )\$\d[\d.]*": "$0.05",
    r"[\d.]+k? in, [\d.]+k? cached, [\d.]+k? out": "2.0k in, 8.0k cached, 300 out",
    r"http://127[\d.:]+": "https://github.example",
    r"issuecomment-\d+": "issuecomment-1",
    r"<!-- archon:.*\n": "",
}


def seen(app, pull):
    parts = [f"# Comment\n\n{body}" for body in app.replies(pull)]
    for name, check in sorted(latest(app, pull.head_sha).items()):
        buttons = "".join(f" [{action['label']}]" for action in check.actions)
        state = check.conclusion or check.status
        parts.append(f"# Check `{name}`: {state}{buttons}\n\n**{check.title}**\n\n{check.summary}")
    [(run_id,)] = app.query("SELECT id FROM runs")
    text = "\n\n".join(parts).replace(run_id, "0123456789") + "\n"
    for pattern, fixed in VARYING.items():
        text = re.sub(pattern, fixed, text)
    return text


@pytest.mark.parametrize("scene", SCENES)
def test_comments_and_checks_read_as_expected(app, monkeypatch, scene):
    reply, smoke = SCENES[scene]
    app.model.script = lambda request: say("The answer is set.") if request.turn else reply
    test = "grep -qx 42 answer.txt || { echo 'FAILED: expected 42'; exit 1; }\n"
    pull = pull_with(app, FLOW, {**PROJECT, "test.sh": test, "smoke.sh": smoke})

    if scene == "running":
        monkeypatch.setattr(reporter, "PROGRESS_INTERVAL", 1)
        pull.comment("/archon flow")
        wait_until(lambda: re.search(r"(?s)`smoke` \| 🔄.*`docs` \| ⏭", "".join(app.replies(pull))))
    else:
        app.say("/archon flow", pull)
    if scene == "completed":
        app.say("/archon approve", pull)

    golden = Path(__file__).with_name("golden") / f"{scene}.md"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(seen(app, pull))
    assert seen(app, pull) == golden.read_text()
