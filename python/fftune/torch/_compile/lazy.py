"""Tensors that are not computed yet. Moving their elements changes only what their terms read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from fftune._operation import Shape, replaced
from fftune.torch._compile import terms
from fftune.torch._compile.terms import (
    ZERO,
    Derived,
    Number,
    Order,
    Read,
    Span,
    Steps,
    Term,
    Transform,
    Unfit,
    call,
    with_reads,
)

aten = torch.ops.aten

# Neighbouring dimensions of a shape, and those of another that have the same elements.
Group = tuple[list[int], list[int]]


def _with(items: Sequence[Any], at: int, item: Any) -> tuple[Any, ...]:
    return (*items[:at], item, *items[at + 1 :])


@dataclass(frozen=True)
class Lazy:
    """It is zero outside its spans. Within them it is its term, which counts from their starts."""

    term: Term
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, term: Term, shape: Shape) -> "Lazy":
        return cls(term, tuple(map(Span.whole, shape)))

    @property
    def shape(self) -> Shape:
        return tuple(span.size for span in self.spans)

    @property
    def extents(self) -> Shape:
        return tuple(span.extent for span in self.spans)

    @property
    def rank(self) -> int:
        return len(self.spans)

    def __add__(self, other: Any) -> "Lazy":
        return pointwise("+", self, other)

    def __sub__(self, other: Any) -> "Lazy":
        return pointwise("-", self, other)

    def __mul__(self, other: Any) -> "Lazy":
        return pointwise("*", self, other)

    def __truediv__(self, other: Any) -> "Lazy":
        return pointwise("/", self, other)

    def with_span(self, dim: int, span: Span) -> "Lazy":
        return Lazy(self.term, _with(self.spans, dim, span))

    def _changed(self, dim: int, span: Span, change: Callable[[Read], Term]) -> "Lazy":
        term = with_reads(self.term, lambda it: it if it.shape[dim] == 1 else change(it))
        return Lazy(term, _with(self.spans, dim, span))

    def table(self, table: Any, dim: int, size: int | None = None) -> "Lazy":
        """One that lies along a dimension of this, and that may go on to a larger size."""
        extent = self.shape[dim]
        read = Read.along(table, Span(0, extent, size or extent), dim, self.rank)
        return Lazy.of(_simplified(read), read.shape)

    def arranged(self, order: Order) -> "Lazy":
        """Permutes the dimensions. Those of size 1 can come and go."""
        spans = tuple(Span.whole(1) if dim is None else self.spans[dim] for dim in order)
        return Lazy(with_reads(self.term, lambda read: read.arranged(order)), spans)

    def broadcast(self, shape: Sequence[int]) -> "Lazy":
        added = len(shape) - self.rank
        result = self.arranged((*(None,) * added, *range(self.rank))) if added else self
        both = zip(result.spans, shape, strict=True)
        return Lazy(result.term, tuple(Span.whole(n) if it.size == 1 else it for it, n in both))

    def window(self, dim: int, start: int, extent: int) -> "Lazy":
        """A crop, or with the whole extent a roll that brings `start` to the front."""
        span = self.spans[dim]
        if start == 0 and extent == span.size:
            return self
        if span.is_whole():
            return self._changed(
                dim, Span.whole(extent), lambda it: _window(it, dim, start, extent)
            )
        if extent == span.size:
            return self.with_span(dim, span.moved(-start))
        if span.wraps() or start + extent > span.size:
            return self.filled(dim).window(dim, start, extent)
        first = start if start > span.start else span.start
        ends = (start + extent, span.start + span.extent)
        kept = (ends[0] if ends[0] < ends[1] else ends[1]) - first
        if kept <= 0:
            return Lazy.of(ZERO, _with(self.shape, dim, extent))
        within = self.with_span(dim, Span.whole(span.extent)).window(dim, first - span.start, kept)
        return within.padded(dim, first - start, extent)

    def rolled(self, dim: int, by: int) -> "Lazy":
        return self.window(dim, Span.whole(self.shape[dim]).moved(-by).start, self.shape[dim])

    def padded(self, dim: int, before: int, size: int) -> "Lazy":
        if self.term == ZERO:
            return self.with_span(dim, Span.whole(size))
        result = self.filled(dim) if self.spans[dim].wraps() else self
        start, extent, _ = result.spans[dim]
        return result.with_span(dim, Span(start + before, extent, size))

    def widened(self, dim: int, before: int, size: int) -> "Lazy":
        """As `padded`, with any values in the new places."""
        return self.filled(dim)._changed(
            dim, Span.whole(size), lambda it: _widened(it, dim, before, size)
        )

    def filled(self, *dims: int) -> "Lazy":
        """With its term giving the zeros along these dimensions."""
        result = self
        for dim in dims:
            span = result.spans[dim]
            if span.wraps():
                result = result.with_span(dim, span._replace(start=0)).filled(dim)
                result = result.rolled(dim, span.start)
            elif not span.is_whole():
                result = result.with_span(dim, Span.whole(span.extent))
                result = result.widened(dim, span.start, span.size)
                inside = result.table(Steps(span.start, span.start + span.extent, 1, 0), dim)
                result = Lazy(call("where", inside.term, result.term, ZERO), result.spans)
        return result

    def stepped(self, dim: int, step: int, size: int) -> "Lazy":
        def change(read: Read) -> Read:
            shape = _with(read.shape, dim, size)
            return read.derived(aten.slice.Tensor, dim, None, None, step, shape=shape)

        return self.filled(dim)._changed(dim, Span.whole(size), change)

    def framed(self, dim: int, count: int, extent: int, hop: int) -> "Lazy":
        """As `unfold`."""

        def change(read: Read) -> Read:
            if read.shape[dim] == 1:
                return read.arranged((*range(self.rank), None))
            shape = (*_with(read.shape, dim, count), extent)
            return read.derived(aten.unfold.default, dim, extent, hop, shape=shape)

        spans = (*_with(self.spans, dim, Span.whole(count)), Span.whole(extent))
        return Lazy(with_reads(self.filled(dim).term, change), spans)

    def reshaped(self, shape: Shape) -> "Lazy":
        return self.regrouped(_groups(self.shape, shape), shape)

    def regrouped(self, groups: list[Group], shape: Shape) -> "Lazy":
        """A dimension that is a group by itself keeps its span, whatever the shape says."""
        joined = [(old, new) for old, new in groups if len(old) + len(new) > 2]
        whole = self.filled(*(dim for old, _ in joined for dim in old))
        spans = [Span.whole(1)] * len(shape)
        for old, new in groups:
            for dim in new:
                spans[dim] = Span.whole(shape[dim]) if (old, new) in joined else whole.spans[old[0]]
        before, after = whole.extents, tuple(span.extent for span in spans)
        term = with_reads(whole.term, lambda it: _regrouped(it, groups, before, after))
        return Lazy(term, tuple(spans))


def _simplified(read: Read) -> Term:
    if isinstance(read.source, Steps) and not read.spans[0].wraps():
        steps, (start, extent, _) = read.source, read.spans[0]
        if steps.first <= start and start + extent <= steps.end:
            return Number(float(steps.inside))
        if start + extent <= steps.first or steps.end <= start:
            return Number(float(steps.outside))
    return read


def _window(read: Read, dim: int, start: int, extent: int) -> Term:
    axis = read.order[dim]
    assert axis is not None
    span = read.spans[axis]
    if start + extent > span.extent and span.extent != span.size:
        return _window(read.derived(aten.alias.default, shape=read.shape), dim, start, extent)
    span = span.moved(start)._replace(extent=extent)
    return _simplified(replace(read, spans=_with(read.spans, axis, span)))


def _widened(read: Read, dim: int, before: int, size: int) -> Read:
    axis = read.order[dim]
    assert axis is not None
    span = read.spans[axis]
    has_room = span.start >= before and span.start - before + size <= span.size
    if has_room or (isinstance(read.source, Transform) and size <= span.size):
        span = span.moved(-before)._replace(extent=size)
        return replace(read, spans=_with(read.spans, axis, span))
    pads = [0, 0] * (len(read.order) - 1 - dim) + [before, size - before - span.extent]
    shape = _with(read.shape, dim, size)
    return read.derived(aten.constant_pad_nd.default, pads, shape=shape, is_copy=True)


def _groups(before: Shape, after: Shape) -> list[Group]:
    """The smallest that a reshape has. Dimensions of size 1 are in none."""
    olds, news = ([dim for dim, n in enumerate(shape) if n != 1] for shape in (before, after))
    groups: list[Group] = []
    while olds:
        old, new = [olds.pop(0)], [news.pop(0)]
        while more := math.prod(before[it] for it in old) - math.prod(after[it] for it in new):
            if more < 0:
                old.append(olds.pop(0))
            else:
                new.append(news.pop(0))
        groups.append((old, new))
    return groups


def _regrouped(read: Read, groups: list[Group], before: Shape, after: Shape) -> Read:
    groups = [(old, new) for old, new in groups if any(read.shape[dim] != 1 for dim in old)]
    alone = {new[0]: old[0] for old, new in groups if len(old) + len(new) == 2}
    order = tuple(alone.get(dim) for dim in range(len(after)))
    if len(alone) == len(groups):
        return read.arranged(order)
    before, after = (
        tuple(
            n if any(dim in group[side] for group in groups) else 1 for dim, n in enumerate(shape)
        )
        for side, shape in enumerate((before, after))
    )
    if isinstance(read.source, Transform):
        transform, spans = settled(read, before)
        if any(axis not in order for axis in transform.axes):
            raise Unfit
        axes = tuple(order.index(axis) for axis in transform.axes)
        transform = replace(transform, input=transform.input.regrouped(groups, after), axes=axes)
        both = zip(order, after, strict=True)
        spans = tuple(Span.whole(n) if dim is None else spans[dim] for dim, n in both)
        return Read(transform, spans, tuple(range(len(after))))
    frames = frames_of(read)
    if frames and frames.dim in order and frames.within in order:
        return _regrouped_frames(frames, read.shape[frames.within], groups, order, before, after)
    is_copy = not all(_are_in_a_row(read, old) for old, _ in groups)
    if read.shape != before:
        read = read.derived(aten.expand.default, list(before), shape=before)
    return read.derived(aten.view.default, list(after), shape=after, is_copy=is_copy)


class Frames(NamedTuple):
    """A read of frames, by the signal that they fill. It has the size 1 along `within`."""

    signal: Read
    # The dimension that counts the frames, and the one within each.
    dim: int
    within: int
    hop: int


def frames_of(read: Read) -> Frames | None:
    source, last = read.source, len(read.spans) - 1
    if not isinstance(source, Derived) or source.operator is not aten.unfold.default:
        return None
    counting, _, hop = source.arguments
    if counting not in read.order or last not in read.order or any(map(Span.wraps, read.spans)):
        return None
    signal, within = Lazy.of(source.read, source.read.shape), read.spans[last]
    for axis, (start, extent, _) in enumerate(read.spans[:last]):
        if axis == counting:
            start, extent = start * hop + within.start, (extent - 1) * hop + within.extent
        signal = signal.window(axis, start, extent)
    signal = signal.arranged(tuple(None if axis == last else axis for axis in read.order))
    if not isinstance(signal.term, Read):
        return None
    return Frames(signal.term, read.order.index(counting), read.order.index(last), hop)


def _regrouped_frames(
    frames: Frames, extent: int, groups: list[Group], order: Order, before: Shape, after: Shape
) -> Read:
    """Reshapes the signal instead, so that a problem can still read its frames in place."""
    dim, within = order.index(frames.dim), order.index(frames.within)
    sizes = (frames.signal.shape[frames.dim], 1)
    shapes = (
        replaced(before, (frames.dim, frames.within), sizes),
        replaced(after, (dim, within), sizes),
    )
    signal = _regrouped(frames.signal, groups, *shapes)
    shape = (*_with(after, within, 1), extent)
    framed = signal.derived(aten.unfold.default, dim, extent, frames.hop, shape=shape)
    return framed.arranged(_with(range(len(after)), within, len(after)))


def _are_in_a_row(read: Read, dims: list[int]) -> bool:
    """Whether they could be one dimension of a view, if the source is packed."""
    axes = [axis for dim in dims if (axis := read.order[dim]) is not None]
    has_no_gaps = all(read.spans[axis].is_whole() for axis in axes[1:])
    return has_no_gaps and axes == list(range(axes[0], axes[0] + len(dims)))


def settled(read: Read, shape: Shape) -> tuple[Transform, tuple[Span, ...]]:
    """A transform whose loops are those of a read of it that is broadcast to this shape, and what
    is read of its result."""
    transform = read.source
    assert isinstance(transform, Transform)
    if any(axis not in read.order for axis in transform.axes):
        raise Unfit
    axes = tuple(read.order.index(axis) for axis in transform.axes)
    if any(read.shape[axis] != shape[axis] for axis in axes):
        raise Unfit
    given = transform.input
    for axis, (start, extent, _) in enumerate(read.spans):
        if axis not in transform.axes:
            given = given.window(axis, start, extent)
    given = given.arranged(read.order)
    given = given.broadcast(replaced(shape, axes, tuple(given.shape[axis] for axis in axes)))
    spans = tuple(
        read.spans[transform.axes[axes.index(dim)]] if dim in axes else Span.whole(n)
        for dim, n in enumerate(shape)
    )
    return replace(transform, input=given, axes=axes), spans


def _zero_makers(function: str, arguments: list[Lazy]) -> list[int]:
    """The places of arguments that make the result zero wherever they all are. Zero times a
    caller's array need not be zero."""
    places = range(len(arguments))
    if function in ("+", "-", "conj", "real", "imag", "abs", "complex", "where"):
        return [at for at in places[function == "where" :] if arguments[at].term != ZERO]
    if function == "/" and isinstance(arguments[1].term, Number) and arguments[1].term != ZERO:
        return [0]
    if function == "*":
        are_finite = [isinstance(it.term, Number) or terms.is_table(it.term) for it in arguments]
        return [at for at in places if not are_finite[at]]
    return []


def pointwise(function: str, *given: Any) -> Lazy:
    """Of lazy tensors and numbers, which broadcast. Zeros that stay zeros stay out of the term."""
    shapes = [it.shape for it in given if isinstance(it, Lazy)]
    rank = max(map(len, shapes), default=0)
    shape = tuple(
        next((it[dim] for it in shapes if len(it) >= -dim and it[dim] != 1), 1)
        for dim in range(-rank, 0)
    )
    arguments = [
        it.broadcast(shape) if isinstance(it, Lazy) else Lazy.of(terms.number(it, rank), shape)
        for it in given
    ]
    spans = list(map(Span.whole, shape))
    for dim in range(rank):
        if all(it.spans[dim].is_whole() for it in arguments):
            continue
        makers = _zero_makers(function, arguments)
        if makers and all(
            arguments[at].spans[dim] == arguments[makers[0]].spans[dim] for at in makers
        ):
            spans[dim] = arguments[makers[0]].spans[dim]
        arguments = [
            it
            if at in makers and it.spans[dim] == spans[dim]
            else it.filled(dim).window(dim, *spans[dim][:2])
            for at, it in enumerate(arguments)
        ]
    return Lazy(call(function, *(it.term for it in arguments)), tuple(spans))
