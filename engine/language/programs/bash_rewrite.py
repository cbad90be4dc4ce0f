"""Turn the references in bash text into expansions of private variables."""

import re
from collections.abc import Iterator

from engine.language.programs.bash_commands import Use
from engine.language.programs.bash_context import Context, Contexts
from engine.language.programs.bash_tree import Heredoc
from engine.language.programs.compiled import (
    BASE_BRANCH,
    PASTED,
    Rewrite,
    Subject,
    escaped,
    run_before,
)
from engine.language.programs.contract import UnsafeReference
from engine.language.programs.guards import BOOLEAN, INTEGER, INTEGER_OR_EMPTY, PLAIN
from engine.language.programs.syntax import overwritten
from engine.language.programs.transport import PRIVATE
from engine.language.references import CONTEXT_VARIABLES, VARIABLES, Output, Reference, Variable

_PEOPLES = [name for name in (*VARIABLES, *CONTEXT_VARIABLES) if name not in PASTED]
_PEOPLES_TEXT = re.compile(rf"\b(?:{'|'.join(_PEOPLES)}|INPUTS_\w+)\b")
# A pasted variable needs no rewrite unless it may be in literal text or runs into a longer word.
_PASTED = re.compile(rf"\$(?:{'|'.join(PASTED)})(\w*)", re.ASCII)
_NAME = re.compile(r"(?P<sigil>\$(?:\{!?)?)?(?<![\w#])(?P<name>[A-Za-z_]\w*)", re.ASCII)
_FILTERING_ASSIGNMENT = re.compile(r"""="?(?:\$\(|`|\$\{\w+[/#%]|\$\{#)[^\n;]*""")
_FIXES = {
    Use.SHELL: """Keep the code fixed and pass the value to it: sh -c 'echo "$1"' _ "{0}", """
    """or v={0} and then "$v" inside single-quoted code.""",
    Use.COMMAND: 'Choose between fixed commands: case "{0}" in test) make test ;; esac',
    Use.NAME: "Use a fixed name, and {0} as its value.",
    Use.UNKNOWN: 'Put v={0} on the first line and use "$v" here.',
}


def rewrite_bash(text: str, in_rows: bool) -> Rewrite:
    rewrite = Rewrite(text, in_rows)
    found = {start: (end, reference) for start, end, reference in _references(rewrite)}
    if _needs_parser(text, [reference for _, reference in found.values()]):
        _Pass(rewrite, found).run()
    return rewrite


def _references(rewrite: Rewrite) -> Iterator[tuple[int, int, Reference]]:
    text = rewrite.text
    for start, end, reference in rewrite.found:
        if not isinstance(reference, Variable) or (
            (match := _PASTED.match(text, start)) and not (match[1] and f"{match[0][1:]}=" in text)
        ):
            yield start, end, reference


def _needs_parser(text: str, references: list[Reference]) -> bool:
    if any(not isinstance(reference, Variable) for reference in references):
        return True
    if references and ("'" in text or "<<" in text or any(_PASTED.findall(text))):
        return True
    return BASE_BRANCH.name in text or bool(_PEOPLES_TEXT.search(text))


def _follows_dollar(text: str, offset: int) -> bool:
    """In "$$cost.output" the first dollar is a currency sign, and no part of `$$`."""
    dollars = run_before(text, offset, "$")
    return (dollars - escaped(text, offset - dollars)) % 2 == 1


