"""Times the Python package on a GPU.

usage: python.py calls       against torch.fft on a GPU: the device's time, and the host's
       python.py gradients   transforms with their gradients on a GPU, against torch.fft
       python.py jobs        lists/jobs.csv on a GPU, against `tune bench`
"""

import csv
import functools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fftune
from fftune._program import TUNE

JOBS = Path(__file__).parent / "lists/jobs.csv"
SAMPLES = 9
# Past a plan's fourth call, it runs compiled code.
WARM_UP_CALLS = 5
GPU_CALLS_PER_SAMPLE = 10
# Fewer than a stream can hold, so that the host never waits for the device.
SMALL_CALLS_PER_SAMPLE = 200
STEPS_PER_SAMPLE = 30

Call = Callable[[], object]


def host_us(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return 1e6 * (time.perf_counter() - start) / count


def device_us(call: Call) -> float:
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The device is busy with this while the host enqueues the rest.
    call()
    start.record()
    host_us(call, GPU_CALLS_PER_SAMPLE)
    end.record()
    end.synchronize()
    return 1e3 * float(start.elapsed_time(end)) / GPU_CALLS_PER_SAMPLE


def medians(sample: Callable[[Call], float], *calls: Call) -> list[float]:
    """The calls take turns, so that a change in the machine's load meets all alike."""
    for call in calls:
        host_us(call, WARM_UP_CALLS)
    rounds = [[sample(call) for call in calls] for _ in range(SAMPLES)]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def against_torch() -> None:
    import torch
    from fftune.torch import enable

    def enqueue_us(call: Call) -> float:
        torch.cuda.synchronize()
        return host_us(call, SMALL_CALLS_PER_SAMPLE)

    for name, shape, sample in (
        ("ifft", (8192, 4096), device_us),
        ("irfft", (16384, 2049), device_us),
        ("fft", (4, 256), enqueue_us),
        ("ifft2", (64, 64), enqueue_us),
    ):
        x = torch.randn(shape, dtype=torch.complex64, device="cuda")
        calls = [functools.partial(getattr(module, name), x) for module in (fftune, torch.fft)]
        ours, theirs = medians(sample, *calls)
        with enable():
            (enabled,) = medians(sample, calls[1])
        times = f"{ours:7.1f} us, PyTorch {theirs:7.1f}, enabled {enabled:7.1f}"
        print(f"{name:6}{shape!s:16}{sample.__name__:11}{times}")


def with_gradients() -> None:
    """Prints a JSON line for each case. `enabled` is torch.fft under `fftune.torch.enable`."""
    import torch

    for name, shape, dtype in (
        ("rfft", (32, 1024), torch.float32),
        ("rfft", (8192, 4096), torch.float32),
        ("irfft2", (8, 64, 33), torch.complex64),
        ("irfft2", (512, 256, 129), torch.complex64),
        ("irfft2", (32, 1024, 513), torch.complex64),
        ("fftshift", (8, 64, 64), torch.complex64),
        ("fftshift", (128, 512, 512), torch.complex64),
    ):
        row: dict[str, Any] = {"call": name, "shape": shape}
        try:
            row.update(times_with_gradient(name, torch.randn(shape, dtype=dtype, device="cuda")))
        except Exception as failure:
            row.update(ok=False, failure=repr(failure))
        print(json.dumps(row), flush=True)


def times_with_gradient(name: str, x: Any) -> dict[str, Any]:
    import torch
    from fftune.torch import enable

    # cuFFT's c2r is defined only for the spectrum of real data.
    x = torch.fft.rfft2(torch.fft.irfft2(x)).contiguous() if name == "irfft2" else x
    options = {"dim": (-2, -1)} if name == "fftshift" else {}
    seed = torch.randn_like(getattr(torch.fft, name)(x.requires_grad_(), **options))

    def step(module: Any) -> tuple[Any, ...]:
        result = getattr(module, name)(x, **options)
        return result.detach(), *torch.autograd.grad(result, x, seed)

    def whole_us(call: Call) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        host_us(call, STEPS_PER_SAMPLE)
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start) / STEPS_PER_SAMPLE

    calls = [functools.partial(step, module) for module in (fftune, torch.fft)]
    (ours, theirs), wanted, got = medians(whole_us, *calls), step(torch.fft), step(fftune)
    with enable():
        (enabled,), got = medians(whole_us, calls[1]), got + step(torch.fft)
    error = max(float((a - b).norm() / b.norm()) for a, b in zip(got, 2 * wanted, strict=True))
    times = {"fftune_us": ours, "torch_us": theirs, "enabled_us": enabled, "speed": theirs / ours}
    return {**{key: round(value, 2) for key, value in times.items()}, "ok": error < 1e-5}


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split("x")] if text else []


def planned(job: dict[str, str]) -> tuple[fftune.Plan, Any]:
    """A row's plan and input. Lists name lengths and extents fastest first."""
    import torch

    lengths = sizes(job["lengths"])[::-1]
    if lengths:
        shape = [int(job["batch"]), *(sizes(job["iextent"])[::-1] or lengths)]
        axes = list(range(1, len(shape)))
    else:
        shape = sizes(job["shapes"])
        axes = [int(job["axes"])] if job["axes"] else list(range(len(shape)))
    storage = job["istorage"] or job["precision"]
    real = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
    x = torch.randn(
        *shape, *[2] * (job["kind"] in ("c2c", "conv")), dtype=real[storage], device="cuda"
    )
    x = torch.view_as_complex(x) if x.ndim > len(shape) else x
    options: dict[str, Any] = {name: job[name] == "yes" for name in ("ishift", "oshift")}
    options.update(precision=job["precision"], oextent=sizes(job["oextent"])[::-1] or None)
    if job["kind"].endswith("conv"):
        last = lengths[-1] // 2 + 1 if job["kind"] == "rconv" else lengths[-1]
        dtype = torch.float if job["filter-type"] == "real" else torch.complex64
        count = int(job["filters"] or 1)
        options["filters"] = torch.randn(count, *lengths[:-1], last, dtype=dtype, device="cuda")
    return fftune.plan(x, job["kind"], axes=axes, s=lengths or None, **options), x


def against_tune_bench() -> None:
    command = [str(TUNE), "bench", "--problems", str(JOBS), "--json", "--sample-for", "20ms"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    benched = {row["problem"]: row["time_us"] for row in map(json.loads, lines)}
    for job in csv.DictReader(JOBS.read_text().splitlines()):
        plan, x = planned(job)
        (ours,) = medians(device_us, functools.partial(plan, x))
        theirs = benched.get(plan.problem) or float("nan")
        print(f"{ours:7.1f} us, tune bench {theirs:7.1f}: {ours / theirs:.2f}  {plan.problem}")


if __name__ == "__main__":
    modes = {"calls": against_torch, "gradients": with_gradients, "jobs": against_tune_bench}
    if sys.argv[1:] not in [[mode] for mode in modes]:
        sys.exit(__doc__)
    modes[sys.argv[1]]()
