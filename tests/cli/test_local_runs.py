import hashlib
import json
import os
import time
from pathlib import Path

from github_app.testing.model import say
from tests.support import git, write


def test_work_lands_on_a_branch_and_the_checkout_is_untouched(checkout):
    checkout.flow("""
        - id: a
          bash: echo one > a.txt; git add a.txt; git commit -qm "Own commit"; echo two > b.txt
    """)
    write(checkout.root, {"README.md": "Edited.\n", "untracked": "x"})
    before = [git(checkout.root, *args) for args in (["status", "-s"], ["rev-parse", "HEAD"])]

    run = checkout.json("run", "flow")

    assert [
        git(checkout.root, *args) for args in (["status", "-s"], ["rev-parse", "HEAD"])
    ] == before
    assert git(checkout.root, "diff", "--name-only", "main", run["branch"]) == "a.txt\nb.txt"
    assert "Own commit" in git(checkout.root, "log", "--format=%s", run["branch"])


def test_a_run_that_changes_nothing_leaves_no_branch(checkout):
    checkout.flow("- {id: a, bash: cat README.md}")

    done = checkout.archon("workflow", "run", "flow")

    assert (done.code, done.out, git(checkout.root, "branch")) == (0, "A project.\n", "* main")
    assert "✓ a" in done.err


def test_a_branch_that_the_user_has_taken_over_is_not_moved(checkout):
    checkout.flow("""
        - {id: a, bash: touch a}
        - {id: gate, depends_on: [a], approval: {message: OK?}}
        - {id: b, depends_on: [gate], bash: touch b}
    """)
    paused = checkout.json("run", "flow")
    git(checkout.root, "switch", "-q", paused["branch"])

    finished = checkout.json("approve", paused.id)

    assert git(checkout.root, "rev-parse", "HEAD") == paused["commit"]
    assert git(checkout.root, "diff", "--name-only", "main", finished["branch"]) == "a\nb"


def test_a_node_finds_no_secret_and_no_data_directory(checkout, model, monkeypatch, tmp_path):
    monkeypatch.setenv("ARCHON_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("ARCHON_WEBHOOK_SECRET", "dummy-webhook-secret")
    checkout.add({".env": "FROM_DOTENV=dummy-dotenv\n", ".archon/config.yaml": "env: {SHOWN: yes}"})
    checkout.flow(f"- {{id: a, bash: 'env; cat /proc/*/environ; ls {tmp_path / 'data'}; true'}}")

    printed = checkout.archon("workflow", "run", "flow").out

    assert "SHOWN=yes" in printed
    for secret in (model.api_key, "dummy-webhook-secret", "dummy-dotenv", "archon.db"):
        assert secret not in printed


def test_without_the_sandbox_a_node_sees_the_machine(checkout, tmp_path):
    (tmp_path / "outside").write_text("visible")
    nodes = f"- {{id: a, bash: cat {tmp_path / 'outside'}}}"

    assert checkout.run(nodes).status == "failed"
    assert checkout.json("run", "flow", "--no-sandbox")["result"] == "visible"


def test_copy_files_are_there_but_not_committed(checkout):
    checkout.add({".archon/config.yaml": "worktree: {copyFiles: [local.cfg, absent]}\n"})
    checkout.flow("- {id: a, bash: cp local.cfg copy}")
    (checkout.root / "local.cfg").write_text("mine")

    run = checkout.json("run", "flow")

    assert git(checkout.root, "diff", "--name-only", "main", run["branch"]) == "copy"


def test_a_github_node_prints_what_it_would_send(checkout):
    checkout.flow("- {id: say, github: {action: comment, body: 'Hello $ARGUMENTS'}}")

    done = checkout.archon("workflow", "run", "flow", "there")

    assert done.code == 0 and "would send" in done.err and "Hello there" in done.err


def test_output_type_evidence_and_outcome(checkout, model):
    model.script = [say('{"ok": false}')]
    run = checkout.run(
        """
        - id: verdict
          prompt: Judge
          output_type: report
          output_format: {type: object, properties: {ok: {type: boolean}}, required: [ok]}
        - id: read
          depends_on: [verdict]
          always_run: true
          bash: |
            cd "$ARTIFACTS_DIR"; cat nodes/verdict.meta.json nodes/verdict.md
            [ ! -e seen ] || touch evidence.json; touch seen
        """,
        returns="verdict",
        outcome_field="ok",
        evidence_policy="{required: true}",
    )
    assert run.status == "failed" and "evidence.json" in run["summary"]
    meta, _, output = run.node("read")["output"].partition("}")
    assert (json.loads(meta + "}")["outputType"], output) == ("report", '{"ok":false}')

    resumed = checkout.json("resume", run.id)

    assert (resumed.status, resumed["outcome"]) == ("completed", "failed")


def test_fifty_megabytes_pass_between_nodes_outside_the_journal_and_the_process(checkout):
    def peak_kib(size):
        checkout.flow(f"""
            - {{id: big, bash: "yes 'é $(x) 😀' | head -n {size // 13}"}}
            - id: use
              depends_on: [big]
              bash: printf '%s\\n' "$big.output" | sha256sum > trace
        """)
        process = checkout.spawn("workflow", "run", "flow", "--no-worktree")
        peak = 0
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
            time.sleep(0.01)
        process.communicate()
        return peak

    small, large = peak_kib(1000), peak_kib(50_000_000)

    expected = hashlib.sha256("é $(x) 😀\n".encode() * (50_000_000 // 13)).hexdigest()
    assert checkout.trace == [f"{expected}  -"]
    assert large - small < 15_000
    data = Path(os.environ["XDG_DATA_HOME"], "archon-app")
    assert sum(path.stat().st_size for path in data.glob("archon.db*")) < 2_000_000


def test_cleanup_removes_the_folders_of_finished_runs_only(checkout):
    checkout.flow("- {id: a, bash: 'mkdir d; touch d/f; chmod -R a-w d; [ \"$ARGUMENTS\" ]'}")
    failed, completed = checkout.json("run", "flow"), checkout.json("run", "flow", "ok")
    folders = Path(os.environ["XDG_DATA_HOME"], "archon-app", "runs")

    assert checkout.json("cleanup")["removed"] == []
    assert checkout.json("cleanup", "0")["removed"] == [completed.id]
    assert [path.name for path in folders.iterdir()] == [failed.id]
    assert "d/f" in git(checkout.root, "ls-tree", "-r", completed["branch"])


def test_commits_on_another_branch_are_kept(checkout):
    checkout.flow("""
        - id: a
          bash: git switch -qc feature/x; touch x; git add x; git commit -qm Side; git switch -q -
    """)

    run = checkout.json("run", "flow")

    branch = run["notices"][0].split()[-1].rstrip(".")
    assert git(checkout.root, "log", "-1", "--format=%s", branch) == "Side"
    patch = checkout.archon("workflow", "get", run.id, "--patch", "--branch", "feature/x")
    assert "b/x" in patch.out


def test_output_that_a_child_prints_after_the_shell_exits_is_kept(checkout):
    run = checkout.run("- {id: a, bash: 'exec > >(sleep 0.2; cat); echo result'}")

    assert run["result"] == "result"


def test_a_boolean_field_can_be_a_condition_but_no_other_value_can_be_a_command(checkout):
    run = checkout.run("""
        - id: j
          bash: echo '{"ok":true,"bad":"touch"}'
        - {id: ok, depends_on: [j], bash: if $j.output.ok; then echo yes; fi}
        - {id: bad, depends_on: [j], bash: $j.output.bad trace}
    """)

    assert (run.node("ok")["output"], run.statuses["bad"]) == ("yes", "failed")
