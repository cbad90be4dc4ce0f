"""tree-sitter, imported on first use."""

import functools
import re
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Grammar = Literal["bash", "python", "typescript"]


def parse(grammar: Grammar, text: str) -> "Node":
    """A tree whose byte offsets are offsets in `text`: each other character becomes ASCII."""
    from tree_sitter import Parser

    stand_in = "%" if grammar == "bash" else "z"  # only in bash can it not be part of a name
    source = re.sub(r"[^\x01-\x7f]", stand_in, text).encode()
    return Parser(_language(grammar)).parse(source).root_node


@functools.cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    if grammar == "bash":
        from tree_sitter_bash import language
    elif grammar == "python":
        from tree_sitter_python import language
    else:
        from tree_sitter_typescript import language_typescript as language
    return Language(language())


def path_to(root: "Node", offset: int) -> "list[Node]":
    """The nodes that hold the character at `offset`, innermost first."""
    leaf = root.descendant_for_byte_range(offset, offset + 1) or root
    path = [root]
    while path[-1] != leaf and (child := path[-1].child_with_descendant(leaf)):
        path.append(child)
    return path[::-1]


def source_of(node: "Node | None") -> str:
    return (node.text or b"").decode() if node else ""


def overwritten(text: str, patches: list[tuple[int, str]]) -> str:
    """`text` with each patch written over it at its offset."""
    characters = list(text)
    for offset, patch in patches:
        characters[offset : offset + len(patch)] = patch
    return "".join(characters)
