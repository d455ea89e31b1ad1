"""Writes results into an array that is there already."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from fftune import _call, _numbers, _planners
from fftune._call import NUMBERS, Call, Operands
from fftune._layout import Layout
from fftune._libraries import Array, Library, adopt, cut, own
from fftune._operation import Operation, Shape, reads_complex, replaced
from fftune._request import has_whole_pairs


@functools.lru_cache(maxsize=_planners.MOST_PLANS)
def _span_bytes(library: Library, signature: Any) -> int | None:
    """How far an array reaches from its address, if a plan can use it where it is."""
    layout: Layout = library.layout(signature)
    is_usable = layout.strides is not None and layout.dtype in _numbers.TYPES
    return layout.span_bytes() if is_usable else None


@functools.lru_cache(maxsize=_planners.MOST_PLANS)
def _is_conjugated(library: Library, signature: Any) -> bool:
    return library.layout(signature).is_conjugated


def _may_overlap(library: Library, first: tuple[Any, int], second: tuple[Any, int]) -> bool:
    """Of two arrays, as `Library.inspect` describes them."""
    first_span, second_span = _span_bytes(library, first[0]), _span_bytes(library, second[0])
    if first_span is None or second_span is None:
        return True
    return -second_span < second[1] - first[1] < first_span


def output_shape(operation: Operation, x: Array, operands: Operands) -> Shape:
    return operation.output_shape(x.shape, _call.shapes(operation.named(operands)))


def _check_writable(library: Library, out: Array) -> None:
    if not library.is_writable(out):
        raise ValueError(f"out is read-only, or an array of {library.xp.__name__} that may be")


def check(library: Library, operation: Operation, shape: Shape, out: Array) -> None:
    _check_writable(library, out)
    dtype = _numbers.array_type(operation.output_type)
    if tuple(out.shape) != shape or out.dtype != library.dtype(dtype):
        raise ValueError(
            f"out must be {dtype} of shape {shape}, not {out.dtype} of shape {tuple(out.shape)}"
        )


def _can_be_in_place(operation: Operation) -> bool:
    """With expressions, only if the array is real or complex as the transform's own input is."""
    is_complex = operation.takes_pairs or _numbers.is_complex(operation.input_type)
    return not operation.has_expressions() or is_complex == reads_complex(operation.kind)


def placement(
    library: Library, operation: Operation, x: Array, operands: Operands, out: Array
) -> bool | None:
    """Whether a plan that writes straight into `out` is in place. None if there can be none."""
    source, result = library.inspect(x), library.inspect(out)
    others = [library.inspect(it) for it in operands if type(it) not in NUMBERS]
    keeps_its_points = operation.input_extents == operation.output_extents and not operation.sum
    in_place = source == result and keeps_its_points and _can_be_in_place(operation)
    if _span_bytes(library, result[0]) is None or _is_conjugated(library, result[0]):
        return None
    if any(_may_overlap(library, result, it) for it in (others if in_place else [source, *others])):
        return None
    if operation.gives_pairs and not has_whole_pairs(library.layout(result[0])):
        return None
    return in_place


def apply(
    library: Library,
    operation: Operation,
    x: Array,
    operands: Operands,
    out: Array,
    workers: int | None = None,
    cache: _planners.Cache[Call] = _call.calls,
) -> Array:
    """As `_call.apply`, into an array that has been checked."""
    is_traced = _call.any_traced(library, (x, out, *operands))
    in_place = None if is_traced else placement(library, operation, x, operands, out)
    if in_place is None:
        library.assign(out, _call.apply(library, operation, x, operands, workers, cache))
        return out
    key = (operation, _call.signatures(library, (x, out, *operands)), in_place, library)
    call = cache.get(key)
    if call is None:
        source, result = library.layout_of(x), library.layout_of(out)
        layouts = _call.layouts(library, operands)
        call = cache.add(key, Call(library, operation, source, layouts, result, in_place))
    call.run(x, library.address(x), workers, operands, out)
    library.note_written(out)
    return out


def transform(
    describe: _call.Describe, arguments: tuple[Hashable, ...], x: Any, workers: int | None, out: Any
) -> Array:
    """As `_call.transform`. As in NumPy and PyTorch, `out` may have another precision."""
    library, x = adopt(x)
    operation, out = _call.described(library, describe, arguments, x), own(library, out, "out")
    shape, dtype = operation.output_shape(x.shape), library.dtype_name(out.dtype)
    _check_writable(library, out)
    gives_complex = _numbers.is_complex(operation.output_type)
    if not (_numbers.is_complex(dtype) or ("float" in dtype and not gives_complex)):
        raise TypeError(f"a result of {operation.output_type} cannot be cast to out's {dtype}")
    library.make_room(out, shape)
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have the shape {shape}, not {tuple(out.shape)}")
    if operation.axes and out.dtype == library.dtype(operation.output_type):
        return apply(library, operation, x, (), out, workers)
    result = _call.apply(library, operation, x, (), workers) if operation.axes else x
    library.assign(out, library.converted(result, dtype))
    return out


class Part(NamedTuple):
    operation: Operation
    x: Array
    operands: Operands


def joined(library: Library, parts: Sequence[Part], axis: int) -> Array:
    """Their results one after the other along an axis, with no copy where the library allows."""
    if len(parts) == 1:
        return _call.apply(library, *parts[0])
    arrays = [array for part in parts for array in (part.x, *part.operands)]
    if not library.has_mutable_arrays or _call.any_traced(library, arrays):
        return library.joined([_call.apply(library, *part) for part in parts], axis)
    shapes = [output_shape(*part) for part in parts]
    whole = replaced(shapes[0], (axis,), (sum(shape[axis] for shape in shapes),))
    out, start = library.empty(parts[0].x, whole, library.dtype(parts[0].operation.output_type)), 0
    for part, shape in zip(parts, shapes, strict=True):
        apply(library, *part, cut(out, axis, start, start + shape[axis]))
        start += shape[axis]
    return out
