"""`vmap`'s dimension is one more loop of one transform."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fftune import _call, _filters
from fftune._libraries import Array, Library
from fftune._operation import Operation


class Batched(NamedTuple):
    operation: Operation
    x: Array
    operands: list[Array]
    # Where the result has the batch.
    dimension: int


def _moved(library: Library, x: Array, source: int, target: int) -> Array:
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(target, source)
    return library.permuted(x, order)


def _ends_amid(operation: Operation, points: Sequence[int], filters: Array) -> bool:
    """Whether the items of one array of the batch end amid a round of the filters."""
    items = math.prod(operation.loop_lengths(points))
    return bool(items and items % _filters.count(operation, tuple(filters.shape)))


def batched(
    library: Library,
    operation: Operation,
    arrays: Sequence[Array],
    dimensions: Sequence[int | None],
    size: int,
) -> Batched:
    """Of the input and the operands, some of which have the batch. There are no added loops."""

    def whole_batch(array: Array) -> Array:
        return library.broadcast(array, (size, *array.shape[1:]))

    x, *operands = (
        array[None] if at is None else _moved(library, array, at, 0)
        for array, at in zip(arrays, dimensions, strict=True)
    )
    shapes = [shape[1:] for shape in _call.shapes(operation.named(operands))]
    points, place = operation.broadcast_points(x.shape[1:], shapes), 0
    if operation.has_filters():
        filters, operands[0] = operands[0], arrays[1]
        if dimensions[1] is not None or _ends_amid(operation, points, arrays[1]):
            # As the fastest loop of both, it leaves each item its turn.
            loops = [axis for axis in range(len(points)) if axis not in operation.axes]
            place = loops[-1] + 1 if loops else 0
            last_loop = filters.ndim - 1 - len(operation.axes)
            operands[0] = _moved(library, whole_batch(filters), 0, last_loop)
    for at in operation.named(range(len(operands))):
        missing = (None,) * (len(points) + 1 - operands[at].ndim)
        operands[at] = _moved(library, operands[at][(slice(None), *missing)], 0, place)
    axes, summed = (
        tuple(axis + (axis >= place) for axis in it) for it in (operation.axes, operation.sum)
    )
    return Batched(
        operation._replace(axes=axes, sum=summed, recipe=None),
        _moved(library, whole_batch(x), 0, place),
        operands,
        place - sum(axis < place for axis in summed),
    )
