"""Noticing an agent that makes the same calls and gets the same results, over and over."""

from collections.abc import Sequence

from engine.agents.transcript import Answers, Entry, Reply

WARN_AT = 3
STOP_AT = 8
WARNING = (
    "You have now made these same calls several times and got the same results. Another go will "
    "not change them. Try a different approach, or finish and say what is in your way. If you are "
    "waiting for something, wait for it inside one command. More repeats will end the task."
)
_LONGEST_CYCLE = 3


def repeats(entries: Sequence[Entry]) -> int:
    """How many times in a row the latest step, or short cycle of steps, has happened."""
    steps = []
    recent = list(entries[-2 * _LONGEST_CYCLE * STOP_AT :])
    while len(recent) >= 2:
        answers, reply = recent.pop(), recent.pop()
        if not (isinstance(answers, Answers) and isinstance(reply, Reply)):
            break
        calls = [(call.name, call.input) for call in reply.calls]
        steps.append((calls, [(answer.text, answer.image) for answer in answers.answers]))
    most = 1
    for length in range(1, min(_LONGEST_CYCLE, len(steps)) + 1):
        count = 1
        while steps[count * length : (count + 1) * length] == steps[:length]:
            count += 1
        most = max(most, count)
    return most
