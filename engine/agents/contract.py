"""All that the engine knows of an agent: a request goes in, a stream of chunks comes out."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from engine.workspace.contract import Sandbox


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    options: frozenset[str]  # the node keys that the provider honours, under their YAML names
    tools: frozenset[str]  # names known to `allowed_tools` and `denied_tools`
    hook_events: frozenset[str] = frozenset()
    forks_sessions: bool = True
    enforces_schema: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    # None continues `history` where it was cut off, and ends with the `Result` of its last prompt.
    prompt: str | None
    history: Sequence[bytes] = ()  # the `Turn.data` of the session to continue, oldest first
    sandbox: "Sandbox"
    model: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    output_schema: Mapping[str, Any] | None = None
    may_ask: bool = False  # the agent gets a way to put a `Question` to a person
    # Files of the trusted commit by repository path: AGENTS.md, CLAUDE.md, skills, MCP files.
    files: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)  # for the agent's commands


@dataclass(frozen=True, slots=True)
class Calling:
    """A model call comes next. The engine checks the budget here, and may close the stream."""


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    input: Mapping[str, Any]
    summary: str  # one short line for a progress display


@dataclass(frozen=True, slots=True)
class ToolResult:
    name: str
    text: str
    failed: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """What one model call cost. Without a known price, `usd` is a high estimate, never zero."""

    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    usd: float
    estimated: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    """A piece of the session, opaque to the engine. It is durable before the stream goes on."""

    data: bytes
    wrote: bool = False  # tools may have changed files, so the engine takes a checkpoint


@dataclass(frozen=True, slots=True)
class Question:
    """The engine closes the stream at the next `Calling`. The answer comes as a new prompt."""

    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the workflow's author should know."""

    text: str


@dataclass(frozen=True, slots=True)
class Result:
    """The last chunk. With an output schema, `last` holds the JSON, which the engine validates."""

    text: str  # every message since the prompt, joined
    last: str  # the final message alone


Chunk = (
    Calling | Text | Thinking | ToolCall | ToolResult | Usage | Turn | Question | Notice | Result
)


class AgentError(Exception):
    """The agent gave no result. The message names the cause and what to do about it.

    A `transient` error (an outage, a rate limit, a cut stream) may pass if the engine waits and
    continues the session. A `fatal` one (a bad key, a refusal) is never retried.
    """

    def __init__(self, message: str, kind: Literal["transient", "fatal", "other"]) -> None:
        super().__init__(message)
        self.kind = kind


class Provider(Protocol):
    async def prepare(self) -> None:
        """Load what the first request needs. Raises `AgentError` for a missing key or package."""

    def run(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Raises `AgentError`."""

    async def close(self) -> None: ...
