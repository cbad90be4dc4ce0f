"""The Messages API as a model layer. Importing this loads the SDK, which takes about a second."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from contextvars import Context
from email.utils import parsedate_to_datetime
from time import time

import anthropic
import anyio

from engine.agents import session
from engine.agents.contract import AgentError, Chunk, Request, Text, Thinking, Usage
from engine.agents.model import Question, Rejected, Unavailable
from engine.agents.options import Options
from engine.agents.prices import context_window
from engine.agents.providers import claude_models
from engine.agents.providers.claude_reply import Draft
from engine.agents.providers.claude_request import parameters
from engine.agents.transcript import Reply

_PUBLIC_URL = "https://api.anthropic.com"
_ADDRESS = re.compile(r"(?i)https?://([^/@\s]+@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/\S*)?")
_PASSING_TYPES = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")
# These come as a 429, but last until someone raises the limit.
_SPEND_LIMITS = (
    "contract_spend_limit_reached",
    "enforced_spend_limit_reached",
    "linked_organization_spend_limit_reached",
)


class MessagesApi:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._client = _client(settings)
        # What the SDK and the price table load on first use is loaded here, off the event loop.
        self._messages = self._client.messages
        context_window(self.resolve(None))
        Context().run(anyio.run, anyio.sleep, 0)  # the copied context says a loop is running

    def run(self, request: Request) -> AsyncGenerator[Chunk, None]:
        return session.run(self, request)

    async def close(self) -> None:
        await self._client.close()

    def resolve(self, name: str | None) -> str:
        return claude_models.resolve(name)

    def caveats(self, model: str, options: Options) -> list[str]:
        return claude_models.reasoning(model, options).caveats

    async def ask(
        self, question: Question
    ) -> AsyncGenerator[Text | Thinking | Usage | Reply, None]:
        params, setup = parameters(question)
        draft = Draft(question.model)
        failure: AgentError | None = None
        try:
            async with await self._messages.create(**params, stream=True) as events:
                async for event in events:
                    if delta := draft.take(event):
                        yield delta
        except anthropic.APIStatusError as error:
            enforcing = "format" in params.get("output_config", {})
            failure = _classify(error, question.model, enforcing)
        except anthropic.APIConnectionError as error:
            cause = str(error.__cause__ or "") or error.message
            host = self._client.base_url.host
            failure = Unavailable(f"The connection to the model at {host} failed: {cause}")
        except (AttributeError, LookupError, ValueError) as error:
            failure = Unavailable(f"The model's stream could not be read: {error!r}.")
        if usage := draft.usage():
            yield usage
        if failure:
            raise failure
        yield draft.reply(setup)


def _client(settings: Mapping[str, str]) -> anthropic.AsyncAnthropic:
    """A client that takes no key, address or header from the environment or the home folder."""
    base_url = settings.get("ANTHROPIC_BASE_URL") or _PUBLIC_URL
    proxy = settings.get("HTTPS_PROXY") or None
    for name, url in (("ANTHROPIC_BASE_URL", base_url), ("HTTPS_PROXY", proxy)):
        if url and not _ADDRESS.fullmatch(url):
            raise AgentError(f"{name} must be an address such as https://host:port.", "fatal")
    client = anthropic.AsyncAnthropic(
        api_key=settings["ANTHROPIC_API_KEY"],
        base_url=base_url,
        webhook_key="",
        max_retries=0,
        open_telemetry=False,
        http_client=anthropic.DefaultAsyncHttpxClient(trust_env=False, proxy=proxy),
    )
    # The SDK has no switch for ANTHROPIC_CUSTOM_HEADERS, which could replace the key.
    client._custom_headers = {}
    return client


def _classify(error: anthropic.APIStatusError, model: str, enforcing: bool) -> AgentError:
    status = error.status_code  # 200 if the error came as an event in the stream
    said = str(error.api_message or error.message)[:500].rstrip(".")
    what = f"The API answered {error.type or 'an error'} (HTTP {status}) for {model}: {said}."
    if status == 402 or error.error_code in _SPEND_LIMITS:
        return AgentError(f"{what} Check the account's billing and spend limits.", "fatal")
    if status in (401, 403):
        return AgentError(f"{what} Check ANTHROPIC_API_KEY and what it may use.", "fatal")
    if status == 404:
        return Rejected(f"{what} Check the model's name and ANTHROPIC_BASE_URL.", "model")
    if status in (408, 409, 429) or status >= 500 or error.type in _PASSING_TYPES:
        return Unavailable(what, _retry_after(error.response.headers.get("retry-after", "")))
    return Rejected(what, "schema" if enforcing and status == 400 else "content")


def _retry_after(header: str) -> float | None:
    with suppress(ValueError):
        return max(0, float(header))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(header).timestamp() - time())
    return None
