"""scipy.signal's convolution and correlation: the smaller array is transformed, and then one plan
pads, transforms, multiplies, transforms back and crops the larger."""

import math
from typing import Any, Literal

from fftune import _call, _direct_sums, _exact_integers, _filters, _numbers
from fftune._arguments import Integers, checked_axes
from fftune._helpers import next_fast_len
from fftune._layout import HOST
from fftune._libraries import Array, Library, adopt
from fftune._operation import Operation, Shape, Windows, halved

Mode = Literal["full", "same", "valid"]
Method = Literal["auto", "fft", "direct"]

# The method "auto" takes no direct sums that need more passes over the data, to keep a NaN in place.
_MOST_DIRECT_PASSES = 4096


def _adopt_both(in1: Any, in2: Any) -> tuple[Library, Array, Array]:
    (library, first), (other, second) = adopt(in1), adopt(in2)
    if library is not other:
        raise TypeError(
            f"in1 is of {library.xp.__name__} and in2 of {other.xp.__name__}: "
            "they must be arrays of one library"
        )
    if first.ndim != second.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    return library, library.aligned(first), library.aligned(second)


def _named_axes(axes: Integers, rank: int) -> Shape:
    named = tuple(range(rank)) if axes is None else checked_axes(axes, rank)
    if axes is not None and not named:
        raise ValueError("when provided, axes cannot be empty")
    return tuple(sorted(named))


def _window(mode: Mode, first: int, second: int) -> tuple[int, int]:
    """Where along an axis the mode's part of the full convolution starts and ends."""
    if mode == "same":
        return (second - 1) // 2, (second - 1) // 2 + first
    return (
        (0, first + second - 1) if mode == "full" else (min(first, second) - 1, max(first, second))
    )


def _check_shapes(mode: Mode, first: Shape, second: Shape, named: Shape) -> None:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full', not {mode!r}")
    sizes = [(axis, *both) for axis, both in enumerate(zip(first, second, strict=True))]
    sizes = [(axis, m, n) for axis, m, n in sizes if m != 1 and n != 1]
    if any(m != n for axis, m, n in sizes if axis not in named):
        raise ValueError(f"incompatible shapes for in1 and in2: {first} and {second}")
    if mode == "valid" and any(m < n for _, m, n in sizes) and any(m > n for _, m, n in sizes):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension"
        )


def _spectra(library: Library, kernel: Array, shape: Shape, convolution: Operation) -> Array:
    """The filters for data of this shape."""
    axes, lengths, dtype = convolution.axes, convolution.lengths, convolution.output_type
    loops = [axis for axis in range(len(shape)) if axis not in axes]
    repeats = _filters.repeats(*(convolution.loop_lengths(it) for it in (kernel.shape, shape)))
    extents = tuple(kernel.shape[axis] for axis in axes)
    kernel = library.xp.broadcast_to(
        library.permuted(kernel, [*loops, *axes]), (*repeats, *extents)
    )
    is_real = convolution.kind == "rconv"
    forward = Operation(
        "r2c" if is_real else "c2c",
        tuple(range(len(loops), len(shape))),
        lengths,
        extents,
        halved(lengths) if is_real else lengths,
        dtype,
        _numbers.complex_type(dtype),
    )
    return _call.apply(library, forward, kernel)


