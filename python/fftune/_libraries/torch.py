"""PyTorch's tensors, on its current stream and from its allocator."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from fftune._layout import HOST, WIDEST_BYTES, Device, Layout, misalignment, packed_strides
from fftune._libraries import torch_shifts
from fftune._libraries.base import Array, Library, half_turns
from fftune._operation import Operation, Shape

_BACKEND = "hip" if torch.version.hip else "cuda"
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def _is_distributed(x: Any) -> bool:
    if type(x) in _PLAIN_TYPES:
        return False
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(x, module.DTensor)


@functools.cache
def _side_stream(device: Any) -> Any:
    return torch.cuda.Stream(device, priority=-1)


class PyTorch(Library):
    xp = torch
    array_class = torch.Tensor
    bfloat16 = "bfloat16"
    complex32 = "complex32"

    def inspect(self, x: Array) -> tuple[Any, int]:
        address = x.data_ptr()
        # A negated view's memory does not hold its values, and autograd's zeros have no memory.
        is_lazy = x.is_neg() or not address
        strides = None if x.is_contiguous() else x.stride()
        remainder = address % WIDEST_BYTES and misalignment(address, x.itemsize)
        return (x.shape, strides, x.dtype, x.device, is_lazy, x.is_conj(), remainder), address

    def layout(self, signature: Any) -> Layout:
        shape, strides, dtype, device, is_lazy, is_conjugated, remainder = signature
        if device.type not in ("cpu", "cuda"):
            raise NotImplementedError(f"fftune cannot reach tensors on {device}")
        where = HOST if device.type == "cpu" else Device(_BACKEND, device.index)
        strides = None if is_lazy else strides or packed_strides(shape)
        layout = Layout(tuple(shape), strides, self.dtype_name(dtype), where)
        return layout._replace(is_conjugated=is_conjugated).placed(remainder, dtype.itemsize)

    def layout_of(self, x: Array) -> Layout:
        if self.is_concrete(x):
            return super().layout_of(x)
        return self.layout((x.shape, x.stride(), x.dtype, x.device, False, False, 0))

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")

    def nearest_type(self, dtype: str, like: Array) -> str:
        # Only `fftfreq` gets this far on Apple's GPUs.
        return "float32" if dtype == "float64" and like.device.type == "mps" else dtype

    address = staticmethod(torch.Tensor.data_ptr)

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        # PyTorch would copy a conjugated view just to allocate beside it.
        if not is_dynamo_compiling() and like.is_conj():
            like = like.conj()
        # It parses separate sizes a microsecond sooner than a tuple.
        return like.new_empty(*shape, dtype=dtype) if shape else like.new_empty((), dtype=dtype)

    def copy(self, x: Array, dtype: str) -> Array:
        x = self.aligned(x)
        return self.empty(x, x.shape, self.dtype(dtype)).copy_(x)

    def would_fault(self, x: Array) -> bool:
        # On the host too, where PyTorch moves a complex128 as one aligned vector.
        return x.is_complex() and self.is_concrete(x) and bool(x.data_ptr() % x.itemsize)

    def in_pieces(self, x: Array) -> Array:
        return torch.view_as_real(x)

    def assign(self, out: Array, values: Array) -> None:
        # A conjugated view has no view of its parts.
        if self.would_fault(out) and out.is_conj():
            out, values = out.conj(), values.conj_physical()
        super().assign(out, values)

    def aligned(self, x: Array) -> Array:
        if self.would_fault(x) and x.is_conj():
            return super().aligned(x.conj()).conj()
        return super().aligned(x)

    def filled(self, fresh: Array, value: float) -> Array:
        # A `DTensor` has no rule for the assignment of a number.
        return fresh.fill_(value)

    def conjugate(self, x: Array) -> Array:
        # PyTorch cannot batch the tangents of the view that `conj` gives.
        return x.conj_physical()

    def permuted(self, x: Array, order: Sequence[int]) -> Array:
        return x.permute(order)

    def shifted(self, x: Array, axes: Shape, sign: int) -> Array:
        if not self.is_concrete(x):
            return x.roll(half_turns(x.shape, axes, sign), axes)
        x = self.aligned(x) if x.data_ptr() % WIDEST_BYTES else x
        is_packed_first = x.is_cuda and not x.is_contiguous()
        return torch_shifts.mover(x.shape, x.dtype, axes, sign, x.requires_grad, is_packed_first)(x)

    def flipped(self, x: Array, axes: Shape) -> Array:
        return x.flip(axes)

    def joined(self, parts: list[Array], axis: int) -> Array:
        # Autograd cannot batch the gradients of its other name, `concatenate`.
        return torch.cat(parts, axis)

    def frames(self, signal: Array, extent: int, hop: int, axis: int = 0) -> Array:
        return signal.unfold(axis, extent, hop).movedim(-1, axis + 1)

    def overlapped(self, frames: Array, hop: int, axis: int) -> Array:
        shape, (count, extent) = list(frames.shape), frames.shape[axis : axis + 2]
        shape[axis : axis + 2] = [(count - 1) * hop + extent]
        rows = frames.movedim(axis + 1, -1)
        return torch.ops.aten.unfold_backward(rows, shape, axis, extent, hop)

    def number(self, like: Array, value: complex, dtype: str) -> Array:
        return torch.full((), value, dtype=self.dtype(dtype), device=like.device)

    def converted(self, x: Array, dtype: str) -> Array:
        return x.to(self.dtype(dtype))

    # These two call what torch.compile's generated code calls. The public `torch.empty` and
    # `torch.cuda.current_stream` would make a small transform slower than `torch.fft`'s.

    def allocator(self, packed: Layout) -> Callable[[Array], Array]:
        if 0 in packed.shape:
            return super().allocator(packed)
        shape, strides, dtype = packed.shape, packed.strides, self.dtype(packed.dtype)
        if packed.device == HOST:
            on_host = torch._C._dynamo.guards._empty_strided_cpu
            return lambda _: on_host(shape, strides, dtype)
        number, current = packed.device.number, torch._C._cuda_getDevice
        on_current = torch._C._dynamo.guards._empty_strided_cuda

        def allocate(like: Array) -> Array:
            if current() == number:
                return on_current(shape, strides, dtype)
            return torch.empty_strided(shape, strides, dtype=dtype, device=like.device)

        return allocate

    def stream_getter(self, device: Device) -> Callable[[], int | None]:
        if device == HOST:
            return super().stream_getter(device)
        return functools.partial(torch._C._cuda_getCurrentRawStream, device.number)

    def default_threads(self) -> int:
        return torch.get_num_threads()  # type: ignore[no-any-return]

    def can_read(self, x: Array) -> bool:
        return self.is_concrete(x) and not (x.is_cuda and torch.cuda.is_current_stream_capturing())

    def start_check(
        self, holds: Array, error: type[Exception], message: str
    ) -> Callable[[Array], Array]:
        if not self.can_read(holds):
            # The check joins the graph. `vmap` has no rule for it, so it takes the whole batch.
            whole = holds if is_dynamo_compiling() else torch.func.debug_unwrap(holds)
            torch._assert_async(whole.all(), message)
            return lambda result: result
        check = super().start_check(holds, error, message)
        if not holds.is_cuda:
            return check
        ready = torch.cuda.current_stream(holds.device).record_event()

        def finish(result: Array) -> Array:
            # On the caller's stream, this would wait for all that was started since.
            side = _side_stream(holds.device)
            side.wait_event(ready)
            with torch.cuda.stream(side):
                return check(result)

        return finish

    def make_room(self, out: Array, shape: Shape) -> None:
        if not out.numel() and out.shape != shape:
            out.resize_(shape)

    def own_copy(self, x: Array) -> Array:
        return x.full_tensor() if _is_distributed(x) else x

    def would_gather(self, x: Array, axis: int) -> bool:
        if not _is_distributed(x):
            return False
        import fftune._libraries.torch_dtensor as dtensor

        return dtensor.is_split(x, axis)

    def note_written(self, x: Array) -> None:
        torch.autograd.graph.increment_version(x)

    def is_concrete(self, x: Array) -> bool:
        return not (
            is_dynamo_compiling()
            or type(x) not in _PLAIN_TYPES
            or x.is_meta
            or _len_torch_dispatch_stack() > 0
            or _are_functorch_transforms_active()
            # Batched gradients, and tensors that outlive torch.func's transform, are wrappers.
            or not _has_storage(x)
            or _is_tracing()
        )

    def is_traced(self, x: Array) -> bool:
        return (
            not self.is_concrete(x)
            or (x.requires_grad and torch.is_grad_enabled())
            or forward_ad._current_level >= 0
        )

    def has_symbolic_shape(self, x: Array) -> bool:
        if not is_dynamo_compiling():
            return any(isinstance(n, torch.SymInt) for n in x.shape)
        # To the code that it traces, a symbol is an `int`.
        from torch.fx.experimental.symbolic_shapes import has_static_value

        return not all(has_static_value(n) for n in x.shape)

    def full_convolution(self, first: Array, second: Array, axes: Shape) -> Array:
        import fftune._libraries.torch_convolution  # noqa: F401

        return torch.ops.fftune.convolve(first, second, "full", axes)

    def trace(self, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
        import fftune._libraries.torch_operator as operator

        if torch.jit.is_tracing():
            raise NotImplementedError("torch.jit.trace cannot follow fftune: use torch.export")
        if _is_distributed(x) or (operands and any(map(_is_distributed, operands))):
            import fftune._libraries.torch_dtensor as dtensor

            return dtensor.apply(operation, x, operands)
        return operator.apply(operation, x, operands)


LIBRARY = PyTorch()
