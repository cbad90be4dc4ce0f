"""Finding the JSON in a final message."""

import json
import re

_FENCED = re.compile(r"^```\w*\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_OPENING_LINE = re.compile(r"^[{\[]", re.MULTILINE)


def json_in(message: str) -> str:
    """The message if it is JSON; else its only fenced JSON, or the JSON after a preamble.

    Anything less clear comes back as it is, for the engine to reject and ask again.
    """
    message = message.strip()
    if _is_json(message):
        return message
    candidates = _FENCED.findall(message)
    if not candidates and (opening := _OPENING_LINE.search(message)):
        candidates = [message[opening.start() :]]
    found: list[str] = [text.strip() for text in candidates if _is_json(text)]
    return found[0] if len(found) == 1 else message


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
