"""A flow's paths and briefs, as templates that give exactly that text."""

import posixpath
import re

from engine.flowsmith.schema import Brief
from engine.language.document import Place, decode
from engine.language.problems import did_you_mean
from engine.language.references import scan
from engine.language.report import Report
from engine.language.trees import Tree

_PATH_NAME = re.compile(r"\$\{([^{}\s]+)\}")
_OUTSIDE = re.compile(r"/|~|[A-Za-z]:/|\.\.(/|$)")
_REST_OF_NAME = re.compile(r"[A-Za-z0-9_-]*")


class Texts:
    def __init__(self, paths: Place, repository: Tree, report: Report) -> None:
        self.paths: dict[str, str] = {}
        self.verbatim: dict[str, str] = {}  # the name of the input that holds each such text
        self._repository = repository
        self._report = report
        for name, place in paths.items().items():
            if isinstance(place.value, str):
                self.paths[name] = self._plain_path(place)

    def literal(self, text: str) -> str:
        """The language has no escape, but it never scans a value: so an input carries the text."""
        parts, position = [], 0
        for start, end, _ in scan(text, in_rows=True):
            rest = _REST_OF_NAME.match(text, end)
            assert rest
            found = text[start : rest.end()]
            name = self.verbatim.setdefault(found, f"text_{len(self.verbatim) + 1}")
            parts += [text[position:start], f"$INPUTS.{name}"]
            position = rest.end()
        return "".join(parts) + text[position:]

    def prose(self, text: str) -> str:
        """`${NAME}` stays as it is unless `paths` has it: a brief may well quote shell code."""
        return self.literal(self._expanded(text.strip()))

    def path(self, place: Place) -> str:
        """Relative to the repository. A folder keeps its closing slash."""
        path = self._plain_path(place)
        return self.literal(path + "/" if place.value.strip().endswith(("/", "\\")) else path)

    def brief(self, spec: Brief, place: Place, *, required: bool = True) -> str:
        if (spec.brief and spec.brief_file) or (required and not (spec.brief or spec.brief_file)):
            self._report.error(place, "either `brief` or `brief_file` is needed", "Give just one.")
        if not spec.brief_file:
            return self.prose(spec.brief or "")
        path = self._plain_path(place["brief_file"])
        text = decode(self._repository.read([path]).get(path, b""))
        if not text.strip() or "\ufffd" in text:
            message = f"the file {path} is missing, empty or not UTF-8"
            fix = "Name a text file, by its path from the root of the repository."
            self._report.error(place["brief_file"], message, fix)
        return self.prose(text)

    def _expanded(self, text: str) -> str:
        return _PATH_NAME.sub(lambda match: self.paths.get(match[1], match[0]), text)

    def _plain_path(self, place: Place) -> str:
        for name in _PATH_NAME.findall(place.value):
            if name not in self.paths:
                fix = did_you_mean(name, self.paths, "Add it to `paths`, above any that uses it.")
                self._report.error(place, f"`paths` has no `{name}`", fix)
        path = posixpath.normpath(self._expanded(place.value.strip()).replace("\\", "/"))
        if _OUTSIDE.match(path):
            message = f"{path} is outside the repository, where agents cannot reach"
            self._report.error(place, message, "Move it inside, and give a relative path.")
            return "outside"  # so that the paths built on this one add no errors
        return path
