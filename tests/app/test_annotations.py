import json
import subprocess
import sys

import pytest

from github_app.testing.model import call, is_review, say, verdicts
from tests.app.reporting import latest, pull_with

SOURCES = {"src/app.py": "x = 1\n" * 300, "web/lib/a b.js": "1\n", "tests/test_app.py": "\n" * 20}


def junit(*cases):
    return f"<testsuites><testsuite>{''.join(cases)}</testsuite></testsuites>"


def failing(name, text="", **attributes):
    listed = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f'<testcase name="{name}"{listed}><failure message="boom">{text}</failure></testcase>'


def result(uri, line, **more):
    where = {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}
    found = {
        "ruleId": "R1",
        "message": {"text": "Bad."},
        "locations": [{"physicalLocation": where}],
    }
    return found | more


def sarif(*results):
    return json.dumps({"version": "2.1.0", "runs": [{"results": results}]})


def checked(app, form, report, command='sed "s|ROOT|$PWD|g" given > out; exit 1', **files):
    check = {"name": "tests", form: "out"}
    nodes = json.dumps({"id": "t", "bash": command, "check": check})
    pull = pull_with(app, f"- {nodes}", {**SOURCES, "given": report, **files})
    app.say("/archon flow", pull)
    return latest(app, pull.head_sha)["tests"]


def places(check):
    return [(a["path"], a["start_line"], a["annotation_level"]) for a in check.annotations]


def test_the_report_of_a_real_pytest_run_marks_the_failing_line(app, real_report):
    check = checked(app, "junit", real_report)

    assert places(check) == [("tests/test_app.py", 3, "failure")]
    assert (
        check.annotations[0]["title"] == "test_sum" and "2 == 3" in check.annotations[0]["message"]
    )


@pytest.fixture
def real_report(tmp_path):
    test = tmp_path / "real/tests/test_app.py"
    test.parent.mkdir(parents=True)
    test.write_text("def test_sum():\n    total = 1 + 1\n    assert total == 3\n")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path / "real", env=alone, capture_output=True)
    return (tmp_path / "real/out.xml").read_text()


def test_junit_paths_become_the_repositorys_and_others_are_left_out(app):
    report = junit(
        failing("attributes", file="./tests/test_app.py", line="4"),
        failing("absolute", "at f (/usr/lib/x.js:9:1)\nat g (ROOT/src/app.py:7:2)"),
        failing("bare name", "app.py:8: ghs_" + "a" * 36),
        failing("elsewhere", "/etc/passwd:1 ../src/app.py:2"),
        '<testcase name="passes" file="src/app.py"/>',
    )

    check = checked(app, "junit", "\ufeff" + report)

    assert [place[:2] for place in places(check)] == [
        ("tests/test_app.py", 4),
        ("src/app.py", 7),
        ("src/app.py", 8),
    ]
    assert "[secret]" in check.annotations[2]["message"]


def test_sarif_levels_uris_and_suppressions(app):
    report = sarif(
        result("lib/a%20b.js", 1, level="note"),
        result("src/app.py", 2),
        result("file://ROOT/src/app.py", 3, level="error"),
        result("src/app.py", 4, suppressions=[{"kind": "inSource"}]),
        result("src/app.py", 5, kind="pass"),
        {"message": {"text": "Nowhere."}},
    )

    assert places(checked(app, "sarif", "\ufeff" + report)) == [
        ("src/app.py", 3, "failure"),
        ("src/app.py", 2, "warning"),
        ("web/lib/a b.js", 1, "notice"),
    ]


def test_many_annotations_are_bounded_and_a_lost_answer_duplicates_none(app):
    app.github.fail("PATCH", r"/check-runs/", times=3, after_write=True)
    app.github.fail("POST", r"/check-runs$", times=3, after_write=True)

    check = checked(app, "sarif", sarif(*(result("src/app.py", n) for n in range(1, 261))))

    assert [line for _, line, _ in places(check)] == list(range(1, 201))
    assert "200 gravest of 260" in check.summary
    assert [c.name for c in app.repo.check_runs].count("tests") == 1


def test_a_report_that_the_command_did_not_write_never_counts(app):
    old = junit(failing("old", file="src/app.py", line="1"))

    check = checked(app, "junit", "", command="true", out=old)

    assert (check.conclusion, check.annotations) == ("success", [])
    assert "did not write `out`" in check.summary


@pytest.mark.parametrize(
    ("form", "report", "command", "reason"),
    [
        ("junit", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "", "XML entities"),
        ("junit", "<testsuite>", "", "not XML"),
        ("sarif", "[]", "", "not SARIF"),
        ("sarif", "", "truncate -s 11M out", "10 MiB"),
    ],
)
def test_a_bad_report_is_named_and_leaves_the_verdict_alone(app, form, report, command, reason):
    check = checked(app, form, report, command=command or "cp given out")

    assert check.conclusion == "success" and reason in check.summary


def test_a_gate_reads_every_report_that_fits_its_pattern(app):
    nodes = """
    - id: work
      bash: "true"
      max_rounds: 1
      gates:
        - bash: mkdir -p out/x; cp one out/1.xml; cp two out/x/2.xml; false
          check: {name: tests, junit: "out/**/*.xml"}
    """
    one, two = (junit(failing("t", f"src/app.py:{line}")) for line in (1, 2))
    pull = pull_with(app, nodes, {**SOURCES, "one": one, "two": two})

    app.say("/archon flow", pull)

    assert [line for _, line, _ in places(latest(app, pull.head_sha)["tests"])] == [1, 2]


def test_a_gate_without_a_command_takes_no_report(app):
    gate = "{exists: a, check: {name: a, junit: a.xml}}"
    app.with_flow(f"- {{id: work, bash: 'true', gates: [{gate}]}}")

    app.say("/archon flow")

    assert app.statuses == [] and "writes no report" in app.replies()[-1]


def test_a_reviews_finding_marks_the_line_that_it_names(app):
    nodes = """
    - id: work
      prompt: Work.
      review:
        viewpoints:
          - {id: tidy, severity: mid, rule: Tidy.}
          - {id: fine, severity: high, rule: Fine.}
    """

    def script(request):
        if is_review(request):
            return verdicts(request, "src/app.py:1 is good", tidy="`src/app.py`, line 12 repeats.")
        return say("Done.") if request.turn else call("Bash", command="echo 2 >> src/app.py")

    app.model.script = script
    app.with_flow(nodes, SOURCES)
    app.say("/archon flow")

    check = latest(app, app.repo.pulls[0].head_sha)["archon / flow"]
    assert places(check) == [("src/app.py", 12, "warning")]


def test_a_long_log_shows_its_first_errors_and_its_end(app):
    command = "seq 30000; echo 'a.c:3: error: no such type'; seq 30000; echo The end; exit 2"

    summary = checked(app, "junit", "", command=command).summary

    assert summary.index("error: no such type") < summary.index("The end")


def test_30000_emoji_fit_in_the_check_its_annotation_and_the_comments(app):
    report = junit(failing("😀" * 300, "src/app.py:1 " + "😀" * 30_000))

    check = checked(app, "junit", report, command="cp given out; cat out; cat out >&2; exit 1")

    assert check.conclusion == "failure" and "😀" in check.summary and len(check.annotations) == 1
    bodies = [check.summary, *app.replies(app.repo.pulls[0])]
    assert len(bodies) == 3 and all(len(body.encode()) < 65_000 for body in bodies)
