"""The folder that a command is run in."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from engine.language.catalog import Catalog
from engine.language.sources import Folder, Sources, collect
from github_app.dialect import BUNDLED, DIALECT


@dataclass(frozen=True, slots=True)
class Project:
    root: Path

    @classmethod
    def here(cls) -> "Project":
        start = Path.cwd().resolve()
        return cls(next((p for p in (start, *start.parents) if (p / ".git").exists()), start))

    @property
    def key(self) -> str:
        return f"local:{self.root}"

    def sources(self) -> Sources:
        """As they are on disk, so that a workflow can be tried before it is committed."""
        home = Folder(Path.home() / ".archon", trusted=True)
        return collect(Folder(self.root), home=home, bundled=BUNDLED)

    def catalog(self) -> Catalog:
        return Catalog(self.sources(), DIALECT)

    def git(self, *arguments: str) -> str | None:
        """What git prints, or None if it fails."""
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=self.root,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            check=False,
        )
        return None if done.returncode else done.stdout.removesuffix("\n")
