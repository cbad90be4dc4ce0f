"""Which words of a command, and whether its input, the command treats as more than data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum


class Use(Enum):
    """The values complete the sentence "It stands ..."."""

    SHELL = "in text that a shell runs as code"
    COMMAND = "as the name of a command"
    NAME = "where bash expects a variable's name, which can hold a command"
    UNKNOWN = "in bash that could not be parsed, near arithmetic or text that is run as code"
    ARITHMETIC = "in arithmetic"
    FOREIGN = "in another interpreter's code"


@dataclass(frozen=True, slots=True)
class Uses:
    words: dict[int, Use]
    stdin: Use | None = None


SHELLS = r"(?:ba|da|z|k|a)?sh|\$\{?(?:SHELL|BASH)\}?"
# Each interpreter, the option that its code follows, and its other options that take a value.
_INTERPRETERS = (
    (SHELLS, r"-[a-zA-Z]*c[a-zA-Z]*", r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file"),
    (r"python[\d.]*", r"-[a-zA-Z]*c", r"-[WX]"),
    (r"node|bun|tsx", r"-[ep]|-pe|--eval|--print", r"-r|--require|--import|--input-type"),
    (r"perl|ruby", r"-[a-zA-Z0]*[eE]", r"-[Ir]"),
    (r"php", r"-r", r"-d"),
)
FOREIGN = "|".join(name for name, _, _ in _INTERPRETERS[1:]) + "|[gm]?awk"
# Commands that run their first operand, and their options that take a value.
_WRAPPERS = {
    "builtin": "",
    "command": "",
    "env": "-[uC]",
    "exec": "-a",
    "nice": "-n",
    "nohup": "",
    "setsid": "",
    "sudo": "-[ugCDhp]",
    "time": "-[fo]",
    "timeout": "-[sk]",
    "xargs": "-[IdnPLaEs]",
}
# Their arguments may name an interpreter without running it.
_INERT = ("echo", "printf", "grep", "rg", "which", "type", "command", "test")
_CODE_OPTIONS = {"su": ("-c",), "mapfile": ("-C",), "compgen": ("-C", "-W")}
_STDIN = ("-", "/dev/stdin")


def uses_of(words: Sequence[str]) -> Uses:
    """`words` are a simple command's, without their quotes."""
    start = _command_start(words)
    if start >= len(words):
        return Uses({})
    name = words[start].rpartition("/")[2]
    found = {start: Use.COMMAND} | _builtin(name, words, start + 1)
    stdin = Use.SHELL if name in (".", "source") and "/dev/stdin" in words else None
    # Any word may start an interpreter: `find -exec sh -c`, `docker run image python -c`.
    for index in range(start, start + 1 if name in _INERT else len(words)):
        inner = _interpreter(words, index)
        found |= inner.words
        if index == start or words[index - 1] == "run":
            stdin = stdin or inner.stdin
    return Uses(found, stdin)


def _command_start(words: Sequence[str]) -> int:
    index = 0
    while index < len(words) and (name := words[index].rpartition("/")[2]) in _WRAPPERS:
        if name == "command" and {"-v", "-V"} & set(words[index + 1 : index + 2]):
            break
        index = _operand(words, index + 1, _WRAPPERS[name]) + (name == "timeout")
        while index < len(words) and re.match(r"\w+=", words[index]):
            index += 1
    return index


def _operand(words: Sequence[str], index: int, valued: str) -> int:
    """The first word from `index` on that is neither an option nor an option's value."""
    while index < len(words) and re.match(r"[-+].", words[index]):
        index += 2 if re.fullmatch(valued, words[index]) else 1
    return index


def _builtin(name: str, words: Sequence[str], first: int) -> dict[int, Use]:
    rest = range(first, len(words))
    match name:
        case "eval" | "alias":
            return dict.fromkeys(rest, Use.SHELL)
        case "trap":
            return {_operand(words, first, ""): Use.SHELL}
        case _ if options := _CODE_OPTIONS.get(name):
            return {index + 1: Use.SHELL for index in rest if words[index] in options}
        case "." | "source":
            return {index: Use.SHELL for index in rest[:1] if words[index].startswith("<(")}
        case "let":
            return dict.fromkeys(rest, Use.ARITHMETIC)
        case "read":
            return dict.fromkeys(range(_operand(words, first, "-r?[dinNptu]"), rest.stop), Use.NAME)
        case "printf" | "test":
            return {index + 1: Use.NAME for index in rest[:2] if words[index] == "-v"}
    return {}


def _interpreter(words: Sequence[str], index: int) -> Uses:
    name = words[index].rpartition("/")[2]
    if re.fullmatch("[gm]?awk", name):
        program = _operand(words, index + 1, "-[vFf]")
        return Uses({} if "-f" in words[index:program] else {program: Use.FOREIGN})
    for pattern, code_option, valued in _INTERPRETERS:
        if re.fullmatch(pattern, name):
            use = Use.SHELL if pattern == SHELLS else Use.FOREIGN
            operand = _operand(words, index + 1, valued)
            options = words[index + 1 : operand]
            if any(re.fullmatch(code_option, option) for option in options):
                return Uses({operand: use})
            attached = [i for i in range(index + 1, operand) if words[i].startswith("--eval=")]
            script = words[operand] if operand < len(words) else "-"
            if attached or script.startswith("<("):
                return Uses(dict.fromkeys(attached or [operand], use))
            return Uses({}, use if script in _STDIN or "-s" in options else None)
    return Uses({})
