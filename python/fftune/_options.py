"""Reads the options of `fftune.plan` and `fftune.transform`."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from fftune import _arguments, _call, _expressions, _numbers
from fftune._call import NUMBERS, Operands
from fftune._libraries import Array, Library, own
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

Precision = Literal["f32", "f64", "f16", "bf16"] | None
Storage = Literal["f16", "bf16"] | None

_KINDS = (*FOURIER, *CONVOLUTIONS, *COSINE_AND_SINE)
_HALVES = ("f16", "bf16")


class Options(NamedTuple):
    """In a form that can be a key. `fftune.plan` explains them."""

    axes: Shape | None
    s: Shape | None
    scale: float
    iextent: Shape | None
    oextent: Shape | None
    sum: Shape | None
    kind: str | None
    inverse: bool
    precision: str | None
    istorage: str | None
    ostorage: str | None
    ishift: bool
    oshift: bool
    correlate: bool
    orthogonalize: bool
    load: str | None
    spectrum: str | None
    store: str | None
    names: tuple[str, ...]
    recipe: str | None


def _integers(value: Any, name: str) -> Shape | None:
    if value is None:
        return None
    return (value,) if type(value) is int else _arguments.integers(value, name)


def _factor(scale: Any) -> float:
    """Its value now. As a key, a tensor would stand for the value that it had at first."""
    if type(scale) is float:
        return scale
    if isinstance(scale, numbers.Complex) and not isinstance(scale, numbers.Real):
        raise TypeError(f"scale must be real, not {scale}: a store can multiply by that")
    return float(scale)


def read(
    axes: Any, s: Any, scale: Any, iextent: Any, oextent: Any, sum: Any, *others: Any
) -> Options:
    """From a caller's values, in the order of the fields. The `others` are keys as they are."""
    return Options(
        _integers(axes, "axes"),
        _integers(s, "shape"),
        _factor(scale),
        _integers(iextent, "iextent"),
        _integers(oextent, "oextent"),
        _integers(sum, "sum"),
        *others,
    )


def operand(library: Library, value: Any, name: str) -> Any:
    """A `float`, a `complex`, or an array of this library."""
    if type(value) in NUMBERS or type(value) is library.array_class:
        return value
    if value is None or isinstance(value, str | bytes):
        raise TypeError(f"the operand {name} must be an array or a number, not {value!r}")
    # NumPy's booleans are its only scalars that do not count as numbers.
    numpy = sys.modules.get("numpy")
    if isinstance(value, numbers.Real) or (numpy is not None and isinstance(value, numpy.bool_)):
        return float(value)
    return complex(value) if isinstance(value, numbers.Complex) else own(library, value, name)


def named_operands(
    library: Library, operands: Mapping[str, Any] | None
) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    if operands is None:
        return (), ()
    if not hasattr(operands, "items"):
        raise TypeError(
            f"operands must map names to arrays or numbers, not be a {type(operands).__name__}"
        )
    return tuple(operands), tuple([operand(library, it, name) for name, it in operands.items()])


def is_real(library: Library, operand: Any) -> bool:
    if type(operand) in NUMBERS:
        return type(operand) is float
    return not _numbers.is_complex(library.dtype_name(operand.dtype))


def declared(library: Library, names: tuple[str, ...], operands: Operands) -> _expressions.Declared:
    return tuple((name, is_real(library, it)) for name, it in zip(names, operands, strict=True))


def _half_type(library: Library, storage: str, is_complex: bool) -> str:
    if storage not in _HALVES:
        raise ValueError(f"a storage must be 'f16' or 'bf16', not {storage!r}")
    if storage == "bf16":
        return library.bfloat16
    return library.complex32 if is_complex else "float16"


def _storages(options: Options) -> tuple[str | None, str | None]:
    precision = options.precision
    if precision in _HALVES:
        return options.istorage or precision, options.ostorage or precision
    if precision not in (None, "f32", "f64"):
        raise ValueError(f"precision must be 'f32', 'f64', 'f16' or 'bf16', not {precision!r}")
    return options.istorage, options.ostorage


def _input_type(library: Library, x: Array, options: Options) -> tuple[str, str]:
    """What the array is read as, and the real type that it is transformed in."""
    dtype, storage = library.dtype_name(x.dtype), _storages(options)[0]
    real = {"f32": "float32", "f64": "float64"}.get(options.precision or "")
    if storage is None:
        real = real or _numbers.real_type(library.promoted(x))
        return _numbers.read_as(dtype, real), real
    stored = _half_type(library, storage, _numbers.is_complex(dtype))
    if dtype != _numbers.array_type(stored):
        wanted = _numbers.array_type(stored)
        raise TypeError(f"{storage} input must be an array of {wanted}, not of {dtype}")
    if real == "float64":
        raise ValueError(f"{storage} is a storage of f32 problems, not of f64")
    return stored, "float32"


