import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.language import limits
from engine.language.catalog import Catalog
from engine.language.problems import Invalid
from engine.language.sources import Folder, Sources, collect
from tests.language.support import CONFIG, DIALECT, MAIN, workflow


def folder(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Folder(root)


class Counting:
    def __init__(self, tree):
        self.tree, self.calls = tree, 0

    def read(self, paths):
        self.calls += 1
        return self.tree.read(paths)


def test_collect_takes_what_workflows_name_and_nothing_else(tmp_path):
    nodes = """
        - id: g
          loop_group:
            max_iterations: 2
            until: DONE
            nodes:
              - id: a
                command: extra
                mcp: ./tools/mcp.json
                skills: [one]
                agents: {helper: {description: d, prompt: p, skills: [two]}}
    """
    wanted = {
        MAIN: workflow(nodes),
        CONFIG: "commands: {folder: prompts/}",
        "AGENTS.md": "rules",
        "prompts/extra.md": "Go.",
        "tools/mcp.json": '{"mcpServers": {"s": {"command": "s"}}}',
        ".claude/skills/one/SKILL.md": "1",
        ".claude/skills/two/SKILL.md": "2",
    }
    unwanted = {"src/a.py": "", ".claude/skills/three/SKILL.md": "", ".archon/.env": "KEY=1"}
    repo = Counting(folder(tmp_path / "repo", wanted | unwanted))
    home = folder(tmp_path / "home", {"commands/mine.md": "x", "archon.db": ""})
    bundled = folder(tmp_path / "bundled", {"b.yaml": "x", "__init__.py": ""})

    sources = collect(repo, home=home, bundled=bundled)

    assert sources.repository_texts() == wanted
    others = {key for key in sources.files if not key.startswith("repo/")}
    assert others == {"home/commands/mine.md", "bundled/b.yaml"}
    assert repo.calls == 2
    body = Catalog(sources, DIALECT).load("main").graph.nodes["g"].work.body
    assert body.nodes["a"].work.agent.options["mcp"] == "tools/mcp.json"


def test_a_workflow_cannot_name_a_file_outside_the_repository(tmp_path):
    (tmp_path / "secret.json").write_text("{}")
    repo = folder(tmp_path / "repo", {MAIN: workflow("- {id: a, prompt: p, mcp: ../secret.json}")})
    sources = collect(repo, home=None, bundled=Folder(tmp_path / "none"))
    assert list(sources.files) == [f"repo/{MAIN}"]


def test_links_inside_are_followed_and_loops_end(tmp_path):
    tree = folder(tmp_path, {"shared/a.md": "a", "c/b.md": "b"})
    (tmp_path / "c/linked").symlink_to("../shared")
    (tmp_path / "c/up").symlink_to("..")
    (tmp_path / "c/itself").symlink_to("itself")
    (tmp_path / "c/dangling").symlink_to("nowhere")
    (tmp_path / "shared/back").symlink_to("../c")
    assert tree.read(["c", "missing"]) == {"c/b.md": b"b", "c/linked/a.md": b"a"}


@pytest.mark.parametrize("target", ["../private", ".git/config"])
def test_only_a_trusted_folder_links_to_private_files(tmp_path, target):
    folder(tmp_path, {"private": "key", "repo/.git/config": "key"})
    (tmp_path / "repo/AGENTS.md").symlink_to(target)
    with pytest.raises(Invalid, match=r"AGENTS\.md: a symbolic link leads outside"):
        Folder(tmp_path / "repo").read(["AGENTS.md"])
    assert Folder(tmp_path / "repo", trusted=True).read(["AGENTS.md"]) == {"AGENTS.md": b"key"}


def test_a_huge_file_is_refused_by_name(tmp_path):
    with (tmp_path / "data.bin").open("wb") as file:
        file.truncate(limits.SOURCES_BYTES + 1)
    with pytest.raises(Invalid, match=r"data\.bin.*64 MiB"):
        Folder(tmp_path).read(["."])


@given(st.dictionaries(st.text(), st.binary()))
def test_stored_sources_come_back_whatever_their_order(files):
    stored = Sources(files).to_bytes()
    assert Sources.from_bytes(stored).files == files
    assert Sources(dict(reversed(files.items()))).to_bytes() == stored


def test_the_stored_format_stays_readable():
    stored = b'archon-sources 1\n{"home/b": 1, "repo/a": 3}\nxy\nz'
    assert Sources.from_bytes(stored).files == {"home/b": b"x", "repo/a": b"y\nz"}
    with pytest.raises(ValueError, match="damaged"):
        Sources.from_bytes(stored[:-1])
    with pytest.raises(ValueError, match="format"):
        Sources.from_bytes(stored.replace(b"sources 1", b"sources 2"))
