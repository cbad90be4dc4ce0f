"""Tells whether work is the same as before, so that no agent is paid to look at it twice."""

import hashlib

from engine.workspace.contract import Checkpoint


def fingerprint(files: Checkpoint, text: str) -> str:
    parts = "\n".join((files.tree, files.artifacts, text))
    return hashlib.sha256(parts.encode(errors="replace")).hexdigest()[:32]
