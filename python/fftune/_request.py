"""Turns an operation on arrays of known layouts into the problem that the library plans."""

from collections.abc import Sequence
from typing import NamedTuple

from fftune import _end_weights, _filters
from fftune._end_weights import Marks, Weights
from fftune._expressions import VALUE, substituted
from fftune._layout import Layout
from fftune._numbers import TYPES
from fftune._operation import COSINE_AND_SINE, Operation, Shape, reads_complex, replaced

# The library's limits.
MOST_DIMENSIONS = 8
MOST_OPERANDS = 15

# That of an array, or `float` or `complex` for a number.
OperandLayout = Layout | type


class Side(NamedTuple):
    storage: str
    strides: Shape
    extents: Shape
    is_shifted: bool


class Operand(NamedTuple):
    name: str
    is_real: bool
    storage: str
    shape: Shape | None
    strides: Shape


class Request(NamedTuple):
    """See `request.rs`, and `ProblemBuilder` for the meaning of each field."""

    kind: str
    precision: str | None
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
    load: str | None
    spectrum: str | None
    store: str | None
    operands: tuple[Operand, ...]
    sum: Shape
    overlap_add: bool
    input_is_real: bool | None


class _Dimension(NamedTuple):
    length: int
    # Of the input, the output and each named operand.
    strides: Shape
    operand_lengths: Shape
    # Its number in the operation.
    axis: int


def operand_shapes(operation: Operation, operands: Sequence[OperandLayout]) -> list[Shape]:
    return [it.shape if isinstance(it, Layout) else () for it in operation.named(operands)]


