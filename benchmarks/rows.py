"""Times `for_each` over 1,000 and 10,000 rows, and a resume at row 9,000, through the CLI."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ARCHON = [sys.executable, "-m", "github_app.cli", "workflow"]
REPEATS = 3
WORKFLOW = """\
name: rows
description: One command and one gate for each row.
nodes:
  - id: each
    for_each: {table: rows.csv}
    bash: |
      echo $ITEM.name
      [ $ITEM.id != "$ARGUMENTS" ] || { date +%s.%N >> reached; [ -e go ] || sleep 600; }
    gates: [{min_lines: 1}]
"""


class Project:
    def __init__(self, folder: str, rows: int) -> None:
        self.root = Path(folder, "repo")
        (self.root / ".archon/workflows").mkdir(parents=True)
        (self.root / ".archon/workflows/rows.yaml").write_text(WORKFLOW)
        table = "".join(f"{n},name of row {n}\n" for n in range(1, rows + 1))
        (self.root / "rows.csv").write_text(f"id,name\n{table}")
        self._env = {"PATH": os.environ["PATH"], "HOME": folder}
        self.start("runs").communicate()  # makes the database

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*ARCHON, *arguments],
            cwd=self.root,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if "--json" in arguments else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def whole_run(rows: int) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        project, start = Project(folder, rows), time.monotonic()
        _, status, usage = os.wait4(project.start("run", "rows", "--no-worktree").pid, 0)
        if status:
            raise SystemExit("The run failed.")
        return time.monotonic() - start, usage.ru_maxrss / 1024


def resume_at(row: int, rows: int) -> float:
    """Seconds from starting `resume` until that row's command runs again."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, rows)
        reached = project.root / "reached"
        with project.start("run", "rows", str(row), "--no-worktree") as process:
            while not reached.exists():
                time.sleep(0.05)
            process.kill()
        (project.root / "go").touch()
        [run] = json.loads(project.start("runs", "--json").communicate()[0])["runs"]
        start = time.time()
        project.start("resume", run["run_id"]).wait()
        return float(reached.read_text().split()[-1]) - start


def main() -> None:
    medians = []
    for rows in (1_000, 10_000):
        runs = [whole_run(rows) for _ in range(REPEATS)]
        seconds, memory = map(statistics.median, zip(*runs, strict=True))
        medians.append((seconds, memory))
        print(f"{rows:>6,} rows: {seconds:5.1f} s, {memory:.0f} MiB")
    time_ratio, memory_ratio = (large / small for small, large in zip(*medians, strict=True))
    print(f"ratio: {time_ratio:.1f} in time, {memory_ratio:.2f} in memory")
    print(f"resume at row 9,000: work starts after {resume_at(9_000, 10_000):.2f} s")


if __name__ == "__main__":
    main()
