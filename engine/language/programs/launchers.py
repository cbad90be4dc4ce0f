"""The command line of each runtime, with the code that reads staged values in."""

import re
import shlex
from dataclasses import dataclass

from engine.language.programs.contract import Stage
from engine.language.programs.transport import Cargo, Staged, fits_argument
from engine.language.values import BadValue


@dataclass(frozen=True, slots=True)
class Bash:
    def command(self, source: str, cargo: Cargo, stage: Stage) -> list[str]:
        # The reads share the author's first line, which keeps bash's line numbers right.
        source = "".join(map(_bash_read, cargo.files)) + source
        return ["bash", "-c", source] if fits_argument(source) else ["bash", stage.put(source)]


def _bash_read(file: Staged) -> str:
    complaint = f"{file.label} holds a NUL byte, which bash cannot store. Pass it in a file."
    if file.has_nul:
        raise BadValue(complaint)
    if not re.fullmatch(r"[A-Za-z_]\w*", file.name, re.ASCII):
        raise BadValue(f"{file.label} is too large for the environment.")
    # `read` succeeds only if it meets its delimiter, a NUL.
    return (
        f"{{ if LC_ALL=C IFS= read -r -d '' {file.name}; "
        f"then echo {shlex.quote(complaint)} >&2; exit 1; fi; }} < {shlex.quote(file.path)} || exit; "
        f"export {'' if file.exportable else '-n '}{file.name}; "
    )
