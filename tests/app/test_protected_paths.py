import re

import pytest

from engine.runtime.protection import protected
from tests.app.publishing import AGENT, CI, OPEN, PUSH, bash, changed, does, flow, persons_pull

RIGHT = "echo 42 > answer.txt"
LOCKS = "protected_paths: ['*.lock']"
WRITER = {"permissions": "{contents: write}"}


@pytest.mark.parametrize(
    ("patterns", "inside", "outside"),
    [
        ([".github/"], [".github/a/b", ".GitHub/a", ".github"], [".github2/a", "x/.github/a"]),
        (["./docs", "/Makefile"], ["docs/a", "Makefile"], ["x/docs/a", "x/Makefile"]),
        (["*.lock", "LICENSE"], ["a.lock", "x/a.lock", "x/LICENSE"], ["a.locks"]),
        (["db/*.sql", "**/keys/"], ["db/a.sql", "a/b/keys/c"], ["db/x/a.sql", "monkeys/a"]),
        (["ci/**/*.{yml,yaml}"], ["ci/a.yml", "ci/x/a.yaml"], ["ci/a.json"]),
        ([".github/", "!.github/ISSUE_TEMPLATE/"], [".github/a"], [".github/ISSUE_TEMPLATE/a"]),
        (["app/[id]/"], ["app/[id]/page"], ["app/page"]),
        (["/"], ["a", "b/c"], []),
    ],
)
def test_patterns(patterns, inside, outside):
    assert protected([*inside, *outside], patterns) == set(inside)


def test_a_workflow_edit_is_explained_and_a_retry_pushes_the_retested_rest(app):
    flow(app, AGENT, OPEN, files={**CI, ".github/old": "x"})
    does(app, f"{RIGHT}; cd .github; echo more >> workflows/ci.yml; rm old; touch new")
    app.say("/archon flow")
    assert (app.statuses, app.repo.branches()) == (["blocked"], ["main"])
    for part in ("workflows/ci.yml (changed)", "old (deleted)", "`workflows: write`", "leave out"):
        assert part in app.replies()[-1]

    app.say("/archon retry")

    [pull] = app.repo.pulls
    assert (app.statuses, changed(app, pull.head_sha)) == (["completed"], ["answer.txt"])
    assert f"passed on {pull.head_sha[:7]}" in pull.body
    name = re.search(r"kept as `(.+?)`", pull.body)[1]
    patch = app.archon("workflow", "get", app.run_id, "--patch", "--branch", name).stdout
    assert b"+more" in patch and b".github/new" in patch and b"answer.txt" not in patch


def test_a_retry_with_words_sends_the_work_back_to_the_agent(app):
    flow(app, AGENT, OPEN, files=CI)
    does(app, f"{RIGHT}; touch .archon/notes", "mv .archon/notes notes")
    app.say("/archon flow")

    app.say("/archon retry Keep the notes at the top.")

    assert ".archon/notes (added)" in app.prompts[-1] and "at the top" in app.prompts[-1]
    assert changed(app, app.repo.pulls[0].head_sha) == ["answer.txt", "notes"]


def test_the_closing_step_is_held_to_it_even_if_nothing_else_changed(app):
    flow(app, bash("mkdir x; touch x/a.lock; git add x; git commit -qm Lock"), config=LOCKS)
    app.say("/archon flow")
    assert app.statuses == ["blocked"]

    app.say("/archon retry Whatever.")

    assert (app.statuses, app.repo.branches()) == (["completed"], ["main"])
    assert "x/a.lock" in app.status_comment


@pytest.mark.parametrize("signed", [False, True])
def test_an_unprotected_workflow_change_names_the_permission(app, signed):
    flow(app, bash("echo more >> .github/workflows/ci.yml"), files=CI, config=LOCKS)
    app.repo.requires_signatures = signed
    app.say("/archon flow")
    assert app.statuses == ["blocked"] and "App's settings" in app.replies()[-1]
    app.github.permissions["workflows"] = "write"

    app.say("/archon retry")

    assert changed(app, app.repo.pulls[0].head_sha) == [*CI]


@pytest.mark.parametrize("own_push", [False, True])
def test_what_the_author_and_a_merged_base_brought_is_not_the_runs(app, own_push):
    script = "git merge -q origin/main; touch new"
    ship = "; git add new; git commit -qm New; git push -q origin HEAD:feature"
    flow(app, bash(script + ship * own_push), *[PUSH] * (not own_push), files=CI, **WRITER)
    pull = persons_pull(app, {".archon/theirs": "x"})
    base = app.repo.commit({".github/workflows/ci.yml": "on: pull_request\n"})

    app.say("/archon flow", pull)

    assert (app.statuses, changed(app, "feature")) == (["completed"], [".archon/theirs", "new"])
    assert app.repo.git.text("merge-base", "main", "feature") == base


def test_undoing_the_authors_change_is_the_runs(app):
    flow(app, bash("rm .archon/theirs"), PUSH)
    pull = persons_pull(app, {".archon/theirs": "x"})

    app.say("/archon flow", pull)

    assert app.statuses == ["blocked"] and ".archon/theirs (deleted)" in app.replies(pull)[-1]


@pytest.mark.parametrize("first", ["", "git commit -qm A --allow-empty; git push -q\n"])
def test_a_nodes_own_push_is_refused_until_it_undoes_the_change(app, first):
    script = """touch new .archon/x; git add -A; git commit -qm B
        git push -q 2> ~/refusal && exit 1; cp ~/refusal refusal
        git rm -q .archon/x; git add -A; git commit -qm C; git push -q"""
    flow(app, bash(first + script), **WRITER)

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert changed(app, pull.head_sha) == ["new", "refusal"]
    assert b"protects: .archon/x (added)" in app.repo.file(pull.head_sha, "refusal")


def test_a_conflict_in_a_protected_file_ends_with_the_bases_version(app):
    merge = "{id: merge, github: {action: merge_base}}"
    flow(app, merge, bash("echo both > .archon/x") + "  depends_on: [merge]", PUSH)
    pull = persons_pull(app, {".archon/x": "theirs", "other": "x"})
    base = app.repo.commit({".archon/x": "base"})
    app.say("/archon flow", pull)
    assert "takes the base branch's version" in app.replies(pull)[-1]

    app.say("/archon retry", pull)

    assert (app.statuses, changed(app, "feature")) == (["completed"], ["other"])
    assert app.repo.git.text("merge-base", "main", "feature") == base


def test_a_person_who_pushes_there_blocks_nothing(app):
    gate = "{id: gate, depends_on: [pr], approval: {message: Fine?, on_reject: {back_to: work}}}"
    flow(app, bash("echo >> new"), OPEN, gate)
    app.say("/archon flow")
    [pull] = app.repo.pulls
    app.repo.commit(CI, branch=pull.head_ref)
    app.settle()

    app.say("/archon reject More.", pull)

    assert app.statuses == ["paused"] and changed(app, pull.head_sha) == [*CI, "new"]


@pytest.mark.parametrize("commit", ["true", "git commit -qm Mine --allow-empty"])
def test_a_node_can_push_what_builds_on_another_branch(app, commit):
    script = f"git fetch -q; git checkout -qb archon/copy origin/other; {commit}; git push -q"
    flow(app, bash(f"{script}; git checkout -q -"), **WRITER)
    app.repo.commit({"theirs": "x"}, branch="other")

    app.say("/archon flow")

    assert (app.statuses, changed(app, "archon/copy")) == (["completed"], ["theirs"])
