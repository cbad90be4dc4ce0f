from textwrap import dedent
from typing import Literal

import pytest
from pydantic import BaseModel

from engine.agents.contract import Capabilities
from engine.agents.registry import CAPABILITIES
from engine.language.catalog import Catalog, Dialect
from engine.language.problems import Invalid
from engine.language.sources import Sources

MAIN = ".archon/workflows/main.yaml"
CONFIG = ".archon/config.yaml"


class Notify(BaseModel):
    channel: Literal["$ARGUMENTS", "mail"]
    body: str = ""
    to: list[str] = []
    urgent: bool = False


PLAIN = Capabilities(options=frozenset({"effort"}), tools=frozenset(), forks_sessions=False)
DIALECT = Dialect({"notify": Notify}, {"claude": CAPABILITIES["claude"], "plain": PLAIN})


def workflow(nodes, head="", name="main"):
    """A file whose first node is on line 4, with `head` after the nodes."""
    body = dedent(nodes).strip("\n")
    return f"name: {name}\ndescription: A test.\nnodes:\n{body}\n{dedent(head)}\n"


def other(name, nodes, head=""):
    return {f".archon/workflows/{name}.yaml": workflow(nodes, head, name)}


def catalog(files):
    """Keys are repository paths, unless they start with `home/` or `bundled/`."""
    keyed = {
        path if path.startswith(("home/", "bundled/")) else f"repo/{path}": (
            content if isinstance(content, bytes) else dedent(content).encode()
        )
        for path, content in files.items()
    }
    return Catalog(Sources(keyed), DIALECT)


def with_main(nodes, head="", files=None):
    return catalog({MAIN: workflow(nodes, head), **(files or {})})


def load(nodes, head="", files=None):
    return with_main(nodes, head, files).load("main")


def nodes_of(nodes, head="", files=None):
    return load(nodes, head, files).graph.nodes


def refusal(of, name="main"):
    with pytest.raises(Invalid) as caught:
        of.load(name)
    return caught.value.problems


def error(nodes, head="", files=None):
    (problem,) = refusal(with_main(nodes, head, files))
    return problem


def warning(nodes, head="", files=None):
    found = with_main(nodes, head, files)
    found.load("main")
    (problem,) = found.warnings("main")
    return problem