def _output_type(library: Library, kind: str, result: str, storage: str | None) -> str:
    if storage is None:
        return result
    if _numbers.TYPES[result].precision != "f32":
        raise ValueError(f"{storage} is a storage of f32 problems, not of f64")
    if kind in COSINE_AND_SINE and _numbers.is_complex(result):
        raise TypeError(f"{kind} stores half precision only for real arrays")
    return _half_type(library, storage, _numbers.is_complex(result))


def _extents(given: Shape | None, most: Shape, name: str) -> Shape:
    if given is None:
        return most
    if len(given) != len(most) or not all(0 < n <= m for n, m in zip(given, most, strict=True)):
        raise ValueError(f"{name} must be from 1 to {most} along the axes, not {given}")
    return given


def needless_filters(operation: Operation) -> ValueError:
    if operation.spectrum is not None:
        return ValueError("spectrum takes the place of filters: give them as an operand")
    return ValueError(f"filters are for conv and rconv, not for {operation.kind}")


def _check(options: Options) -> None:
    kind = options.kind
    if kind is not None and kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    if options.spectrum is not None and kind not in CONVOLUTIONS:
        raise ValueError("spectrum is for the kinds conv and rconv")
    for text in (options.load, options.spectrum, options.store):
        if not (text is None or isinstance(text, str)):
            raise TypeError(f"an expression is a string such as 'x * w', not {text!r}")
    if not all(isinstance(name, str) for name in options.names):
        raise TypeError(f"the names of operands are strings, and {options.names} are not")


def _typed(library: Library, x: Array, named: Operands, options: Options) -> Operation:
    """With its kind and its types, but no shape yet."""
    operands = declared(library, options.names, named)
    input_type, real = _input_type(library, x, options)
    # Where the kind reads complex numbers, a real half type holds them as pairs.
    holds_reals = not _numbers.is_complex(input_type)
    is_half = _numbers.TYPES[input_type].storage in _HALVES
    takes_pairs = holds_reals and is_half and reads_complex(options.kind or "r2c")
    loads_reals = _expressions.gives_real(
        "load", options.load, holds_reals and not takes_pairs, operands
    )
    kind = options.kind or ("r2c" if loads_reals else "c2c")
    if options.inverse and kind not in ("c2c", "c2r"):
        raise ValueError(f"inverse is for c2c: the other kinds, such as {kind}, imply a direction")
    if not (loads_reals or reads_complex(kind)) and (options.load or options.store) is not None:
        raise TypeError(
            f"{kind} with an expression takes real data, and {options.load or 'x'} is complex"
        )
    result = _arguments.result_type(kind, _numbers.in_precision(real, not loads_reals))
    stores_reals = not _numbers.is_complex(result)
    stores_reals = _expressions.gives_real("store", options.store, stores_reals, operands)
    result = _numbers.in_precision(real, not stores_reals)
    output_type = _output_type(library, kind, result, _storages(options)[1])
    return Operation(
        kind,
        *((),) * 4,
        input_type,
        output_type,
        inverse=bool(options.inverse) or kind == "c2r",
        scale=options.scale,
        input_shift=bool(options.ishift),
        output_shift=bool(options.oshift),
        orthogonalize=bool(options.orthogonalize),
        correlate=bool(options.correlate),
        recipe=options.recipe,
        takes_pairs=takes_pairs,
        gives_pairs=not (stores_reals or _numbers.is_complex(output_type)),
        load=options.load,
        spectrum=options.spectrum,
        store=options.store,
        names=options.names,
    )


def describe(library: Library, x: Array, named: Operands, options: Options) -> Operation:
    _check(options)
    operation, shape = _typed(library, x, named, options), tuple(x.shape)
    if operation.takes_pairs and shape[-1:] != (2,):
        raise ValueError(
            f"{operation.kind} reads {library.dtype_name(x.dtype)} as complex numbers in a last "
            f"axis of 2, which shape {shape} does not have"
        )
    shape = operation.points(shape)
    axes, lengths = _arguments.axes_and_lengths(operation.kind, shape, options.s, options.axes)
    if not axes:
        raise ValueError("at least 1 axis must be transformed")
    whole_input, whole_output = whole_extents(operation.kind, lengths)
    rank = max([len(shape), *(len(it) for it in _call.shapes(named))])
    added_loops = rank - len(shape)
    operation = operation._replace(
        axes=tuple(axis + added_loops for axis in axes),
        lengths=lengths,
        input_extents=_extents(
            options.iextent, extents_within(shape, axes, whole_input), "iextent"
        ),
        output_extents=_extents(options.oextent, whole_output, "oextent"),
        sum=_arguments.checked_axes(options.sum or (), rank),
        added_loops=added_loops,
    )
    for axis in operation.sum:
        if axis in operation.axes:
            raise ValueError(f"sum: axis {axis} is transformed, and only the others can be summed")
    return operation
