"""The array libraries. Each has a module here, which is imported when its first array comes."""

import sys
from typing import Any

from fftune._libraries.base import Array, Library, cut

__all__ = ["Array", "Library", "adopt", "cut", "own"]


def adopt(x: Any) -> tuple[Library, Array]:
    """An array's library, and the array. What is no array, such as a list, becomes NumPy's."""
    # Nothing is remembered here: torch.compile can follow an import, but would guard on a cache.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        import fftune._libraries.torch as for_torch

        return for_torch.LIBRARY, x
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(x, cupy.ndarray):
        import fftune._libraries.cupy as for_cupy

        return for_cupy.LIBRARY, x
    numpy = sys.modules.get("numpy")
    is_numpy = numpy is not None and isinstance(x, numpy.ndarray)
    if not is_numpy and hasattr(x, "__dlpack__"):
        jax = sys.modules.get("jax")
        if jax is not None and isinstance(x, jax.Array):
            import fftune._libraries.jax as for_jax

            return for_jax.LIBRARY, for_jax.in_device_memory(x)
        import fftune._libraries.dlpack as for_others

        return for_others.adopt(x)
    import fftune._libraries.numpy as for_numpy

    return for_numpy.LIBRARY, for_numpy.as_array(x)


def own(library: Library, array: Any, name: str) -> Array:
    """One more array of a call, which must be of the same library."""
    its_library, array = adopt(array)
    if its_library is not library:
        theirs, ours = its_library.xp.__name__, library.xp.__name__
        raise TypeError(f"{name} is an array of {theirs}, and the data is of {ours}")
    return array