class _Pass:
    """One reading of the text, from left to right."""

    def __init__(self, rewrite: Rewrite, found: dict[int, tuple[int, Reference]]) -> None:
        self._rewrite = rewrite
        self._text = rewrite.text
        self._found = found
        masks = [(start + 1, "x" * (end - start - 1)) for start, (end, _) in found.items()]
        self._masked = overwritten(self._text, masks)
        self._contexts = Contexts(self._masked)
        self._unquoted: set[Heredoc] = set()
        # Shell variables that were assigned a value from outside, and where each is cleaned.
        self._holders: dict[str, set[Subject]] = {}
        self._filtered_at: dict[str, int] = {}

    def run(self) -> None:
        for match in _NAME.finditer(self._masked):
            if match.start() in self._found:
                self._reference(match.start(), *self._found[match.start()])
            elif match["name"] == BASE_BRANCH.name and match["sigil"] == "${":
                self._braced_base_branch(match)
            elif match["name"] in self._holders or _PEOPLES_TEXT.fullmatch(match["name"]):
                self._variable(match)

    def _reference(self, start: int, end: int, reference: Reference) -> None:
        context = self._contexts.at(start + 1)
        if context.quoting == "comment":
            return
        if context.quoting in ("expanding", "ansi") and escaped(self._text, start):
            return
        if isinstance(reference, Variable):
            self._pasted(start, end, reference, context)
            return
        self._restrict(reference, str(reference), start, context)
        if context.use is Use.ARITHMETIC:
            self._rewrite.guard(reference, INTEGER, start)
        self._hold({reference}, context)
        self._expand(start, end, reference, context)

    def _pasted(self, start: int, end: int, variable: Variable, context: Context) -> None:
        if variable == BASE_BRANCH:
            self._base_branch(start, context)
        if context.quoting == "expanding":
            if re.match(r"\w", self._text[end : end + 1]):
                self._rewrite.replace(start, end, f"${{{variable.name}}}")
        elif context.use is not Use.SHELL:  # or else the inner shell expands it
            self._expand(start, end, variable, context)

    def _braced_base_branch(self, match: re.Match[str]) -> None:
        context = self._contexts.at(match.start("name"))
        bare = self._text.startswith("}", match.end())
        if bare and context.quoting == "expanding" and not escaped(self._text, match.start()):
            self._base_branch(match.start(), context)

    def _base_branch(self, offset: int, context: Context) -> None:
        """It must be known; and of the pasted variables, it alone is named by an outsider."""
        self._rewrite.slot(BASE_BRANCH)
        if context.use:
            self._rewrite.guard(BASE_BRANCH, PLAIN, offset)

    def _variable(self, match: re.Match[str]) -> None:
        """A variable that holds people's text, or one that was assigned a reference."""
        name, start = match["name"], match.start()
        if not match["sigil"] and self._text.startswith("=", match.end()):
            if assignment := _FILTERING_ASSIGNMENT.match(self._text, match.end()):
                self._filtered_at[name] = assignment.end()
            if not self._text.startswith("==", match.end()):
                return
        if start >= self._filtered_at.get(name, len(self._text)):
            del self._filtered_at[name]
            self._holders[name] = set()
        context = self._contexts.at(match.start("name"))
        suffix = self._text[match.end() : match.end() + 2] if match["sigil"] == "${" else "}"
        expands = (
            match["sigil"]
            and context.quoting == "expanding"
            and not escaped(self._text, start)
            and not suffix.startswith(("+", ":+"))
        )
        subjects = self._holders.get(name, {name})
        if expands and _PEOPLES_TEXT.fullmatch(name):
            self._restrict(name, f"${name}", start, context)
        if not suffix.startswith(("}", ":-", "-", ":=", ":?")):
            return  # a part of the value, which only the shell can work out
        if context.use is Use.ARITHMETIC:
            for subject in sorted(subjects, key=str):
                self._rewrite.guard(subject, INTEGER_OR_EMPTY, start)
        elif expands and context.matched:
            self._holders[name] = set()  # the author checks it
        if expands:
            self._hold(subjects, context)

    def _hold(self, subjects: set[Subject], context: Context) -> None:
        if name := context.assigned_to:
            self._holders[name] = self._holders.get(name, set()) | subjects
            self._filtered_at.pop(name, None)

    def _restrict(self, subject: Subject, label: str, offset: int, context: Context) -> None:
        if context.use is Use.FOREIGN:
            self._rewrite.guard(subject, PLAIN, offset)
        elif context.use is Use.COMMAND and isinstance(subject, Output) and subject.fields:
            self._rewrite.guard(subject, BOOLEAN, offset)  # as in `if $scan.output.ok; then`
        elif context.use in _FIXES:
            raise UnsafeReference(
                f"{label} stands {context.use.value}.",
                offset=offset,
                fix=_FIXES[context.use].format(label),
            )

    def _expand(self, start: int, end: int, reference: Reference, context: Context) -> None:
        # One literal word whether bare, in double quotes, in a pattern or in a here-document.
        # `?` stops a child shell that runs an exported function but lacks a large value.
        expansion = f'${{0+"${{{PRIVATE}{self._rewrite.slot(reference)}?}}"}}'
        if context.quoting == "single":
            expansion = f"'{expansion}'"
        elif context.quoting == "ansi":
            expansion = f"'{expansion}$'"
        elif context.heredoc:
            self._unquote(context.heredoc, context.in_backticks)
            self._rewrite.replace(start, start + 1, expansion)
            start, expansion = start + 1, ""
        elif _follows_dollar(self._text, start):
            escape = "\\" * (3 if context.in_backticks else 1)
            start, expansion = start - 1, f"{escape}${expansion}"
        self._rewrite.replace(start, end, expansion)

    def _unquote(self, heredoc: Heredoc, in_backticks: bool) -> None:
        """Make a quoted here-document expand, and escape all that its author wrote."""
        if heredoc in self._unquoted:
            return
        self._unquoted.add(heredoc)
        delimiter = f"{PRIVATE}end_{heredoc.word.start}"
        self._rewrite.replace(heredoc.word.start, heredoc.word.stop, delimiter)
        if heredoc.terminator:
            self._rewrite.replace(heredoc.terminator.start, heredoc.terminator.stop, delimiter)
        # Backticks remove one level of backslashes before the command is read.
        special = re.compile(r"\\[\\$`]|[\\$`]" if in_backticks else r"[\\$`]")
        for match in special.finditer(self._text, heredoc.body.start, heredoc.body.stop):
            new = "\\" + match[0][-1]
            if in_backticks:
                new = "\\\\" + new
            self._rewrite.replace(match.end() - 1, match.end(), new)
            self._rewrite.replace(match.start(), match.end() - 1, "")
