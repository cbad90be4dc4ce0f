"""Outputs, turns and logs. Short text stays in the event; the rest is a file named by its hash."""

import asyncio
import hashlib
import io
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ConfigDict

INLINE_LIMIT = 2048
_CHUNK = 1 << 20


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str = ""
    blob: str | None = None


class Blobs:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(exist_ok=True)

    async def put(self, content: str | bytes) -> Stored:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        return await self.put_stream(io.BytesIO(data), len(data))

    async def put_stream(self, source: BinaryIO, size: int) -> Stored:
        """Store the next `size` bytes of `source`."""
        if size <= INLINE_LIMIT:
            data = source.read(size)
            with suppress(UnicodeDecodeError):
                return Stored(text=data.decode())
            source = io.BytesIO(data)
        return Stored(blob=await asyncio.to_thread(self._write, source, size))

    def path(self, blob: str) -> Path:
        return self._directory / blob

    def open(self, stored: Stored) -> BinaryIO:
        return (
            self.path(stored.blob).open("rb") if stored.blob else io.BytesIO(stored.text.encode())
        )

    def read(self, stored: Stored) -> bytes:
        with self.open(stored) as content:
            return content.read()

    def text(self, stored: Stored) -> str:
        return self.read(stored).decode(errors="replace")

    def excerpt(self, stored: Stored, limit: int) -> str:
        """About `limit` bytes: a little of the start, and the end, where the verdict is."""
        with self.open(stored) as f:
            size = f.seek(0, os.SEEK_END)
            f.seek(0)
            if size <= limit:
                return f.read().decode(errors="replace")
            head = f.read(limit // 5)
            f.seek(size - limit + len(head))
            gap = f"\n[... {size - limit:,} bytes left out ...]\n"
            return head.decode(errors="ignore") + gap + f.read().decode(errors="ignore")

    def _write(self, source: BinaryIO, size: int) -> str:
        digest = hashlib.sha256()
        descriptor, name = tempfile.mkstemp(dir=self._directory, prefix=".")
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                while chunk := source.read(min(size, _CHUNK)):
                    size -= len(chunk)
                    digest.update(chunk)
                    file.write(chunk)
                target = self.path(digest.hexdigest())
                if not target.exists():
                    file.flush()
                    os.fsync(file)
                    draft.rename(target)
                    _sync_directory(self._directory)
        finally:
            draft.unlink(missing_ok=True)
        return target.name


def _sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
