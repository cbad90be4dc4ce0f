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
from github_app.testing.model.verdicts import is_review, verdicts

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
    "is_review",
    "refuse",
    "say",
    "verdicts",
]
