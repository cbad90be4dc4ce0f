"""Where things lie in the data directory."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path


class Layout:
    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.root = root.resolve()
        self.database = self.root / "archon.db"
        self.blobs = self.root / "blobs"
        self.owners = self.root / "owners"

    def mirror(self, project: str) -> Path:
        return self._project(project) / "mirror.git"

    def state(self, project: str) -> Path:
        return _made(self._project(project) / "state")

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def scratch(self, run_id: str) -> Path:
        return self.root / "scratch" / run_id

    def sources(self, digest: str, files: Mapping[str, bytes]) -> Path:
        """A folder that holds `files`, shared by every run that froze the same ones."""
        target = _made(self.root / "sources") / digest
        if not target.exists():
            draft = Path(tempfile.mkdtemp(dir=target.parent, prefix="."))
            for name, content in files.items():
                if ".." not in Path(name).parts:
                    _made((draft / name).parent)
                    (draft / name).write_bytes(content)
            try:
                draft.rename(target)
            except OSError:  # another run was quicker
                shutil.rmtree(draft)
        return target

    def _project(self, project: str) -> Path:
        digest = hashlib.sha256(project.encode(errors="replace")).hexdigest()[:16]
        return _made(self.root / "projects" / digest)


def _made(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    return path
