"""scipy.fft's helpers: frequencies, shifts and good lengths."""

import operator
from typing import Any

from fftune._arguments import Integers, either, integer, integers
from fftune._libraries import Array, adopt
from fftune._sharding import check_whole


def _frequencies(count: int, n: int, first_negative: int, d: float, xp: Any, device: Any) -> Array:
    if xp is None:
        import numpy as xp  # type: ignore[no-redef]
    options = {} if device is None else {"device": device}
    # These are integers, because single precision cannot count past 2^24.
    bins = xp.arange(count, **options)
    bins, step = xp.where(bins < first_negative, bins, bins - n), 1.0 / (n * d)
    default_type = xp.arange(0.0, 1.0, **options).dtype
    if default_type == xp.float64:
        return xp.asarray(bins, dtype=default_type) * step
    library, bins = adopt(bins)
    widest = library.converted(bins, library.promoted(bins)) * step
    return library.converted(widest, library.dtype_name(default_type))


def _checked_length(n: Any) -> int:
    if not (type(n) is int or hasattr(n, "__index__")) or n < 1:
        raise ValueError(f"n should be an integer above zero, not {n!r}")
    return integer(n)


def fftfreq(n: int, d: float = 1.0, *, xp: Any = None, device: Any = None) -> Array:
    """The frequency of each bin of `fft`, for samples `d` apart. `xp` is the array library."""
    n = _checked_length(n)
    return _frequencies(n, n, (n + 1) // 2, d, xp, device)


def rfftfreq(n: int, d: float = 1.0, *, xp: Any = None, device: Any = None) -> Array:
    """The frequency of each bin of `rfft`, for samples `d` apart. `xp` is the array library."""
    n = _checked_length(n)
    return _frequencies(n // 2 + 1, n, n, d, xp, device)


def _rolled(x: Any, axes: Integers, dim: Integers, sign: int) -> Array:
    library, x = adopt(x)
    axes = axes if dim is None else either(axes, None, dim)
    named = tuple(range(x.ndim)) if axes is None else integers(axes, "axes")
    check_whole(library, x, named, "rolled, unless the transform's ishift or oshift does that")
    return library.shifted(x, named, sign) if named else x


def fftshift(x: Array, axes: Integers = None, *, dim: Integers = None) -> Array:
    """Moves frequency zero to the centre. A plan's `oshift` does that without a copy."""
    return _rolled(x, axes, dim, 1)


def ifftshift(x: Array, axes: Integers = None, *, dim: Integers = None) -> Array:
    """Undoes `fftshift`. A plan's `ishift` does that without a copy."""
    return _rolled(x, axes, dim, -1)


def _odd_parts(target: int, real: bool) -> list[int]:
    """The products of the odd primes that SciPy counts as fast, up to twice the target."""
    if target < 0:
        raise ValueError(f"Target length must be positive, not {target}")
    products = [1]
    for prime in (3, 5) if real else (3, 5, 7, 11):
        multiples = products
        while multiples:
            multiples = [each * prime for each in multiples if each * prime <= 2 * target]
            products = products + multiples
    return products


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up that has only small prime factors, as in SciPy."""
    target = operator.index(target)
    odd_parts = _odd_parts(target, real)
    return target and min(odd << ((target - 1) // odd).bit_length() for odd in odd_parts)


def prev_fast_len(target: int, real: bool = False) -> int:
    """The greatest length up to `target` that has only small prime factors, as in SciPy."""
    target = operator.index(target)
    odd_parts = [odd for odd in _odd_parts(target, real) if odd <= target]
    return target and max(odd << ((target // odd).bit_length() - 1) for odd in odd_parts)
