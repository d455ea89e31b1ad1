"""scipy.signal's convolution and correlation: the smaller array is transformed, and then one plan
pads, transforms, multiplies, transforms back and crops the larger.

What follows from shapes and types is worked out first, into a `Convolver`, which can be kept.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

from fftune import (
    _call,
    _direct_sums,
    _exact_integers,
    _filters,
    _numbers,
    _overlap_save,
    _planners,
)
from fftune._arguments import Integers, checked_axes, integers
from fftune._helpers import next_fast_len
from fftune._layout import HOST
from fftune._libraries import Array, Library, adopt, cut
from fftune._operation import Operation, Shape, Windows, spectrum_extents
from fftune._sharding import check_whole

Mode = Literal["full", "same", "valid"]
Method = Literal["auto", "fft", "direct"]
Convolver = Callable[[Array, Array], Array]

# The most passes over the data that the method "auto" spends on keeping a NaN in its place.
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
    if mode == "valid":
        _check_one_covers([(m, n) for axis, m, n in sizes if axis in named])


def _check_one_covers(sizes: list[tuple[int, int]]) -> None:
    if len(sizes) > 1 and any(m < n for m, n in sizes) and any(m > n for m, n in sizes):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension"
        )


def _by_transforms(
    library: Library, data: Array, kernel: Array, windows: Windows, dtype: str
) -> Convolver:
    axes, is_real = tuple(windows), not _numbers.is_complex(dtype)
    shape = tuple(
        n if axis in axes else max(n, kernel.shape[axis]) for axis, n in enumerate(data.shape)
    )
    block = _overlap_save.block_length(library, library.broadcast(data, shape), kernel, axes)
    if block is not None:
        rest = axes[0], windows[axes[0]][1], block, dtype
        return lambda data, kernel: _overlap_save.convolved(
            library, library.broadcast(data, shape), kernel, *rest
        )
    lengths = []
    for axis, (start, end) in windows.items():
        # What wraps around may spoil the points before the window.
        full = shape[axis] + kernel.shape[axis] - 1
        least = max(full - start, end, shape[axis], kernel.shape[axis])
        # A real transform of even length is a complex one of half of it.
        lengths.append(2 * next_fast_len((least + 1) // 2, real=True))
    convolution = Operation(
        "rconv" if is_real else "conv",
        axes,
        tuple(lengths),
        tuple(shape[axis] for axis in axes),
        tuple(end for _, end in windows.values()),
        library.read_as(data, dtype),
        dtype,
        normalization=1.0,
    )
    filters_of = _filter_maker(library, kernel, shape, convolution)
    return lambda data, kernel: _call.apply(
        library, convolution, library.broadcast(data, shape), (filters_of(kernel),)
    )


def _filter_maker(
    library: Library, kernel: Array, shape: Shape, convolution: Operation
) -> Callable[[Array], Array]:
    """What turns such a kernel into the filters for data of this shape."""
    axes, lengths, dtype = convolution.axes, convolution.lengths, convolution.output_type
    loops = [axis for axis in range(len(shape)) if axis not in axes]
    repeats = _filters.repeats(*(convolution.loop_lengths(it) for it in (kernel.shape, shape)))
    extents = tuple(kernel.shape[axis] for axis in axes)
    forward = Operation(
        "r2c" if convolution.kind == "rconv" else "c2c",
        tuple(range(len(loops), len(shape))),
        lengths,
        extents,
        spectrum_extents(convolution.kind, lengths),
        library.read_as(kernel, dtype),
        _numbers.complex_type(dtype),
    )

    def filters_of(kernel: Array) -> Array:
        if loops and loops[-1] > axes[0]:
            kernel = library.permuted(kernel, [*loops, *axes])
        return _call.apply(library, forward, library.broadcast(kernel, (*repeats, *extents)))

    return filters_of


def _within(library: Library, whole: Array, windows: Windows) -> Array:
    for axis, (start, end) in windows.items():
        if end - start < whole.shape[axis]:
            check_whole(library, whole, (axis,), "cut for this mode")
            whole = cut(whole, axis, start, end)
    return whole


def _is_worth_summing(library: Library, result: Array, kernel: Array, windows: Windows) -> bool:
    """Whether transforms have spread a NaN that direct sums would soon confine. Only the host's
    results are looked at, since a GPU would have to be waited for."""
    if not library.can_read(result) or library.layout_of(result).device != HOST:
        return False
    passes = math.prod(min(kernel.shape[axis], result.shape[axis]) for axis in windows)
    return passes <= _MOST_DIRECT_PASSES and not library.xp.all(library.xp.isfinite(result))


def _of_symbolic_shapes(
    library: Library, windows: Windows, same: Windows, dtype: str, first: Array, second: Array
) -> Array:
    first, second = library.converted(first, dtype), library.converted(second, dtype)
    return _within(
        library, library.full_convolution(first, second, tuple(windows)), {**windows, **same}
    )


def _convolver(
    library: Library,
    first: Array,
    second: Array,
    mode: Mode,
    named: Shape,
    dtype: str,
    method: Method,
) -> Convolver:
    _check_shapes(mode, tuple(first.shape), tuple(second.shape), named)
    sizes = list(zip(first.shape, second.shape, strict=True))
    # Along an axis where either has one point, convolving is multiplying.
    windows = {axis: _window(mode, *sizes[axis]) for axis in named if 1 not in sizes[axis]}
    # As in SciPy, "same" also cuts the axes along which in1 was broadcast.
    same = {at: _window(mode, m, n) for at, (m, n) in enumerate(sizes) if m == 1 and mode == "same"}
    is_direct = method == "direct" or not windows
    if not is_direct and (library.has_symbolic_shape(first) or library.has_symbolic_shape(second)):
        return functools.partial(_of_symbolic_shapes, library, windows, same, dtype)
    is_first_larger = math.prod(first.shape) >= math.prod(second.shape)
    data, kernel = (first, second) if is_first_larger else (second, first)
    by_transforms = None if is_direct else _by_transforms(library, data, kernel, windows, dtype)

    def convolved(first: Array, second: Array) -> Array:
        data, kernel = (first, second) if is_first_larger else (second, first)
        if by_transforms is not None:
            result = _within(library, by_transforms(data, kernel), windows)
            if method != "auto" or not _is_worth_summing(library, result, kernel, windows):
                return _within(library, result, same)
        data, kernel = library.converted(data, dtype), library.converted(kernel, dtype)
        return _within(library, _direct_sums.convolved(library, data, kernel, windows), same)

    return convolved


def _floating_type(library: Library, first: Array, second: Array) -> str:
    return _numbers.widened(_numbers.common_type(library.promoted(first), library.promoted(second)))


def _common_type(library: Library, first: Array, second: Array) -> str:
    types = [library.dtype_name(each.dtype) for each in (first, second)]
    return library.nearest_type(_numbers.common_type(*types), first)


def _in_common_type(
    library: Library,
    first: Array,
    second: Array,
    mode: Mode,
    named: Shape,
    method: Method,
    mirrors: bool,
) -> Array:
    """A convolution, or with `mirrors` a correlation, in the type of the two arrays' product."""
    if first.ndim == 0:
        return _in_common_type(library, first[None], second[None], "full", (0,), method, mirrors)[0]

    def combined(first: Array, second: Array, dtype: str, method: Method) -> Array:
        if mirrors:
            check_whole(library, second, named, "reversed")
            second = library.flipped(library.converted(second, dtype), named)
            may_be_complex = _numbers.is_complex(dtype) or dtype == "object"
            second = library.conjugate(second) if may_be_complex else second
        return _convolver(library, first, second, mode, named, dtype, method)(first, second)

    dtype = _common_type(library, first, second)
    if dtype == "object":
        # Python's integers and fractions are exact at any size, but only in their own arithmetic.
        return combined(first, second, dtype, "direct")
    if not all(_numbers.is_integer(library.dtype_name(each.dtype)) for each in (first, second)):
        return library.converted(combined(first, second, _numbers.widened(dtype), method), dtype)
    pairs = math.prod([first.shape[axis] * second.shape[axis] for axis in named])
    way: Method = "direct" if method == "direct" else "fft"
    of_digits = functools.partial(combined, dtype="float64", method=way)
    return _exact_integers.correlated(library, of_digits, first, second, pairs, dtype)


