"""The command line of each runtime, with the code that reads values in."""

import json
import re
import shlex
from dataclasses import dataclass

from engine.language.programs.contract import Stage
from engine.language.programs.transport import PRIVATE, Cargo, Staged, fits_argument
from engine.language.values import BadValue

# The functions that give a script a slot's text, and its parsed JSON or else its text.
TEXT = f"{PRIVATE}text"
VALUE = f"{PRIVATE}value"

# Declarations are hoisted, so they can follow the author's last line.
_BUN_FUNCTIONS = f"""
;function {TEXT}(slot) {{ return globalThis.process.env["{PRIVATE}" + slot]; }}
function {VALUE}(slot) {{
  try {{ return globalThis.JSON.parse({TEXT}(slot)); }} catch {{ return {TEXT}(slot); }}
}}
"""

# Children get only the own properties of `process.env`, so the others cannot break an exec.
_BUN_PRELOAD = """
import { readFileSync } from "node:fs";
const hidden = {};
for (const [name, path, exportable] of %s) {
  const value = readFileSync(path, "utf8");
  delete process.env[name];
  if (exportable && !value.includes("\\0")) process.env[name] = value;
  else Object.defineProperty(hidden, name, { value, writable: true });
}
Object.setPrototypeOf(process.env, hidden);
"""

# Its arguments are the staged files, then `-c` and a file of code, or a script's path.
_PYTHON_RUNNER = f"""
def {PRIVATE}start():
    import builtins, json, os, sys
    del globals()["{PRIVATE}start"]
    values = dict(os.environb)
    for name, path, exportable in json.loads(sys.argv.pop(1)):
        with open(path, "rb") as file:
            data = values[name.encode()] = file.read()
        if exportable and b"\\0" not in data:
            os.environb[name.encode()] = data
        elif not name.startswith("{PRIVATE}"):
            os.environ._data[name.encode()] = data  # without putenv, which would break every exec

    def text(slot):
        return values[b"{PRIVATE}%d" % slot].decode(errors="replace")

    def value(slot, **fields):
        try:
            found = json.loads(text(slot), parse_constant=int)  # int refuses NaN
        except ValueError:
            found = text(slot)
        for field in fields:
            field = field.split("_", 2)[2]
            is_key = isinstance(found, dict) and field in found
            found = found[field] if is_key else getattr(found, field)
        return found

    builtins.{TEXT}, builtins.{VALUE} = text, value
    with open(sys.argv[-1], "rb") as file:
        code = file.read()
    if sys.argv[1] == "-c":
        sys.argv[:], name = ["-c"], "<string>"
    else:
        name = globals()["__file__"] = sys.argv[1]
        sys.argv[:], sys.path[0] = [name], os.path.dirname(name)
    return compile(code, name, "exec")
exec({PRIVATE}start())
"""

# Runs `uv run ARGUMENTS... SCRIPT` with the script's inline dependencies, if it declares any.
_WITH_SCRIPT_METADATA = """
if grep -q '^# /// script' "${!#}"; then set -- --with-requirements "${!#}" "$@"; fi
exec uv run "$@"
"""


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
    read = f"LC_ALL=C IFS= read -r -d '' {file.name}"
    return (
        f"if {read}; then echo {shlex.quote(complaint)} >&2; exit 1; fi "
        f"< {shlex.quote(file.path)} || exit; "
        f"export {'' if file.exportable else '-n '}{file.name}; "
    )


@dataclass(frozen=True, slots=True)
class Bun:
    source_key: str | None = None  # of a named script

    def command(self, source: str, cargo: Cargo, stage: Stage) -> list[str]:
        bun = ["bun", "--no-env-file"]
        if cargo.files:
            bun += ["--preload", stage.put(_BUN_PRELOAD % _manifest(cargo))]
        if self.source_key:
            return [*bun, "run", f"{stage.sources}/{self.source_key}"]
        if PRIVATE in source:
            source += _BUN_FUNCTIONS
        if fits_argument(source):
            return [*bun, "-e", source]
        # Read from stdin, its imports resolve from the working directory, as they do with -e.
        return ["bash", "-c", 'exec "$@" < "$0"', stage.put(source), *bun, "run", "-"]


@dataclass(frozen=True, slots=True)
class Uv:
    deps: tuple[str, ...]
    source_key: str | None = None  # of a named script

    def command(self, source: str, cargo: Cargo, stage: Stage) -> list[str]:
        # The repository's project is never synced. Without deps nothing needs the network,
        # so neither may a `.python-version` that names a Python which is not installed.
        options = ["--no-project", *(f"--with={dep}" for dep in self.deps)]
        if not self.deps:
            options += ["--no-config", "--no-python-downloads"]
        runner = ["python", "-c", _PYTHON_RUNNER, _manifest(cargo)]
        if self.source_key:
            path = f"{stage.sources}/{self.source_key}"
            if cargo.files:
                return ["bash", "-c", _WITH_SCRIPT_METADATA, "bash", *options, *runner, path]
            return ["uv", "run", *options, path]
        if cargo.files or PRIVATE in source or not fits_argument(source):
            return ["uv", "run", *options, *runner, "-c", stage.put(source)]
        return ["uv", "run", *options, "python", "-c", source]


def _manifest(cargo: Cargo) -> str:
    return json.dumps([[file.name, file.path, file.exportable] for file in cargo.files])
