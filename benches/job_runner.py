"""The command line of whole_jobs.py: compiles jobs side by side, and times them in turn."""

import argparse
import contextlib
import json
import multiprocessing
import os
import queue
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import other_jobs
import torch
import whole_jobs
from torch import Tensor
from whole_jobs import JOBS, device, relative_error, seconds, time_us, with_gradients

Row = dict[str, Any]

WAYS = ("torch", "inductor", "enabled", "fused")
BACKENDS = {"inductor": "inductor", "fused": "fftune"}
LISTS = {
    "main": [name for name, make in JOBS.items() if make.__module__ == "whole_jobs"],
    "other": other_jobs.OTHERS,
    "torchaudio": other_jobs.MODELS,
}
# So many processes may hold eager PyTorch's intermediate results at once.
MOST_CHECKING = 4

# In a worker: for each of its jobs and ways, the call and its row.
prepared: dict[str, dict[str, tuple[Callable[[], list[Tensor]], Row]]] = {}
checking: Any = None


def switched(way: str) -> contextlib.AbstractContextManager[Any]:
    if way != "enabled":
        return contextlib.nullcontext()
    import fftune.torch

    return fftune.torch.enable(device())


def start_worker(small: bool, ways: list[str], semaphore: Any) -> None:
    global checking
    whole_jobs.SMALL, checking = small, semaphore
    torch.set_num_threads(1)
    if BACKENDS.keys() & ways:
        # Or the first way to compile would pay for starting the compiler.
        torch.compile(lambda x: x + 1)(torch.ones(4, device=device()))


def prepare(name: str, ways: list[str]) -> None:
    torch.manual_seed(1)
    with torch.device(device()):
        run, arguments = JOBS[name]()
    with checking:
        seed = torch.randn_like(run(*arguments))
        wanted = with_gradients(run, arguments, seed)
        torch.cuda.empty_cache()
    tolerance = other_jobs.TOLERANCES.get(name, 2e-2 if seed.itemsize == 2 else 1e-4)
    prepared[name] = {}
    for way in dict.fromkeys(["torch", *ways]):
        its_run = torch.compile(run, backend=BACKENDS[way]) if way in BACKENDS else run
        got: list[Tensor] = []

        def call(run: Callable[..., Tensor] = its_run) -> list[Tensor]:
            return with_gradients(run, arguments, seed)

        row: Row = {"job": name, "way": way}
        try:
            with switched(way), contextlib.nullcontext() if way in BACKENDS else checking:
                row["first_s"] = round(seconds(lambda: got.extend(call())), 2)  # noqa: B023
                error = max(relative_error(a, b) for a, b in zip(got, wanted, strict=True))
                got.clear()
                torch.cuda.empty_cache()
            row |= {"error": float(f"{error:.2g}"), "ok": error < tolerance}
        except Exception as failure:
            row |= {"ok": False, "failure": repr(failure)[:600]}
        prepared[name][way] = call, row


def measure(name: str) -> list[Row]:
    ways = prepared.pop(name)
    for way, (call, row) in ways.items():
        if not whole_jobs.SMALL and "failure" not in row:
            with switched(way):
                row["time_us"] = round(time_us(call))
            row["speed_up"] = round(ways["torch"][1]["time_us"] / row["time_us"], 2)
    torch.cuda.empty_cache()
    return [row for _, row in ways.values()]


def rows_of(names: list[str], ways: list[str], processes: int, small: bool) -> list[Row]:
    spawn = multiprocessing.get_context("spawn")
    settings = (small, ways, spawn.Semaphore(MOST_CHECKING))
    # Each has a pool of its own, so that a job is timed where it was compiled.
    workers = [ProcessPoolExecutor(1, spawn, start_worker, settings) for _ in range(processes)]
    idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def prepared_in(name: str) -> ProcessPoolExecutor:
        worker = idle.get()
        try:
            worker.submit(prepare, name, ways).result()
        finally:
            idle.put(worker)
        return worker

    with ThreadPoolExecutor(processes) as threads:
        # The models, which come last, take longest to compile.
        places = {name: threads.submit(prepared_in, name) for name in reversed(names)}
    rows = []
    for name in names:
        try:
            more = places[name].result().submit(measure, name).result()
        except Exception as failure:
            more = [{"job": name, "ok": False, "failure": repr(failure)[:600]}]
        print(*map(json.dumps, more), sep="\n", flush=True)
        rows += more
    for worker in workers:
        worker.shutdown(wait=False)
    return rows


def summarise(rows: list[Row], ways: list[str]) -> None:
    for title, names in LISTS.items():
        for way in ways:
            its = [row for row in rows if row["job"] in names and row.get("way") == way]
            gains = [row["speed_up"] for row in its if row["ok"] and "speed_up" in row]
            if len(gains) == len(names) and way != "torch":
                mean = round(statistics.geometric_mean(gains), 2)
                print(json.dumps({"list": title, "way": way, "mean": mean, "worst": min(gains)}))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("ways", type=lambda text: text.split(","))
    parser.add_argument("jobs", nargs="*", default=["main"])
    parser.add_argument("--processes", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    names = list(dict.fromkeys(name for it in options.jobs for name in LISTS.get(it, [it])))
    for what, given, known in (("way", options.ways, WAYS), ("job", names, JOBS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"there is no {what} {unknown[0]}: they are {', '.join(known)}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = caches
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        rows = rows_of(names, options.ways, min(options.processes, len(names)), options.small)
    summarise(rows, options.ways)
    sys.exit(not all(row["ok"] for row in rows))