def _fftconvolver(
    library: Library, first: Array, second: Array, mode: Mode, axes: Integers
) -> Convolver:
    named = _named_axes(axes, first.ndim) if first.ndim else ()
    if any(first.shape[axis] != 1 and second.shape[axis] != 1 for axis in named):
        dtype = _floating_type(library, first, second)
        return _convolver(library, first, second, mode, named, dtype, "fft")
    # With nothing to transform, SciPy gives the plain product, which keeps integers.
    return lambda a, b: _in_common_type(library, a, b, mode, named, "direct", mirrors=False)


_kept: _planners.Cache[_planners.Kept[Convolver]] = _planners.Cache()


def fftconvolve(in1: Array, in2: Array, mode: Mode = "full", axes: Integers = None) -> Array:
    """Convolves two arrays as `scipy.signal.fftconvolve` does, broadcasting over the other axes.

    In the modes "same" and "valid", the result can be a view of a slightly larger array.
    """
    library, first, second = _adopt_both(in1, in2)
    if 0 in first.shape or 0 in second.shape:
        return library.empty(first, (0,), library.dtype(_floating_type(library, first, second)))
    if not (library.is_concrete(first) and library.is_concrete(second)):
        return _fftconvolver(library, first, second, mode, axes)(first, second)
    axes = axes if axes is None else integers(axes, "axes")
    key = (_call.signatures(library, (first, second)), mode, axes, library)
    kept = _kept.get(key) or _kept.add(
        key, _planners.Kept(_fftconvolver(library, first, second, mode, axes))
    )
    return kept.value(first, second)


def oaconvolve(in1: Array, in2: Array, mode: Mode = "full", axes: Integers = None) -> Array:
    """As `scipy.signal.oaconvolve`. It is `fftconvolve`, which takes blocks where they gain."""
    return fftconvolve(in1, in2, mode, axes)


def correlate(
    in1: Array, in2: Array, mode: Mode = "full", method: Method = "auto", *, axes: Integers = None
) -> Array:
    """Correlates two arrays as `scipy.signal.correlate` does. `axes` is as in `fftconvolve`.

    Integers give exact integers by any method, or an `OverflowError` if their type is too narrow.
    """
    if method not in ("auto", "fft", "direct"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    library, first, second = _adopt_both(in1, in2)
    if 0 in first.shape or 0 in second.shape:
        return library.empty(first, (0,), library.dtype(_common_type(library, first, second)))
    if mode == "valid" and axes is None:
        # Unlike `fftconvolve`, SciPy's does not broadcast an axis of one point here.
        _check_one_covers(list(zip(first.shape, second.shape, strict=True)))
    named = _named_axes(axes, first.ndim) if first.ndim else ()
    return _in_common_type(library, first, second, mode, named, method, mirrors=True)
