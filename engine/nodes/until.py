"""The `until` signal: how a reply says that a loop is done."""

import re

_PROMISE = re.compile(r"<promise>[^<]*</promise>", re.IGNORECASE)
_NEGATION = re.compile(r"\b(not|never|cannot|no longer)\b|n['\u2019]t\b", re.IGNORECASE)


def is_signalled(reply: str, signal: str) -> bool:
    """In any tag pair, alone on a line, or as the last word of a clause that does not deny it."""
    if _tagged(signal).search(reply) or any(line.strip() == signal for line in reply.splitlines()):
        return True
    ending = reply.rstrip()
    if not ending.endswith(signal):
        ending = ending.rstrip(".,;:!? \t\r\n")
    before = ending.removesuffix(signal)
    if before == ending or re.match(r"[\w-]", before[-1:]):
        return False
    return not _NEGATION.search(re.split(r"[.,;:!?\n\u2013\u2014]| - ", before[-200:])[-1])


def without_signal(reply: str, signal: str | None) -> str:
    stripped = _PROMISE.sub("", reply)
    if signal:
        stripped = _tagged(signal).sub("", stripped)
    return stripped.strip() or reply


def _tagged(signal: str) -> re.Pattern[str]:
    return re.compile(rf"<([A-Za-z][\w-]*)[^<>]*>\s*{re.escape(signal)}\s*</\1>", re.IGNORECASE)
