"""An operation on one device, as a call that XLA makes to our handler in `python/src/xla`."""

import ctypes
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from fftune import _call, _end_weights, _native, _numbers, _planners
from fftune._layout import Device, Layout
from fftune._libraries.base import Array
from fftune._libraries.jax import BACKENDS, LIBRARY, located
from fftune._operation import Operation

TARGET = "fftune_transform"

_HANDLER = jax.ffi.pycapsule(ctypes.c_void_p(_native.xla_handler()))
_STAGES = dict.fromkeys(("instantiate", "initialize", "execute"), _HANDLER)
# JAX keeps those of a platform until it has one.
for _platform in ("cpu", "CUDA", "ROCM"):
    jax.ffi.register_ffi_target(TARGET, _STAGES, platform=_platform)


def _planning_device(platform: str) -> Device:
    """It sizes the work buffer for all of this process's devices, on each of which XLA may run."""
    if platform not in BACKENDS:
        raise NotImplementedError(f"fftune cannot reach JAX's platform {platform}")
    devices = list(dict.fromkeys(map(located, jax.local_devices(backend=platform))))
    for device in devices:
        _planners.planner(device).serve_xla(*device)
    return devices[0]


def _marks(marks: _end_weights.Marks) -> Array:
    """Computed, since a constant could be half as long as the data."""
    places = jnp.arange(marks.extent)
    return ((places == marks.places[0]) | (places == marks.places[-1])).astype("uint8")


def called(platform: str, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
    device = _planning_device(platform)
    source, *layouts = (Layout.packed(it.shape, it.dtype.name, device) for it in (x, *operands))
    call = _call.Call(LIBRARY, operation, source, layouts)
    shape, dtype = call.result.shape, LIBRARY.dtype(call.result.dtype)
    if call.plan is None:
        return jnp.zeros(shape, dtype)
    arguments = [x.astype(_numbers.array_type(operation.input_type)), *operands]
    for at, its_type in call.copied_operands:
        arguments[1 + at] = operands[at].astype(its_type)
    arguments += map(_marks, _end_weights.marks(operation))
    aliases = {}
    if call.leaves_zeros:
        aliases[len(arguments)] = 0
        arguments.append(jnp.zeros(shape, dtype))
    results = jax.ShapeDtypeStruct(shape, dtype), jax.ShapeDtypeStruct((call.work_bytes,), "uint8")
    result, _ = jax.ffi.ffi_call(TARGET, results, input_output_aliases=aliases)(
        *arguments,
        backend=device.backend,
        problem=call.plan.problem,
        recipe=operation.recipe or "",
        offset=str(call.input_offset),
    )
    return result
