"""Correlates integers exactly, though in floating point.

Large ones are split into digits, which are so small that rounding cannot spoil their correlations.
These are then added up as in long multiplication.
"""

from collections.abc import Callable

from fftune import _numbers
from fftune._libraries import Array, Library

# By transforms of 2^k points, a result is off by under 13 k eps times the product of the arrays'
# norms. If that product has only this many bits, the nearest integer is the right one.
_EXACT_BITS = 42
_DOUBLE_BITS = 53


def correlated(
    library: Library,
    correlate: Callable[[Array, Array], Array],
    first: Array,
    second: Array,
    pairs: int,
    dtype: str,
) -> Array:
    """`correlate` takes doubles. `pairs` is the product of the points that an item has in each."""
    with library.wide_types():
        bits = _magnitude_bits(library, first), _magnitude_bits(library, second)
        room = _EXACT_BITS - _root_bits(pairs)
        width = max(room // 2, room - min(bits))
        firsts, seconds = (
            _digits(library, first, bits[0], width),
            _digits(library, second, bits[1], width),
        )
        # The first is exact but for multiples of 2^64, and the second but for rounding.
        wrapped, rounded = 0, 0.0
        for place in reversed(range(len(firsts) + len(seconds) - 1)):
            column = sum(
                library.xp.round(correlate(digit, seconds[place - at]))
                for at, digit in enumerate(firsts)
                if 0 <= place - at < len(seconds)
            )
            wrapped = (wrapped << width) + library.converted(column, "int64")
            rounded = rounded * 2.0**width + column
        return _narrowed(library, wrapped, rounded, dtype)


def _root_bits(count: int) -> int:
    """Of its square root. Comparisons give a plain number even for a symbol of torch.compile."""
    bits = 0
    while 4**bits < count:
        bits += 1
    return bits


def _magnitude_bits(library: Library, x: Array) -> int:
    dtype = library.dtype_name(x.dtype)
    if not library.can_read(x):
        return _numbers.integer_bits(dtype)
    signed = library.converted(x, "int64")
    least, most = int(library.xp.min(signed)), int(library.xp.max(signed))
    return 64 if dtype == "uint64" and least < 0 else max(1, most, -least).bit_length()


def _digits(library: Library, x: Array, bits: int, width: int) -> list[Array]:
    """The lowest comes first, and the highest has the sign."""
    signed, shifts = library.converted(x, "int64"), range(0, bits, width)
    digits = [(signed >> shift) & (2**width - 1) for shift in shifts[:-1]]
    highest = signed >> shifts[-1]
    if bits == 64 and library.dtype_name(x.dtype) == "uint64":
        highest = highest & (2 ** (bits - shifts[-1]) - 1)
    return [library.converted(digit, "float64") for digit in (*digits, highest)]


def _narrowed(library: Library, wrapped: Array, rounded: Array, dtype: str) -> Array:
    if dtype == "bool":
        return rounded != 0
    if dtype == "float64":
        # This is what int64 and uint64 have in common.
        result, fits = rounded, abs(rounded) < 2.0**_DOUBLE_BITS
    else:
        result = library.converted(wrapped, dtype)
        lost = rounded - library.converted(result, "float64")
        fits = abs(lost) < 2.0 ** (_numbers.integer_bits(dtype) - 1)
    message = f"the result does not fit {dtype}: convert an input to a wider or a floating type"
    return library.start_check(fits, OverflowError, message)(result)
