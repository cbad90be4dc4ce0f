"""Which workflow a command means. A near miss runs nothing, and a sentence is a question."""

import difflib

from engine.language.catalog import Catalog
from github_app.intake.commands import VERBS, Command
from github_app.intake.desk import Declined
from github_app.reporting import text

ASK = "ask"


def resolve(catalog: Catalog, command: Command) -> tuple[str, str]:
    """The workflow's name and its message."""
    word, entries = command.word, catalog.entries()
    names = {entry.name.casefold(): entry.name for entry in entries}
    if word in names.values():
        return word, command.text
    for candidate in (word.casefold(), f"archon-{word.casefold()}"):
        if candidate in names:
            return names[candidate], command.text
    for entry in entries:  # a file with errors may have no name but its own
        if entry.problems and entry.path.casefold().rpartition(".")[0].endswith(f"/{word}"):
            return entry.name, command.text
    known = [*VERBS, *names]
    close = difflib.get_close_matches(word[:100], known, cutoff=0.8 if command.text else 0.7)
    close = close or [name for name in known if sorted(name) == sorted(word)]  # swapped letters
    is_sentence = command.text and not {"-", "_"} & set(word)
    if is_sentence and not close and ASK in names:
        return names[ASK], command.typed
    close = close or [name for name in names if name.endswith(f"-{word}")][:3]
    guesses = " or ".join(text.code(f"/archon {names.get(name, name)}") for name in close)
    advice = f"Did you mean {guesses}?" if close else "`/archon help` lists what there is."
    if is_sentence and ASK in names:
        advice += " For a question, start with `/archon ask`."
    raise Declined(
        f"Nothing was started: there is no command or workflow {text.code(word, 60)}. {advice}"
    )
