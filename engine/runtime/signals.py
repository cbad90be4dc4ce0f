"""The ways in which a node ends without an output."""

from engine.runtime.events import Answer, Change, HaltCode


class NodeFailed(Exception):
    def __init__(self, message: str, *, transient: bool = False, fatal: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        self.fatal = fatal  # not even `on_error: all` retries it


class Halt(Exception):
    """The engine cannot go on by rule. For a budget, a retry raises `limit` to `grant`."""

    def __init__(
        self,
        code: HaltCode,
        summary: str,
        *,
        limit: str = "",
        grant: float | None = None,
        changes: tuple[Change, ...] = (),
    ) -> None:
        super().__init__(summary)
        self.code = code
        self.limit = limit
        self.grant = grant
        self.changes = changes


class Overridden(Exception):
    """A person vouched for this node's work in place of its reviewer."""

    def __init__(self, by: str) -> None:
        self.by = by


class Waiting(Exception):
    """This node, or one nested in it, has an open wait."""


class Cancelled(Exception):
    """The workflow ends here, for the reason given."""

    @classmethod
    def by_rejection(cls, answer: Answer) -> "Cancelled":
        return cls(f"Rejected by {answer.by}" + (answer.text and f": {answer.text}"))


class Skipped(Exception):
    """A person chose to go on without this node."""


class Rework(Exception):
    """Work must be done again. The scheduler of the scope that holds it applies this."""


class SendBack(Rework):
    """The node at path `to` was rejected. Without a reason, it only has to run again."""

    def __init__(self, sender: str, to: str, reason: str | None, guidance: str = "") -> None:
        super().__init__(reason)
        self.sender = sender
        self.to = to
        self.reason = reason
        self.guidance = guidance


class Retest(Rework):
    """The tree changed under the sender, so what was checked or approved above it is void."""
