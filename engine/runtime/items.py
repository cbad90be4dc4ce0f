"""The rows of a `for_each`: their keys, and `$ITEM.field`."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from engine.language.references import Item
from engine.language.values import BadValue, Json, json_of, text_of


def field_of(item: Json, reference: Item) -> Json:
    """Follows the longest field name at each dot. What is left, as in `$ITEM.name.md`, is text."""
    value, rest = item, reference.rest
    while rest and isinstance(value, dict) and (found := _longest_field(value, rest[1:])):
        value, rest = value[found[0]], rest[1 + found[1] :]
        if not rest.startswith("."):
            break
    if rest and value is item and isinstance(item, dict):
        raise BadValue(f"{reference}: the row has no such field. It has: {', '.join(item)}.")
    return text_of(value) + rest if rest else value


def key_of(item: Json, fields: Sequence[str]) -> str:
    """A name for the row that is also safe as a file name."""
    if not fields and isinstance(item, dict | list):
        return _digest(json_of(item))
    if fields and not isinstance(item, dict):
        raise BadValue(f"`key` needs items that are objects, not {json_of(item)[:100]}.")
    values = [_exact_field(item, name) for name in fields] if isinstance(item, dict) else [item]
    parts = [text_of(value).strip() for value in values if value is not None]
    if not any(parts):
        raise BadValue("Its key is empty.")
    key = re.sub(
        r'[/\\:*?"<>|\x00-\x1f]|^\.(?=\.?$)', "_", unicodedata.normalize("NFC", "_".join(parts))
    )
    data = key.encode(errors="replace")
    return key if len(data) <= 120 else f"{data[:100].decode(errors='ignore')}_{_digest(key)}"


def _exact_field(item: dict[str, Json], name: str) -> Json:
    for candidate in (name, *(k for k in item if _folded(k) == _folded(name))):
        if candidate in item:
            return item[candidate]
    raise BadValue(f"`key` names `{name}`, which it lacks. It has: {', '.join(item)}.")


def _longest_field(item: dict[str, Json], text: str) -> tuple[str, int] | None:
    """The field that `text` starts with, and how many characters name it."""
    matches = [
        name
        for name in item
        if name
        and _folded(text[: len(name)]) == _folded(name)
        # Languages that put no space between words can follow a name with anything.
        and not re.match(r"\w", text[len(name) :], re.ASCII)
    ]
    best = max(matches, key=lambda name: (len(name), text.startswith(name)), default=None)
    return None if best is None else (best, len(best))


def _folded(name: str) -> str:
    return re.sub(r"\s", "_", name).lower()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
