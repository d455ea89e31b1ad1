"""Calls on sharded arrays, for both frameworks.

The mesh is `a` of 4 devices, or `a` by `b` of 2 each.
A sharding has a word for each dimension: the mesh axes that split it, or a dot.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import fftune
from support import noise


class Case(NamedTuple):
    function: Callable
    # The shape, the type and the sharding of each array.
    arrays: list
    result: str
    all_to_alls: int

    def mesh(self):
        return {"a": 2, "b": 2} if any("b" in it for *_, it in self.arrays) else {"a": 4}

    def values(self):
        return [noise(shape, dtype, at) for at, (shape, dtype, _) in enumerate(self.arrays)]


def words(sharding):
    return [word.strip(".") for word in sharding.split()]


def transposed(function):
    return fftune.keep_transposed()(function)


def there_and_back(x):
    return transposed(fftune.irfftn)(1j * transposed(fftune.rfftn)(x), x.shape)


def coils(image, maps):
    expressions = {"load": "x * maps", "store": "x * conj(maps)", "spectrum": "x"}
    return fftune.transform(image, "conv", **expressions, sum=0, operands={"maps": maps})


def smoothed(x, window, gains):
    expressions = {"load": "x * w", "spectrum": "x * g", "store": "x * x + w"}
    return fftune.transform(x, "rconv", **expressions, operands={"w": window, "g": gains})


def filtered(x, filters):
    return fftune.transform(x, "rconv", axes=-1, s=16, oextent=8, filters=filters)


def spectrogram(x, window):
    return fftune.stft(x, 8, window=window, pad_mode="constant", power=2)


CASES = {
    "loops": Case(partial(fftune.rfft, n=9), [((4, 2, 8), float, "a b .")], "a b .", 0),
    "slab": Case(fftune.fftn, [((8, 12, 3), complex, "a . .")], "a . .", 2),
    "slab, transposed": Case(transposed(fftune.fftn), [((8, 12, 3), float, "a . .")], ". a .", 1),
    "real plane": Case(fftune.rfft2, [((8, 12), float, "a .")], "a .", 2),
    "pencils": Case(transposed(fftune.ifftn), [((4, 6, 8), complex, ". a b")], "a b .", 2),
    "real slab and back": Case(there_and_back, [((8, 4, 5), float, "a . .")], "a . .", 2),
    "real pencils": Case(fftune.hfftn, [((4, 6, 5), complex, "a b .")], "a b .", 4),
    "nested": Case(partial(fftune.dctn, s=(12, 5)), [((8, 7), float, "ab .")], "ab .", 4),
    "through a loop": Case(fftune.fft, [((6, 16), complex, ". a")], ". a", 2),
    "sum": Case(coils, [((4, 6), complex, ". ."), ((8, 4, 6), complex, "a . .")], ". .", 0),
    "expressions": Case(
        smoothed,
        [((8, 12), float, "a ."), ((8, 1), float, ". ."), ((8, 7), float, ". .")],
        "a .",
        2,
    ),
    "filters": Case(filtered, [((2, 6, 8), float, "a b ."), ((6, 9), complex, "b .")], "a b .", 0),
    "frames": Case(spectrogram, [((4, 20), float, "a ."), ((8,), float, ".")], "a . .", 0),
    "added frames": Case(
        partial(fftune.istft, n_fft=4, length=7), [((4, 3, 5), complex, "a . .")], "a .", 0
    ),
    "convolution": Case(
        fftune.fftconvolve, [((8, 9), float, "a ."), ((5, 2), float, ". .")], "a .", 2
    ),
}
# Only PyTorch has these.
UNEVEN_CASES = {
    "uneven slab": Case(fftune.rfftn, [((5, 7, 4), float, "a . .")], "a . .", 2),
    "uneven pencils": Case(transposed(fftune.rfftn), [((5, 7, 4), float, "a b .")], ". a b", 2),
    "uneven and back": Case(there_and_back, [((3, 5, 9), float, "a b .")], "a b .", 4),
    "uneven and nested": Case(fftune.fft2, [((7, 9), complex, "a b")], "a b", 4),
    "sharded operand": Case(
        smoothed,
        [((7, 10), float, "a ."), ((7, 1), float, "a ."), ((7, 6), float, "a .")],
        "a .",
        3,
    ),
}
