import pytest

from engine.language.catalog import UnknownWorkflow
from tests.language.support import CONFIG, MAIN, catalog, error, nodes_of, other, refusal, workflow

ONE = "- {id: a, bash: x}"


def named(name):
    return workflow(ONE, name=name)


def test_a_stronger_origin_hides_the_same_file_name_or_name():
    found = catalog(
        {
            ".archon/workflows/a.yaml": named("mine"),
            ".archon/workflows/defaults/a.yaml": named("older-copy"),
            ".archon/workflows/team/x.YML": named("c"),
            ".archon/workflows/too/deep/down/y.yaml": named("unseen"),
            "home/workflows/a.yaml": named("hidden"),
            "home/workflows/b.yaml": named("b"),
            "bundled/b.yaml": named("b"),
            "bundled/c.yaml": named("c"),
            "bundled/d.yaml": named("d"),
            "bundled/workflows/e.yaml": named("e"),
        }
    )
    assert [(e.name, e.origin, e.path) for e in found.entries()] == [
        ("b", "home", "~/.archon/workflows/b.yaml"),
        ("c", "repo", ".archon/workflows/team/x.YML"),
        ("d", "bundled", "bundled/d.yaml"),
        ("e", "bundled", "bundled/workflows/e.yaml"),
        ("mine", "repo", ".archon/workflows/a.yaml"),
    ]


def test_bundled_workflows_can_be_switched_off():
    off = "defaults: {loadDefaultWorkflows: false}"
    assert catalog({"bundled/d.yaml": named("d"), CONFIG: off}).entries() == []


def test_two_files_with_one_name_are_both_rejected():
    found = catalog({MAIN: named("main"), ".archon/workflows/b.yaml": named("main")})
    assert [len(entry.problems) for entry in found.entries()] == [1, 1]
    assert "also used by" in refusal(found)[0].message


def test_lookup():
    found = catalog(other("team-review", ONE) | other("a-fix", ONE) | other("b-fix", ONE))
    assert {found.load(n).name for n in ("team-review", "Team-Review", "REVIEW")} == {"team-review"}
    for name, suggestions in [("fix", ["a-fix", "b-fix"]), ("am-revie", ["team-review"])]:
        with pytest.raises(UnknownWorkflow) as caught:
            found.load(name)
        assert caught.value.suggestions == suggestions
    assert "no workflow named" in found.validate("zzz")[0].message


@pytest.mark.parametrize("name", ["main", "deploy"])
def test_a_broken_file_is_found_by_name_and_stem_and_stops_no_other(name):
    found = catalog({MAIN: "name: deploy\nnodes: [", **other("fine", ONE)})
    assert "invalid YAML" in refusal(found, name)[0].message
    assert found.load("fine").name == "fine"
    assert [problem.path for problem in found.validate()] == [MAIN]


def test_command_folders_in_order_of_strength():
    paths = [
        ".archon/commands/c.md",
        ".archon/commands/defaults/c.md",
        "prompts/c.md",
        "home/commands/sub/c.md",
        "bundled/commands/c.md",
    ]
    for start, strongest in enumerate(paths):
        files = {path: path for path in paths[start:]} | {CONFIG: "commands: {folder: prompts}"}
        assert str(nodes_of("- {id: a, command: c}", files=files)["a"].work.text) == strongest


def test_a_package_uses_only_its_own_files():
    package = ".archon/workflows/pack/one"
    files = {f"{package}/w.yaml": workflow("- {id: a, command: c}"), ".archon/commands/c.md": "no"}
    assert f"{package}/commands/c.md" in refusal(catalog(files))[0].fix
    files[f"{package}/commands/c.md"] = "own"
    assert str(catalog(files).load("main").graph.nodes["a"].work.text) == "own"
    files[f"{package}/second.yaml"] = named("second")
    assert "2 YAML files" in refusal(catalog(files))[0].message


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("command: reveiw", "Did you mean `review`?"),
        ("command: blank", "is blank"),
        ("command: ../review", "not a command name"),
        ("command: archon-create-pr", "to .archon/commands/archon-create-pr.md"),
        ("include: archon-review-block", "Archon's built-in workflows"),
        ("workflow: archon-assist", "to .archon/workflows/archon-assist.yaml"),
        ("script: gone, runtime: uv", "Create .archon/scripts/gone.py"),
        ("script: twin, runtime: uv", "several scripts"),
        ("prompt: p, skills: [gone]", ".claude/skills/gone/SKILL.md"),
        ("prompt: p, mcp: gone.json", "no MCP file"),
        ("prompt: p, mcp: bad.json", "not valid JSON"),
    ],
)
def test_missing_files(node, words):
    files = {
        ".archon/commands/review.md": "Review.",
        ".archon/commands/blank.md": " \n",
        ".archon/scripts/twin.py": "",
        ".archon/scripts/sub/twin.ts": "",
        "bad.json": "{",
    }
    assert words in str(error(f"- {{id: a, {node}}}", files=files))
