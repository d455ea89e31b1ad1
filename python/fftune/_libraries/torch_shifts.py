"""Rolls a tensor along several axes in one pass. PyTorch's `roll` takes one for each axis."""

import itertools

import torch

from fftune._libraries.base import Array
from fftune._operation import Shape

# Those that `flip` takes on every device.
_FLIPPED_TYPES = (
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128, torch.uint8, torch.int16, torch.int32, torch.int64),
)
# PyTorch's kernels take twice as many, and each rolled axis becomes two.
_MOST_DIMENSIONS = 12
# For smaller blocks, the launches cost more than the passes that they save.
_FEWEST_POINTS_IN_A_BLOCK = 1 << 19


def _with_halves_swapped(x: Array, axes: Shape) -> Array:
    shape: list[int] = []
    halves = []
    for axis, n in enumerate(x.shape):
        if axis in axes:
            halves.append(len(shape))
        shape += (2, n // 2) if axis in axes else (n,)
    swapped = x.view(shape).flip(halves)
    if not swapped.is_contiguous():
        return swapped.reshape(x.shape)
    # Autograd allows less to be done to a view than to a new tensor.
    return torch.ops.aten._unsafe_view.default(swapped, x.shape)


def _block_by_block(x: Array, shifts: dict[int, int]) -> Array:
    def moves(axis: int, n: int) -> list[tuple[slice, slice]]:
        if axis not in shifts:
            return [(slice(None), slice(None))]
        shift = shifts[axis]
        return [(slice(shift, n), slice(n - shift)), (slice(shift), slice(n - shift, n))]

    out = x.new_empty(x.shape)
    for block in itertools.product(*itertools.starmap(moves, enumerate(x.shape))):
        target, source = zip(*block, strict=True)
        out[target] = x[source]
    return out


def rolled(x: Array, shifts: Shape, axes: Shape, is_traced: bool) -> Array:
    """Of a concrete tensor."""
    shape = x.shape
    moved = {
        axis % len(shape): shift % shape[axis]
        for shift, axis in zip(shifts, axes, strict=True)
        if shift
    }
    has_repeats = len(moved) < sum(map(bool, shifts))
    if len(moved) > 1 and not has_repeats and len(shape) <= _MOST_DIMENSIONS:
        if x.dtype in _FLIPPED_TYPES and all(2 * n == shape[at] for at, n in moved.items()):
            return _with_halves_swapped(x, tuple(moved))
        # The gradient of each block would be as large as the whole.
        if x.numel() >= _FEWEST_POINTS_IN_A_BLOCK << len(moved) and not is_traced:
            return _block_by_block(x, moved)
    return x.roll(shifts, axes)
