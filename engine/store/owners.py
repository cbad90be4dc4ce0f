"""Which processes are alive. Each holds a file lock, which the kernel drops when it dies."""

import fcntl
import secrets
from pathlib import Path


class Owner:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self.id = secrets.token_hex(8)
        self._directory = directory
        self._lock = (directory / self.id).open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def is_alive(self, owner_id: str | None) -> bool:
        if owner_id is None:
            return False
        path = self._directory / owner_id
        try:
            with path.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        path.unlink(missing_ok=True)
        return False

    def close(self) -> None:
        (self._directory / self.id).unlink(missing_ok=True)
        self._lock.close()
