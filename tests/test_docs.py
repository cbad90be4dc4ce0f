import re
from pathlib import Path

import pytest

from engine.language.catalog import Catalog
from engine.language.sources import Folder, collect
from github_app.dialect import BUNDLED, DIALECT
from github_app.testing.cases import read_cases
from tests.support import write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    example
    for page in PAGES
    for example in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]


@pytest.mark.parametrize(
    "example", [e for e in EXAMPLES if e.startswith("name:")], ids=lambda e: e.split()[1]
)
def test_each_example_workflow_is_valid(example, tmp_path):
    write(tmp_path, {".archon/workflows/example.yaml": example})

    assert Catalog(collect(Folder(tmp_path), home=None, bundled=BUNDLED), DIALECT).validate() == []


def test_the_example_test_case_is_valid(tmp_path):
    [example] = [example for example in EXAMPLES if "expect:" in example]
    write(tmp_path, {"case.yaml": example})

    assert len(read_cases(tmp_path / "case.yaml")) == 1


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
