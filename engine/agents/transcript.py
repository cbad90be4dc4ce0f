"""A session's stored form: one JSON object per `Turn`, the same for every model layer.

Later releases must read what this one wrote, so a new field needs a default.
"""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from engine.agents.contract import AgentError, Result, Turn

_CHARACTERS_PER_TOKEN = 3
_IMAGE_TOKENS = 5000


class Said(BaseModel, frozen=True):
    kind: Literal["text"] = "text"
    text: str


class Call(BaseModel, frozen=True):
    kind: Literal["call"] = "call"
    id: str
    name: str
    input: dict[str, Any]
    malformed: bool = False  # the model's input was not a JSON object


class Thought(BaseModel, frozen=True):
    kind: Literal["thought"] = "thought"
    block: dict[str, Any]  # signed by the model's vendor, and sent back untouched


Part = Annotated[Said | Call | Thought, Field(discriminator="kind")]


class Image(BaseModel, frozen=True):
    media_type: str
    base64: str


class Answer(BaseModel, frozen=True):
    id: str  # of the call
    text: str
    failed: bool = False
    image: Image | None = None
    notes: tuple[str, ...] = ()  # from hooks and from the loop, not from the tool

    @property
    def full_text(self) -> str:
        return "\n\n".join([self.text, *map(as_note, self.notes)])


class Prompt(BaseModel, frozen=True):
    kind: Literal["prompt"] = "prompt"
    text: str


class Reply(BaseModel, frozen=True):
    kind: Literal["reply"] = "reply"
    parts: tuple[Part, ...]
    setup: str = ""  # a digest of the model, system prompt and tools that it was made with
    tokens: int = 0  # the size of the conversation, this reply included

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Said))

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


class Answers(BaseModel, frozen=True):
    """The results of a reply's calls. It replaces an `Answers` that comes straight before it."""

    kind: Literal["answers"] = "answers"
    answers: tuple[Answer, ...]


class Summary(BaseModel, frozen=True):
    """The model sees this in place of all that came before."""

    kind: Literal["summary"] = "summary"
    text: str


Entry = Prompt | Reply | Answers | Summary
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def as_note(text: str) -> str:
    return f"<workflow-note>\n{text.strip()}\n</workflow-note>"


class Transcript:
    def __init__(self, history: Sequence[bytes] = ()) -> None:
        self.visible: list[Entry] = []  # what the model is sent
        self.prompt = ""
        self._messages: list[str] = []  # since the prompt
        for number, data in enumerate(history, 1):
            try:
                self._take(_ENTRY.validate_json(data))
            except ValidationError as error:
                raise AgentError(
                    f"Turn {number} of the stored session cannot be read. It is damaged, or comes "
                    "from another provider or a newer release. Start a fresh session.",
                    "fatal",
                ) from error

    def add(self, entry: Entry, *, wrote: bool = False) -> Turn:
        # Going through the stored bytes makes a resumed session send exactly what this one sends.
        fields = entry.model_dump(exclude_none=True)
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        data = text.encode(errors="replace")
        self._take(_ENTRY.validate_json(data))
        return Turn(data, wrote)

    def _take(self, entry: Entry) -> None:
        match entry:
            case Prompt():
                self.prompt, self._messages = entry.text, []
            case Reply() if entry.text:
                self._messages.append(entry.text)
            case Answers() if isinstance(self.last, Answers):
                self.visible.pop()
            case Summary():
                self.visible = []
        self.visible.append(entry)

    @property
    def last(self) -> Entry | None:
        return self.visible[-1] if self.visible else None

    @property
    def unanswered(self) -> list[Call]:
        return self.last.calls if isinstance(self.last, Reply) else []

    @property
    def result(self) -> Result | None:
        if isinstance(self.last, Reply) and not self.last.calls:
            return Result("\n\n".join(self._messages), self.last.text)
        return None

    @property
    def images(self) -> list[Image]:
        answers = (a for entry in self.visible if isinstance(entry, Answers) for a in entry.answers)
        return [answer.image for answer in answers if answer.image]

    @property
    def tokens(self) -> int:
        """The size of the next request: as last measured, plus a guess at what came since."""
        total = 0
        for entry in reversed(self.visible):
            if isinstance(entry, Reply):
                return total + entry.tokens
            if isinstance(entry, Answers):
                total += sum(guess_tokens(len(answer.full_text)) for answer in entry.answers)
                total += sum(_IMAGE_TOKENS for answer in entry.answers if answer.image)
            else:
                total += guess_tokens(len(entry.text))
        return total


def guess_tokens(characters: int) -> int:
    return characters // _CHARACTERS_PER_TOKEN
