"""Writes a kernel into the graph: views of its arrays, the operator, and views of the result."""

from typing import Any

import torch

from fftune import _numbers
from fftune._libraries.torch import LIBRARY
from fftune._operation import Shape, replaced
from fftune.torch._compile import tables
from fftune.torch._compile.kernel import Kernel, type_of
from fftune.torch._compile.lazy import frames_of
from fftune.torch._compile.nodes import Node, hint, repeats_elements, slowest_first, tensor_of
from fftune.torch._compile.terms import Derived, Read, Scalar, Steps, Stored, Turns
from fftune.torch._compile.writer import Writer

aten, prims = torch.ops.aten, torch.ops.prims


def _with_frames(order: Shape, counting: int, axis: int) -> Shape:
    """The operator has its axis right after the dimension that counts frames."""
    others = [dim for dim in order if dim != axis]
    after = others.index(counting) + 1
    return (*others[:after], axis, *others[after:])


class _Emitter:
    def __init__(self, writer: Writer, kernel: Kernel, promised: Any, new: dict[Node, Node]):
        self.writer, self.kernel, self.promised, self.new = writer, kernel, promised, new

    def converted(self, node: Node, dtype: Any) -> Node:
        if tensor_of(node).dtype == dtype:
            return node
        return self.writer.call(prims.convert_element_type.default, node, dtype)

    def made_up(self, read: Read) -> Node:
        source, device = read.source, self.promised.device
        assert isinstance(source, Scalar | Steps | Turns)
        dtype = LIBRARY.dtype(type_of(read, self.kernel.operation.output_type))
        if isinstance(source, Scalar):
            return self.writer.call(aten.full.default, [], source.value, dtype=dtype, device=device)
        return self.writer.call(*tables.call_for(source, read.spans[0], dtype, device))

    def array(self, read: Read) -> Node:
        source, writer = read.source, self.writer
        if isinstance(source, Stored):
            node = self.new.get(source.node, source.node)
        elif isinstance(source, Derived) and source.operator is aten.view.default:
            node = writer.reshaped(self.array(source.read), *source.arguments)
        elif isinstance(source, Derived):
            node = writer.call(source.operator, self.array(source.read), *source.arguments)
        else:
            return writer.reshaped(self.made_up(read), read.shape)
        for axis, span in enumerate(read.spans):
            if span.wraps():
                node = writer.call(aten.roll.default, node, [span.size - span.start], [axis])
                span = span._replace(start=0)
            if not span.is_whole():
                node = writer.call(
                    aten.slice.Tensor, node, axis, span.start, span.start + span.extent
                )
        shown = [axis for axis in read.order if axis is not None]
        hidden = [axis for axis in range(len(read.spans)) if axis not in shown]
        return writer.reshaped(writer.permuted(node, (*hidden, *shown)), read.shape)

    def readable(self, read: Read) -> Node:
        like = self.kernel.operation.output_type
        dtype = _numbers.read_as(type_of(read, like), like)
        return self.converted(self.array(read), LIBRARY.dtype(dtype))

    def promised_order(self) -> Shape:
        """The order of dimensions in which a packed result has the strides that were traced."""
        operation, kept = self.kernel.operation, self.kernel.kept
        summed = (*operation.sum, *self.kernel.summed_axes)
        both = zip(self.promised.stride(), self.promised.shape, strict=True)
        strides = iter([stride for stride, size in both if hint(size) != 1])
        is_shown = [hint(span.extent) != 1 and dim not in summed for dim, span in enumerate(kept)]
        # The other dimensions keep their places.
        places = [dim for dim, shown in enumerate(is_shown) if shown]
        slowest = iter(slowest_first([next(strides) for _ in places]))
        return tuple(places[next(slowest)] if shown else dim for dim, shown in enumerate(is_shown))

    def broadcast(self, read: Read, shape: Shape) -> Node:
        node = self.readable(read)
        if list(map(hint, shape)) == list(map(hint, read.shape)):
            return node
        return self.writer.call(aten.expand.default, node, list(shape))

    def input(self, keeps_strides: bool) -> tuple[Node, Shape, int]:
        """The operator's `x`, the order of its dimensions, and the hop if it is a signal.
        Inductor would copy frames that were given as a view."""
        kernel, axes = self.kernel, self.kernel.operation.axes
        shape = replaced(kernel.shape, axes, kernel.operation.input_extents)
        if kernel.frames:
            order = _with_frames(tuple(range(len(shape))), *kernel.frames, *axes)
        else:
            order = self.promised_order()
        frames = frames_of(kernel.x)
        if frames and axes == (frames.within,) and kernel.frames in ((), (frames.dim,)):
            if kernel.x.shape[frames.dim] != 1 and kernel.x.shape[frames.within] != 1:
                order = _with_frames(order, frames.dim, frames.within)
                dims = tuple(dim for dim in order if dim != frames.within)
                shape = replaced(shape, (frames.dim,), (frames.signal.shape[frames.dim],))
                signal = self.broadcast(
                    frames.signal.arranged(dims), tuple(shape[it] for it in dims)
                )
                return signal, order, frames.hop
        x = self.broadcast(kernel.x, shape)
        if not (keeps_strides or kernel.frames or repeats_elements(tensor_of(x))):
            order = slowest_first(tensor_of(x).stride())
        return self.writer.permuted(x, order), order, 0

    def result(self, keeps_strides: bool) -> Node:
        kernel, writer, operation = self.kernel, self.writer, self.kernel.operation
        x, order, input_hop = self.input(keeps_strides)
        operation = operation._replace(
            axes=tuple(map(order.index, operation.axes)),
            sum=tuple(sorted(map(order.index, operation.sum))),
            input_hop=input_hop,
        )
        operands = [self.readable(read.arranged(order)) for read in kernel.operands]
        fields = [list(it) if isinstance(it, tuple) else it for it in operation]
        node = writer.call(torch.ops.fftune.transform.default, x, *fields, *operands)
        node = self.overlapped(node) if operation.output_hop else self.cut_and_summed(node, order)
        node = self.converted(writer.reshaped(node, self.promised.shape), self.promised.dtype)
        return writer.laid_out(node, self.promised) if keeps_strides else node

    def overlapped(self, node: Node) -> Node:
        """A signal can go on after its last frame."""
        (dim,), signal = self.kernel.frames, tensor_of(node)
        missing = self.promised.shape[dim] - signal.shape[dim]
        if isinstance(missing, int) and not missing:
            return node
        pads = [0, 0] * (signal.ndim - 1 - dim) + [0, missing]
        return self.writer.call(aten.constant_pad_nd.default, node, pads)

    def cut_and_summed(self, node: Node, order: Shape) -> Node:
        kernel, writer = self.kernel, self.writer
        left = [dim for dim in order if dim not in kernel.operation.sum]
        for at, dim in enumerate(left):
            if not kernel.kept[dim].is_whole():
                node = writer.call(
                    aten.slice.Tensor, node, at, kernel.kept[dim].start, kernel.kept[dim].size
                )
        if kernel.summed_axes:
            places = [left.index(dim) for dim in kernel.summed_axes]
            node = writer.call(aten.sum.dim_IntList, node, places, True)
        return writer.permuted(node, [left.index(dim) for dim in sorted(left)])


def emit(
    writer: Writer, root: Node, kernel: Kernel, keeps_strides: bool, new: dict[Node, Node]
) -> None:
    """In place of the root. `new` has what stands for the roots that were replaced before."""
    before = root.prev
    with writer.graph.inserting_before(root):
        new[root] = _Emitter(writer, kernel, tensor_of(root), new).result(keeps_strides)
    writer.replace(root, new[root], before)
