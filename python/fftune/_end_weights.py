"""The weights that make a transform the adjoint of its partner.

A halved axis's bins stand for two each, but for those at its ends. Some cosine and sine transforms
take the terms at their ends by half. A plan tells the ends by a small operand that marks them.
"""

from typing import NamedTuple

from fftune._operation import Operation, Shape

# The terms that a transform's sum takes by half, unless it is orthogonalised.
_HALVED_TERMS = {"dct1": (0, -1), "dct3": (0,), "dst3": (-1,)}
# The same for the transform of which one is the adjoint.
_HALVED_RESULTS = {"dct1": (0, -1), "dct2": (0,), "dst2": (-1,)}


class Marks(NamedTuple):
    """An operand along one axis of a side, which is 1 at these places and else 0."""

    axis: int
    extent: int
    places: Shape

    def name(self) -> str:
        return "_".join(map(str, ("_ends", self.axis, self.extent, *self.places)))

    def values(self) -> bytes:
        values = bytearray(self.extent)
        for place in self.places:
            values[place] = 1
        return bytes(values)


class Weights(NamedTuple):
    marks: Marks
    at_the_ends: float
    elsewhere: float

    def expression(self) -> str:
        return f"where({self.marks.name()}, {self.at_the_ends}, {self.elsewhere})"


def _of_bins(operation: Operation, extents: Shape, weight: float) -> list[Weights]:
    length, extent = operation.lengths[-1], extents[-1]
    ends = (0, length // 2) if length % 2 == 0 and length // 2 < extent else (0,)
    return [Weights(Marks(operation.axes[-1], extent, ends), 1, weight)]


def _of_terms(
    operation: Operation, terms: Shape, extents: Shape, is_shifted: bool, weight: float
) -> list[Weights]:
    if operation.orthogonalize:
        return []
    weights = []
    for axis, length, extent in zip(operation.axes, operation.lengths, extents, strict=True):
        origin = extent // 2 if is_shifted else 0
        places = sorted((origin + term) % length for term in terms)
        marks = Marks(axis, extent, tuple(place for place in places if place < extent))
        if marks.places:
            weights.append(Weights(marks, weight, 1))
    return weights


def of_input(operation: Operation) -> list[Weights]:
    if not operation.adjoint:
        return []
    if operation.kind == "c2r":
        return _of_bins(operation, operation.input_extents, 0.5)
    terms = _HALVED_TERMS.get(operation.kind, ())
    return _of_terms(operation, terms, operation.input_extents, operation.input_shift, 2)


def of_output(operation: Operation) -> list[Weights]:
    if not operation.adjoint:
        return []
    if operation.kind == "r2c":
        return _of_bins(operation, operation.output_extents, 2)
    terms = _HALVED_RESULTS.get(operation.kind, ())
    return _of_terms(operation, terms, operation.output_extents, operation.output_shift, 0.5)


def marks(operation: Operation) -> list[Marks]:
    """The operands that follow a call's own."""
    return list(dict.fromkeys(it.marks for it in (*of_input(operation), *of_output(operation))))
