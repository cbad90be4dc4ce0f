"""The Write and Edit tools. They work on bytes, so that all they do not touch stays as it was."""

import asyncio
import difflib
import heapq
import re
from weakref import WeakValueDictionary

from pydantic import Field

from engine.agents.tools.read import MOST_BYTES, FilePath, load, numbered
from engine.agents.tools.tool import Bench, Input, Output, ToolFailed, define

_CONTEXT_LINES = 3
_SHOWN_LINES = 40
_SEARCHED_LINES = 20_000
_WORD = re.compile(r"\w+")
# Sub-agents run side by side, and an edit is a read and then a write.
_EDITING: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


class WriteInput(Input, frozen=True):
    file_path: FilePath
    content: str = Field(description="The whole of the file.")


class EditInput(Input, frozen=True):
    file_path: FilePath
    old_string: str = Field(description="The exact text to replace, without line numbers.")
    new_string: str = Field(description="What to put in its place.")
    replace_all: bool = Field(False, description="Replace every occurrence.")


async def _write(given: WriteInput, bench: Bench) -> Output:
    path, data = bench.locate(given.file_path), given.content.encode(errors="replace")
    try:
        before = await bench.sandbox.read(path, limit=65_536)
    except FileNotFoundError:
        before = None
    crlf = before is not None and _uses_crlf(before)
    await bench.sandbox.write(path, _with_crlf(data) if crlf else data)
    verb = "Created" if before is None else "Replaced"
    kept = ", keeping its CRLF line ends" if crlf else ""
    return Output(f"{verb} {given.file_path}{kept}.")


async def _edit(given: EditInput, bench: Bench) -> Output:
    if not given.old_string:
        raise ToolFailed("old_string is empty. To create a file or replace all of it, use Write.")
    if given.old_string == given.new_string:
        raise ToolFailed("old_string and new_string are the same, so there is nothing to change.")
    path = bench.locate(given.file_path)
    async with _EDITING.setdefault((id(bench.sandbox), path), asyncio.Lock()):
        data = await load(given.file_path, bench)
        data, report = await asyncio.to_thread(_replace, data, given)
        await bench.sandbox.write(path, data)
    return Output(report)


def _replace(data: bytes, given: EditInput) -> tuple[bytes, str]:
    old = given.old_string.encode(errors="replace").replace(b"\r\n", b"\n")
    new = given.new_string.encode(errors="replace")
    spellings = [(old, new), (_with_crlf(old), _with_crlf(new))]
    for old, new in reversed(spellings) if _uses_crlf(data) else spellings:
        if old in data:
            return _substitute(data, old, new, given)
    raise ToolFailed(f"old_string is not in {given.file_path}. {_hint(data, given.old_string)}")


def _substitute(data: bytes, old: bytes, new: bytes, given: EditInput) -> tuple[bytes, str]:
    count = data.count(old)
    first, last = (data.count(b"\n", 0, at) + 1 for at in (data.find(old), data.rfind(old)))
    if count > 1 and not given.replace_all:
        raise ToolFailed(
            f"old_string occurs {count} times, first at line {first} and last at line {last}. "
            "Include more of the text around the one that you mean, or set replace_all."
        )
    if count * (len(new) - len(old)) > MOST_BYTES:
        raise ToolFailed(f"That would add over {MOST_BYTES:,} bytes to the file.")
    data = data.replace(old, new)
    what = f"Replaced {count} occurrences in" if count > 1 else "Edited"
    excerpt = _excerpt(data, first, new.count(b"\n") + 1)
    return data, f"{what} {given.file_path}. Around line {first} it now reads:\n{excerpt}"


def _hint(data: bytes, old: str) -> str:
    if "\ufffd" in old:
        return "\ufffd stands for bytes that are not UTF-8: edit the text on either side of them."
    if re.match(r" *\d+\t", old):
        return "Leave out the line numbers and the tab that Read puts before each line."
    wanted = [line.strip()[:200] for line in old.split("\n")]
    lines = data.split(b"\n", _SEARCHED_LINES)[:_SEARCHED_LINES]
    stripped = [line.decode(errors="replace").strip()[:200] for line in lines]
    anchor = max(wanted, key=len)
    words = set(_WORD.findall(anchor))
    likely = heapq.nlargest(50, stripped, lambda line: len(words.intersection(_WORD.findall(line))))
    nearest = [anchor] if anchor in stripped else difflib.get_close_matches(anchor, likely, 1)
    if not anchor or not nearest:
        return "Nothing there is close to it. Read the file again."
    start = max(stripped.index(nearest[0]) - wanted.index(anchor), 0) + 1
    excerpt = _excerpt(data, start, len(wanted))
    return f"It must match exactly, indentation included. The closest text is:\n{excerpt}"


def _excerpt(data: bytes, line: int, length: int) -> str:
    first = max(line - _CONTEXT_LINES, 1)
    last = line - 1 + min(length, _SHOWN_LINES) + _CONTEXT_LINES
    lines = data.removesuffix(b"\n").split(b"\n", last)[first - 1 : last]
    return "\n".join(numbered((text.decode("utf-8-sig", "replace") for text in lines), first))


def _uses_crlf(data: bytes) -> bool:
    return data.count(b"\r\n") * 2 > data.count(b"\n")


def _with_crlf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


WRITE = define(
    "Write",
    "Create a file, with any missing folders, or replace all of an existing one. To change part of "
    "a file use Edit, which cannot lose the rest.",
    WriteInput,
    _write,
    subject="file_path",
    writes=True,
)
EDIT = define(
    "Edit",
    "Replace text in a file. old_string must match exactly, indentation included, and occur only "
    "once unless replace_all is set; a few lines are usually enough. Line ends are matched and "
    "kept for you. The result shows the changed lines, so there is no need to read them again.",
    EditInput,
    _edit,
    subject="file_path",
    writes=True,
)
