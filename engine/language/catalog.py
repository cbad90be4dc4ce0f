"""The workflows and config of one set of frozen sources.

The schema and the compiler are imported where they are first needed: a listing needs neither.
"""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from engine.language.collector import collector_paused
from engine.language.dialect import Dialect
from engine.language.discovery import Entry, Library
from engine.language.model import Workflow
from engine.language.problems import Invalid, Problem, UnknownWorkflow, did_you_mean
from engine.language.report import Report
from engine.language.sources import Sources

if TYPE_CHECKING:
    from engine.language.config import Config
    from engine.language.schema.triggers import TriggersSpec

__all__ = ["Catalog", "Dialect", "Entry", "UnknownWorkflow"]


class Catalog:
    def __init__(self, sources: Sources, dialect: Dialect) -> None:
        self.sources = sources
        self._dialect = dialect
        self._library = Library(sources)
        self._compiled: dict[str, tuple[Workflow | None, Report]] = {}

    @property
    def config(self) -> "Config":
        """Raises `Invalid`."""
        config, report = self._config
        if config is None or report.errors:
            raise Invalid(report.errors)
        return config

    def entries(self) -> list[Entry]:
        """Every workflow by name, broken ones too. Nothing is compiled."""
        return list(self._library.entries)

    def load(self, name: str) -> Workflow:
        """Raises `Invalid`, or `UnknownWorkflow` if the name fits no workflow or several."""
        workflow, report = self._compile(self._library.find(name))
        if workflow is None or report.errors:
            raise Invalid(report.errors)
        return workflow

    @cached_property
    def triggers(self) -> "dict[str, TriggersSpec]":
        """By workflow, broken ones too, so that a trigger can report their errors.

        A workflow's entry under `on` in the config replaces its own `on`.
        """
        from engine.language.schema.triggers import readable_part

        config = self._config[0]
        given = config.triggers if config else {}
        own = {entry.name: readable_part(self._written_triggers(entry)) for entry in self.entries()}
        return {name: given.get(name, spec) for name, spec in own.items()}

    def warnings(self, name: str) -> list[Problem]:
        """Raises `UnknownWorkflow`."""
        return self._compile(self._library.find(name))[1].warnings

    def validate(self, name: str | None = None) -> list[Problem]:
        """The errors and warnings of the config and of one workflow, or of all."""
        try:
            entries = self.entries() if name is None else [self._library.find(name)]
        except UnknownWorkflow as unknown:
            return unknown.problems
        reports = [self._config[1], *(self._compile(entry)[1] for entry in entries)]
        return list(dict.fromkeys(p for each in reports for p in (*each.errors, *each.warnings)))

    @staticmethod
    def _written_triggers(entry: Entry) -> object:
        """A file that is not YAML keeps its place on pull requests, where it shows its errors."""
        if entry.document.readable:
            return entry.document.root["on"].value
        return "pull_request" if b"pull_request" in entry.document.raw else None

    @cached_property
    def _config(self) -> "tuple[Config | None, Report]":
        from engine.language.config import read_config

        config, report = None, Report()
        with suppress(Invalid):  # the report gave up, and says why
            config = read_config(self.sources, report)
            for name in config.triggers:
                if name not in (names := [entry.name for entry in self.entries()]):
                    fix = did_you_mean(name, names, "Remove it.")
                    message = f"`on` names the workflow `{name}`, which does not exist"
                    report.error(config.places["triggers"][name], message, fix)
        return config, report

    @collector_paused()
    def _compile(self, entry: Entry) -> tuple[Workflow | None, Report]:
        from engine.language.compiler import Compiler

        if entry.path not in self._compiled:
            (config, about_config), workflow, report = self._config, None, Report()
            with suppress(Invalid):
                report.add([*about_config.errors, *about_config.warnings])
                if config:
                    workflow = Compiler(self._library, self._dialect, config, report).workflow(
                        entry
                    )
            self._compiled[entry.path] = workflow, report
        return self._compiled[entry.path]
