"""Makes one problem of a lazy tensor that reads a transform, from its store back to its load."""

import math
import string
from dataclasses import replace
from typing import Any, NamedTuple

from fftune import _expressions, _numbers
from fftune._expressions import Step
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation, Shape, halved, replaced, writes_complex
from fftune._request import MOST_DIMENSIONS, MOST_OPERANDS
from fftune.torch._compile import terms
from fftune.torch._compile.lazy import Lazy, pointwise, settled
from fftune.torch._compile.nodes import hint
from fftune.torch._compile.rules import Sum
from fftune.torch._compile.terms import (
    Call,
    Derived,
    Number,
    Read,
    Scalar,
    Span,
    Steps,
    Stored,
    Term,
    Transform,
    Turns,
    Unfit,
    Value,
    call,
    is_real,
    substituted,
)

# For sizes that turn out to be symbols.
_SPARE_OPERANDS = 2


class Kernel(NamedTuple):
    """A call of the operator, in the dimensions that its result has before any sum."""

    operation: Operation
    x: Read
    operands: list[Read]
    # The part of each dimension of the results that is wanted.
    kept: tuple[Span, ...]
    # What the operation cannot add up, because it is transformed.
    summed_axes: Shape
    # With overlap-add, the dimension that counts the frames.
    frames: Shape
    # Those of each place that has an expression, and how many points pass it.
    expressions: list[tuple[tuple[Step, ...], int]]

    @property
    def shape(self) -> Shape:
        return tuple(span.size for span in self.kept)


def type_of(read: Read, like: str) -> str:
    """That of the array that is read, in a problem with the precision of `like`."""
    if isinstance(read.source, Derived):
        return type_of(read.source.read, like)
    if isinstance(read.source, Stored):
        return LIBRARY.dtype_name(read.source.dtype)
    return _numbers.in_precision(like, not is_real(read))


def _largest(term: Term) -> Read | None:
    arrays = [it for it in terms.reads(term) if isinstance(it.source, Stored | Derived)]
    return max(arrays, key=lambda it: hint(math.prod(it.shape)), default=None)


def _only_transform(term: Term) -> Read:
    found = terms.transforms(term)
    if len(found) != 1:
        raise Unfit
    return found[0]


def _turned(x: Lazy, axis: int, amount: int, transform: Transform) -> Lazy:
    """What a roll by `amount` on one side of a transform is on the other."""
    length = transform.lengths[transform.axes.index(axis)]
    return x.table(Turns(amount if transform.is_inverse else -amount), axis, length)


