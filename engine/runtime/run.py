"""A run while a driver holds it."""

from dataclasses import dataclass
from pathlib import Path

from engine.agents.registry import Providers
from engine.language.catalog import Catalog
from engine.language.config import Config
from engine.language.sources import Sources
from engine.runtime.host import Host
from engine.runtime.journal import Journal
from engine.runtime.site import Site
from engine.runtime.state import RunState
from engine.store.blobs import Blobs
from engine.store.database import Database
from engine.workspace.mirror import Mirror


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    journal: Journal
    database: Database
    blobs: Blobs
    providers: Providers
    host: Host
    sources: Sources
    catalog: Catalog
    mirror: Mirror
    site: Site
    child_sites: dict[str, Site]
    scratch: Path  # on the host, out of every sandbox's sight

    @property
    def state(self) -> RunState:
        return self.journal.state

    @property
    def config(self) -> Config:
        return self.catalog.config
