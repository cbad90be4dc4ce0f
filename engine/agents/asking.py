"""Getting one reply from a model that may be busy, missing, or unable to enforce a schema."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from engine.agents.contract import Calling, Chunk, Notice, Thinking
from engine.agents.model import Model, Question, Rejected, Unavailable
from engine.agents.transcript import Reply

_TRIES = 4
_FIRST_DELAY = 0.5
_LONGEST_WAIT = 60  # the engine does any longer waiting, without holding a task
_HEARTBEAT = 5


class Asker:
    """Once it has fallen back, from a model or from enforcing the schema, it stays there."""

    def __init__(self, layer: Model, model: str, fallback: str | None) -> None:
        self.model = model
        self._layer = layer
        self._fallback = layer.resolve(fallback) if fallback else model
        self._enforce = True

    async def ask(self, question: Question) -> AsyncGenerator[Chunk | Reply, None]:
        failures = 0
        while True:
            schema = question.schema if self._enforce else None
            yield Calling()
            try:
                attempt = replace(question, model=self.model, schema=schema)
                async with aclosing(self._layer.ask(attempt)) as stream:
                    async for item in stream:
                        yield item
                return
            except Unavailable as error:
                failures += 1
                delay = _delay(error, failures)
                if failures < _TRIES and delay <= _LONGEST_WAIT:
                    while delay > _HEARTBEAT:
                        await asyncio.sleep(_HEARTBEAT)
                        delay -= _HEARTBEAT
                        yield Thinking("")
                    await asyncio.sleep(delay)
                else:
                    yield self._fall_back(error)
                    failures = 0
            except Rejected as error:
                if error.suspect == "model":
                    yield self._fall_back(error)
                elif error.suspect == "schema" and self._enforce:
                    self._enforce = False
                    yield Notice(f"{error} Asking again, with the schema as an instruction only.")
                else:
                    raise

    def _fall_back(self, error: Exception) -> Notice:
        if self.model == self._fallback:
            raise error
        self.model = self._fallback
        return Notice(f"{error} Going on with the fallback model, {self.model}.")


def _delay(error: Unavailable, failures: int) -> float:
    if error.retry_after is not None:
        return error.retry_after
    return _FIRST_DELAY * 2.0 ** (failures - 1) * random.uniform(0.75, 1.25)