class _Stage:
    """A transform and the work after it, in which `value` is the transform's result."""

    def __init__(self, after: Lazy) -> None:
        self.after = after = after.filled(*range(after.rank))
        read = _only_transform(after.term)
        self.transform, self.spans = settled(read, after.shape)
        self.value = Value(is_real(read))
        self.after = Lazy(substituted(after.term, read, self.value), after.spans)

    def give(self, instead: Term) -> None:
        """The work after it is to take this for its result."""
        self.after = Lazy(substituted(self.after.term, self.value, instead), self.after.spans)

    def take(self, given: Lazy) -> None:
        self.transform = replace(self.transform, input=given)

    def turn_to(self, is_inverse: bool) -> None:
        """The other sign is a conjugate away on each side."""
        if self.transform.is_inverse != is_inverse:
            self.take(pointwise("conj", self.transform.input))
            self.transform = replace(self.transform, is_inverse=is_inverse)
            self.give(call("conj", self.value))

    def _halve(self, axis: int) -> None:
        axes = (*(it for it in self.transform.axes if it != axis), axis)
        lengths = tuple(self.transform.lengths[self.transform.axes.index(it)] for it in axes)
        self.transform = replace(self.transform, axes=axes, lengths=lengths)

    def _axis_within_half(self, spans: tuple[Span, ...]) -> int | None:
        for axis in reversed(self.transform.axes):
            if spans[axis].start + spans[axis].extent <= spans[axis].size // 2 + 1:
                return axis
        return None

    def becomes_r2c(self) -> bool:
        axis = self._axis_within_half(self.spans)
        if axis is None or self.transform.is_hermitian or not is_real(self.transform.input.term):
            return False
        self.turn_to(False)
        self._halve(axis)
        return True

    def try_c2r(self) -> None:
        """The real part of the transform of half a spectrum, as in the gradient of r2c. There each
        bin counts once, and in c2r most stand for two."""
        axis = self._axis_within_half(self.transform.input.spans)
        after = substituted(self.after.term, call("real", self.value), Value(True))
        if axis is None or self.value.is_real or substituted(after, self.value, terms.ONE) != after:
            return
        self.after, self.value = Lazy(after, self.after.spans), Value(True)
        self.turn_to(True)
        self._halve(axis)
        length = self.transform.lengths[-1]
        half = self.transform.input.window(axis, 0, length // 2 + 1)
        half = half * half.table(Steps(1, length - length // 2, 0.5, 1), axis)
        self.transform = replace(self.transform, input=half, is_hermitian=True)

    def _needs_shift(self, spans: tuple[Span, ...], has_half: bool) -> bool:
        shifted = [spans[axis] for axis in self.transform.axes[: -1 if has_half else None]]
        return any(it.start != 0 for it in shifted) and all(it.is_centred() for it in shifted)

    def place_output(self, is_r2c: bool) -> tuple[bool, tuple[Span, ...]]:
        """Brings each axis of the result to the start or the centre. Gives whether that is the
        centre, and which of the results are wanted."""
        is_shifted, kept = self._needs_shift(self.spans, is_r2c), list(self.after.spans)
        for axis in self.transform.axes:
            start, extent, _ = self.spans[axis]
            if start == 0 or (is_shifted and not (is_r2c and axis == self.transform.axes[-1])):
                continue
            if not is_r2c:
                given = self.transform.input
                self.take(given * _turned(given, axis, start, self.transform))
                self.spans = (
                    *self.spans[:axis],
                    self.spans[axis].moved(-start),
                    *self.spans[axis + 1 :],
                )
            elif self.spans[axis].wraps():
                raise Unfit
            else:
                kept[axis] = Span(start, extent, start + extent)
                self.after = self.after.widened(axis, start, start + extent)
                wider = Span(0, start + extent, self.spans[axis].size)
                self.spans = (*self.spans[:axis], wider, *self.spans[axis + 1 :])
        return is_shifted, tuple(kept)

    def place_input(self) -> bool:
        """The same for the input, which is left with no zeros but at the ends of its axes."""
        given, axes = self.transform.input, self.transform.axes
        given = given.filled(*(dim for dim in range(given.rank) if dim not in axes))
        spans = tuple(_where_data_lies(given, dim) for dim in range(given.rank))
        is_c2r = self.transform.is_hermitian
        is_shifted = self._needs_shift(spans, is_c2r)
        for axis in axes:
            start, extent, size = spans[axis]
            if start == 0:
                continue
            if is_shifted and not (is_c2r and axis == axes[-1]):
                given = given.rolled(axis, -start)
            elif not is_c2r:
                given = given.rolled(axis, -start)
                turns = _turned(
                    Lazy.of(terms.ONE, tuple(it.size for it in self.spans)),
                    axis,
                    start,
                    self.transform,
                )
                self.give(call("*", self.value, turns.window(axis, *self.spans[axis][:2]).term))
            elif spans[axis].wraps():
                given = given.filled(axis)
            else:
                given = given.window(axis, 0, start + extent).filled(axis).padded(axis, 0, size)
        self.take(given)
        return is_shifted


def _where_data_lies(given: Lazy, dim: int) -> Span:
    """Within its zeros, or else as its largest array is rolled."""
    span, largest = given.spans[dim], _largest(given.term)
    if span.is_whole() and largest is not None and (axis := largest.order[dim]) is not None:
        if largest.spans[axis].extent == largest.spans[axis].size == span.size:
            return span.moved(-largest.spans[axis].start)
    return span


def _first_of_pair(last: _Stage) -> _Stage:
    """The transform that the last one's input reads, if the two are a convolution."""
    first, second = _Stage(last.transform.input), last.transform
    transform, spectrum = first.transform, second.lengths
    if transform.is_hermitian or sorted(transform.axes) != sorted(second.axes):
        raise Unfit
    lengths = tuple(transform.lengths[transform.axes.index(axis)] for axis in second.axes)
    if lengths != second.lengths or any(first.spans[axis].start != 0 for axis in second.axes):
        raise Unfit
    if second.is_hermitian and not is_real(transform.input.term):
        raise Unfit
    first.transform = replace(transform, axes=second.axes, lengths=spectrum)
    first.turn_to(False)
    if transform.normalization:
        period, power = math.prod(lengths), -transform.normalization
        factor = pointwise(
            "**", Lazy.of(terms.number(period, first.after.rank), first.after.shape), power
        )
        first.give(
            call(
                "*", first.value, Number(period**power) if isinstance(period, int) else factor.term
            )
        )
    return first


def _without_scale(store: Term) -> tuple[Term, float]:
    match store:
        case Call(
            "*", [Value() as value, Number(float(scale))] | [Number(float(scale)), Value() as value]
        ) if scale:
            return value, scale
    return store, 1.0


def as_a_transform(result: Lazy | Sum) -> Lazy | Sum:
    """Work with no transform as one of length 1, which is a single pass for complex numbers too."""
    if isinstance(result, Sum) and result.hop:
        # Frames must lie along the axis. The transform of an impulse is all ones.
        frames, last = result.terms, result.terms.rank - 1
        length, ones = frames.shape[last], Lazy.of(terms.ONE, (*frames.shape[:last], 1))
        impulses = Transform(ones.padded(last, 0, length // 2 + 1), (last,), (length,), True, True)
        return result._replace(
            terms=frames * Lazy.of(Read.whole(impulses, frames.shape), frames.shape)
        )
    if isinstance(result, Sum):
        terms_of_sum = as_a_transform(result.terms)
        assert isinstance(terms_of_sum, Lazy)
        return result._replace(terms=terms_of_sum)
    points = result.arranged((*range(result.rank), None))
    transform = Transform(points, (result.rank,), (1,), True, is_real(result.term))
    return Lazy.of(Read.whole(transform, points.shape), points.shape)


def of(result: Lazy | Sum, dtype: Any, has_symbols: bool) -> Kernel:
    """The kernel that gives a tensor of this type."""
    after, summed, hop = result if isinstance(result, Sum) else Sum(result, ())
    if after.rank > MOST_DIMENSIONS or not all(span.is_whole() for span in after.spans):
        raise Unfit
    last = _Stage(after)
    last.try_c2r()
    is_pair = bool(terms.transforms(last.transform.input.term))
    is_r2c = not is_pair and last.becomes_r2c()
    if is_pair:
        last.turn_to(True)
    output_shift, kept = last.place_output(is_r2c)
    first = _first_of_pair(last) if is_pair else last
    input_shift = first.place_input()
    given, axes, lengths = first.transform.input, last.transform.axes, last.transform.lengths
    if terms.transforms(given.term) or (hop and (axes != (after.rank - 1,) or kept != after.spans)):
        raise Unfit

    kinds = ("conv", "rconv") if is_pair else ("c2c", "c2r")
    kind = "r2c" if is_r2c else kinds[last.transform.is_hermitian]
    output_type = LIBRARY.dtype_name(dtype)
    x = _largest(given.term) or Read(Scalar(0.0), (), (None,) * given.rank)
    load = substituted(given.term, x, Value(is_real(x)))
    store, scale = _without_scale(last.after.term)
    store = call("complex", store) if dtype.is_complex else store
    spectrum = call("complex", first.after.term) if is_pair else None
    places = {
        "load": (load, is_real(x), given.extents),
        "spectrum": (
            spectrum,
            False,
            replaced(given.shape, axes, halved(lengths) if kind == "rconv" else lengths),
        ),
        "store": (store, not writes_complex(kind), last.after.shape),
    }
    places = {
        place: it
        for place, it in places.items()
        if it[0] is not None and (place == "spectrum" or not isinstance(it[0], Value))
    }
    operands = terms.reads(*(term for term, _, _ in places.values() if term is not None))
    if len(operands) > MOST_OPERANDS - (0 if has_symbols else _SPARE_OPERANDS):
        raise Unfit
    names = tuple(string.ascii_lowercase[: len(operands)])
    declared = tuple(zip(names, map(is_real, operands), strict=True))
    texts, expressions = {}, []
    for place, (term, takes_real, points) in places.items():
        assert term is not None
        texts[place] = terms.text(term, lambda read: names[operands.index(read)])
        try:
            steps = _expressions.steps(place, texts[place], takes_real, declared)
        except ValueError as past_a_limit:
            raise Unfit from past_a_limit
        expressions.append((steps, math.prod(points)))
    summed_axes = tuple(dim for dim in summed if dim in axes)
    operation = Operation(
        kind,
        axes,
        lengths,
        tuple(given.extents[axis] for axis in axes),
        tuple(last.after.shape[axis] for axis in axes),
        _numbers.read_as(type_of(x, output_type), output_type),
        _numbers.widened(output_type) if summed else output_type,
        inverse=last.transform.is_inverse and not is_pair,
        scale=scale,
        normalization=last.transform.normalization,
        input_shift=input_shift,
        output_shift=output_shift,
        load=texts.get("load"),
        spectrum=texts.get("spectrum"),
        store=texts.get("store"),
        names=names,
        sum=() if hop else tuple(dim for dim in summed if dim not in axes),
        output_hop=hop,
    )
    return Kernel(operation, x, operands, kept, summed_axes, summed if hop else (), expressions)
