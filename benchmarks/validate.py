"""Times the validation of 1,000 and of 10,000 nodes, and prints the ratio."""

import gc
import time
from collections.abc import Callable

from engine.agents.registry import CAPABILITIES
from engine.language.catalog import Catalog, Dialect
from engine.language.sources import Sources

SIZES = (1_000, 10_000)
REPEATS = 7

SHAPES: dict[str, Callable[[int], str]] = {
    "independent bash nodes": lambda n: "bash: 'true'",
    "chain of bash nodes that read each other": (
        lambda n: f"bash: 'echo $n{n - 1}.output', depends_on: [n{n - 1}]"
    ),
    "chain of prompts that read the first node": (
        lambda n: f"prompt: 'Go on from $n0.output', depends_on: [n{n - 1}]"
    ),
    "tree of commands with `with` and `when`": (
        lambda n: (
            f"command: step, with: {{x: $n0.output}}, depends_on: [n{n // 2}], "
            "when: $n0.output.go == true"
        )
    ),
}


def sources(shape: Callable[[int], str], size: int) -> Sources:
    lines = ["name: big", "description: Many nodes.", "nodes:", "  - {id: n0, bash: 'true'}"]
    lines += [f"  - {{id: n{n}, {shape(n)}}}" for n in range(1, size)]
    return Sources(
        {
            "repo/.archon/workflows/big.yaml": "\n".join(lines).encode(),
            "repo/.archon/commands/step.md": b"Work on $INPUTS.x.",
        }
    )


def seconds(files: Sources) -> float:
    gc.collect()
    start = time.process_time()
    problems = Catalog(files, Dialect({}, CAPABILITIES)).validate("big")
    elapsed = time.process_time() - start
    if problems:
        raise SystemExit(str(problems[0]))
    return elapsed


def main() -> None:
    print(f"{'CPU time, best of ' + str(REPEATS):<44}{SIZES[0]:>10,}{SIZES[1]:>10,}   ratio")
    for name, shape in SHAPES.items():
        files = [sources(shape, size) for size in SIZES]
        rounds = [[seconds(each) for each in files] for _ in range(REPEATS)]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"{name:<44}{small * 1000:>7.0f} ms{large * 1000:>7.0f} ms{large / small:>8.1f}")


if __name__ == "__main__":
    main()
