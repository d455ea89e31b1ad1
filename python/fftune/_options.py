"""Reads the options of `fftune.plan` that decide its types and shapes."""

from typing import Any, Literal, NamedTuple

from fftune import _arguments, _numbers
from fftune._libraries import Array, Library
from fftune._operation import (
    CONVOLUTIONS,
    COSINE_AND_SINE,
    FOURIER,
    Operation,
    Shape,
    extents_within,
    reads_complex,
    whole_extents,
)

Storage = Literal["f16", "bf16"] | None

_KINDS = (*FOURIER, *CONVOLUTIONS, *COSINE_AND_SINE)
_HALVES = ("f16", "bf16")


class Storages(NamedTuple):
    precision: str | None
    input: str | None
    output: str | None


def kind_of(kind: str | None, dtype: str) -> str:
    if kind is None:
        return "c2c" if _numbers.is_complex(dtype) else "r2c"
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    return kind


def _half_type(library: Library, storage: str, is_complex: bool) -> str:
    if storage not in _HALVES:
        raise ValueError(f"a storage must be 'f16' or 'bf16', not {storage!r}")
    if storage == "bf16":
        return library.bfloat16
    return library.complex32 if is_complex else "float16"


def number_types(library: Library, kind: str, x: Array, storages: Storages) -> tuple[str, str]:
    """What the array is read as, and what its result is."""
    dtype = library.dtype_name(x.dtype)
    precision, input_storage, output_storage = storages
    if precision in _HALVES:
        input_storage, output_storage = input_storage or precision, output_storage or precision
    elif precision not in (None, "f32", "f64"):
        raise ValueError(f"precision must be 'f32', 'f64', 'f16' or 'bf16', not {precision!r}")
    if input_storage is not None:
        wanted = _half_type(library, input_storage, _numbers.is_complex(dtype))
        if dtype != wanted:
            raise TypeError(f"{input_storage} input must be an array of {wanted}, not of {dtype}")
    stored = dtype if input_storage else library.promoted(x)
    if precision in ("f32", "f64") and _numbers.TYPES[stored].precision != precision:
        real = "float32" if precision == "f32" else "float64"
        stored = _numbers.complex_type(real) if _numbers.is_complex(stored) else real
    input_type, output_type = _arguments.number_types(kind, _numbers.widened(stored))
    if _numbers.TYPES[stored].storage != "full":
        # Where the kind reads complex numbers, a real half type holds them as pairs.
        input_type = stored
    if output_storage is not None:
        if _numbers.TYPES[output_type].precision != "f32":
            raise ValueError(f"{output_storage} is a storage of f32 problems, not of f64")
        if kind in COSINE_AND_SINE and _numbers.is_complex(output_type):
            raise TypeError(f"{kind} stores half precision only for real arrays")
        output_type = _half_type(library, output_storage, _numbers.is_complex(output_type))
    return input_type, output_type


def _extents(given: Any, most: Shape, name: str) -> Shape:
    if given is None:
        return most
    extents = _arguments.integers(given, name)
    if len(extents) != len(most) or not all(0 < n <= m for n, m in zip(extents, most, strict=True)):
        raise ValueError(f"{name} must be from 1 to {most} along the axes, not {extents}")
    return extents


def shaped(
    kind: str, shape: Shape, types: tuple[str, str], axes: Any, s: Any, iextent: Any, oextent: Any
) -> Operation:
    if reads_complex(kind) and not _numbers.is_complex(types[0]):
        if shape[-1:] != (2,):
            raise ValueError(
                f"{kind} reads {types[0]} as complex numbers in a last axis of 2, "
                f"which shape {shape} does not have"
            )
        shape = shape[:-1]
    axes, lengths = _arguments.axes_and_lengths(kind, shape, s, axes)
    if not axes:
        raise ValueError("at least 1 axis must be transformed")
    whole_input, whole_output = whole_extents(kind, lengths)
    read = _extents(iextent, extents_within(shape, axes, whole_input), "iextent")
    return Operation(kind, axes, lengths, read, _extents(oextent, whole_output, "oextent"), *types)
