"""Convolves a long signal with a short kernel in blocks, each of which one pass can transform.

A block's circular correlation with the flipped kernel starts with the results that have not
wrapped around. So a plan reads overlapping frames and stores the start of each, with no copy on
either side. The few blocks that reach beyond the signal have plans of their own, which pad.
"""

import math
from typing import Any

from fftune import _call, _into, _numbers
from fftune._layout import HOST
from fftune._libraries import Array, Library, cut
from fftune._operation import Operation, Shape, replaced, spectrum_extents

_SHORTEST_BLOCK = 1 << 10
# Longer ones are slower on a GPU, where few fit a compute unit. They are for long kernels alone.
_LONGEST_USUAL_BLOCK = 1 << 13
_LONGEST_BLOCK = 1 << 15
# A shorter signal is transformed whole in about one pass.
_SHORTEST_SIGNAL = 1 << 15
# With fewer, the launches for the ends cost a GPU more than the blocks save.
_FEWEST_POINTS_ON_A_GPU = 1 << 22
# Blocks start at multiples of this in the signal and in the result, for whole sectors of memory.
_ALIGNMENT = 8


def _reach(taps: int) -> int:
    """How many points blocks overlap by."""
    return -(-(taps - 1) // _ALIGNMENT) * _ALIGNMENT


def block_length(library: Library, data: Array, kernel: Array, axes: Shape) -> int | None:
    """None if the whole signal is better transformed at once."""
    if len(axes) > 1 or data.shape[axes[0]] < _SHORTEST_SIGNAL:
        return None
    if library.would_gather(data, axes[0]) or library.would_gather(kernel, axes[0]):
        return None
    reach, block = _reach(kernel.shape[axes[0]]), _SHORTEST_BLOCK
    while block < 4 * reach or block < min(8 * reach, _LONGEST_USUAL_BLOCK):
        block *= 2
    if block > min(_LONGEST_BLOCK, data.shape[axes[0]] // 4):
        return None
    is_worth_it = math.prod(data.shape) >= _FEWEST_POINTS_ON_A_GPU
    return block if is_worth_it or library.layout_of(data).device == HOST else None


def _spectrum(library: Library, kernel: Array, axis: int, block: int, dtype: str) -> Array:
    taps = library.flipped(library.converted(kernel, dtype), (axis,))
    missing = _reach(kernel.shape[axis]) + 1 - kernel.shape[axis]
    if missing:
        zeros = library.full(taps, replaced(taps.shape, (axis,), (missing,)), taps.dtype, 0)
        taps = library.joined([zeros, taps], axis)
    kind = "conv" if _numbers.is_complex(dtype) else "rconv"
    extents = (taps.shape[axis],), spectrum_extents(kind, (block,))
    types = dtype, _numbers.complex_type(dtype)
    # The other sign makes it a correlation.
    forward = "c2c" if kind == "conv" else "r2c"
    return _call.apply(library, Operation(forward, (axis,), (block,), *extents, *types, True), taps)


def convolved(
    library: Library, data: Array, kernel: Array, axis: int, end: int, block: int, dtype: str
) -> Array:
    """The first `end` points of the full convolution. The kernel broadcasts against the data."""
    reach, length = _reach(kernel.shape[axis]), data.shape[axis]
    hop, spectrum = block - reach, _spectrum(library, kernel, axis, block, dtype)

    def part(signal: Array, reads: int, gives: int, **fields: Any) -> _into.Part:
        kind, is_framed = "conv" if _numbers.is_complex(dtype) else "rconv", "input_hop" in fields
        shape = (axis + is_framed,), (block,), (reads,), (gives,)
        types = library.read_as(data, dtype), dtype
        operation = Operation(
            kind, *shape, *types, normalization=1.0, spectrum="x * h", names=("h",)
        )
        its_spectrum = spectrum[(*(slice(None),) * axis, None, ...)] if is_framed else spectrum
        return _into.Part(operation._replace(**fields), signal, (its_spectrum,))

    # The block at `start` gives the results from `start + reach` on. The first is centred, so that
    # it also gives those before.
    parts = [part(data, 2 * reach, 2 * reach, output_shift=True)]
    frames = min((length - reach - block) // hop + 1, (end - 2 * reach) // hop)
    framed = cut(data, axis, reach, reach + (frames - 1) * hop + block)
    parts.append(part(framed, block, hop, input_hop=hop, output_hop=hop))
    start = reach + frames * hop
    while start + reach < end:
        last = cut(data, axis, start, length)
        parts.append(part(last, min(block, length - start), min(hop, end - start - reach)))
        start += hop
    return _into.joined(library, parts, axis)
