"""Prints problems like the suite's, drawn from a seed, with lengths that no earlier list has.

unseen.csv judges the defaults. training.csv is only timed to fit the cost model.
"""

import argparse
import csv
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path

MIB = 1 << 20

generator = random.Random()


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


def lengths_in(*names: str) -> set[str]:
    taken: set[str] = set()
    for name in names:
        with (Path(__file__).parent / name).open() as rows:
            taken.update(row["lengths"] for row in csv.DictReader(rows))
    return taken


def problem(group: str, taken: set[str], kinds: list[str], sizes: list[int]) -> str:
    """A row of the list, with a batch of about one of these sizes in bytes."""
    while (text := "x".join(map(str, lengths := GROUPS[group]()))) in taken:
        pass
    taken.add(text)
    kind = generator.choice(kinds)
    precision = generator.choice(["f32", "f32", "f64"])
    size = generator.choice(sizes) if len(sizes) > 1 else sizes[0]
    point_bytes = int(precision[1:]) // (4 if kind == "c2c" else 8)
    batch = 1 if group == "grids" else max(1, size // point_bytes // math.prod(lengths))
    placement = generator.choice(["out", "out", "out", "in"])
    return f"{group},{kind},{precision},{text},{batch},{placement}"


def unseen() -> Iterator[str]:
    generator.seed(20261225)
    taken = lengths_in("suite.csv", "workloads.csv")
    yield "group,kind,precision,lengths,batch,placement"
    for group in GROUPS:
        kinds = ["c2c"] * (1 if group == "grids" else 4) + ["r2c", "c2r"]
        for _ in range(5):
            yield problem(group, taken, kinds, [256 * MIB])


def training() -> Iterator[str]:
    generator.seed(1)
    taken = lengths_in("suite.csv", "workloads.csv", "unseen.csv")
    yield "group,kind,precision,lengths,batch,placement,overwrite-input"
    large = [(group, [256 * MIB] * 6 + [64 * MIB, 8 * MIB]) for group in GROUPS]
    shrinkable = ("rows", "long", "primes", "planes")
    small = [(group, [16 * MIB, 2 * MIB, MIB // 8]) for group in shrinkable]
    for group, sizes in large * 34 + small * 5:
        row = problem(group, taken, ["c2c", "c2c", "r2c", "c2r"], sizes)
        yield row + (",yes" if ",c2r," in row and generator.random() < 0.7 else ",no")


if __name__ == "__main__":
    lists = {"unseen": unseen, "training": training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", choices=lists)
    print(*lists[parser.parse_args().list](), sep="\n")
