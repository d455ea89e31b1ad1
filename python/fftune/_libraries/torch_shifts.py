"""Rolls a tensor along several axes in one pass. PyTorch's `roll` takes one for each axis."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch

from fftune._libraries.base import Array, half_turns
from fftune._operation import Shape
from fftune._planners import MOST_PLANS

Mover = Callable[[Array], Array]

# Those that `flip` takes on every device.
_FLIPPED_TYPES = (
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128, torch.uint8, torch.int16, torch.int32, torch.int64),
)
# PyTorch's kernels take twice as many, and each rolled axis becomes two.
_MOST_DIMENSIONS = 12
# For smaller blocks, the launches cost more than the passes that they save.
_FEWEST_POINTS_IN_A_BLOCK = 1 << 19

# Autograd allows less to be done to a view than to what this gives.
_as_new_tensor = torch.ops.aten._unsafe_view.default


def _swapping_halves(shape: Shape, axes: Shape) -> Mover:
    split: list[int] = []
    halves = []
    for axis, n in enumerate(shape):
        if axis in axes:
            halves.append(len(split))
        split += (2, n // 2) if axis in axes else (n,)

    def moved(x: Array) -> Array:
        swapped = x.view(*split).flip(halves)
        return _as_new_tensor(swapped, shape) if swapped.is_contiguous() else swapped.reshape(shape)

    return moved


def _block_by_block(shape: Shape, shifts: dict[int, int]) -> Mover:
    def parts(axis: int, n: int) -> list[tuple[slice, slice]]:
        if axis not in shifts:
            return [(slice(None), slice(None))]
        shift = shifts[axis]
        return [(slice(shift, n), slice(n - shift)), (slice(shift), slice(n - shift, n))]

    def moved(x: Array) -> Array:
        out = torch.empty(shape, dtype=x.dtype, device=x.device)
        for block in itertools.product(*itertools.starmap(parts, enumerate(shape))):
            target, source = zip(*block, strict=True)
            out[target] = x[source]
        return out

    return moved


@functools.lru_cache(maxsize=MOST_PLANS)
def mover(
    shape: Shape, dtype: Any, axes: Shape, sign: int, is_trained: bool, is_packed_first: bool
) -> Mover:
    """What shifts a concrete tensor. With `is_packed_first`, `roll` would begin with a copy."""
    shifts = half_turns(shape, axes, sign)
    both = zip(axes, shifts, strict=True)
    moved = {axis % len(shape): shift % shape[axis] for axis, shift in both if shift}
    has_repeats = len(moved) < sum(map(bool, shifts))
    if len(moved) + is_packed_first > 1 and not has_repeats and len(shape) <= _MOST_DIMENSIONS:
        are_halves = len(moved) > 1 and all(shape[axis] % 2 == 0 for axis in moved)
        if are_halves and dtype in _FLIPPED_TYPES:
            return _swapping_halves(shape, tuple(moved))
        # The gradient of each block would be as large as the whole.
        if math.prod(shape) >= _FEWEST_POINTS_IN_A_BLOCK << len(moved) and not is_trained:
            return _block_by_block(shape, moved)
    return lambda x: x.roll(shifts, axes)
