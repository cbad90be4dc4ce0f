"""The providers by name, and what each can do. Importing this loads no SDK."""

from collections.abc import Mapping

from engine.agents.contract import AgentError, Capabilities, Provider

CAPABILITIES: Mapping[str, Capabilities] = {
    "claude": Capabilities(
        options=frozenset(
            {
                "agents",
                "allowed_tools",
                "betas",
                "denied_tools",
                "effort",
                "fallbackModel",
                "hooks",
                "maxBudgetUsd",
                "mcp",
                "settingSources",
                "skills",
                "systemPrompt",
                "thinking",
            }
        ),
        tools=frozenset(
            {"Read", "Write", "Edit", "Bash", "Glob", "Grep", "WebFetch", "Skill", "Task", "Agent"}
        ),
        hook_events=frozenset(
            {"PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"}
        ),
    ),
}


class Providers:
    """Each provider is made on first use and kept, so that its connections stay open."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._made: dict[str, Provider] = {}

    def get(self, name: str) -> Provider:
        if name not in CAPABILITIES:
            known = ", ".join(CAPABILITIES)
            raise AgentError(f"There is no provider '{name}'. Use one of: {known}.", "fatal")
        if name not in self._made:
            from engine.agents.providers.claude import Claude

            self._made[name] = Claude(self._settings)
        return self._made[name]

    async def close(self) -> None:
        while self._made:
            await self._made.popitem()[1].close()
