"""Prints a list of problems, drawn from a seed.

unseen.csv and everyday-2.csv judge the defaults, as everyday.csv does. training.csv is only timed
to fit the cost model, and has no transform that one of those has.
"""

import argparse
import csv
import math
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

MIB = 1 << 20
SUITE = "../suite.csv"
COLUMNS = ["group", "kind", "precision", "lengths", "batch", "placement"]
STRIDES = ["istride", "ostride", "idist", "odist"]
OPTIONS = ["istorage", "ostorage", "iextent", "oextent", "filters", "overwrite-input"]

Row = dict[str, str]

generator = random.Random()


def largest_factor(number: int) -> int:
    factor = 2
    while factor * factor <= number:
        if number % factor:
            factor += 1
        else:
            number //= factor
    return number


def log_uniform(low: float, high: float) -> int:
    drawn: int = round(low * (high / low) ** generator.random())
    return drawn


def length(low: int, high: int, smooth: bool = True) -> int:
    """Log-uniform, and then up to the next length that has only small factors, or has not."""
    drawn = log_uniform(low, high)
    while (largest_factor(drawn) > 7) if smooth else (largest_factor(drawn) <= 13):
        drawn += 1
    return drawn


def awkward() -> list[int]:
    rank = generator.choice([1, 1, 1, 2, 3])
    low, high = [(100, 200_000), (100, 1500), (30, 130)][rank - 1]
    return [length(low, high, smooth=False) for _ in range(rank)]


