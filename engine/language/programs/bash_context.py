"""How bash quotes a place in a text, and what it does with the words there."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from engine.language.programs.bash_commands import FOREIGN, SHELLS, Use, Uses, uses_of
from engine.language.programs.bash_tree import BashTree, Heredoc, Spot
from engine.language.programs.syntax import source_of

if TYPE_CHECKING:
    from tree_sitter import Node

Quoting = Literal["comment", "expanding", "single", "ansi", "heredoc"]

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_REDIRECTS = ("file_redirect", "herestring_redirect")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_DEFAULTING = ("-", ":-", "=", ":=", "+", ":+", "?", ":?")
_DECLARATION = re.compile(r"\b(?:declare|local|typeset|readonly)((?: +-\w+)+) +([^\n;&|]*)")
_SUSPECT = re.compile(
    rf"""\(\( | [\w$]\[ | =\(\s*\[ | \$\{{[\w@*]+:(?![-=+?]) | \s-v\s
      | \[\[(?s:.*)\s-(?:eq|ne|[lg][te])\s
      | (?<![\w.-])(?:let|eval|trap|source|declare|typeset|{SHELLS}|{FOREIGN})(?![\w.-])""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Context:
    quoting: Quoting
    use: Use | None = None  # None for plain data
    heredoc: Heredoc | None = None
    in_backticks: bool = False
    assigned_to: str | None = None  # the shell variable that receives the text
    matched: bool = False  # it is what `=~` or `case` examines


class Contexts:
    def __init__(self, text: str) -> None:
        self._tree = BashTree(text)
        self._commands: dict[int, tuple[dict[int, Use], Uses]] = {}
        self._suspects: dict[int, bool] = {}
        self._attributes: dict[str, str] = {}
        for options, operands in _DECLARATION.findall(text):
            for name in re.findall(r"(?:^|\s)(\w+)", operands):
                self._attributes[name] = self._attributes.get(name, "") + options

    def at(self, offset: int) -> Context:
        spot = self._tree.spot(offset)
        quoting = _quoting(spot)
        if quoting == "comment":
            return Context(quoting)
        uses = set(self._uses(spot.path))
        if not uses and (_SUSPECT.search(spot.doubt) or any(map(self._misread, spot.path))):
            uses = {Use.UNKNOWN}
        word = list(itertools.takewhile(lambda node: node.type not in _SUBSTITUTIONS, spot.path))
        return Context(
            quoting,
            use=next((use for use in Use if use in uses), None),
            heredoc=spot.literal,
            in_backticks=any(_opener(n) == "`" for n in spot.path if n.type in _SUBSTITUTIONS),
            assigned_to=next((_target(n) for n in word if _assigns(n, word)), None),
            matched=any(_examines(node, child) for child, node in itertools.pairwise(word)),
        )

    def _uses(self, path: "list[Node]") -> Iterator[Use]:
        """Code is code at any depth, but arithmetic sees only what a nested command prints."""
        direct = True
        for index, (child, node) in enumerate(itertools.pairwise(path), 1):
            if _misread_arithmetic(path[index:]):
                use: Use | None = Use.ARITHMETIC
            else:
                direct = direct and node.type not in _SUBSTITUTIONS
                use = self._use(child, node, path[index + 1 :])
            if use and (direct or use not in (Use.ARITHMETIC, Use.NAME)):
                yield use

    def _use(self, child: "Node", node: "Node", above: "list[Node]") -> Use | None:
        match node.type:
            case "arithmetic_expansion":
                return Use.ARITHMETIC
            case "compound_statement" if _opener(node) == "((":
                return Use.ARITHMETIC
            case "c_style_for_statement" if child != node.child_by_field_name("body"):
                return Use.ARITHMETIC
            case "subscript" if child != node.child(0) and not self._has(node, "A"):
                return Use.ARITHMETIC
            case "expansion" if _operator_before(node, child) == ":":
                return Use.ARITHMETIC
            case "expansion" if re.fullmatch(r"\s*\$\{(?:!\w+|\w+@P)\}", source_of(node)):
                return Use.NAME
            case "binary_expression" | "unary_expression":
                return _test_use(node, above)
            case "array" if re.match(r"\[[^]]*\$.*\]\+?=", source_of(child), re.DOTALL):
                return None if self._has(above[0], "A") else Use.ARITHMETIC
            case "variable_assignment" if child != node.child(0):
                return self._assignment_use(child, node, above[0])
            case "for_statement" if _assigns(node, [child]) and self._has(node, "i"):
                return Use.ARITHMETIC
            case "declaration_command" | "unset_command":
                return _declaration_use(child, node)
            case "command" if child.type not in _REDIRECTS:
                by_word, _ = self._command(node)
                return by_word.get(child.id) or self._piped(node, above, _prints_arguments(node))
            case "command" | "redirected_statement" if _is_input_text(child):
                command = _last_command(node)
                return self._command(command)[1].stdin or self._piped(node, above, True)
        return None

    def _misread(self, node: "Node") -> bool:
        if node.type not in ("command", "redirected_statement"):
            return False
        if node.id not in self._suspects:
            self._suspects[node.id] = _garbled(node) and bool(_SUSPECT.search(source_of(node)))
        return self._suspects[node.id]

    def _has(self, node: "Node", attribute: str) -> bool:
        return attribute in self._attributes.get(_target(node), "")

    def _assignment_use(self, value: "Node", node: "Node", parent: "Node") -> Use | None:
        if self._has(node, "i"):
            return Use.ARITHMETIC
        if self._has(node, "n"):
            return Use.NAME
        # `declare -a x="$v"` reads the value again, as a list of words to expand.
        reread = parent.type == "declaration_command" and value.type != "array"
        return Use.SHELL if reread and (self._has(node, "a") or self._has(node, "A")) else None

    def _command(self, node: "Node") -> tuple[dict[int, Use], Uses]:
        """The uses of a command's words, by node."""
        if node.id not in self._commands:
            nodes = node.children_by_field_name("name") + node.children_by_field_name("argument")
            uses = uses_of([re.sub(r"""['"\\]""", "", source_of(word)) for word in nodes])
            by_word = {nodes[i].id: use for i, use in uses.words.items() if i < len(nodes)}
            self._commands[node.id] = by_word, uses
        return self._commands[node.id]

    def _piped(self, node: "Node", above: "list[Node]", prints: bool) -> Use | None:
        """The use that a later command of the pipeline makes of what this one prints."""
        for parent in above if prints else ():
            if parent.type in _SUBSTITUTIONS or parent.type == "program":
                break
            for later in parent.named_children if parent.type == "pipeline" else ():
                use = self._command(_last_command(later))[1].stdin
                if use and later.start_byte >= node.end_byte:
                    return use
        return None


def _quoting(spot: Spot) -> Quoting:
    leaf, *above = spot.path
    if spot.literal:
        return "heredoc"
    if leaf.type == "comment":
        return "comment"
    if leaf.type == "ansi_c_string":
        return "ansi"
    if leaf.type != "raw_string":
        return "expanding"
    # In "${x:-'text'}" the single quotes are ordinary characters.
    for child, node in itertools.pairwise([leaf, *above]):
        if node.type == "string":
            return "expanding"
        if node.type != "concatenation" and not (
            node.type == "expansion" and _operator_before(node, child) in _DEFAULTING
        ):
            break
    return "single"


def _opener(node: "Node") -> str:
    first = node.child(0) if node.child_count else None
    return first.type if first else ""


def _operator_before(node: "Node", child: "Node") -> str:
    operators = node.children_by_field_name("operator")
    return next((o.type for o in operators if o.end_byte <= child.start_byte), "")


def _assigns(node: "Node", path: "list[Node]") -> bool:
    if node.type == "for_statement":
        return any(word in path for word in node.children_by_field_name("value"))
    return node.type == "variable_assignment"


def _target(node: "Node") -> str:
    """The variable that an assignment, a loop or a subscript names."""
    name = node.child_by_field_name("name") or node.child_by_field_name("variable")
    return source_of(name).partition("[")[0]


def _misread_arithmetic(path: "list[Node]") -> bool:
    """tree-sitter-bash reads some `$((x))` as a subshell in a command substitution."""
    return path[0].type == "command_substitution" and bool(
        re.fullmatch(r"\s*\$\(\(.*\)\)", source_of(path[0]), re.DOTALL)
    )


def _garbled(node: "Node") -> bool:
    """Whether the parser, without an error, ran two lines together or misplaced words."""
    text = source_of(node)
    for child, following in itertools.pairwise(node.children):
        gap = text[child.end_byte - node.start_byte : following.start_byte + 1 - node.start_byte]
        if "\n" in gap.replace("\\\n", "") or source_of(following) == "[[":
            return True
    return any(len(child.children_by_field_name("destination")) > 1 for child in node.children)


def _test_use(node: "Node", above: "list[Node]") -> Use | None:
    operator = source_of(node.child_by_field_name("operator"))
    if operator == "-v":
        return Use.NAME
    test = next((parent for parent in above if parent.type == "test_command"), None)
    # `[ a -eq b ]` takes only numerals, while `[[ a -eq b ]]` evaluates expressions.
    return Use.ARITHMETIC if operator in _COMPARISONS and test and _opener(test) != "[" else None


def _declaration_use(child: "Node", node: "Node") -> Use | None:
    if _opener(node) == "export" or child.type == "variable_assignment":
        return None
    evaluating = any(re.match(r"-\w*[aAin]", source_of(word)) for word in node.children)
    return Use.NAME if evaluating or not re.match(r"""["']?\w+=""", source_of(child)) else None


def _examines(node: "Node", child: "Node") -> bool:
    if node.type == "case_statement":
        return child == node.child_by_field_name("value")
    return node.type == "binary_expression" and (
        source_of(node.child_by_field_name("operator")) == "=~"
    )


def _prints_arguments(command: "Node") -> bool:
    return source_of(command.child_by_field_name("name")) in ("echo", "printf")


def _is_input_text(node: "Node") -> bool:
    """A here-string, `< <(...)`, or a here-document, which the tree shows as `<` and a space."""
    return node.type in _REDIRECTS and bool(re.match(r"\d*<[< ]", source_of(node)))


def _last_command(node: "Node") -> "Node":
    """The command that a redirection belongs to: the parser hangs it on the whole list."""
    while True:
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            node = body
        elif node.type in ("list", "pipeline", "negated_command"):
            node = node.named_children[-1]
        else:
            return node
