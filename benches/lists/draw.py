"""Prints a list of problems, drawn from a seed.

unseen.csv, everyday-2.csv and wide-2.csv judge the defaults. training.csv is only timed
to fit the cost model, and has no transform that one of those has.
"""

import argparse
import csv
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from sorts import (
    COLUMNS,
    EVERYDAY_SORTS,
    EXPRESSIONS,
    MIB,
    OPTIONS,
    STRIDES,
    SUITE_SORTS,
    WIDE_KINDS,
    WIDE_OPTIONS,
    Row,
    beyond_fourier,
    cached_real_rows,
    everyday_row,
    generator,
    like_the_suite,
    short_real_rows,
    wide_row,
    with_expressions,
)

SUITE = "../suite.csv"
ALL_COLUMNS = COLUMNS + STRIDES + OPTIONS + WIDE_OPTIONS


def rows_in(*names: str) -> Iterator[Row]:
    for name in names:
        with (Path(__file__).parent / name).open() as rows:
            yield from csv.DictReader(rows)


def transform(row: Row) -> tuple[str, str, str, bool]:
    """What two problems share if they differ only in their batch and placement."""
    return row["kind"], row["precision"], row["lengths"] or row["shapes"], bool(row.get("istride"))


def unlike(judged: set[tuple[str, str, str, bool]], draw: Callable[[str], Row], group: str) -> Row:
    while transform(row := draw(group)) in judged:
        pass
    return row


def unseen(seed: int = 20261225) -> Iterator[Row]:
    generator.seed(seed)
    taken = {row["lengths"] for row in rows_in(SUITE, "workloads.csv")}
    for group in SUITE_SORTS:
        kinds = ["c2c"] * (1 if group == "grids" else 4) + ["r2c", "c2r"]
        for _ in range(5):
            yield like_the_suite(group, taken, kinds, 256 * MIB)


def everyday_2(seed: int = 20261226) -> Iterator[Row]:
    generator.seed(seed)
    tuned = set(map(transform, rows_in(SUITE, "workloads.csv")))
    for group in EVERYDAY_SORTS:
        for _ in range(40):
            yield unlike(tuned, everyday_row, group)


def wide_2(seed: int = 20270103) -> Iterator[Row]:
    generator.seed(seed)
    tuned = set(map(transform, rows_in(SUITE, "workloads.csv")))
    for group in WIDE_KINDS:
        for _ in range(16):
            yield unlike(tuned, wide_row, group)


def training(seed: int = 1) -> Iterator[Row]:
    """Sifted after the draw, so that a new judging list leaves the other rows as they are."""
    reserved = {row["lengths"] for row in rows_in("unseen.csv")}
    judging = rows_in("everyday.csv", "everyday-2.csv", "wide.csv", "wide-2.csv")
    judged = set(map(transform, judging))
    for row in every_training_sort(seed, reserved):
        if transform(row) not in judged and row["lengths"] not in reserved:
            yield row


def every_training_sort(seed: int, reserved: set[str]) -> Iterator[Row]:
    """The sorts take turns, so that a run which is cut short has seen them all."""
    generator.seed(seed)
    taken = {row["lengths"] for row in rows_in(SUITE, "workloads.csv", "unseen.csv")}
    judged = set(map(transform, rows_in("everyday.csv", "everyday-2.csv")))

    def draw(group: str) -> Row:
        if group in SUITE_SORTS:
            size = generator.choice([256, 256, 256, 64]) * MIB
            return like_the_suite(group, taken, ["c2c", "c2c", "r2c", "c2r"], size)
        row = everyday_row(group) if group in EVERYDAY_SORTS else beyond_fourier()
        return draw(group) if row["lengths"] in reserved else row

    def in_turn(groups: list[str]) -> Iterator[Row]:
        for group in groups:
            row = unlike(judged, draw, group)
            overwrites = generator.random() < (0.7 if row["kind"] == "c2r" else 0.3)
            yield row | {"overwrite-input": "yes" if overwrites else "no"}

    def every_sort(turns: int) -> Iterator[Row]:
        for turn in range(turns):
            like_suite = list(SUITE_SORTS)[2 * turn % 6 :][:2]
            yield from in_turn([*EVERYDAY_SORTS, *like_suite, "beyond"])

    # New problems go at the end, so that those which were measured stay as they are.
    yield from every_sort(90)
    # These have more ways to go wrong than their share of the tiny ones shows.
    for _ in range(60):
        yield unlike(judged, short_real_rows, "short") | {"overwrite-input": "no"}
    yield from every_sort(42)
    for _ in range(80):
        yield unlike(judged, cached_real_rows, "short") | {"overwrite-input": "no"}
    judged |= set(map(transform, rows_in("wide.csv", "wide-2.csv")))
    for _ in range(100):
        others = [unlike(judged, wide_row, group) for group in WIDE_KINDS]
        others += [unlike(judged, with_expressions, group) for group in ("frames", "fields")]
        yield from (row | {"overwrite-input": generator.choice(["yes", "no"])} for row in others)
        yield from in_turn([*EVERYDAY_SORTS, generator.choice(list(SUITE_SORTS))])
    # The model chooses worst for these.
    for group in list(WIDE_KINDS) * 70:
        yield unlike(judged, wide_row, group) | {"overwrite-input": generator.choice(["yes", "no"])}


def main() -> None:
    lists: dict[str, tuple[Callable[..., Iterator[Row]], list[str]]] = {
        "unseen": (unseen, COLUMNS),
        "everyday-2": (everyday_2, COLUMNS + STRIDES),
        "wide-2": (wide_2, ALL_COLUMNS),
        "training": (training, ALL_COLUMNS + EXPRESSIONS),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", choices=lists)
    parser.add_argument("seed", type=int, nargs="*", help="for a fresh draw of the same sorts")
    arguments = parser.parse_args()
    rows, columns = lists[arguments.list]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows(*arguments.seed[:1]))


if __name__ == "__main__":
    main()
