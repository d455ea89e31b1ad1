"""Turns an operation on arrays of known layouts into the problem that the library plans."""

from typing import NamedTuple

from fftune import _filters
from fftune._layout import Layout
from fftune._numbers import TYPES
from fftune._operation import COSINE_AND_SINE, Operation, Shape

# The library's limit.
MOST_DIMENSIONS = 8


class Side(NamedTuple):
    storage: str
    strides: Shape
    extents: Shape
    is_shifted: bool


class Request(NamedTuple):
    """See `request.rs`, and `ProblemBuilder` for the meaning of each field."""

    kind: str
    precision: str
    shape: Shape
    axes: Shape
    input: Side
    output: Side
    inverse: bool
    in_place: bool
    scale: float
    orthogonalize: bool
    filters: int
    real_filters: bool
    correlate: bool


class _Dimension(NamedTuple):
    length: int
    input_stride: int
    output_stride: int
    # None for a loop.
    axis: int | None


def _point_strides(layout: Layout, has_pairs: bool) -> Shape:
    assert layout.strides is not None
    return tuple(stride // 2 for stride in layout.strides[:-1]) if has_pairs else layout.strides


def has_whole_pairs(layout: Layout) -> bool:
    """Whether an array's last axis of two can be addressed as one complex number."""
    strides = layout.strides
    if strides is None or layout.starts_amid_pair:
        return False
    return strides[-1] == 1 and not any(n % 2 for n in strides[:-1])


def _dimensions(operation: Operation, source: Layout, result: Layout) -> list[_Dimension]:
    lengths = dict(zip(operation.axes, operation.lengths, strict=True))
    strides = zip(
        _point_strides(source, operation.takes_pairs()),
        _point_strides(result, operation.gives_pairs()),
        strict=True,
    )
    dimensions = [
        _Dimension(lengths.get(axis, source.shape[axis]), *both, axis if axis in lengths else None)
        for axis, both in enumerate(strides)
    ]
    if operation.kind in COSINE_AND_SINE and TYPES[source.dtype].is_complex:
        # The real and the imaginary parts are two transforms.
        doubled = [_Dimension(n, 2 * i, 2 * o, axis) for n, i, o, axis in dimensions]
        return [*doubled, _Dimension(2, 1, 1, None)]
    return dimensions


def _with_fewest_loops(dimensions: list[_Dimension]) -> list[_Dimension]:
    """Joins neighbours, which keeps the order of the items and so their filters."""
    kept: list[_Dimension] = []
    for each in dimensions:
        if each.axis is None and each.length == 1:
            continue
        continued = (each.length * each.input_stride, each.length * each.output_stride, None)
        if each.axis is None and kept and kept[-1][1:] == continued:
            kept[-1] = each._replace(length=each.length * kept[-1].length)
        else:
            kept.append(each)
    return kept


def fits_library(operation: Operation, source: Layout, result: Layout) -> bool:
    return len(_with_fewest_loops(_dimensions(operation, source, result))) <= MOST_DIMENSIONS


def request(
    operation: Operation, source: Layout, result: Layout, filters: Layout | None, in_place: bool
) -> Request:
    if not fits_library(operation, source, result):
        raise NotImplementedError(
            f"fftune takes {MOST_DIMENSIONS} dimensions, counting neighbours that are not "
            f"transformed as one; axes {operation.axes} of shape {source.shape} need more"
        )
    dimensions = _with_fewest_loops(_dimensions(operation, source, result))
    shape, input_strides, output_strides, names = zip(*dimensions, strict=True)
    reads, writes = TYPES[source.dtype], TYPES[result.dtype]
    return Request(
        operation.kind,
        reads.precision,
        shape,
        tuple(names.index(axis) for axis in operation.axes),
        Side(reads.storage, input_strides, operation.input_extents, operation.input_shift),
        Side(writes.storage, output_strides, operation.output_extents, operation.output_shift),
        inverse=operation.inverse and operation.kind == "c2c",
        in_place=in_place,
        scale=operation.factor(),
        orthogonalize=operation.orthogonalize,
        filters=1 if filters is None else _filters.count(operation, filters.shape),
        real_filters=filters is not None and not TYPES[filters.dtype].is_complex,
        correlate=operation.correlate,
    )
