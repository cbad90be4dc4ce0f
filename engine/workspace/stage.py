"""Values as read-only files, for one execution."""

import os
import shutil
from pathlib import Path

from engine.language.values import LargeText, Value, text_of


class Stage:
    def __init__(self, folder: Path, seen_as: str, sources: str) -> None:
        self.sources = sources
        self._folder = folder
        self._seen_as = seen_as
        self._files: list[Path] = []

    def put(self, value: Value) -> str:
        # The folder cannot be listed, so only the program that gets the name can find the file.
        path = self._folder / os.urandom(16).hex()
        self._files.append(path)
        if isinstance(value, LargeText):
            try:
                path.hardlink_to(value.path)
            except OSError:
                shutil.copyfile(value.path, path)
        else:
            path.write_bytes(text_of(value).encode(errors="replace"))
        return f"{self._seen_as}/{path.name}"

    def clear(self) -> None:
        for path in self._files:
            path.unlink(missing_ok=True)
