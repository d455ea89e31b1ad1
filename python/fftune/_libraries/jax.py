"""JAX's arrays and tracers. Every transform of them is a primitive, which XLA runs."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec

from fftune._layout import HOST, Device, Layout
from fftune._libraries.base import Array
from fftune._libraries.dlpack import DLPack
from fftune._operation import Operation, Shape

# Ours, by JAX's names for its platforms.
BACKENDS = {"cpu": "cpu", "cuda": "cuda", "rocm": "hip"}


def _is_tracer(x: Array) -> bool:
    return isinstance(x, jax.core.Tracer)


def in_device_memory(x: Array) -> Array:
    """An array in the host's memory, such as `pinned_host`, still belongs to its GPU. JAX allocates
    and computes there, so that is where it is transformed."""
    if _is_tracer(x):
        return x
    kind = next(iter(x.sharding.addressable_devices)).default_memory().kind
    if x.sharding.memory_kind == kind:
        return x
    return jax.device_put(x, x.sharding.with_memory_kind(kind))


@functools.cache
def located(device: Any) -> Device:
    if device.platform == "cpu":
        return HOST
    # The platform is "gpu" for both makers.
    for platform, backend in BACKENDS.items():
        if platform in device.client.platform_version.lower():
            return Device(backend, device.local_hardware_id)
    raise NotImplementedError(f"fftune cannot reach JAX's device {device}")


def _usual_device() -> Any:
    chosen = jax.config.jax_default_device
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


class EagerJAX(DLPack):
    """For a release that is too old for the primitive."""

    def wide_types(self) -> contextlib.AbstractContextManager[Any]:
        return jax.enable_x64(True)  # type: ignore[no-any-return]

    def inspect(self, x: Array) -> tuple[Any, int]:
        if _is_tracer(x) or len(x.sharding.device_set) > 1:
            raise NotImplementedError("traced and sharded arrays need JAX 0.11 or later")
        return super().inspect(x)


class JAX(EagerJAX):
    def inspect(self, x: Array) -> tuple[Any, int]:
        """No address is needed, and asking for one would wait for the array."""
        device = _usual_device() if _is_tracer(x) else next(iter(x.sharding.addressable_devices))
        return (x.shape, x.dtype, device, jax.config.jax_enable_x64), 0

    def layout(self, signature: Any) -> Layout:
        shape, dtype, device, _ = signature
        return Layout.packed(shape, self.dtype_name(dtype), located(device))

    def nearest_type(self, dtype: str, like: Array) -> str:
        return self.dtype_name(jax.dtypes.canonicalize_dtype(dtype))

    def device_for(self, x: Array) -> Any:
        """JAX takes an array that has none to where it is used."""
        is_placed = not _is_tracer(x) and x.committed and len(x.sharding.device_set) == 1
        return x.device if is_placed else None

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        # Arrays that are joined must have the same explicit sharding.
        sharding = jax.typeof(like).sharding
        if len(shape) != like.ndim or not any(sharding.spec):
            return jnp.zeros(shape, dtype, device=self.device_for(like))
        each = zip(shape, like.shape, sharding.spec, strict=True)
        spec = PartitionSpec(*(names if m == n else None for m, n, names in each))
        return jnp.zeros(shape, dtype, out_sharding=sharding.update(spec=spec))

    def number(self, like: Array, value: complex, dtype: str) -> Array:
        return jnp.asarray(value, dtype)

    def overlapped(self, frames: Array, hop: int, axis: int) -> Array:
        """A scatter would add in any order. This adds one hop of all the frames at a time."""
        (count, extent), signal = frames.shape[axis : axis + 2], None
        before, after, hops = frames.shape[:axis], frames.shape[axis + 2 :], -(-extent // hop)
        for at in range(hops):
            part = jax.lax.slice_in_dim(frames, at * hop, min(extent, at * hop + hop), 1, axis + 1)
            margins = [(0, 0)] * frames.ndim
            margins[axis : axis + 2] = (at, hops - 1 - at), (0, hop - part.shape[axis + 1])
            signal = jnp.pad(part, margins) + (0 if signal is None else signal)
        signal = jnp.reshape(signal, (*before, (count + hops - 1) * hop, *after))
        return jax.lax.slice_in_dim(signal, 0, (count - 1) * hop + extent, 1, axis)

    def can_read(self, x: Array) -> bool:
        # Under `jit`, what is computed from a constant is a tracer too.
        return not (_is_tracer(x) or _is_tracer(jax.lax.neg(0)))

    def start_check(
        self, holds: Array, error: type[Exception], message: str
    ) -> Callable[[Array], Array]:
        if self.can_read(holds):
            return super().start_check(holds, error, message)

        def on_host(all_hold: Array) -> None:
            if not all_hold:
                raise error(message)

        def finish(result: Array) -> Array:
            # Only the host can raise an error, so a NaN says it wherever there is one.
            if jnp.issubdtype(result.dtype, jnp.inexact):
                return result * jnp.where(jnp.all(holds), 1, jnp.nan).astype(result.dtype)
            jax.debug.callback(on_host, jnp.all(holds))
            return result

        return finish

    def is_concrete(self, x: Array) -> bool:
        return not _is_tracer(x)

    def is_traced(self, x: Array) -> bool:
        return True

    def trace(self, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
        import fftune._libraries.jax_primitive as primitive

        return primitive.apply(operation, x, operands)


LIBRARY = (JAX if jax.__version_info__ >= (0, 11) else EagerJAX)(jnp)
