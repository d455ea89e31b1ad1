"""Number types, by the names that NumPy and PyTorch share, and SciPy's rules for promoting them."""

from typing import NamedTuple


class NumberType(NamedTuple):
    # None for integers, which are read in either.
    precision: str | None
    storage: str
    is_complex: bool
    size: int


# A uint16 that holds a bfloat16, in a library that lacks it. Only a plan that is told reads it so.
BFLOAT16_BITS = "bfloat16_bits"

# Those that a plan can read.
TYPES = {
    "bool": NumberType(None, "u8", False, 1),
    "uint8": NumberType(None, "u8", False, 1),
    "int8": NumberType(None, "i8", False, 1),
    "uint16": NumberType(None, "u16", False, 2),
    "int16": NumberType(None, "i16", False, 2),
    "float16": NumberType("f32", "f16", False, 2),
    "bfloat16": NumberType("f32", "bf16", False, 2),
    BFLOAT16_BITS: NumberType("f32", "bf16", False, 2),
    "float32": NumberType("f32", "full", False, 4),
    "float64": NumberType("f64", "full", False, 8),
    "complex32": NumberType("f32", "f16", True, 4),
    "complex64": NumberType("f32", "full", True, 8),
    "complex128": NumberType("f64", "full", True, 16),
}


def array_type(dtype: str) -> str:
    """What an array library calls it."""
    return "uint16" if dtype == BFLOAT16_BITS else dtype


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
    return in_precision(dtype, is_complex(dtype))


def in_precision(dtype: str, is_complex: bool) -> str:
    """A full type of the same precision."""
    return complex_type(dtype) if is_complex else real_type(dtype)


def read_as(stored: str, like: str) -> str:
    """The type itself if a plan in the precision of `like` can read it, and else the nearest."""
    is_readable = stored in TYPES and TYPES[stored].precision in (None, TYPES[like].precision)
    return stored if is_readable else in_precision(like, is_complex(stored))


def integer_bits(dtype: str) -> int:
    return 1 if dtype == "bool" else int(dtype.rpartition("int")[2])


def _part_bits(dtype: str) -> int:
    """Of the narrowest real floating type that can stand for it."""
    if is_integer(dtype):
        return min(64, max(16, 2 * integer_bits(dtype)))
    number = TYPES[promoted(dtype)]
    return number.size * (4 if number.is_complex else 8)


def common_type(first: str, second: str) -> str:
    """NumPy's `result_type`, which other libraries lack for some types, or answer differently."""
    both = (first, second)
    if "object" in both:
        return "object"
    if is_integer(first) and is_integer(second):
        signed = [integer_bits(each) for each in both if each.startswith("int")]
        unsigned = [integer_bits(each) for each in both if not each.startswith("int")]
        if not signed:
            return "bool" if max(unsigned) == 1 else f"uint{max(unsigned)}"
        bits = max(signed + [2 * each for each in unsigned])
        return "float64" if bits > 64 else f"int{bits}"
    bits = max(_part_bits(first), _part_bits(second))
    if is_complex(first) or is_complex(second):
        return f"complex{2 * max(32, bits)}"
    if bits == 16 and "bfloat16" in both:
        return "float32" if "float16" in both else "bfloat16"
    return f"float{bits}"
