"""Times the Python package on the host, over calls that are drawn at random.

calls         scipy.fft's functions, against SciPy's or a peer's
convolutions  fftconvolve, against SciPy's
options       a plan with an option, against a plain plan with that work done in NumPy
first-calls   small calls of a new shape, planning included, against SciPy's
"""

import argparse
import dataclasses
import functools
import importlib
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import fftune
import numpy
import scipy.fft
import scipy.signal

FOURIER = [
    kind + end for kind in "fft ifft rfft irfft hfft ihfft".split() for end in ("", "2", "n")
]
COSINE = [kind + end for kind in "dct idct dst idst".split() for end in ("", "n")]
# The points of a call lie between these powers of two.
POINT_BITS = (6, 22)
ROUNDS = 7
SAMPLE_SECONDS = 0.002
SHOWN_WORST = 5

Array = Any
Call = Callable[[], Array]


def is_prime(number: int) -> bool:
    return number > 1 and all(number % factor for factor in range(2, math.isqrt(number) + 1))


def draw_length(draw: random.Random, near: float) -> int:
    """A power of two, a smooth number, an odd one, a prime or any."""
    length = max(2, round(near))
    sort = draw.choice(["two", "two", "smooth", "smooth", "odd", "prime", "any"])
    if sort == "two":
        return 1 << round(math.log2(length))
    if sort == "smooth":
        return int(scipy.fft.next_fast_len(length, real=True))
    while (sort == "odd" and length % 2 == 0) or (sort == "prime" and not is_prime(length)):
        length += 1
    return length


def draw_shape(draw: random.Random, rank: int, point_bits: tuple[int, int]) -> list[int]:
    shares = [draw.uniform(0.1, 1) for _ in range(rank)]
    bits = draw.uniform(*point_bits)
    return [draw_length(draw, 2 ** (bits * share / sum(shares))) for share in shares]


def noise(shape: list[int], dtype: Any) -> Array:
    parts = numpy.random.default_rng(0).standard_normal([2, *shape])
    is_complex = numpy.dtype(dtype).kind == "c"
    return (parts[0] + 1j * parts[1] if is_complex else parts[0]).astype(dtype)


@dataclasses.dataclass
class Drawn:
    """One call of a function of scipy.fft."""

    name: str
    shape: list[int]
    dtype: str
    layout: str
    options: dict[str, Any]

    def array(self) -> Array:
        if self.layout == "strided":
            return noise([*self.shape[:-1], 2 * self.shape[-1]], self.dtype)[..., ::2]
        if self.layout == "sliced":
            return noise([*self.shape[:-1], self.shape[-1] + 3], self.dtype)[..., 1:-2]
        x = noise(self.shape, self.dtype)
        return numpy.asfortranarray(x) if self.layout == "fortran" else x

    def __str__(self) -> str:
        options = " ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.name} {'x'.join(map(str, self.shape))} {self.dtype} {self.layout} {options}"


def draw_call(draw: random.Random, point_bits: tuple[int, int]) -> Drawn:
    name = draw.choice(FOURIER + COSINE)
    count = {"2": 2, "n": draw.choice([1, 2, 2, 3, 3])}.get(name[-1], 1)
    shape = draw_shape(draw, count + draw.choice([0, 0, 1, 1, 2]), point_bits)
    axes = list(range(len(shape)))
    axes = axes[-count:] if draw.random() < 0.5 else draw.sample(axes, count)
    options: dict[str, Any] = {"axes": axes} if name[-1] in "2n" else {"axis": axes[0]}
    takes_half = name.startswith(("irfft", "hfft"))
    lengths = [shape[axis] for axis in axes]
    if takes_half:
        shape[axes[-1]] = lengths[-1] // 2 + 1
    is_resized = draw.random() < 0.25
    if is_resized:
        lengths = [draw_length(draw, length * draw.uniform(0.7, 2)) for length in lengths]
    if is_resized or takes_half:
        options["s" if "axes" in options else "n"] = lengths if "axes" in options else lengths[0]
    if name in COSINE:
        options["type"] = draw.choice([1, 2, 2, 3, 4])
    if draw.random() < 0.25:
        options["norm"] = draw.choice(["ortho", "forward"])
    is_complex = takes_half or (name.startswith(("fft", "ifft")) and draw.random() < 0.75)
    dtype = draw.choice(["complex64", "complex128"] if is_complex else ["float32", "float64"])
    layout = draw.choice(["packed"] * 7 + ["fortran", "strided", "sliced"])
    return Drawn(name, shape, dtype, layout, options)


