"""What the host adds to the language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.agents.contract import Capabilities

if TYPE_CHECKING:
    from pydantic import BaseModel


@dataclass(frozen=True, slots=True)
class Dialect:
    kinds: Mapping[str, "type[BaseModel]"]  # node kinds by YAML key, each with its settings' model
    providers: Mapping[str, Capabilities]
    # Kinds of evidence, each with the name of what follows its colon, if anything does.
    sources: Mapping[str, str] = field(default_factory=dict)
