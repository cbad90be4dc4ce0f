"""The names under `evidence`."""

from collections.abc import Mapping

from engine.language.problems import listed
from engine.language.sources import repository_path


def source_name(written: str, host_sources: Mapping[str, str]) -> str:
    """The name in its plain form. Raises `ValueError` with the cause."""
    sources = {**host_sources, "artifact": "PATH"}
    kind, colon, argument = (part.strip() for part in written.partition(":"))
    kind = kind.lower()
    if kind not in sources:
        forms = (f"{name}:{wanted}" if wanted else name for name, wanted in sources.items())
        raise ValueError(f"there is no evidence `{kind}`; there are {listed(forms)}")
    if not sources[kind]:
        if colon:
            raise ValueError(f"`{kind}` takes nothing after it")
        return kind
    if (path := repository_path(argument.removeprefix("$ARTIFACTS_DIR/"))) is None or "$" in path:
        raise ValueError(f"`{kind}` needs a fixed, relative path, as in `{kind}:notes.md`")
    return f"{kind}:{path}"
