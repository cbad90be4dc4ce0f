import pytest

from engine.language.catalog import Catalog
from engine.language.sources import Folder, collect
from github_app.dialect import BUNDLED, DIALECT
from tests.support import workflow, write


def catalog(root, on, config=""):
    flow = workflow("- {id: a, bash: 'true'}", on=on)
    write(root, {".archon/workflows/flow.yaml": flow, ".archon/config.yaml": config})
    return Catalog(collect(Folder(root), home=None, bundled=BUNDLED), DIALECT)


@pytest.mark.parametrize(
    "on", ["pull_request", "[issues, pull_request]", "{pull_request: }", "{pull_request: true}"]
)
def test_a_trigger_can_be_written_as_in_actions(tmp_path, on):
    read = catalog(tmp_path, on)

    assert read.validate("flow") == [] and read.triggers["flow"].pull_request.drafts


def test_the_config_can_switch_a_workflows_triggers_off(tmp_path):
    read = catalog(tmp_path, "pull_request", "on: {flow: false}")

    assert read.validate("flow") == [] and read.triggers["flow"].pull_request is None


@pytest.mark.parametrize(
    ("on", "config", "said"),
    [
        ("pull-request", "", "Did you mean `pull_request`?"),
        ("{schedule: '61 * * * *'}", "", "Bad minute"),
        ("{schedule: daily}", "", "five fields"),
        ("{pull_request: {paths: [../x]}}", "", "nothing inside the repository"),
        ("issues", "on: {tset: pull_request}", "Did you mean `test`?"),
        ("issues", "approvers: {users: [a], count: 2}", "can never come"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, on, config, said):
    [problem] = catalog(tmp_path, on, config).validate("flow")

    assert said in str(problem) and problem.line == (1 if config else 3)