def _point_strides(layout: Layout, has_pairs: bool) -> list[int]:
    assert layout.strides is not None
    return [stride // 2 for stride in layout.strides[:-1]] if has_pairs else list(layout.strides)


def has_whole_pairs(layout: Layout) -> bool:
    """Whether an array's last axis of two can be addressed as one complex number."""
    strides = layout.strides
    if strides is None or layout.starts_amid_pair:
        return False
    return strides[-1] == 1 and not any(n % 2 for n in strides[:-1])


def _input_strides(operation: Operation, source: Layout) -> list[int]:
    strides = [0] * operation.added_loops + _point_strides(source, operation.takes_pairs)
    if operation.input_hop:
        at = operation.axes[0] - 1
        strides.insert(at, operation.input_hop * strides[at])
    points = enumerate(zip(operation.points(source.shape), strides, strict=True))
    return [stride if n > 1 or axis in operation.axes else 0 for axis, (n, stride) in points]


def input_offset_bytes(operation: Operation, source: Layout) -> int:
    strides, starts = (
        _input_strides(operation, source),
        operation.input_starts(operation.points(source.shape)),
    )
    points = sum(strides[axis] * start for axis, start in zip(operation.axes, starts, strict=True))
    return points * TYPES[source.dtype].size * (2 if operation.takes_pairs else 1)


def _output_strides(operation: Operation, result: Layout) -> list[int]:
    strides = _point_strides(result, operation.gives_pairs)
    for axis in sorted(operation.dropped_loops()):
        strides.insert(axis, 0)
    if operation.output_hop:
        strides[operation.axes[0] - 1] = operation.output_hop * strides[operation.axes[0]]
    return strides


def has_two_parts(operation: Operation) -> bool:
    """Whether the real and the imaginary parts are two transforms."""
    is_complex = TYPES[operation.input_type].is_complex
    return operation.kind in COSINE_AND_SINE and is_complex and not operation.has_expressions()


def _dimensions(
    operation: Operation, source: Layout, result: Layout, operands: Sequence[OperandLayout]
) -> list[_Dimension]:
    shapes = operand_shapes(operation, operands)
    points = operation.broadcast_points(source.shape, shapes)

    def padded(figures: Shape | None, filler: int) -> Shape:
        return (filler,) * (len(points) - len(figures or ())) + (figures or ())

    shapes = [padded(shape, 1) for shape in shapes]
    strides = [_input_strides(operation, source), _output_strides(operation, result)]
    for shape, operand in zip(shapes, operation.named(operands), strict=True):
        own = padded(operand.strides if isinstance(operand, Layout) else (), 0)
        strides.append([stride if n > 1 else 0 for n, stride in zip(shape, own, strict=True)])
    dimensions = [
        _Dimension(n, tuple(it[axis] for it in strides), tuple(it[axis] for it in shapes), axis)
        for axis, n in enumerate(replaced(points, operation.axes, operation.lengths))
    ]
    if has_two_parts(operation):
        doubled = [it._replace(strides=tuple(2 * n for n in it.strides)) for it in dimensions]
        return [*doubled, _Dimension(2, (1, 1), (), len(points))]
    return dimensions


def _within_the_limit(operation: Operation, dimensions: list[_Dimension]) -> list[_Dimension]:
    """Joins neighbouring loops, which keeps the order of the items and so their filters. Few
    dimensions are left alone, so that the library's errors show the caller's shapes."""
    if len(dimensions) <= MOST_DIMENSIONS:
        return dimensions
    kept: list[_Dimension] = []
    for each in dimensions:
        is_loop = each.axis not in operation.axes
        if is_loop and each.length == 1:
            continue
        continued = tuple(each.length * stride for stride in each.strides)
        if (
            is_loop
            and kept
            and kept[-1].axis not in operation.axes
            and kept[-1].strides == continued
        ):
            slower = kept.pop()
            both = zip(each.operand_lengths, slower.operand_lengths, strict=True)
            lengths = tuple(
                m * n if step else 1 for (m, n), step in zip(both, each.strides[2:], strict=True)
            )
            each = each._replace(length=each.length * slower.length, operand_lengths=lengths)
        kept.append(each)
    return kept


def fits_library(
    operation: Operation, source: Layout, result: Layout, operands: Sequence[OperandLayout]
) -> bool:
    if len(operation.points(source.shape)) < MOST_DIMENSIONS:
        return True
    dimensions = _dimensions(operation, source, result, operands)
    return len(_within_the_limit(operation, dimensions)) <= MOST_DIMENSIONS


def _declared(name: str, layout: OperandLayout, at: int, dimensions: list[_Dimension]) -> Operand:
    if not isinstance(layout, Layout):
        return Operand(name, layout is float, "full", None, ())
    shape = tuple(each.operand_lengths[at] for each in dimensions)
    strides = tuple(each.strides[2 + at] for each in dimensions)
    added = 0
    while len(shape) - added > len(layout.shape) and shape[added] == 1:
        added += 1
    number = TYPES[layout.dtype]
    return Operand(name, not number.is_complex, number.storage, shape[added:], strides[added:])


def _declared_marks(marks: Marks, dimensions: list[_Dimension]) -> Operand:
    is_along = [each.axis == marks.axis for each in dimensions]
    is_along = is_along[is_along.index(True) :]
    shape = tuple(marks.extent if it else 1 for it in is_along)
    return Operand(marks.name(), True, "u8", shape, tuple(map(int, is_along)))


def _weighted(value: str, weights: list[Weights], conjugates: bool) -> str:
    value = " * ".join([value, *(each.expression() for each in weights)])
    return f"conj({value})" if conjugates else value


def _as_stored(name: str, layout: Layout) -> str:
    """An array's value, from what its memory holds."""
    if layout.dtype == "bool":
        # Any byte but 0 is true. Pillow's masks, for one, hold 255.
        return f"{name} != 0"
    return f"conj({name})" if layout.is_conjugated else name


def _with_all_work(
    operation: Operation, source: Layout, operands: Sequence[OperandLayout]
) -> list[str | None]:
    """The load, the spectrum and the store, with the weights and the conjugates in them."""
    # The library's real transforms have one sign each. The other is a conjugate away.
    kind, inverse = operation.kind, operation.inverse
    loaded = _weighted(VALUE, _end_weights.of_input(operation), kind == "c2r" and not inverse)
    result = _weighted(VALUE, _end_weights.of_output(operation), kind == "r2c" and inverse)
    load = substituted(operation.load, VALUE, _as_stored(VALUE, source))
    if loaded != VALUE:
        load = substituted(loaded, VALUE, load or VALUE)
    texts = [load, operation.spectrum, substituted(operation.store, VALUE, result)]
    for name, layout in zip(operation.names, operation.named(operands), strict=True):
        if isinstance(layout, Layout):
            texts = [substituted(text, name, _as_stored(name, layout)) for text in texts]
    return texts


def _has_overlaps(operation: Operation, result: Layout) -> bool:
    """A single frame overlaps no other."""
    axis, extent = operation.axes[0], operation.output_extents[0]
    signal = axis - sum(loop < axis for loop in operation.dropped_loops())
    return 0 < operation.output_hop < extent < result.shape[signal]


def request(
    operation: Operation,
    source: Layout,
    result: Layout,
    operands: Sequence[OperandLayout],
    in_place: bool,
) -> Request:
    dimensions = _within_the_limit(operation, _dimensions(operation, source, result, operands))
    if len(dimensions) > MOST_DIMENSIONS:
        raise NotImplementedError(
            f"fftune takes {MOST_DIMENSIONS} dimensions, counting neighbours that are not "
            f"transformed as one; axes {operation.axes} of shape {source.shape} need more"
        )
    shape, strides, _, numbers = zip(*dimensions, strict=True)
    input_strides, output_strides, *_ = zip(*strides, strict=True)
    kind, reads, writes = operation.kind, TYPES[operation.input_type], TYPES[operation.output_type]
    is_real = not (reads.is_complex or operation.takes_pairs) or has_two_parts(operation)
    filters = operands[0] if operation.has_filters() else None
    named = enumerate(zip(operation.names, operation.named(operands), strict=True))
    declared = [_declared(name, layout, at, dimensions) for at, (name, layout) in named]
    declared += [_declared_marks(each, dimensions) for each in _end_weights.marks(operation)]
    load, spectrum, store = _with_all_work(operation, source, operands)
    return Request(
        kind,
        writes.precision,
        shape,
        tuple(numbers.index(axis) for axis in operation.axes),
        Side(reads.storage, input_strides, operation.input_extents, operation.input_shift),
        Side(writes.storage, output_strides, operation.output_extents, operation.output_shift),
        inverse=operation.inverse and kind == "c2c",
        in_place=in_place,
        scale=operation.factor(),
        orthogonalize=operation.orthogonalize,
        filters=_filters.count(operation, filters.shape) if isinstance(filters, Layout) else 1,
        real_filters=isinstance(filters, Layout) and not TYPES[filters.dtype].is_complex,
        correlate=operation.correlate != (isinstance(filters, Layout) and filters.is_conjugated),
        load=load,
        spectrum=spectrum,
        store=store,
        operands=tuple(declared),
        sum=tuple(at for at, number in enumerate(numbers) if number in operation.sum),
        overlap_add=_has_overlaps(operation, result),
        input_is_real=is_real if is_real == reads_complex(kind) else None,
    )
