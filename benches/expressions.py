"""Times jobs that are written with fftune's expressions, against the same in plain PyTorch.

usage: expressions.py [JOB...] [--small]

The jobs and their data are those of whole_jobs.py, and a few more. It prints a JSON line for each.
--small checks tiny sizes on the host.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import fftune
import torch
import whole_jobs
from torch import Tensor, fft
from whole_jobs import PLANE, Job, job, sizes

FUSED: dict[str, Callable[..., Tensor]] = {}
# Their time is the host's. There are fewer calls than a stream holds, so it never waits.
SMALL_CALLS = ("small_call", "small_fftconvolve")
CALLS_PER_SAMPLE = 200


def fused(name: str) -> Callable[[Callable[..., Tensor]], None]:
    return lambda run: FUSED.update({name: run})


@fused("spectrogram")
def _(x: Tensor, window: Tensor) -> Tensor:
    return fftune.stft(x, len(window), window=window, power=2)


@fused("welch")
def _(x: Tensor, window: Tensor) -> Tensor:
    frames = x.unfold(-1, len(window), len(window) // 2)
    operands = {"w": window, "share": 1 / frames.shape[1]}
    return fftune.transform(
        frames, axes=-1, load="x * w", store="abs2(x) * share", sum=1, operands=operands
    )


@fused("mri_normal_operator")
def _(x: Tensor, maps: Tensor, mask: Tensor) -> Tensor:
    return fftune.transform(
        x,
        "conv",
        axes=PLANE,
        scale=1 / x.shape[-1] ** 2,
        load="x * maps",
        spectrum="x * mask",
        store="x * conj(maps)",
        sum=1,
        operands={"maps": maps, "mask": fftune.ifftshift(mask, PLANE)},
    )


@fused("ptychography")
def _(patches: Tensor, probe: Tensor, measured: Tensor) -> Tensor:
    ortho = 1 / patches.shape[-1]
    return fftune.transform(
        patches,
        "conv",
        axes=PLANE,
        scale=ortho**2,
        load="x * probe",
        spectrum="x * (measured / (abs(x) * ortho + 0.1) - 1)",
        store="x * conj(probe)",
        operands={"probe": probe, "measured": measured, "ortho": ortho},
    )


@fused("split_step")
def _(field: Tensor, dispersion: Tensor) -> Tensor:
    return fftune.transform(
        field,
        "conv",
        axes=-1,
        scale=1 / len(dispersion),
        load="x * exp(0.1j * abs2(x))",
        spectrum="x * turns",
        operands={"turns": torch.exp(1j * dispersion)},
    )


@fused("phase_correlation")
def _(movie: Tensor, reference: Tensor) -> Tensor:
    return fftune.transform(
        movie,
        "rconv",
        axes=PLANE,
        precision="f32",
        scale=1 / movie.shape[-1] ** 2,
        spectrum="x * conj(r) / (abs(x * conj(r)) + 1e6)",
        operands={"r": reference},
    )


@job
def istft() -> Job:
    clips, frames, n = sizes((64, 1024, 1024), (2, 9, 64))
    window = torch.hann_window(n)
    signal = torch.randn(clips, (frames - 1) * n // 4)
    spectra = torch.stft(signal, n, window=window, return_complex=True)
    return lambda spectra, window: torch.istft(spectra, n, window=window), [spectra, window]


@fused("istft")
def _(spectra: Tensor, window: Tensor) -> Tensor:
    return fftune.istft(spectra, len(window), window=window)


def convolution(samples: int, taps: int) -> Job:
    full = samples + taps - 1
    n = fftune.next_fast_len(full, real=True)

    def run(x: Tensor, kernel: Tensor) -> Tensor:
        return fft.irfft(fft.rfft(x, n) * fft.rfft(kernel, n), n)[:full]

    return run, [torch.randn(samples), torch.randn(taps)]


@job
def fftconvolve() -> Job:
    return convolution(*sizes((2**26, 1025), (2**16, 65)))


@job
def small_fftconvolve() -> Job:
    return convolution(1000, 25)


FUSED["fftconvolve"] = FUSED["small_fftconvolve"] = fftune.fftconvolve


@job
def small_call() -> Job:
    return lambda x, window: fft.rfft(x * window).abs(), [torch.randn(4, 256), torch.rand(256)]


@fused("small_call")
def _(x: Tensor, window: Tensor) -> Tensor:
    return fftune.transform(x, axes=-1, load="x * w", store="abs(x)", operands={"w": window})


def host_us(call: Callable[[], object]) -> float:
    def sample() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS_PER_SAMPLE):
            call()
        return (time.perf_counter() - start) * 1e6 / CALLS_PER_SAMPLE

    return statistics.median(sample() for _ in range(9))


def measure(name: str) -> dict[str, object]:
    with torch.device(sizes("cuda", "cpu")):
        plain, arguments = whole_jobs.JOBS[name]()
    error = whole_jobs.relative_error(FUSED[name](*arguments), plain(*arguments))
    row: dict[str, object] = {"job": name, "error": error, "ok": error < 1e-4}
    if not whole_jobs.SMALL:
        timer = host_us if name in SMALL_CALLS else whole_jobs.time_us
        row["time_us"] = round(timer(lambda: FUSED[name](*arguments)), 1)
        row["torch_us"] = round(timer(lambda: plain(*arguments)), 1)
    return row


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    if unknown := [name for name in options.jobs if name not in FUSED]:
        parser.error(f"there is no job {unknown[0]}: they are {', '.join(FUSED)}")
    whole_jobs.SMALL = options.small
    torch.manual_seed(1)
    for name in options.jobs or FUSED:
        print(json.dumps(measure(name)), flush=True)


if __name__ == "__main__":
    main()
