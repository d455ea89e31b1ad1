"""Which item of a convolution takes which filter.

A plan's items, counted in C order, take its filters in turn. So filters that broadcast are repeated
until the two come to the same.
"""

import math

from fftune._operation import Operation, Shape


def count(operation: Operation, shape: Shape) -> int:
    return math.prod(_leading(operation, shape))


def _leading(operation: Operation, shape: Shape) -> Shape:
    each = operation.filter_shape()
    if shape[-len(each) :] != each:
        raise ValueError(f"the filters' shape is {shape}, and must end in {each}")
    return shape[: -len(each)]


def repeats(leading: Shape, loops: Shape) -> Shape:
    """What leading dimensions are broadcast to. The slowest loops along which the filters do not
    vary need no copies."""
    varying = [at for at, length in enumerate(leading) if length != 1]
    return (*leading[: varying[0]], *loops[varying[0] :]) if varying else leading


def shape_in_turn(operation: Operation, data: Shape, filters: Shape, has_count: bool) -> Shape:
    """The shape that a caller's filters are broadcast to, for data whose points have this shape."""
    leading, loops = _leading(operation, filters), operation.loop_lengths(data)
    facing = ((1,) * len(leading) + loops)[len(loops) :]
    if all(length in (1, loop) for length, loop in zip(leading, facing, strict=True)):
        return (*repeats(leading, facing), *operation.filter_shape())
    # Against a loop of one item, NumPy would repeat the item, and not drop the other filters.
    has_single_loop = len(loops) == 1 and loops[0] != 1
    if has_count or (has_single_loop and 0 < leading[-1] == math.prod(leading)):
        return filters
    raise ValueError(
        f"filters of shape {filters} do not fit data of shape {data}: their leading dimensions "
        f"{leading} do not broadcast to its loops {loops}. To have the items take them in turn, "
        "plan with their count"
    )
