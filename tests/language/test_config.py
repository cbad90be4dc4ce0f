import pytest

from engine.language.model import Budget
from engine.language.problems import Invalid
from tests.language.support import CONFIG, catalog, error, load

ONE = "- {id: a, bash: x}"


@pytest.mark.parametrize("text", ["", "# nothing yet", "worktree:\nenv:\nnetwork:"])
def test_an_empty_config_gives_the_defaults(text):
    config = catalog({CONFIG: text}).config
    assert config == catalog({}).config
    assert (config.docs_path, config.test, config.base_branch) == ("docs/", None, None)


def test_the_repository_overlays_the_home_folder():
    home = """
        defaultAssistant: plain
        env: {A: home, B: home}
        budget: {usd: 1, minutes: 2}
        worktree: {baseBranch: main, initSubmodules: false}
    """
    repo = """
        env: {B: 3000, C: true}
        budget: {usd: 5}
        worktree: {baseBranch: dev, copyFiles: [.env]}
        docs: {path: manual}
        test: make test
    """
    config = catalog({"home/config.yaml": home, CONFIG: repo}).config
    assert config.env == {"A": "home", "B": "3000", "C": "true"}
    assert config.budget == Budget(usd=5, minutes=2)
    assert (config.base_branch, config.copy_files) == ("dev", (".env",))
    assert (config.provider, config.init_submodules) == ("plain", False)
    assert (config.docs_path, config.test) == ("manual", "make test")


@pytest.mark.parametrize(
    ("config", "setup"),
    [("", "own"), ("setup: theirs", "theirs"), ("setup: ''", None), ("setup: false", None)],
)
def test_the_configs_setup_overrides_the_workflows(config, setup):
    program = load(ONE, "setup: own", {CONFIG: config}).setup
    assert (program and program.text) == setup


def test_the_workflows_budget_overrides_the_configs():
    workflow = load(ONE, "budget: {usd: 2}\norder: eager", {CONFIG: "budget: {usd: 9, minutes: 5}"})
    assert (workflow.budget, workflow.graph.eager) == (Budget(usd=2, minutes=5), True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tests: make", "Did you mean `test`?"),
        ("worktree: {base_branch: dev}", "Did you mean `baseBranch`?"),
        ("worktree: {copyFiles: [../key]}", "inside the repository"),
        ("setup: true", "a shell command"),
        ("aliases: {fast: {model: m}}", "@fast"),
        ("env: {A B: x}", "environment variable"),
        ("- a list", "should be a map"),
    ],
)
def test_a_bad_config_stops_every_workflow(text, words):
    problem = error(ONE, files={CONFIG: text})
    assert (problem.path, problem.line) == (CONFIG, 1)
    assert words in str(problem)
    with pytest.raises(Invalid):
        _ = catalog({CONFIG: text}).config


def test_another_tools_key_only_warns():
    (problem,) = catalog({CONFIG: "worktree: {linkFiles: [x]}"}).validate()
    assert problem.severity == "warning"
