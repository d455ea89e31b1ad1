"""Runs PyTorch's own samples for its FFT operators, `stft` and `istft` on fftune, with gradients.

Types, strides and errors must be those of plain PyTorch on the same device. Values are compared
with its double precision on the host: cuFFT's c2r uses imaginary parts that it should ignore.
It prints a line for each failure, and then the counts as JSON.
"""

import argparse
import collections
import importlib.util
import itertools
import json
import multiprocessing
import sys
import types
import unittest
import warnings
from concurrent.futures import ProcessPoolExecutor

import fftune.torch
import torch

TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 2e-5, torch.float64: 1e-12}


def operators():
    if "expecttest" not in sys.modules and importlib.util.find_spec("expecttest") is None:
        # PyTorch's samples import it, but use only this of it.
        sys.modules["expecttest"] = types.ModuleType("expecttest")
        sys.modules["expecttest"].TestCase = unittest.TestCase
    from torch.testing._internal.common_methods_invocations import op_db

    return [it for it in op_db if it.name.startswith("fft.") or it.name in ("stft", "istft")]


def samples(infos, device):
    """Each with its operator and its name."""
    for info in infos:
        for dtype in sorted(info.supported_dtypes(device), key=str):
            is_trained = dtype in info.supported_backward_dtypes(device) and (
                dtype.is_floating_point or dtype.is_complex
            )
            for at, sample in enumerate(info.sample_inputs(device, dtype, is_trained)):
                yield info.op, sample, f"{info.name} {dtype} {at}"
        for at, bad in enumerate(info.error_inputs(device) if info.error_inputs_func else ()):
            yield info.op, bad.sample_input, f"{info.name} error {at}"


def widened(x):
    return x.detach().to("cpu", torch.complex128 if x.is_complex() else torch.float64)


def outcome(function, sample, convert=torch.Tensor.detach):
    """The result, and the gradients along a direction that depends only on its shape."""
    trained = []

    def fresh(value):
        if not torch.is_tensor(value):
            return value
        leaf = convert(value).requires_grad_(value.requires_grad)
        trained.extend([leaf] * leaf.requires_grad)
        return leaf

    options = {name: fresh(value) for name, value in sample.kwargs.items()}
    result = function(fresh(sample.input), *map(fresh, sample.args), **options)
    if not result.requires_grad:
        return [result]
    direction = torch.arange(result.numel(), dtype=torch.float64).view(result.shape).cos()
    direction = direction + 1j * direction.square() if result.is_complex() else direction
    return [result, *torch.autograd.grad(result, trained, direction.to(result))]


def enabled(function, sample):
    with fftune.torch.enable(sample.input.device.type):
        return outcome(function, sample)


def fused(function, sample):
    torch.compiler.reset()
    compiled = torch.compile(lambda *args, **kwargs: function(*args, **kwargs), backend="fftune")
    return outcome(compiled, sample)


WAYS = {"enabled": enabled, "fused": fused}


def steps(x):
    return [stride for n, stride in zip(x.shape, x.stride(), strict=True) if n > 1]


def check(way, function, sample):
    """Gives the sort of sample that passed."""
    try:
        plain = outcome(function, sample)
    except (RuntimeError, IndexError) as theirs:
        try:
            WAYS[way](function, sample)
        except Exception as ours:
            # The compiler wraps an error in its own.
            assert way == "fused" or repr(ours) == repr(theirs), f"{ours!r} is not {theirs!r}"
            return "refused alike"
        raise AssertionError(f"PyTorch raises {theirs!r}") from None
    results = WAYS[way](function, sample)
    assert steps(results[0]) == steps(plain[0]), f"{results[0].stride()} != {plain[0].stride()}"
    for got, like, wanted in zip(results, plain, outcome(function, sample, widened), strict=True):
        assert (got.dtype, got.shape) == (like.dtype, like.shape), f"{got.dtype} {got.shape}"
        error, size = (widened(got) - wanted.detach()).norm(), wanted.detach().norm()
        assert error <= TOLERANCES.get(got.dtype.to_real(), 0) * size, f"error {error / size:.1e}"
    return "with gradients" if len(results) > 1 else "without gradients"


def run(infos, way, device, first=0, step=1):
    """Counts the outcomes of some of the samples."""
    counts = collections.Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "fftune left a transform")
        for function, sample, name in itertools.islice(samples(infos, device), first, None, step):
            try:
                counts[check(way, function, sample)] += 1
            except Exception as failure:
                counts["failed"] += 1
                print(f"FAILED {name}: {failure!r}"[:300], flush=True)
    return counts


def run_job(options, job):
    torch.set_num_threads(1)
    first, step = options.first + job * options.every, options.jobs * options.every
    chosen = [it for it in operators() if it.name in (options.names or [it.name])]
    return run(chosen, options.way, options.device, first, step)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("names", nargs="*", help="operators, such as fft.rfft; by default all")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes share the samples")
    parser.add_argument("--every", type=int, default=1, help="takes one sample in so many")
    parser.add_argument("--first", type=int, default=0, help="the number of the first sample")
    options = parser.parse_args()
    # Each process imports them itself: the import can start CUDA, which does not survive a fork.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        counts = pool.map(run_job, itertools.repeat(options), range(options.jobs))
        total = sum(counts, collections.Counter())
    print(json.dumps({"way": options.way, "device": options.device, "failed": 0, **total}))
    sys.exit(bool(total["failed"]) or not total)
