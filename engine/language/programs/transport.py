"""How values reach a process: in its environment while they fit, and otherwise by file."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.language.programs.contract import Stage
from engine.language.values import LargeText, Value, text_of

PRIVATE = "__archon_"
# Linux takes 128 KiB for one argument or variable, and usually 2 MiB for all; macOS 1 MiB for all.
_STRING_LIMIT = 127 * 1024
_TOTAL_LIMIT = 512 * 1024
_OVERHEAD = 10  # a pointer, "=" and a terminator


@dataclass(frozen=True, slots=True)
class Staged:
    name: str
    label: str  # what the author calls it
    path: str
    exportable: bool  # small enough for the environments of the program's children
    has_nul: bool  # known only of text in memory


class Cargo:
    def __init__(self, stage: Stage) -> None:
        self.env: dict[str, str] = {}
        self.files: list[Staged] = []
        self._stage = stage
        self._room = _TOTAL_LIMIT

    def add_environment(self, env: Mapping[str, Value]) -> None:
        """Smallest first, so that large entries never crowd out PATH."""
        entries = [(name, *_measured(value)) for name, value in env.items()]
        for name, value, size in sorted(entries, key=lambda entry: entry[2]):
            self._place(name, value, size, f"${name}")

    def add(self, name: str, value: Value, label: str) -> None:
        self._place(name, *_measured(value), label)

    def _place(self, name: str, value: str | LargeText, size: int, label: str) -> None:
        size += len(name) + _OVERHEAD
        fits = size <= min(_STRING_LIMIT, self._room)
        if fits:
            self._room -= size
        binary = isinstance(value, str) and "\0" in value
        if fits and isinstance(value, str) and not binary:
            self.env[name] = value
        else:
            self.files.append(Staged(name, label, self._stage.put(value), fits, binary))


def fits_argument(text: str) -> bool:
    return len(text.encode(errors="replace")) <= _STRING_LIMIT and "\0" not in text


def _measured(value: Value) -> tuple[str | LargeText, int]:
    if isinstance(value, LargeText):
        return value, value.path.stat().st_size
    data = text_of(value).encode(errors="replace")  # JSON can hold half of a surrogate pair
    return data.decode(), len(data)
