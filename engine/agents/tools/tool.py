"""What a tool is, and what every tool may use."""

import posixpath
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from engine.agents.contract import Chunk
from engine.agents.options import faults
from engine.agents.transcript import Image
from engine.workspace.contract import Sandbox

MOST_CHARACTERS = 30_000


class ToolFailed(Exception):
    """The call changed nothing. The message tells the agent why, and what to try."""


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    failed: bool = False
    image: Image | None = None


@dataclass(frozen=True, slots=True)
class Bench:
    sandbox: Sandbox
    env: Mapping[str, str]
    emit: Callable[[Chunk], Awaitable[None]]  # to the engine, while the tool runs

    def locate(self, path: str) -> str:
        return posixpath.join(self.sandbox.places.worktree, path)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, Any]
    run: Callable[[Mapping[str, Any], Bench], Awaitable[Output]]
    writes: bool
    concurrent: bool = False
    subject: str = ""  # the input that a progress display shows


class Input(BaseModel, frozen=True, extra="forbid"):
    pass


InputT = TypeVar("InputT", bound=Input)


def define(
    name: str,
    description: str,
    shape: type[InputT],
    action: Callable[[InputT, Bench], Awaitable[Output]],
    *,
    subject: str,
    writes: bool,
) -> Tool:
    async def run(given: Mapping[str, Any], bench: Bench) -> Output:
        try:
            return await action(shape.model_validate(given), bench)
        except ValidationError as error:
            takes = ", ".join(schema["properties"])
            raise ToolFailed(f"Bad input. {faults(error)}. {name} takes: {takes}.") from error
        except OSError as error:
            raise ToolFailed(f"{given.get(subject)}: {error.strerror or error}.") from error

    schema = shape.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return Tool(
        name=name,
        description=description,
        schema=schema,
        run=run,
        writes=writes,
        concurrent=not writes,
        subject=subject,
    )


def other_names(tool: str) -> list[str]:
    """What else a workflow may call this tool: Task is Agent, and an MCP tool is its server."""
    if tool.startswith("mcp__"):
        return ["__".join(tool.split("__")[:2])]
    return ["Agent"] if tool == "Task" else []


def clip(text: str, limit: int) -> str:
    """The start and, since that is where failures show, more of the end."""
    if len(text) <= limit:
        return text
    head = limit // 3
    gap = f"\n[... {len(text) - limit:,} characters left out ...]\n"
    return text[:head] + gap + text[head - limit :]


def scratch_path(sandbox: Sandbox, prefix: str) -> str:
    return f"{sandbox.places.tmp}/{prefix}-{secrets.token_hex(4)}"


async def shorten(text: str, bench: Bench) -> str:
    """`text` if it is short, or else its two ends and the name of a file that holds all of it."""
    if len(text) <= MOST_CHARACTERS:
        return text
    path = scratch_path(bench.sandbox, "output")
    try:
        await bench.sandbox.write(path, text.encode(errors="replace"))
        rest = f"The rest is in {path}: use Grep or Read on it."
    except OSError as error:
        rest = f"The rest could not be saved: {error.strerror}."
    return f"{clip(text, MOST_CHARACTERS)}\n[{rest}]"
