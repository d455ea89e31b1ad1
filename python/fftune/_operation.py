"""What a call computes, wherever its arrays are and however they lie in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fftune._numbers import is_complex

FOURIER = ("c2c", "r2c", "c2r")
CONVOLUTIONS = ("conv", "rconv")
COSINE_AND_SINE = ("dct1", "dct2", "dct3", "dct4", "dst1", "dst2", "dst3", "dst4")
# Each undoes the other but for a factor, and is its transpose but for the weight of an end.
# The other cosine and sine transforms are their own partners.
PARTNERS = {"dct2": "dct3", "dct3": "dct2", "dst2": "dst3", "dst3": "dst2"}

Shape = tuple[int, ...]
# For some axes, where the wanted part of a full convolution starts and ends.
Windows = dict[int, tuple[int, int]]


class Operation(NamedTuple):
    kind: str
    # Not negative. Of real data, the last is halved. Lengths and extents follow their order.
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

    def factor(self) -> float:
        periods = self.lengths
        if self.kind in COSINE_AND_SINE:
            change = {"dct1": -1, "dst1": 1}.get(self.kind, 0)
            periods = tuple(2 * (length + change) for length in self.lengths)
        return self.scale / float(max(1, math.prod(periods)) ** self.normalization)

    def takes_pairs(self) -> bool:
        """Whether the input's complex numbers are a last axis of two reals, for want of a type."""
        return reads_complex(self.kind) and not is_complex(self.input_type)

    def gives_pairs(self) -> bool:
        return writes_complex(self.kind) and not is_complex(self.output_type)

    def _points(self, input_shape: Sequence[int]) -> Sequence[int]:
        return input_shape[:-1] if self.takes_pairs() else input_shape

    def loop_lengths(self, input_shape: Sequence[int]) -> Shape:
        return tuple(n for axis, n in enumerate(self._points(input_shape)) if axis not in self.axes)

    def output_shape(self, input_shape: Sequence[int]) -> Shape:
        shape = replaced(self._points(input_shape), self.axes, self.output_extents)
        return (*shape, 2) if self.gives_pairs() else shape

    def input_starts(self, input_shape: Sequence[int]) -> Shape:
        """The first element that is read along each axis. A centred input is cut on both sides."""
        halved_axis = self.axes[-1] if self.kind == "c2r" else None
        return tuple(
            input_shape[axis] // 2 - extent // 2 if self.input_shift and axis != halved_axis else 0
            for axis, extent in zip(self.axes, self.input_extents, strict=True)
        )

    def filter_shape(self) -> Shape:
        """That of one filter, whose dimensions are in the array's order."""
        spectrum = halved(self.lengths) if self.kind == "rconv" else self.lengths
        return tuple(spectrum[self.axes.index(axis)] for axis in sorted(self.axes))


def reads_complex(kind: str) -> bool:
    return kind in ("c2c", "c2r", "conv")


def writes_complex(kind: str) -> bool:
    return kind in ("c2c", "r2c", "conv")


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
