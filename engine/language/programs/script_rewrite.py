"""Turn the references in TypeScript and Python into calls that return their values."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engine.language.programs.compiled import BASE_BRANCH, PASTED, Rewrite, escaped
from engine.language.programs.contract import UnsafeReference
from engine.language.programs.guards import PLAIN
from engine.language.programs.launchers import TEXT, VALUE
from engine.language.programs.syntax import Grammar, overwritten, parse, path_to, source_of
from engine.language.references import Output, Reference, Variable

if TYPE_CHECKING:
    from tree_sitter import Node

_EVALUATORS = {
    "typescript": r"(?:(?:globalThis|global|window|self)\.)?(?:eval|Function)"
    r"|vm\.(?:Script|compileFunction)|(?:vm\.)?runIn\w+Context",
    "python": r"(?:builtins\.)?(?:eval|exec|compile)",
}
# Calls that hand their first argument to a shell.
_SHELL_CALLS = {
    "typescript": r"(?:.*\.)?execSync"
    r"|(?:(?:cp|child_?[pP]rocess|.*child_process.\))\.)?exec(?:Async)?",
    "python": r"(?:os\.)?(?:system|popen)"
    r"|(?:\w+\.)?(?:get(?:status)?output|create_subprocess_shell)",
}
_SHELL_OPTION = re.compile(r"""\bshell\s*[=:]\s*[tT]rue|\b(?:ba)?sh["']\s*,\s*\[?["']-\w*c["']""")


@dataclass(frozen=True, slots=True)
class _Site:
    start: int
    end: int
    reference: Reference
    path: "list[Node]"  # innermost first

    def refusal(self, place: str, fix: str) -> UnsafeReference:
        return UnsafeReference(f"{self.reference} stands {place}.", offset=self.start, fix=fix)


def rewrite_typescript(text: str, in_rows: bool) -> Rewrite:
    rewrite = Rewrite(text, in_rows)
    for site in _sites(rewrite, "typescript"):
        leaf = site.path[0]
        if leaf.type == "regex_pattern":
            fix = f'Compare with includes("{site.reference}"), which takes the value as text.'
            raise site.refusal("in a regular expression", fix)
        if leaf.type != "string_fragment":
            _typescript_bare(rewrite, site)
        elif site.path[1].type == "template_string":
            rewrite.replace(site.start, site.end, f"${{{TEXT}({rewrite.slot(site.reference)})}}")
        else:
            _typescript_string(rewrite, site)
    return rewrite


def _typescript_bare(rewrite: Rewrite, site: _Site) -> None:
    if bare := _bare(rewrite, site):
        slot, fields = bare
        rewrite.replace(site.start, site.end, ".".join((f"{VALUE}({slot})", *fields)))


def _typescript_string(rewrite: Rewrite, site: _Site) -> None:
    """`"a$p.output b"` becomes `"".concat("a", text(0), " b")`."""
    _, string, parent, *_ = site.path
    if parent.type in ("import_statement", "export_statement") and (
        string == parent.child_by_field_name("source")
    ):
        raise site.refusal("in the name of a module", 'Load it with await import("...").')
    quote = rewrite.text[string.start_byte]
    before, after = '"".concat(', ")"
    if parent.type == "pair" and string == parent.child_by_field_name("key"):
        before, after = "[" + before, after + "]"
    rewrite.replace(string.start_byte, string.start_byte, before)
    rewrite.replace(site.start, site.end, f"{quote},{TEXT}({rewrite.slot(site.reference)}),{quote}")
    rewrite.replace(string.end_byte, string.end_byte, after)


def rewrite_python(text: str, in_rows: bool) -> Rewrite:
    rewrite = Rewrite(text, in_rows)
    strings: set[int] = set()
    for site in _sites(rewrite, "python"):
        if site.path[0].type not in ("string_content", "format_specifier"):
            if bare := _bare(rewrite, site):
                slot, fields = bare
                # The names travel as keywords because an f-string may leave no quote to use.
                path = "".join(f",_{index}_{field}=0" for index, field in enumerate(fields))
                rewrite.replace(site.start, site.end, f"{VALUE}({slot}{path})")
            continue
        string = next((node for node in site.path if node.type == "string"), None)
        if string and string.id not in strings:
            strings.add(string.id)
            _make_f_string(rewrite, site, string)
        rewrite.replace(site.start, site.end, f"{{{TEXT}({rewrite.slot(site.reference)})}}")
    return rewrite


def _make_f_string(rewrite: Rewrite, site: _Site, string: "Node") -> None:
    prefix = source_of(string.child(0)).rstrip("'\"").lower()
    if "b" in prefix:
        raise site.refusal("in a bytes literal", f'Write "{site.reference}".encode().')
    if "f" in prefix:
        return
    raw = "r" in prefix
    rewrite.replace(string.start_byte, string.start_byte + len(prefix), "rf" if raw else "f")
    braces = re.compile(r"([{}])" if raw else r"\\\\|\\N\{[^}]*\}|([{}])")
    for match in braces.finditer(rewrite.text, string.start_byte, string.end_byte):
        if match[1]:
            rewrite.replace(*match.span(), match[1] * 2)


def _bare(rewrite: Rewrite, site: _Site) -> tuple[int, tuple[str, ...]] | None:
    """Its slot, and the fields after the first, which may be members: `$p.output.items.map`."""
    leaf, reference = site.path[0], site.reference
    if (leaf.start_byte, leaf.end_byte) != (site.start, site.end):
        return None  # part of a longer name
    if not isinstance(reference, Output):
        return rewrite.slot(reference), ()
    return rewrite.slot(replace(reference, fields=reference.fields[:1])), reference.fields[1:]


def _sites(rewrite: Rewrite, grammar: Grammar) -> Iterator[_Site]:
    """The references outside comments, once each is known not to become code."""
    text = rewrite.text
    found = [
        (start, end, reference)
        for start, end, reference in rewrite.found
        if (not isinstance(reference, Variable) or reference.name in PASTED)
        and not escaped(text, start)
    ]
    if not found:
        return
    root = parse(grammar, overwritten(text, [(s, "_" * (e - s)) for s, e, _ in found]))
    for start, end, reference in found:
        site = _Site(start, end, reference, path_to(root, start))
        if site.path[0].type not in ("comment", "hash_bang_line"):
            _restrict(rewrite, site, grammar)
            yield site


def _restrict(rewrite: Rewrite, site: _Site, grammar: Grammar) -> None:
    for arguments, call in itertools.pairwise(site.path):
        if arguments.type not in ("arguments", "argument_list"):
            continue
        callee = call.child_by_field_name("function") or call.child_by_field_name("constructor")
        name = source_of(callee)
        first = site.start < arguments.named_children[0].end_byte
        if re.fullmatch(_EVALUATORS[grammar], name) and (first or name.endswith("Function")):
            fix = "Keep the code fixed, and parse the value with JSON.parse or json.loads."
            raise site.refusal(f"in text that {name} runs as code", fix)
        shell = first and re.fullmatch(_SHELL_CALLS[grammar], name)
        outsider = not isinstance(site.reference, Variable) or site.reference == BASE_BRANCH
        if outsider and (shell or _runs_shell(site, arguments)):
            rewrite.guard(site.reference, PLAIN, site.start)


def _runs_shell(site: _Site, arguments: "Node") -> bool:
    """Whether it is in the command of a call with `shell=True` or `"sh", "-c"`."""
    option = _SHELL_OPTION.search(source_of(arguments))
    if not option:
        return False
    if option[0].startswith("shell"):
        return site.start < arguments.named_children[0].end_byte
    literals = [node for node in site.path if node.type in ("string", "template_string")]
    start = literals[-1].start_byte if literals else site.start
    between = source_of(arguments)[option.end() : start - arguments.start_byte]
    return between.count(",") == 1