def _by_transforms(
    library: Library, data: Array, kernel: Array, windows: Windows, dtype: str
) -> Array:
    axes, is_real = tuple(windows), not _numbers.is_complex(dtype)
    shape = tuple(
        n if axis in axes else max(n, kernel.shape[axis]) for axis, n in enumerate(data.shape)
    )
    lengths = []
    for axis, (start, end) in windows.items():
        # What wraps around may spoil the points before the window.
        full = shape[axis] + kernel.shape[axis] - 1
        least = max(full - start, end, shape[axis], kernel.shape[axis])
        # A real transform of even length is a complex one of half of it.
        lengths.append(2 * next_fast_len((least + 1) // 2, real=True))
    stored = library.dtype_name(data.dtype)
    is_read_as_it_is = _numbers.promoted(stored) == stored and _numbers.widened(stored) == dtype
    convolution = Operation(
        "rconv" if is_real else "conv",
        axes,
        tuple(lengths),
        tuple(shape[axis] for axis in axes),
        tuple(end for _, end in windows.values()),
        stored if is_read_as_it_is else dtype,
        dtype,
        normalization=1.0,
    )
    filters = _spectra(library, kernel, shape, convolution)
    whole = _call.apply(library, convolution, library.xp.broadcast_to(data, shape), filters)
    return _within(whole, windows)


def _within(whole: Array, windows: Windows) -> Array:
    return whole[tuple(slice(*windows.get(axis, (None,))) for axis in range(whole.ndim))]


def _is_worth_summing(library: Library, result: Array, kernel: Array, windows: Windows) -> bool:
    """Whether transforms have spread a NaN that direct sums would soon confine. Only the host's
    results are looked at, since a GPU would have to be waited for."""
    if not library.can_read(result) or library.layout_of(result).device != HOST:
        return False
    passes = math.prod(min(kernel.shape[axis], result.shape[axis]) for axis in windows)
    return passes <= _MOST_DIRECT_PASSES and not library.xp.all(library.xp.isfinite(result))


def _convolved(
    library: Library,
    first: Array,
    second: Array,
    mode: Mode,
    named: Shape,
    dtype: str,
    method: Method,
) -> Array:
    _check_shapes(mode, tuple(first.shape), tuple(second.shape), named)
    sizes = list(zip(first.shape, second.shape, strict=True))
    # Along an axis where either has one point, convolving is multiplying.
    windows = {axis: _window(mode, *sizes[axis]) for axis in named if 1 not in sizes[axis]}
    is_first_larger = math.prod(first.shape) >= math.prod(second.shape)
    data, kernel = (first, second) if is_first_larger else (second, first)
    is_direct = method == "direct" or not windows
    if not is_direct:
        result = _by_transforms(library, data, kernel, windows, dtype)
        is_direct = method == "auto" and _is_worth_summing(library, result, kernel, windows)
    if is_direct:
        data, kernel = library.converted(data, dtype), library.converted(kernel, dtype)
        result = _direct_sums.convolved(library, data, kernel, windows)
    if mode != "same":
        return result
    # As in SciPy, this also cuts the axes along which in1 was broadcast.
    return _within(
        result, {axis: _window(mode, m, n) for axis, (m, n) in enumerate(sizes) if m == 1}
    )


def fftconvolve(in1: Array, in2: Array, mode: Mode = "full", axes: Integers = None) -> Array:
    """Convolves two arrays as `scipy.signal.fftconvolve` does, broadcasting over the other axes.

    In the modes "same" and "valid", the result is a view of a slightly larger array.
    """
    library, first, second = _adopt_both(in1, in2)
    if first.ndim == 0:
        # The product of two scalars keeps their type, and integers must not wrap around.
        return correlate(first, second) if _are_integers(library, first, second) else first * second
    dtype = _numbers.widened(
        _numbers.common_type(library.promoted(first), library.promoted(second))
    )
    if 0 in first.shape or 0 in second.shape:
        return library.empty(first, (0,), library.dtype(dtype))
    return _convolved(library, first, second, mode, _named_axes(axes, first.ndim), dtype, "fft")


def _are_integers(library: Library, *arrays: Array) -> bool:
    return all(_numbers.is_integer(library.dtype_name(each.dtype)) for each in arrays)


def correlate(
    in1: Array, in2: Array, mode: Mode = "full", method: Method = "auto", *, axes: Integers = None
) -> Array:
    """Correlates two arrays as `scipy.signal.correlate` does. `axes` is as in `fftconvolve`.

    Integers give exact integers by any method, or an `OverflowError` if their type is too narrow.
    """
    if method not in ("auto", "fft", "direct"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    library, first, second = _adopt_both(in1, in2)
    if first.ndim == 0:
        return correlate(first[None], second[None])[0]
    common = _numbers.common_type(library.dtype_name(first.dtype), library.dtype_name(second.dtype))
    dtype, named = library.nearest_type(common, first), _named_axes(axes, first.ndim)
    if 0 in first.shape or 0 in second.shape:
        return library.empty(first, (0,), library.dtype(dtype))

    def correlated(first: Array, second: Array, dtype: str, method: Method) -> Array:
        mirrored = library.flipped(library.converted(second, dtype), named)
        if _numbers.is_complex(dtype) or dtype == "object":
            mirrored = library.conjugate(mirrored)
        return _convolved(library, first, mirrored, mode, named, dtype, method)

    if dtype == "object":
        # Python's integers and fractions are exact at any size, but only in their own arithmetic.
        return correlated(first, second, dtype, "direct")
    if not _are_integers(library, first, second):
        return library.converted(correlated(first, second, _numbers.widened(dtype), method), dtype)
    pairs = math.prod([first.shape[axis] * second.shape[axis] for axis in named])
    way: Method = "direct" if method == "direct" else "fft"
    return _exact_integers.correlated(
        library, lambda *digits: correlated(*digits, "float64", way), first, second, pairs, dtype
    )