def usual_length(low: int, high: int) -> int:
    """What people pick: a power of two one time in four, and otherwise as a rule an even length."""
    if generator.random() < 0.25:
        return 1 << generator.randint((low - 1).bit_length(), high.bit_length() - 1)
    return length(low, high) if generator.random() < 0.5 else 2 * length(low // 2, high // 2)


def any_lengths() -> list[int]:
    if generator.random() < 0.35:
        return [log_uniform(100, 120_000)]
    return [log_uniform(50, 1500) for _ in range(2)]


def tiny_lengths() -> list[int]:
    return [generator.randint(2, 24) for _ in range(generator.randint(1, 3))]


SUITE_SORTS: dict[str, Callable[[], list[int]]] = {
    "rows": lambda: [length(200, 14_000)],
    "long": lambda: [length(20_000, 4_000_000)],
    "primes": awkward,
    "planes": lambda: [length(56, 4096) for _ in range(2)],
    "volumes": lambda: [length(64, 480) for _ in range(3)],
    "grids": lambda: [length(44, 144) for _ in range(3)],
}

# With the least and the most data, in MiB. A single transform may have more.
EVERYDAY_SORTS: dict[str, tuple[Callable[[], list[int]], float, float]] = {
    "single": (lambda: [usual_length(256, 1 << 22)], 0, 0),
    "cached": (lambda: [usual_length(16, generator.choice([4096, 65_536]))], 0.4, 16),
    "images": (lambda: [usual_length(28, 2048) for _ in range(2)], 0.25, 32),
    "boxes": (lambda: [usual_length(16, 160) for _ in range(3)], 0.4, 32),
    "columns": (lambda: [usual_length(16, 8192)], 6, 400),
    "tiny": (tiny_lengths, 64, 256),
    "any": (any_lengths, 1, 96),
}


def rows_in(*names: str) -> Iterator[Row]:
    for name in names:
        with (Path(__file__).parent / name).open() as rows:
            yield from csv.DictReader(rows)


def as_text(lengths: list[int]) -> str:
    return "x".join(map(str, lengths))


def new_row(group: str, kind: str, precision: str, lengths: list[int], size: float) -> Row:
    """With a batch of about this many bytes."""
    point_bytes = int(precision[1:]) // (4 if kind in ("c2c", "conv") else 8)
    batch = max(1, int(size) // point_bytes // math.prod(lengths))
    placement = generator.choice(["out", "out", "out", "in"])
    cells = [group, kind, precision, as_text(lengths), str(batch), placement]
    return dict(zip(COLUMNS, cells, strict=True))


def like_the_suite(group: str, taken: set[str], kinds: list[str], size: int) -> Row:
    """With lengths that are not taken."""
    while as_text(lengths := SUITE_SORTS[group]()) in taken:
        pass
    taken.add(as_text(lengths))
    kind = generator.choice(kinds)
    precision = generator.choice(["f32", "f32", "f64"])
    return new_row(group, kind, precision, lengths, 0 if group == "grids" else size)


def everyday_row(group: str, kinds: tuple[str, ...] = ("c2c", "c2c", "r2c", "c2r")) -> Row:
    lengths, least, most = EVERYDAY_SORTS[group]
    size = most and log_uniform(least * MIB, most * MIB)
    kind, precision = generator.choice(kinds), generator.choice(["f32", "f32", "f64"])
    row = new_row(group, kind, precision, lengths(), size)
    if group == "columns":
        row |= dict(zip(STRIDES, [row["batch"], row["batch"], "1", "1"], strict=True))
        # In place, real columns and their spectra would overlap.
        row["placement"] = row["placement"] if kind == "c2c" else "out"
    return row


def short_real_rows(group: str) -> Row:
    lengths = [generator.randint(3, 32) for _ in range(generator.choice([1, 1, 1, 2]))]
    kind, precision = generator.choice(["r2c", "c2r", "c2r"]), generator.choice(["f32", "f64"])
    return new_row(group, kind, precision, lengths, log_uniform(32 * MIB, 256 * MIB))


def cached_real_rows(group: str) -> Row:
    kind = generator.choice(["r2c", "r2c", "c2r"])
    precision = generator.choice(["f32", "f32", "f64"])
    row = new_row(group, kind, precision, [usual_length(12, 128)], log_uniform(2 * MIB, 16 * MIB))
    return row | {"placement": generator.choice(["in", "out"])}


def beyond_fourier() -> Row:
    """A convolution, a cosine transform, or a transform with half storage, padding or cropping."""
    kind = generator.choice(["conv", "rconv", "rconv", "dct2", "dct3", "dst1", "c2c", "r2c"])
    ranges = [(64, 500_000), (32, 2048), (24, 256)]
    rank = generator.choice([1, 1, 2, 2, 3])
    lengths = [usual_length(*ranges[rank - 1]) for _ in range(rank)]
    size = generator.choice([256, 256, 128, 8]) * MIB
    row = new_row("beyond", kind, generator.choice(["f32"] * 4 + ["f64"]), lengths, size)
    row["placement"] = "out"
    halves = as_text([length // 2 for length in lengths])
    if kind.endswith("conv") and generator.random() < 0.4:
        row |= {"iextent": halves, "oextent": halves, "filters": str(min(16, int(row["batch"])))}
    elif kind in ("c2c", "r2c") and row["precision"] == "f32" and generator.random() < 0.7:
        row |= {"istorage": "f16", "ostorage": "f16"}
    elif kind in ("c2c", "r2c"):
        row["iextent"] = halves
    return row


def transform(row: Row) -> tuple[str, str, str, bool]:
    """What two problems share if they differ only in their batch and placement."""
    return row["kind"], row["precision"], row["lengths"], bool(row.get("istride"))


def unlike(judged: set[tuple[str, str, str, bool]], draw: Callable[[str], Row], group: str) -> Row:
    while transform(row := draw(group)) in judged:
        pass
    return row


def unseen() -> Iterator[Row]:
    generator.seed(20261225)
    taken = {row["lengths"] for row in rows_in(SUITE, "workloads.csv")}
    for group in SUITE_SORTS:
        kinds = ["c2c"] * (1 if group == "grids" else 4) + ["r2c", "c2r"]
        for _ in range(5):
            yield like_the_suite(group, taken, kinds, 256 * MIB)


def everyday_2() -> Iterator[Row]:
    generator.seed(20261226)
    tuned = set(map(transform, rows_in(SUITE, "workloads.csv")))
    for group in EVERYDAY_SORTS:
        for _ in range(40):
            yield unlike(tuned, everyday_row, group)


def training() -> Iterator[Row]:
    """The sorts take turns, so that a run which is cut short has seen them all."""
    generator.seed(1)
    taken = {row["lengths"] for row in rows_in(SUITE, "workloads.csv", "unseen.csv")}
    reserved = {row["lengths"] for row in rows_in("unseen.csv")}
    judged = set(map(transform, rows_in("everyday.csv", "everyday-2.csv")))

    def draw(group: str) -> Row:
        if group in SUITE_SORTS:
            size = generator.choice([256, 256, 256, 64]) * MIB
            return like_the_suite(group, taken, ["c2c", "c2c", "r2c", "c2r"], size)
        row = everyday_row(group) if group in EVERYDAY_SORTS else beyond_fourier()
        return draw(group) if row["lengths"] in reserved else row

    def every_sort(turns: int) -> Iterator[Row]:
        for turn in range(turns):
            like_suite = list(SUITE_SORTS)[2 * turn % 6 :][:2]
            for group in [*EVERYDAY_SORTS, *like_suite, "beyond"]:
                row = unlike(judged, draw, group)
                overwrites = generator.random() < (0.7 if row["kind"] == "c2r" else 0.3)
                yield row | {"overwrite-input": "yes" if overwrites else "no"}

    # New problems go at the end, so that those which were measured stay as they are.
    yield from every_sort(90)
    # These have more ways to go wrong than their share of the tiny ones shows.
    for _ in range(60):
        yield unlike(judged, short_real_rows, "short") | {"overwrite-input": "no"}
    yield from every_sort(42)
    for _ in range(80):
        yield unlike(judged, cached_real_rows, "short") | {"overwrite-input": "no"}


def main() -> None:
    lists = {
        "unseen": (unseen, COLUMNS),
        "everyday-2": (everyday_2, COLUMNS + STRIDES),
        "training": (training, COLUMNS + STRIDES + OPTIONS),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", choices=lists)
    rows, columns = lists[parser.parse_args().list]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows())


if __name__ == "__main__":
    main()
