import json
from pathlib import Path

import jsonschema_rs
import pytest

from engine.language.editor_schema import json_schema
from engine.language.yaml_reader import read_yaml
from github_app import dialect
from tests.language.support import DIALECT, MAIN, workflow
from tests.language.test_problems import RICH


def accepts(text):
    return jsonschema_rs.is_valid(json_schema(DIALECT), read_yaml("f", text.encode()).data)


def test_the_published_schema_is_current(tmp_path):
    current, fresh = json_schema(dialect.DIALECT), tmp_path / "workflow.schema.json"
    fresh.write_text(json.dumps(current, indent=2) + "\n")
    published = Path(__file__).parents[2] / "docs/workflow.schema.json"
    assert json.loads(published.read_text()) == current, f"Copy {fresh} to {published}."


def test_a_valid_workflow_is_accepted():
    assert accepts(RICH[MAIN])


@pytest.mark.parametrize(
    "node",
    [
        "{id: a}",
        "{id: a, bash: x, prompt: y}",
        "{id: a, bash: x, depends-on: [b]}",
        "{id: a, bash: x, depends_on: null}",
        "{id: a, notify: {channel: post}}",
        "{id: a, loop_group: {max_iterations: 1, until: X, nodes: [{id: b, bash: true}]}}",
    ],
)
def test_mistakes_are_flagged(node):
    assert not accepts(workflow(f"- {node}"))
