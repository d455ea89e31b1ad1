"""Prints speed-ups, and draws the plot of docs/performance.md, from the JSON of `tune bench`.

usage: report.py PLOT.svg TITLE=RESULTS.jsonl...

The first file is plotted and given in full. The others add a column of speed-ups each.
"""

import json
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path

ROW_HEIGHT = 15
LABEL_WIDTH = 290
PIXELS_A_FLOOR = 44
OURS, PEER = "#1f6fb2", "#c8641e"


@dataclass
class Result:
    group: str
    problem: str
    time_us: float
    peer_us: float
    floor_us: float

    @property
    def speed_up(self) -> float:
        return self.peer_us / self.time_us

    @property
    def label(self) -> str:
        return self.problem.removesuffix(":overwrite-input")


def read(path: str) -> list[Result]:
    rows = map(json.loads, Path(path).read_text().splitlines())
    fields = ("group", "problem", "time_us", "peer_us", "floor_us")
    return [Result(*(row[field] for field in fields)) for row in rows]


def geometric_mean(values: Iterable[float]) -> float:
    logarithms = [math.log(value) for value in values]
    return math.exp(sum(logarithms) / len(logarithms))


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "".join("| " + " | ".join(row) + " |\n" for row in [headings, rule, *rows])


def summary(runs: dict[str, list[Result]]) -> str:
    def mean(results: list[Result], group: str) -> str:
        chosen = (result for result in results if group in (result.group, "all"))
        return f"{geometric_mean(result.speed_up for result in chosen):.2f}"

    groups = [*dict.fromkeys(result.group for result in next(iter(runs.values()))), "all"]
    rows = [[group, *(mean(results, group) for results in runs.values())] for group in groups]
    worst = [f"{min(result.speed_up for result in results):.2f}" for results in runs.values()]
    return table(["Group", *runs], [*rows, ["worst problem", *worst]])


def details(runs: dict[str, list[Result]]) -> str:
    def row(results: tuple[Result, ...]) -> list[str]:
        first = results[0]
        times = [f"{time:.1f}" for time in (first.floor_us, first.peer_us, first.time_us)]
        return [f"`{first.label}`", *times, *(f"{result.speed_up:.2f}" for result in results)]

    headings = ["Problem", "Floor (us)", "cuFFT (us)", "fftune (us)", *runs]
    return table(headings, map(row, zip(*runs.values(), strict=True)))


def plot(results: list[Result]) -> str:
    def x(floors: float) -> float:
        return round(LABEL_WIDTH + PIXELS_A_FLOOR * (floors - 1), 1)

    def text(left: float, top: float, words: str, style: str = "") -> str:
        return f'<text x="{left}" y="{top + 4}" {style}>{escape(words)}</text>'

    most = math.ceil(max(max(each.peer_us, each.time_us) / each.floor_us for each in results))
    groups = list(dict.fromkeys(result.group for result in results))
    bottom = 50 + ROW_HEIGHT * (len(results) + len(groups))
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(LABEL_WIDTH, 12, "Time over that of a plain copy (less is better)"),
        text(x(most) - 130, 12, "● fftune", f'fill="{OURS}"'),
        text(x(most) - 60, 12, "● cuFFT", f'fill="{PEER}"'),
    ]
    for tick in range(1, most + 1):
        parts.append(f'<path d="M{x(tick)} 42V{bottom}" stroke="#ddd"/>')
        parts.append(text(x(tick), 32, str(tick), 'text-anchor="middle"'))
    for place, result in enumerate(results):
        top = 50 + ROW_HEIGHT * (place + groups.index(result.group))
        if place == 0 or results[place - 1].group != result.group:
            parts.append(text(6, top, result.group, 'font-weight="bold"'))
        ours, peer = x(result.time_us / result.floor_us), x(result.peer_us / result.floor_us)
        parts.append(text(LABEL_WIDTH - 12, top, result.label, 'text-anchor="end"'))
        parts.append(f'<path d="M{ours} {top}H{peer}" stroke="#999"/>')
        for left, colour in ((peer, PEER), (ours, OURS)):
            parts.append(f'<circle cx="{left}" cy="{top}" r="4" fill="{colour}"/>')
    size = f'width="{x(most) + 20}" height="{bottom + 6}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
    return opening + 'font-size="11">\n' + "\n".join(parts) + "\n</svg>\n"


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    pairs = (argument.rpartition("=") for argument in sys.argv[2:])
    runs = {title or path: read(path) for title, _, path in pairs}
    Path(sys.argv[1]).write_text(plot(next(iter(runs.values()))))
    print(summary(runs), details(runs), sep="\n", end="")


if __name__ == "__main__":
    main()