def seconds(call: Call, count: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def best_times(calls: list[Call]) -> list[float]:
    """The calls take turns, so that a change in the machine's load meets all alike. Each must give
    what the first does."""
    expected = calls[0]()
    for call in calls[1:]:
        error = numpy.linalg.norm((call() - expected).ravel()) / numpy.linalg.norm(expected.ravel())
        assert error < 100 * numpy.finfo(expected.dtype).eps, f"the error is {error}"
    count = 1 + int(SAMPLE_SECONDS / min(seconds(call) for call in calls))
    rounds = [[seconds(call, count) for call in calls] for _ in range(ROUNDS)]
    return [min(samples) for samples in zip(*rounds, strict=True)]


# What was timed, fftune's seconds, and the other side's.
Timing = tuple[str, float, float]


def by_ducc(drawn: Drawn, x: Array, workers: int) -> Call:
    """ducc0 has no functions like SciPy's, so this pads and crops as those do."""
    fft, options, name = importlib.import_module("ducc0.fft"), drawn.options, drawn.name
    axes = options.get("axes") or [options["axis"]]
    lengths = options.get("s") or ([options["n"]] if "n" in options else [])
    family, is_inverse = name.rstrip("2n").removeprefix("i"), name.startswith("i")
    power = {"ortho": 1, "forward": 2}.get(options.get("norm", ""), 0)
    shared = {"axes": axes, "inorm": 2 - power if is_inverse else power, "nthreads": workers}
    takes_half = family == ("rfft" if is_inverse else "hfft")
    shape = list(x.shape)
    for axis, length in zip(axes, lengths, strict=False):
        shape[axis] = length // 2 + 1 if takes_half and axis == axes[-1] else length
    common = tuple(slice(min(both)) for both in zip(shape, x.shape, strict=True))

    def call() -> Array:
        resized = x[common]
        if list(resized.shape) != shape:
            resized = numpy.zeros(shape, x.dtype)
            resized[common] = x[common]
        if family in ("dct", "dst"):
            kind = {2: 3, 3: 2}.get(options["type"]) if is_inverse else None
            return getattr(fft, family)(resized, kind or options["type"], **shared)
        if takes_half:
            return fft.c2r(resized, lastsize=lengths[-1], forward=not is_inverse, **shared)
        return (fft.c2c if family == "fft" else fft.r2c)(resized, forward=not is_inverse, **shared)

    return call


def by_module(module: str, drawn: Drawn, x: Array, workers: int) -> Call | None:
    """None if the module lacks the function."""
    function = getattr(importlib.import_module(module), drawn.name, None)
    return function and functools.partial(function, x, **drawn.options, workers=workers)


PEERS: dict[str, Callable[[Drawn, Array, int], Call | None]] = {
    "scipy": functools.partial(by_module, "scipy.fft"),
    "mkl": functools.partial(by_module, "mkl_fft.interfaces.scipy_fft"),
    "ducc": by_ducc,
}


def calls(arguments: argparse.Namespace, draw: random.Random) -> Iterator[Timing]:
    for _ in range(arguments.count):
        drawn = draw_call(draw, POINT_BITS)
        given = drawn, drawn.array(), arguments.workers
        peer, own = PEERS[arguments.against](*given), by_module("fftune", *given)
        if peer and own:
            theirs, ours = best_times([peer, own])
            yield str(drawn), ours, theirs


def convolutions(arguments: argparse.Namespace, draw: random.Random) -> Iterator[Timing]:
    for _ in range(arguments.count):
        rank, loops = draw.choice([1, 1, 2, 2, 3]), draw.choice([0, 0, 1])
        shape = draw_shape(draw, loops + rank, (6, 20))
        taps = [1] * loops + [max(2, round(n ** draw.uniform(0.2, 1))) for n in shape[loops:]]
        dtype = draw.choice(["float32", "float64"] * 2 + ["complex64", "complex128"])
        mode, axes = draw.choice(["full", "same", "valid"]), range(loops, loops + rank)
        given: Any = noise(shape, dtype), noise(taps, dtype), mode, tuple(axes)
        both = (scipy.signal.fftconvolve, fftune.fftconvolve)
        with scipy.fft.set_workers(arguments.workers), fftune.set_workers(arguments.workers):
            theirs, ours = best_times([functools.partial(it, *given) for it in both])
        yield f"{shape} with {taps} {dtype} {mode}", ours, theirs


def draw_option(draw: random.Random, x: Array, axes: list[int]) -> tuple[str, Call, Call]:
    """An option's name, the work by hand, and the plan with the option."""

    def plan(example: Array = x, **options: Any) -> Any:
        return fftune.plan(example, axes=axes, **options)

    plain, lengths = plan(), [x.shape[axis] for axis in axes]
    spectrum, window = plain(x), noise(list(x.shape[axes[0] :]), x.real.dtype)
    filters = noise(list(spectrum.shape[axes[0] :]), spectrum.dtype)
    is_real = x.dtype.kind == "f"
    back = plan(spectrum, kind="c2r", s=lengths) if is_real else plan(spectrum, inverse=True)
    padding = [(0, n if axis in axes else 0) for axis, n in enumerate(x.shape)]
    longer = plan(numpy.pad(x, padding))
    kept = [(spectrum.shape[axis] + 1) // 2 for axis in axes]
    convolution = {"kind": "rconv" if is_real else "conv"}

    def centred() -> Array:
        result = plain(numpy.fft.ifftshift(x, axes))
        return result if is_real else numpy.fft.fftshift(result, axes)

    def power() -> Array:
        result = plain(x)
        return result.real**2 + result.imag**2

    choices: dict[str, tuple[Call, dict[str, Any]]] = {
        "scale": (lambda: plain(x) * 0.5, {"scale": 0.5}),
        "padding": (lambda: longer(numpy.pad(x, padding)), {"s": [2 * n for n in lengths]}),
        "crop": (lambda: plain(x)[(..., *map(slice, kept))].copy(), {"oextent": kept}),
        "shifts": (centred, {"ishift": True, "oshift": not is_real}),
        "window": (lambda: plain(x * window), {"load": "x * w", "operands": {"w": window}}),
        "power": (power, {"store": "abs2(x)"}),
        "logarithm": (lambda: numpy.log(power() + 1), {"store": "log(abs2(x) + 1)"}),
        "sum": (lambda: power().sum(0), {"store": "abs2(x)", "sum": 0}),
        "filter": (lambda: back(plain(x) * filters), {**convolution, "filters": filters}),
    }
    name = draw.choice(list(choices))
    by_hand, options = choices[name]
    return name, by_hand, functools.partial(plan(**options), x)


def options(arguments: argparse.Namespace, draw: random.Random) -> Iterator[Timing]:
    for _ in range(arguments.count):
        rank = draw.choice([1, 1, 2, 2, 3])
        shape = draw_shape(draw, 1 + rank, (8, 20))
        dtype = draw.choice(["float32", "float64", "complex64", "complex128"])
        name, *both = draw_option(draw, noise(shape, dtype), list(range(1, 1 + rank)))
        with fftune.set_workers(arguments.workers):
            theirs, ours = best_times(both)
        yield f"{name} {shape} {dtype}", ours, theirs


def first_calls(arguments: argparse.Namespace, draw: random.Random) -> Iterator[Timing]:
    for number in range(-1, arguments.count):
        drawn = draw_call(draw, (6, 12))
        x = drawn.array()
        ours, theirs = (
            seconds(functools.partial(getattr(it, drawn.name), x, **drawn.options))
            for it in (fftune, scipy.fft)
        )
        # The very first call opens the device and the database.
        if number >= 0:
            yield str(drawn), ours, theirs


def main() -> None:
    modes = {
        it.__name__.replace("_", "-"): it for it in (calls, convolutions, options, first_calls)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 20))
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--against", choices=PEERS, default="scipy", help="for `calls`")
    arguments = parser.parse_args()
    lines = []
    for what, ours, theirs in modes[arguments.mode](arguments, random.Random(arguments.seed)):
        line = f"{theirs / ours:5.2f} {1e6 * ours:10.1f} us against {1e6 * theirs:10.1f}  {what}"
        lines.append((theirs / ours, line))
        print(line, flush=True)
    print("The worst:", *(line for _, line in sorted(lines)[:SHOWN_WORST]), sep="\n")
    mean = statistics.geometric_mean(gain for gain, _ in lines)
    print(f"{mean:.2f} times as fast, with {vars(arguments)} and SciPy {scipy.__version__}")


if __name__ == "__main__":
    main()
