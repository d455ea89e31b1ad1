"""How an array lies in memory, in terms that all array libraries share."""

import math
from typing import NamedTuple

from fftune._numbers import TYPES, array_type
from fftune._operation import Shape


class Device(NamedTuple):
    backend: str
    number: int


HOST = Device("cpu", 0)
# An address that is a multiple of this suits every type.
WIDEST_BYTES = 16
_HALF_PAIR_BYTES = 4


class Layout(NamedTuple):
    shape: Shape
    # In elements. None if a plan cannot read the memory as it is: see `element_strides`, `placed`.
    strides: Shape | None
    dtype: str
    device: Device
    # Whether its address splits a pair of half-precision numbers, which a plan loads as one.
    starts_amid_pair: bool = False
    # Whether its values are the conjugates of what its memory holds.
    is_conjugated: bool = False

    @classmethod
    def packed(cls, shape: Shape, dtype: str, device: Device) -> "Layout":
        return cls(shape, packed_strides(shape), array_type(dtype), device)

    def placed(self, remainder: int, element_size: int) -> "Layout":
        """The same at an address that leaves this `misalignment`."""
        strides = None if remainder % element_size else self.strides
        return self._replace(strides=strides, starts_amid_pair=remainder > 0)

    def steps(self) -> list[tuple[int, int]]:
        """The size and the stride of each dimension along which a step can be taken."""
        assert self.strides is not None
        return [each for each in zip(self.shape, self.strides, strict=True) if each[0] > 1]

    def is_packed(self) -> bool:
        packed = self._replace(strides=packed_strides(self.shape))
        return self.strides is not None and self.steps() == packed.steps()

    def is_permuted(self) -> bool:
        """Whether its dimensions lie in another order than C's."""
        strides = [stride for _, stride in self.steps() if stride]
        return strides != sorted(strides, reverse=True)

    def span_bytes(self) -> int:
        return TYPES[self.dtype].size * (1 + sum((n - 1) * stride for n, stride in self.steps()))


def misalignment(address: int, element_size: int) -> int:
    """All that a plan minds of an address. Its low bits alone would give an array many plans."""
    return address % max(element_size, _HALF_PAIR_BYTES)


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def element_strides(shape: Shape, strides: Shape, element_size: int = 1) -> Shape | None:
    """A plan steps only forwards, and by whole elements."""
    used = tuple(stride if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    if any(stride < 0 or stride % element_size for stride in used):
        return None
    return tuple(stride // element_size for stride in used)
