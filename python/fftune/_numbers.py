"""Number types, by the names that NumPy and PyTorch share, and SciPy's rules for promoting them."""

from typing import NamedTuple


class NumberType(NamedTuple):
    precision: str
    storage: str
    is_complex: bool
    size: int


TYPES = {
    "float16": NumberType("f32", "f16", False, 2),
    "bfloat16": NumberType("f32", "bf16", False, 2),
    # The bits of bfloat16, in a library that lacks it. Only a plan that is told so reads them so.
    "uint16": NumberType("f32", "bf16", False, 2),
    "float32": NumberType("f32", "full", False, 4),
    "float64": NumberType("f64", "full", False, 8),
    "complex32": NumberType("f32", "f16", True, 4),
    "complex64": NumberType("f32", "full", True, 8),
    "complex128": NumberType("f64", "full", True, 16),
}


def is_complex(dtype: str) -> bool:
    return dtype.startswith("complex")


def is_integer(dtype: str) -> bool:
    return dtype.startswith(("int", "uint", "bool"))


def promoted(dtype: str) -> str:
    """What an array is transformed as. Half types stay, because the first pass widens them."""
    if "float" not in dtype and not is_complex(dtype):
        return "float64"
    if dtype.startswith(("float8", "float6_", "float4")):
        return "float32"
    if dtype not in TYPES:
        raise NotImplementedError(f"fftune computes in single or double precision, not in {dtype}")
    return dtype


def real_type(dtype: str) -> str:
    """The type of the real results of an array of this type."""
    return "float64" if TYPES[dtype].precision == "f64" else "float32"


def complex_type(dtype: str) -> str:
    return "complex128" if TYPES[dtype].precision == "f64" else "complex64"


def widened(dtype: str) -> str:
    return complex_type(dtype) if is_complex(dtype) else real_type(dtype)
