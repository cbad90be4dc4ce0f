"""`archon workflow test`: finds cases, runs them, and prints what differs."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from engine.errors import Refused
from engine.language.problems import Invalid
from github_app.cli.common import print_json, say, wants_json
from github_app.cli.project import Project
from github_app.cli.session import with_engine
from github_app.settings import Settings
from github_app.testing.cases import Case, read_cases
from github_app.testing.scripted_host import ScriptedHost, play


def run_cases(wanted: Sequence[Path], *, sandboxed: bool) -> int:
    project = Project.here()
    results = []
    for case in _select(project, wanted):
        with tempfile.TemporaryDirectory(prefix="archon-test-") as data_dir:
            host = ScriptedHost(case)
            settings = Settings(data_dir=Path(data_dir), database_url=None)
            try:
                faults = with_engine(
                    settings, host, partial(play, project, host), sandboxed=sandboxed
                )
            except (Invalid, Refused) as error:
                faults = [str(error)]
        results.append({"name": case.name, "passed": not faults, "faults": faults})
        if not wants_json():
            say(f"{'✗' if faults else '✓'} {case.name}", fg="red" if faults else "green")
            for fault in faults:
                say("    " + fault.replace("\n", "\n    "))
    failed = sum(not result["passed"] for result in results)
    if wants_json():
        print_json({"status": "failed" if failed else "completed", "cases": results})
    else:
        say(f"{len(results) - failed} passed, {failed} failed")
    return 1 if failed else 0


def _select(project: Project, wanted: Sequence[Path]) -> list[Case]:
    folder = project.root / ".archon" / "tests"
    cases = []
    for path in wanted or [folder]:
        if path.exists():
            found = _cases_in(path)
        else:
            found = [
                case for case in _cases_in(folder) if case.workflow.lower() == str(path).lower()
            ]
        if not found:
            raise Refused(
                f"There are no test cases for {path}. docs/cli.md shows how to write one."
            )
        cases += found
    return cases


def _cases_in(path: Path) -> list[Case]:
    files = [path] if path.is_file() else sorted(path.rglob("*.y*ml"))
    return [case for file in files for case in read_cases(file)]
