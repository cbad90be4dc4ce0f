"""A model that follows a script and speaks the Messages API on loopback."""

from github_app.testing.model.replies import (
    Reply,
    call,
    calls,
    cut_off,
    drop,
    empty,
    fail,
    refuse,
    say,
)
from github_app.testing.model.request import ModelRequest
from github_app.testing.model.server import Script, ScriptedModel

__all__ = [
    "ModelRequest",
    "Reply",
    "Script",
    "ScriptedModel",
    "call",
    "calls",
    "cut_off",
    "drop",
    "empty",
    "fail",
    "refuse",
    "say",
]
