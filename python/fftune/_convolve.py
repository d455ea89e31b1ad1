"""scipy.signal's convolution and correlation: the smaller array is transformed, and then one plan
pads, transforms, multiplies, transforms back and crops the larger."""

import math
from typing import Any, Literal

from fftune import _call, _filters, _numbers
from fftune._arguments import Integers, checked_axes
from fftune._helpers import next_fast_len
from fftune._libraries import Array, Library, adopt
from fftune._operation import Operation, Shape, halved

Mode = Literal["full", "same", "valid"]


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


def _result_type(library: Library, first: Array, second: Array) -> str:
    types = [library.promoted(each) for each in (first, second)]
    widest = "float64" if "float64" in types or "complex128" in types else "float32"
    is_complex = any(_numbers.is_complex(each) for each in types)
    return _numbers.complex_type(widest) if is_complex else widest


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


def _convolved(
    library: Library, data: Array, kernel: Array, windows: dict[int, tuple[int, int]], dtype: str
) -> Array:
    """The full convolution along the windows' axes, but right only within them, where it ends."""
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
    return _call.apply(library, convolution, library.xp.broadcast_to(data, shape), filters)


def fftconvolve(in1: Array, in2: Array, mode: Mode = "full", axes: Integers = None) -> Array:
    """Convolves two arrays as `scipy.signal.fftconvolve` does, broadcasting over the other axes.

    In the modes "same" and "valid", the result is a view of a slightly larger array.
    """
    library, first, second = _adopt_both(in1, in2)
    if first.ndim == 0:
        return first * second
    dtype = _result_type(library, first, second)
    if 0 in first.shape or 0 in second.shape:
        return library.empty(first, (0,), library.dtype(dtype))
    named = _named_axes(axes, first.ndim)
    _check_shapes(mode, tuple(first.shape), tuple(second.shape), named)
    sizes = list(zip(first.shape, second.shape, strict=True))
    # Along an axis where either has one point, convolving is multiplying.
    windows = {axis: _window(mode, *sizes[axis]) for axis in named if 1 not in sizes[axis]}
    if not windows:
        whole = library.converted(first, dtype) * library.converted(second, dtype)
    elif math.prod(first.shape) >= math.prod(second.shape):
        whole = _convolved(library, first, second, windows, dtype)
    else:
        whole = _convolved(library, second, first, windows, dtype)
    if mode == "same":
        # As in SciPy, this also cuts the axes along which in1 was broadcast.
        broadcast = {axis: _window(mode, m, n) for axis, (m, n) in enumerate(sizes) if m == 1}
        windows = {**broadcast, **windows}
    return whole[tuple(slice(*windows.get(axis, (None,))) for axis in range(whole.ndim))]


def correlate(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    method: Literal["auto", "fft", "direct"] = "auto",
    *,
    axes: Integers = None,
) -> Array:
    """Correlates two arrays as `scipy.signal.correlate` does with `method="fft"`, whichever method
    is named. Integers give integers. `axes` is as in `fftconvolve`."""
    if method not in ("auto", "fft", "direct"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    library, first, second = _adopt_both(in1, in2)
    mirrored = library.flipped(second, _named_axes(axes, second.ndim)) if second.ndim else second
    types = [library.dtype_name(each.dtype) for each in (first, second)]
    if _numbers.is_complex(types[1]):
        mirrored = library.conjugate(mirrored)
    result = fftconvolve(first, mirrored, mode, axes)
    if all(_numbers.is_integer(each) for each in types):
        integers = library.dtype_name(library.xp.result_type(first, second))
        return library.converted(library.xp.round(result), integers)
    return library.converted(result, types[0]) if types[0] == types[1] else result
