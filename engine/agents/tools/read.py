"""The Read tool."""

import base64
import io
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

from pydantic import Field

from engine.agents.tools.tool import Bench, Input, Output, ToolFailed, define
from engine.agents.transcript import Image

MOST_BYTES = 10_000_000
_MOST_IMAGE_BYTES = 3_750_000  # 5 MB in base64
_PAGE_LINES = 2000
_PAGE_CHARACTERS = 60_000
_LINE_CHARACTERS = 2000

FilePath = Annotated[
    str, Field(pattern=r"^[^\x00]+$", description="Absolute, or relative to the repository.")
]


class ReadInput(Input, frozen=True):
    file_path: FilePath
    offset: int = Field(1, ge=0, le=MOST_BYTES, description="The first line to show, from 1.")
    limit: int = Field(_PAGE_LINES, ge=1, le=MOST_BYTES, description="How many lines to show.")


async def load(path: str, bench: Bench) -> bytes:
    try:
        data = await bench.sandbox.read(bench.locate(path), limit=MOST_BYTES + 1)
    except FileNotFoundError:
        raise ToolFailed(f"{path} does not exist. Glob finds files by name.") from None
    except IsADirectoryError:
        raise ToolFailed(f"{path} is a folder. Glob lists what is in it.") from None
    if len(data) > MOST_BYTES:
        raise ToolFailed(f"{path} is larger than {MOST_BYTES:,} bytes. Use Grep or Bash on it.")
    return data


def numbered(lines: Iterable[str], first: int) -> list[str]:
    """As many of the lines as fit on a page, each behind its number and a tab."""
    page, size = [], 0
    for number, line in enumerate(lines, first):
        line = line.rstrip("\r\n")
        if len(line) > _LINE_CHARACTERS:
            line = f"{line[:_LINE_CHARACTERS]} [line cut: it has {len(line):,} characters]"
        page.append(f"{number}\t{line}")
        size += len(page[-1]) + 1
        if size > _PAGE_CHARACTERS:
            break
    return page


async def _read(given: ReadInput, bench: Bench) -> Output:
    data = await load(given.file_path, bench)
    if media_type := _image_type(data):
        if len(data) > _MOST_IMAGE_BYTES:
            raise ToolFailed(f"The image is over {_MOST_IMAGE_BYTES:,} bytes. Scale it down first.")
        image = Image(media_type=media_type, base64=base64.b64encode(data).decode())
        return Output(f"{given.file_path} ({media_type}, {len(data):,} bytes)", image=image)
    if b"\0" in data[:8000]:
        raise ToolFailed(f"{given.file_path} is a binary file of {len(data):,} bytes.")
    if not data:
        return Output("(the file is empty)")
    return Output(_page(data, max(given.offset, 1), given.limit))


def _page(data: bytes, first: int, limit: int) -> str:
    total = data.count(b"\n") + (not data.endswith(b"\n"))
    if first > total:
        raise ToolFailed(f"Offset {first} is past the end: the file has {total} lines.")
    lines = islice(io.BytesIO(data), first - 1, first - 1 + limit)
    page = numbered((line.decode("utf-8-sig", "replace") for line in lines), first)
    last = first + len(page) - 1
    if last < total:
        page.append(f"[Lines {first}-{last} of {total}. Go on with offset {last + 1}.]")
    return "\n".join(page)


def _image_type(data: bytes) -> str | None:
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png"
    if data.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif"
    return "image/webp" if data[:4] + data[8:12] == b"RIFFWEBP" else None


READ = define(
    "Read",
    "Show a text file, or a PNG, JPEG, GIF or WebP image. Each line of text comes behind its "
    "number and a tab, which are not part of the file. A long file comes a page at a time, and the "
    "last line then says where to go on. In a large file, find the place with Grep first.",
    ReadInput,
    _read,
    subject="file_path",
    writes=False,
)
