"""JAX's arrays, where DLPack and the array API standard do not say enough."""

import contextlib
from typing import Any

import jax

from fftune._libraries.base import Array
from fftune._libraries.dlpack import DLPack


def in_device_memory(x: Array) -> Array:
    """An array in the host's memory, such as `pinned_host`, still belongs to its GPU. JAX allocates
    and computes there, so that is where it is transformed."""
    if isinstance(x, jax.core.Tracer):
        return x
    kind = next(iter(x.devices())).default_memory().kind
    if x.sharding.memory_kind == kind:
        return x
    return jax.device_put(x, x.sharding.with_memory_kind(kind))


class JAX(DLPack):
    def wide_types(self) -> contextlib.AbstractContextManager[Any]:
        return jax.enable_x64(True)  # type: ignore[no-any-return]


LIBRARY = JAX(jax.numpy)
