"""Which tools a node gets."""

from contextlib import AsyncExitStack

from engine.agents.contract import Request
from engine.agents.delegation import task_tool
from engine.agents.model import Model
from engine.agents.options import Options
from engine.agents.tools import ask, bash, edit, mcp, read, search, web
from engine.agents.tools.selection import is_named, select
from engine.agents.tools.skills import find_skills, skill_tool
from engine.agents.tools.tool import Tool

_STANDARD = (read.READ, edit.WRITE, edit.EDIT, bash.BASH, search.GLOB, search.GREP, web.WEB_FETCH)
READ_ONLY = frozenset({"Skill", *(tool.name for tool in _STANDARD if not tool.writes)})


async def open_toolbox(
    layer: Model, request: Request, options: Options, stack: AsyncExitStack
) -> tuple[list[Tool], list[str]]:
    """The tools, and what the workflow's author should know. MCP servers end with `stack`."""
    allowed, denied = options.allowed_tools, options.denied_tools
    tools = select(_STANDARD, allowed, denied)
    # Naming skills or MCP servers allows them, whatever `allowed_tools` says.
    skills, caveats = find_skills(request.files, options.skills)
    extras = [skill_tool(skills)] if skills else []
    if options.mcp:
        extras += await mcp.connect(options.mcp, request, stack, caveats)
    tools += select(extras, None, denied)
    if bool(options.agents) if allowed is None else is_named("Task", allowed):
        tools += select([task_tool(layer, request, options, tuple(tools))], None, denied)
    elif options.agents:
        caveats.append("`agents` has no effect, because `allowed_tools` does not include Task.")
    return ([*tools, ask.ASK] if request.may_ask else tools), caveats
