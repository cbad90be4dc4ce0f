"""What a named check shows beside its verdict: its first errors, and its reports' annotations."""

import asyncio
import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from engine.checks.places import Files
from engine.language.model import Check
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.programs import Ran

MAX_ANNOTATIONS = 200
LOG_END = 12_000  # characters of a log's end that a check shows

_MAX_FILES = 500
_MAX_BYTES = 10 << 20
_MAX_ERRORS = 10
_LOG_LIMIT = 4_000_000
_LEVELS = ("failure", "warning", "notice")
_ERROR = re.compile(
    r"(?:Error|Exception|\b(?i:error|fatal|panic))(?:\[\w{1,20}\]| [A-Z]{1,4}\d{1,6})?:"
    r"|\b(?:FAIL(?:ED|URE)?|ERROR|Traceback|not ok|panicked)\b|[✕✗✖]"
)
# Unquoted, the pattern is matched against file names and nothing else.
_LIST = r'shopt -s globstar nullglob; IFS=; stat -L --printf "%s|%i %z|%n\0" -- $1 2>/dev/null'

_Listing = dict[str, tuple[int, str]]  # size and version, by path


class Reports:
    """Made before the command runs, so that a report which it did not write never counts."""

    def __init__(self, context: Context, patterns: dict[str, str]) -> None:
        self._context = context
        self._patterns = patterns
        self._before: _Listing = {}

    @classmethod
    async def before(cls, context: Context, check: Check) -> "Reports":
        reports = cls(context, {form: context.render(path) for form, path in check.reports})
        for pattern in reports._patterns.values():
            reports._before |= await reports._list(pattern)
        return reports

    async def after(self, ran: Ran) -> dict[str, Any]:
        """The fields of `Checked` that explain the verdict. No report can change that verdict."""
        blobs = self._context.run.blobs
        found, problems = await self._annotations() if self._patterns else ([], [])
        if len(found) > MAX_ANNOTATIONS:
            problems.append(f"The {MAX_ANNOTATIONS} gravest of {len(found)} findings are shown.")
        listed = "\n".join(each.model_dump_json() for each in found[:MAX_ANNOTATIONS])

        def errors() -> str:
            streams = (blobs.excerpt(stream, _LOG_LIMIT) for stream in (ran.stdout, ran.log))
            return _first_errors("\n".join(streams))

        return {
            "summary": " ".join([f"The command {ran.summary}.", *problems[:3]]),
            "errors": "" if ran.ok else await asyncio.to_thread(errors),
            "annotations": await blobs.put(listed),
        }

    async def _annotations(self) -> tuple[list[ev.Annotation], list[str]]:
        from engine.checks import report_formats

        readers = {"junit": report_formats.junit, "sarif": report_formats.sarif}
        files = await Files.of(self._context)
        found: list[ev.Annotation] = []
        problems = []
        for form, pattern in self._patterns.items():
            listing = await self._list(pattern)
            fresh = {
                path: seen[0] for path, seen in listing.items() if seen != self._before.get(path)
            }
            if not fresh:
                problems.append(f"It did not write `{pattern}`.")
            elif len(fresh) > _MAX_FILES or sum(fresh.values()) > _MAX_BYTES:
                limit = f"{_MAX_FILES} files or {_MAX_BYTES >> 20} MiB"
                problems.append(f"`{pattern}` was not read: it is more than {limit}.")
                continue
            for path in fresh:
                try:
                    found += await self._read(path, readers[form], files)
                except (OSError, ValueError) as error:
                    reason = error.strerror if isinstance(error, OSError) else error
                    problems.append(f"`{path}` was not read: {reason}.")
        return sorted(dict.fromkeys(found), key=lambda each: _LEVELS.index(each.level)), problems

    async def _read(
        self, path: str, reader: Callable[[bytes, Files], Iterable[ev.Annotation]], files: Files
    ) -> list[ev.Annotation]:
        content = await self._context.read_file(path)
        return await asyncio.to_thread(lambda: list(reader(content, files)))

    async def _list(self, pattern: str) -> _Listing:
        sandbox = await self._context.sandbox()
        listed = await sandbox.capture(["bash", "-c", _LIST, "bash", pattern], timeout=60)
        entries = re.findall(r"(\d+)\|([^|]+)\|([^\0]+)\0", listed.output.decode(errors="replace"))
        return {path: (int(size), version) for size, version, path in entries}


def _first_errors(log: str) -> str:
    """Lines that look like errors, each with the two after it, from before the log's end."""
    lines = [line[:300] for line in log[:-LOG_END].splitlines()]
    hits = islice((n for n, line in enumerate(lines) if _ERROR.search(line)), _MAX_ERRORS)
    kept = sorted({n for hit in hits for n in range(hit, min(hit + 3, len(lines)))})
    return "\n".join(
        lines[n] if n == kept[0] or n - 1 in kept else f"[...]\n{lines[n]}" for n in kept
    )
