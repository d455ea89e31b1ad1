"""Times a list's problems under `jax.jit`, out of place, against `jax.numpy.fft` and `tune bench`.

usage: under_jit.py [LIST]      by default suite.csv without its grids

A time is that of one more call in a queue of them, so it includes what XLA does between two.
"""

import csv
import functools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import fftune
import jax
import jax.numpy as jnp
from fftune._program import TUNE

FUNCTIONS = {"c2c": "fftn", "r2c": "rfftn", "c2r": "irfftn"}
BOUNDS = {"f32": 1e-5, "f64": 1e-13}
SAMPLES, SAMPLE_SECONDS = 3, 0.012


class Job:
    def __init__(self, row: dict[str, str]) -> None:
        self.kind, self.precision = row["kind"], row["precision"]
        self.problem = f"{self.kind}:{self.precision}:{row['lengths']}:batch={row['batch']}:out"
        self.lengths = [int(it) for it in row["lengths"].split("x")][::-1]
        last = self.lengths[-1] // 2 + 1 if self.kind == "c2r" else self.lengths[-1]
        self.shape = (int(row["batch"]), *self.lengths[:-1], last)
        self.failure: str | None = None

    def attempt(self, step: Callable[["Job"], None]) -> None:
        try:
            if self.failure is None:
                step(self)
        except Exception as error:
            self.failure = repr(error)[:300]

    def data(self, numbers: Any) -> Any:
        size = math.prod(self.shape)
        real, imaginary = (numbers[at : at + size].reshape(self.shape) for at in (0, size))
        if self.kind == "c2r":
            # cuFFT does not always ignore the imaginary parts at the ends.
            imaginary = imaginary.at[..., 0].set(0).at[..., -1].set(0)
        parts = (it.astype(f"float{self.precision[1:]}") for it in (real, imaginary))
        return next(parts) if self.kind == "r2c" else jax.lax.complex(*parts)

    def compile(self, numbers: Any) -> None:
        def compiled(function: Callable[..., Any], *arguments: Any) -> Any:
            return jax.jit(function).lower(*arguments).compile()

        self.make, x = compiled(self.data, numbers), jax.eval_shape(self.data, numbers)
        options = {"s": self.lengths, "axes": range(1, len(self.shape))}
        functions = [getattr(it, FUNCTIONS[self.kind]) for it in (fftune, jnp.fft)]
        ours, theirs = (functools.partial(it, **options) for it in functions)
        self.ours, self.theirs, y = compiled(ours, x), compiled(theirs, x), jax.eval_shape(ours, x)
        self.compare = compiled(lambda a, b: (abs(a - b) ** 2).sum() / (abs(b) ** 2).sum(), y, y)

    def check(self, numbers: Any) -> None:
        x = self.make(numbers)
        self.error = math.sqrt(self.compare(self.ours(x), self.theirs(x)))
        if not self.error < BOUNDS[self.precision]:
            raise ArithmeticError(f"the results differ by {self.error}")

    def time(self, numbers: Any) -> None:
        x = self.make(numbers).block_until_ready()
        self.ours_us, self.theirs_us = time_us(self.ours, x), time_us(self.theirs, x)


def seconds(function: Callable[[Any], Any], x: Any, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count - 1):
        function(x)
    function(x).block_until_ready()
    return time.perf_counter() - start


def time_us(function: Callable[[Any], Any], x: Any) -> float:
    count = 4 + int(4 * SAMPLE_SECONDS / min(seconds(function, x, 4) for _ in range(2)))
    more = [seconds(function, x, 2 + count) - seconds(function, x, 2) for _ in range(SAMPLES)]
    return 1e6 * statistics.median(more) / count


def tune_bench(jobs: list[Job]) -> dict[str, float]:
    command = [str(TUNE), "bench", "--problems", "-", "--json", "--sample-for", "20ms"]
    table = "".join(["group,problem\n", *(f"{it.problem},{it.problem}\n" for it in jobs)])
    lines = subprocess.run(command, input=table, stdout=subprocess.PIPE, text=True).stdout
    return {row["group"]: row.get("time_us") for row in map(json.loads, lines.splitlines())}


def report(jobs: list[Job], benched: dict[str, float]) -> None:
    shares, gains = [], []
    for job in jobs:
        if job.failure or not benched.get(job.problem):
            job.failure = job.failure or "tune bench has no time"
            print(f"FAILED {job.problem}: {job.failure}")
            continue
        shares.append(job.ours_us / benched[job.problem])
        gains.append(job.theirs_us / job.ours_us)
        print(
            f"{job.problem:38}{job.ours_us:8.1f} us, {shares[-1]:.3f} of tune bench's, "
            f"{gains[-1]:5.2f} times as fast as JAX, error {job.error:.0e}"
        )
    print(
        f"{len(shares)} of {len(jobs)} on {jax.devices()[0].device_kind}, JAX {jax.__version__}: "
        f"{statistics.geometric_mean(shares):.3f} of tune bench's time (at worst {max(shares):.3f}"
        f"), {statistics.geometric_mean(gains):.2f} times as fast (at worst {min(gains):.2f})"
    )


def main(path: Path) -> bool:
    rows = csv.DictReader(path.read_text().splitlines())
    jobs = [Job(row) for row in rows if row.get("group") != "grids"]
    # First and alone, since JAX uses the GPU while it compiles.
    benched = tune_bench(jobs)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_enable_x64", True)
    count = 2 * max(math.prod(job.shape) for job in jobs)

    def draw() -> Any:
        return jax.random.uniform(jax.random.key(0), (count,), "float32", -1, 1)

    def side_by_side(step: Callable[[Job, Any], None], numbers: Any, threads: int) -> None:
        began = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            pool.map(lambda job: job.attempt(lambda it: step(it, numbers)), jobs)
        print(f"{step.__name__} took {time.perf_counter() - began:.1f} s", flush=True)

    drawn = jax.jit(draw).lower().compile()
    side_by_side(Job.compile, jax.eval_shape(draw), len(os.sched_getaffinity(0)))
    numbers = drawn()
    # cuFFT plans in the first run. More threads would not fit the memory.
    side_by_side(Job.check, numbers, 4)
    side_by_side(Job.time, numbers, 1)
    report(jobs, benched)
    return not any(job.failure for job in jobs)


if __name__ == "__main__":
    default = Path(__file__).with_name("suite.csv")
    sys.exit(not main(Path(sys.argv[1]) if sys.argv[1:] else default))
