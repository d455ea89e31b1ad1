"""An all-to-all that stays one under `vmap`.

If that maps over an explicit mesh axis, JAX's own leaves the axis to XLA, which gathers along it.
"""

from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from fftune._libraries.base import Array

_PRIMITIVE = Primitive("fftune_all_to_all")


def names_in(entry: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """The mesh axes of one entry of a `PartitionSpec`."""
    return (entry,) if isinstance(entry, str) else entry or ()


def all_to_all(x: Array, name: str, source: int, target: int) -> Array:
    """Joins the parts of `source` that lie along a manual mesh axis, and splits `target`."""
    size = jax.lax.axis_size(name)
    return _PRIMITIVE.bind(x, name=name, size=size, source=source, target=target)


def _result(x: Any, *, name: str, size: int, source: int, target: int) -> Any:
    shape = list(x.shape)
    shape[source], shape[target] = shape[source] * size, shape[target] // size
    return x.update(tuple(shape))


def _jaxs_own(x: Array, *, name: str, size: int, source: int, target: int) -> Array:
    def exchanged(x: Array) -> Array:
        return jax.lax.all_to_all(x, name, target, source, tiled=True)

    sharding = jax.typeof(x).sharding
    if names := {it for entry in sharding.spec for it in names_in(entry)}:
        specs = {"in_specs": sharding.spec, "out_specs": sharding.spec}
        return jax.shard_map(exchanged, mesh=sharding.mesh, axis_names=names, **specs)(x)
    return exchanged(x)


def _transpose(cotangent: Array, _: Any, *, name: str, size: int, source: int, target: int) -> Any:
    return [all_to_all(cotangent, name, target, source)]


def _batch(arrays: Any, dimensions: Any, *, name: str, size: int, source: int, target: int) -> Any:
    (x,), (at,) = arrays, dimensions
    return all_to_all(x, name, source + (source >= at), target + (target >= at)), at


_PRIMITIVE.def_abstract_eval(_result)
ad.deflinear2(_PRIMITIVE, _transpose)
batching.primitive_batchers[_PRIMITIVE] = _batch
mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(_jaxs_own, multiple_results=False))
