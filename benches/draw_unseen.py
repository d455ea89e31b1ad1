"""Prints unseen.csv: problems like the suite's, of lengths that no shipped winner has."""

import csv
import math
import random
from collections.abc import Callable
from pathlib import Path

SEED = 20261225
PROBLEMS_A_GROUP = 5
BATCH_BYTES = 256 << 20

generator = random.Random(SEED)


def largest_factor(number: int) -> int:
    factor = 2
    while factor * factor <= number:
        if number % factor:
            factor += 1
        else:
            number //= factor
    return number


def length(low: int, high: int, smooth: bool = True) -> int:
    """Log-uniform, and then up to the next length that has only small factors, or has not."""
    drawn: int = round(low * (high / low) ** generator.random())
    while (largest_factor(drawn) > 7) if smooth else (largest_factor(drawn) <= 13):
        drawn += 1
    return drawn


def awkward() -> list[int]:
    rank = generator.choice([1, 1, 1, 2, 3])
    low, high = [(100, 200_000), (100, 1500), (30, 130)][rank - 1]
    return [length(low, high, smooth=False) for _ in range(rank)]


GROUPS: dict[str, Callable[[], list[int]]] = {
    "rows": lambda: [length(200, 14_000)],
    "long": lambda: [length(20_000, 4_000_000)],
    "primes": awkward,
    "planes": lambda: [length(56, 4096) for _ in range(2)],
    "volumes": lambda: [length(64, 480) for _ in range(3)],
    "grids": lambda: [length(44, 144) for _ in range(3)],
}


def main() -> None:
    taken: set[str] = set()
    for name in ("suite.csv", "workloads.csv"):
        with (Path(__file__).parent / name).open() as rows:
            taken.update(row["lengths"] for row in csv.DictReader(rows))
    print("group,kind,precision,lengths,batch,placement")
    for group, draw in GROUPS.items():
        for _ in range(PROBLEMS_A_GROUP):
            while (text := "x".join(map(str, lengths := draw()))) in taken:
                pass
            taken.add(text)
            kinds = ["c2c", "r2c", "c2r"] if group == "grids" else ["c2c"] * 4 + ["r2c", "c2r"]
            kind = generator.choice(kinds)
            precision = generator.choice(["f32", "f32", "f64"])
            point_bytes = int(precision[1:]) // (4 if kind == "c2c" else 8)
            fitting = max(1, BATCH_BYTES // point_bytes // math.prod(lengths))
            batch = 1 if group == "grids" else fitting
            placement = generator.choice(["out", "out", "out", "in"])
            print(group, kind, precision, text, batch, placement, sep=",")


if __name__ == "__main__":
    main()
