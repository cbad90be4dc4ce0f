"""What a person is told when work has been rejected as often as its limit allows."""

import textwrap
from collections import Counter

from engine.runtime.state import Step
from engine.store.blobs import Blobs

_SHOWN = 10  # of the latest rounds or reasons


def of_rounds(step: Step, to: str, reason: str, blobs: Blobs) -> str:
    rounds = list(enumerate(step.rounds, 1))
    severities = {f.id: f" ({f.severity})" for f in step.review.findings} if step.review else {}
    lines = [f"The work of `{to}` was rejected in all {step.now.round} rounds."]
    for name, count in times_failed(step).most_common():
        lines += ["", f"`{name}`{severities.get(name, '')} failed in {count} of {len(rounds)}:"]
        evidence = [(n, each.failures[name]) for n, each in rounds if name in each.failures]
        lines += [f"  round {n}: {_short(text)}" for n, text in evidence[-_SHOWN:]]
    said = [
        (n, _short(blobs.excerpt(each.said, 2000))) for n, each in rounds[-_SHOWN:] if each.said
    ]
    if any(text for _, text in said):
        lines += ["", "The maker said:", *(f"  round {n}: {text}" for n, text in said)]
    return "\n".join([*lines, "", "The last rejection:", "", reason])


def of_returns(step: Step, to: str, reason: str, blobs: Blobs) -> str:
    earlier = list(enumerate(step.returns, 1))[-_SHOWN:]
    lines = [f"`{step.path}` has rejected the work of `{to}` {len(step.returns) + 1} times."]
    lines += [f"  {n}: {_short(blobs.excerpt(text, 2000))}" for n, text in earlier]
    return "\n".join([*lines, "", "The last rejection:", "", reason])


def times_failed(step: Step) -> Counter[str]:
    """In how many of the node's rounds each gate and viewpoint has failed."""
    return Counter(name for each in step.rounds for name in each.failures)


def _short(text: str) -> str:
    text = " ".join(text.split())
    return textwrap.wrap(text, 300)[0] + " ..." if len(text) > 300 else text
