"""What the loop needs of a model layer."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from engine.agents.contract import AgentError, Text, Thinking, Usage
from engine.agents.options import Options
from engine.agents.tools.tool import Tool
from engine.agents.transcript import Entry, Reply


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    model: str
    system: str
    tools: Sequence[Tool]
    entries: Sequence[Entry]
    options: Options
    schema: Mapping[str, Any] | None = None  # for the model layer to enforce, if it can
    text_only: bool = False  # the tools are listed, but may not be called


class Unavailable(AgentError):
    """The same call may well work in a moment."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message, "transient")
        self.retry_after = retry_after


class Rejected(AgentError):
    """The same call will fail again. `suspect` is what might be changed to make it work."""

    def __init__(self, message: str, suspect: Literal["model", "schema", "content"]) -> None:
        super().__init__(message, "fatal")
        self.suspect = suspect


class Model(Protocol):
    def resolve(self, name: str | None) -> str:
        """The model id for a name in a workflow, or the default."""

    def caveats(self, model: str, options: Options) -> list[str]:
        """A sentence for each option that this model cannot honour as written."""

    def ask(self, question: Question) -> AsyncGenerator[Text | Thinking | Usage | Reply, None]:
        """One call, without retries. Ends with a complete `Reply`, or raises `AgentError`."""
