"""Times lists/jobs.csv on fftune, and as each problem is usually written in PyTorch.

usage: jobs.py TUNE FOLDER [TUNING_SECONDS]

Prints a table of microseconds, with a column of tuned plans if it is given time to tune them.
FOLDER gets the output of `tune`. PyTorch has no cosine transforms, so those are timed in CuPy.
"""

import csv
import json
import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pytorch import microseconds

Job = dict[str, str]
JOBS = Path(__file__).parent / "lists/jobs.csv"


def figures(text: str) -> list[int]:
    return [int(figure) for figure in text.split("x")]


def convolution(job: Job) -> Callable[[], object]:
    """The filter's spectrum is made beforehand, as fftune's is."""
    shape, stored, kept = (
        figures(job[column] or job["lengths"])[::-1] for column in ("lengths", "iextent", "oextent")
    )
    axes, count = list(range(-len(shape), 0)), int(job["filters"] or 1)
    is_real = job["kind"] == "rconv"
    forward, inverse = (
        (torch.fft.rfftn, torch.fft.irfftn) if is_real else (torch.fft.fftn, torch.fft.ifftn)
    )
    dtype = torch.float if is_real else torch.cfloat
    data = torch.randn(int(job["batch"]) // count, count, *stored, dtype=dtype, device="cuda")
    filters = forward(data[0], shape, axes)
    filters = filters.real.contiguous() if job["filter-type"] == "real" else filters

    def call() -> object:
        # This norm leaves the inverse unscaled, which saves a kernel.
        result = inverse(forward(data, shape, axes) * filters, shape, axes, norm="forward")
        return result[(..., *map(slice, kept))].contiguous()

    return call


def cosine_transform(job: Job) -> Callable[[], object]:
    """CuPy and PyTorch share the default stream, so PyTorch's events can time it."""
    import cupy
    from cupyx.scipy.fft import dctn

    shape = [int(job["batch"]), *reversed(figures(job["lengths"]))]
    data = cupy.from_dlpack(torch.randn(*shape, device="cuda"))
    return lambda: dctn(data, type=int(job["kind"][-1]), axes=tuple(range(1, len(shape))))


def in_pytorch(job: Job) -> Callable[[], object]:
    if job["kind"].endswith("conv"):
        return convolution(job)
    if job["kind"].startswith("dct"):
        return cosine_transform(job)
    if job["shapes"]:
        shape = figures(job["shapes"])
        named = [int(axis) for axis in job["axes"].split(",") if axis]
        axes = named or list(range(len(shape)))
    else:
        shape = [int(job["batch"]), *reversed(figures(job["lengths"]))]
        axes = list(range(1, len(shape)))
    storage = job["istorage"] or job["precision"]
    real = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
    is_real = job["kind"] == "r2c"
    data = torch.randn(*shape, 1 if is_real else 2, dtype=real[storage], device="cuda")
    data = data[..., 0] if is_real else torch.view_as_complex(data)
    transform = torch.fft.rfftn if is_real else torch.fft.fftn
    kept = [slice(extent) for extent in figures(job["oextent"])[::-1]] if job["oextent"] else []

    def call() -> object:
        # PyTorch's transforms do not take bf16.
        values = data.float() if storage == "bf16" else data
        values = torch.fft.ifftshift(values, axes) if job["ishift"] else values
        values = transform(values, dim=axes)
        values = torch.fft.fftshift(values, axes) if job["oshift"] else values
        return values[(..., *kept)].contiguous() if kept else values

    return call


def pytorch_us(job: Job) -> float:
    try:
        return microseconds(in_pytorch(job))
    except (RuntimeError, ImportError) as error:
        print(f"PyTorch failed on {job}: {error}", file=sys.stderr)
        return math.nan


def run_tune(tune: str, output: Path, *arguments: str) -> list[dict[str, Any]]:
    with output.open("w") as file:
        command = [tune, *arguments, "--problems", str(JOBS), "--json"]
        if subprocess.run(command, stdout=file).returncode:
            sys.exit(f"`{' '.join(command)}` failed; its output is in {output}")
    return [json.loads(line) for line in output.read_text().splitlines()]


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    tune, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    default = run_tune(tune, folder / "jobs.jsonl", "bench")
    columns = {"fftune": [row["time_us"] for row in default]}
    if sys.argv[3:]:
        (folder / "jobs.db").unlink(missing_ok=True)
        db = ("--db", str(folder / "jobs.db"))
        effort = ("--mode", "exhaustive", "--budget", f"{sys.argv[3]}s")
        run_tune(tune, folder / "tuning.jsonl", *db, *effort)
        tuned = run_tune(tune, folder / "jobs-tuned.jsonl", "bench", *db)
        columns["Tuned"] = [row["time_us"] for row in tuned]
    columns["Peer"] = [pytorch_us(job) for job in csv.DictReader(JOBS.read_text().splitlines())]
    columns["Floor"] = [row["floor_us"] for row in default]

    print("| Problem", *columns, sep=" | ", end=" |\n")
    print("|---|" + "---:|" * len(columns))
    for row, *times in zip(default, *columns.values(), strict=True):
        problem = row["problem"].partition(":istride")[0]
        print(f"| `{problem}`", *(f"{time:.0f}" for time in times), sep=" | ", end=" |\n")


if __name__ == "__main__":
    main()
