import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ARCHON, commit_all

CASES = Path(__file__).parent / "conformance"
NEEDS = {"script-bun": "bun", "script-uv": "uv"}
EXIT_CODES = {"completed": 0, "failed": 1, "cancelled": 1, "invalid": 2}


@pytest.mark.parametrize("name", sorted(case.name for case in CASES.iterdir() if case.is_dir()))
def test_case(name, tmp_path):
    if name in NEEDS and not shutil.which(NEEDS[name]) and not os.environ.get("CI"):
        pytest.skip(f"{NEEDS[name]} is not on PATH")
    root = shutil.copytree(CASES / name, tmp_path / "repo")
    expected = json.loads((root / "expected.json").read_text())
    commit_all(root)

    command = ["workflow", "run", expected["workflow"], expected["arguments"]]
    done = subprocess.run(
        [*ARCHON, *command, "--no-worktree", "--json"], cwd=root, capture_output=True, text=True
    )

    trace = root / "trace.txt"
    assert json.loads(done.stdout)["status"] == expected["status"], done.stdout + done.stderr
    assert (sorted(trace.read_text().splitlines()) if trace.exists() else []) == expected["trace"]
    assert done.returncode == EXIT_CODES[expected["status"]]
