"""What a call computes, wherever its arrays are and however they lie in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

FOURIER = ("c2c", "r2c", "c2r")
CONVOLUTIONS = ("conv", "rconv")
COSINE_AND_SINE = ("dct1", "dct2", "dct3", "dct4", "dst1", "dst2", "dst3", "dst4")
# Each undoes the other but for a factor, and is its transpose but for the weight of an end.
# The other cosine and sine transforms are their own partners.
PARTNERS = {"dct2": "dct3", "dct3": "dct2", "dst2": "dst3", "dst3": "dst2"}

Shape = tuple[int, ...]
# For some axes, where the wanted part of a full convolution starts and ends.
Windows = dict[int, tuple[int, int]]
Item = TypeVar("Item")


class Operation(NamedTuple):
    kind: str
    # Among the dimensions of `points`. Of real data, the last is halved.
    # Lengths and extents follow their order.
    axes: Shape
    lengths: Shape
    input_extents: Shape
    output_extents: Shape
    input_type: str
    output_type: str
    # The sign of the exponent. An inverse r2c is `ihfft`, and a c2r that is not inverse `hfft`.
    inverse: bool = False
    # The result is multiplied by `scale / period ** normalization`. The two are kept apart because
    # the lengths can be symbols under torch.compile.
    scale: float = 1.0
    normalization: float = 0.0
    input_shift: bool = False
    output_shift: bool = False
    orthogonalize: bool = False
    correlate: bool = False
    recipe: str | None = None
    # Whether a side's complex numbers are a last axis of two reals, for want of a type.
    takes_pairs: bool = False
    gives_pairs: bool = False
    # Expressions, the names of a call's operands in their order, and the loops that are summed.
    load: str | None = None
    spectrum: str | None = None
    store: str | None = None
    names: tuple[str, ...] = ()
    sum: Shape = ()
    # How many dimensions an operand has beyond the input's.
    added_loops: int = 0
    # With a hop, that side is a signal, in which frames of its extent start so far apart. There is
    # one axis, and the loop before it counts the frames. The output's frames are added up.
    input_hop: int = 0
    output_hop: int = 0
    # Whether it has the weights that make it the adjoint of its partner: see `_end_weights.py`.
    adjoint: bool = False

    def factor(self) -> float:
        periods = self.lengths
        if self.kind in COSINE_AND_SINE:
            change = {"dct1": -1, "dst1": 1}.get(self.kind, 0)
            periods = tuple(2 * (length + change) for length in self.lengths)
        return self.scale / float(max(1, math.prod(periods)) ** self.normalization)

    def has_filters(self) -> bool:
        """Whether filters come before the named operands."""
        return self.kind in CONVOLUTIONS and self.spectrum is None

    def has_expressions(self) -> bool:
        return not (self.load is None and self.spectrum is None and self.store is None)

    def named(self, operands: Sequence[Item]) -> Sequence[Item]:
        """Those of a call's operands that `names` are for."""
        return operands[len(operands) - len(self.names) :]

    def points(self, input_shape: Sequence[int]) -> Shape:
        """The input's shape as `axes` number it: with its added loops and frames, without pairs."""
        shape = (1,) * self.added_loops + tuple(
            input_shape[:-1] if self.takes_pairs else input_shape
        )
        if not self.input_hop:
            return shape
        at, extent = self.axes[0] - 1, self.input_extents[0]
        return (*shape[:at], (shape[at] - extent) // self.input_hop + 1, extent, *shape[at + 1 :])

    def broadcast_points(self, input_shape: Sequence[int], operands: Sequence[Shape]) -> Shape:
        """The same with its loops as long as named operands of these shapes make them. The library
        refuses those that do not broadcast."""
        shape = list(self.points(input_shape))
        for operand in operands:
            for axis, n in enumerate(operand, len(shape) - len(operand)):
                if shape[axis] == 1 and axis not in self.axes:
                    shape[axis] = n
        return tuple(shape)

    def loop_lengths(self, points: Sequence[int]) -> Shape:
        return tuple(n for axis, n in enumerate(points) if axis not in self.axes)

    def dropped_loops(self) -> Shape:
        """Those along which results are added up."""
        return (*self.sum, self.axes[0] - 1) if self.output_hop else self.sum

    def output_shape(self, input_shape: Sequence[int], operands: Sequence[Shape] = ()) -> Shape:
        points, extents = self.broadcast_points(input_shape, operands), self.output_extents
        if self.output_hop:
            extents = ((points[self.axes[0] - 1] - 1) * self.output_hop + extents[0],)
        results, dropped = replaced(points, self.axes, extents), self.dropped_loops()
        shape = tuple(n for axis, n in enumerate(results) if axis not in dropped)
        return (*shape, 2) if self.gives_pairs else shape

    def input_starts(self, points: Sequence[int]) -> Shape:
        """The first element that is read along each axis. A centred input is cut on both sides."""
        halved_axis = self.axes[-1] if self.kind == "c2r" else None
        return tuple(
            points[axis] // 2 - extent // 2 if self.input_shift and axis != halved_axis else 0
            for axis, extent in zip(self.axes, self.input_extents, strict=True)
        )

    def parts_read(self, input_shape: Sequence[int]) -> list[tuple[int, int, int]]:
        """The dimensions of the input that may be cut, each with the start and the extent read."""
        points = self.points(input_shape)
        if not self.input_hop:
            return list(zip(self.axes, self.input_starts(points), self.input_extents, strict=True))
        axis = self.axes[0] - 1
        return [(axis, 0, (points[axis] - 1) * self.input_hop + self.input_extents[0])]

    def margins(self, input_shape: Sequence[int]) -> list[tuple[int, int]]:
        """For each dimension, how many points before and after those that are read."""
        margins = [(0, 0)] * len(input_shape)
        for axis, start, extent in self.parts_read(input_shape):
            margins[axis] = start, input_shape[axis] - start - extent
        return margins

    def cuts(self, input_shape: Sequence[int]) -> list[tuple[int, int, int]]:
        """Those of them that are not read whole."""
        return [it for it in self.parts_read(input_shape) if input_shape[it[0]] > it[2]]

    def filter_shape(self) -> Shape:
        """That of one filter, whose dimensions are in the array's order."""
        spectrum = spectrum_extents(self.kind, self.lengths)
        return tuple(spectrum[self.axes.index(axis)] for axis in sorted(self.axes))


def reads_complex(kind: str) -> bool:
    return kind in ("c2c", "c2r", "conv")


def writes_complex(kind: str) -> bool:
    return kind in ("c2c", "r2c", "conv")


def spectrum_extents(kind: str, lengths: Shape) -> Shape:
    """Those of the spectrum within a convolution."""
    return halved(lengths) if kind == "rconv" else lengths


def halved(lengths: Shape) -> Shape:
    return (*lengths[:-1], lengths[-1] // 2 + 1)


def whole_extents(kind: str, lengths: Shape) -> tuple[Shape, Shape]:
    """The extents of an input that is not padded, and of an output that is not cropped."""
    return (
        halved(lengths) if kind == "c2r" else lengths,
        halved(lengths) if kind == "r2c" else lengths,
    )


def extents_within(shape: Sequence[int], axes: Shape, whole: Shape) -> Shape:
    """How many points of an array are read: all of them, unless the transform is shorter."""
    return tuple(min(shape[axis], most) for axis, most in zip(axes, whole, strict=True))


def replaced(shape: Sequence[int], axes: Shape, sizes: Shape) -> Shape:
    return tuple(sizes[axes.index(axis)] if axis in axes else n for axis, n in enumerate(shape))
