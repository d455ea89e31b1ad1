"""What a kernel costs, as the bytes that a GPU could move in the same time.

The figures only have to rank the ways to cut one graph into kernels.
"""

import math

from fftune import _numbers
from fftune._expressions import Step
from fftune._operation import CONVOLUTIONS
from fftune.torch._compile.kernel import Kernel, type_of
from fftune.torch._compile.nodes import Node, hint, tensor_of
from fftune.torch._compile.rules import FRAMES, OVERLAP_ADD
from fftune.torch._compile.terms import Derived, Read, Stored, Turns

LAUNCH = 8e6
# For each point, in single precision. A GPU does about ten instructions while it moves a byte.
_ARITHMETIC = 0.1
_SLOW_FUNCTIONS = {
    "/": 1.0,
    "sqrt": 1.0,
    "abs": 1.0,
    "exp": 2.5,
    "log": 2.5,
    "sin": 2.5,
    "cos": 2.5,
}
_FOR_EACH_HALVING = 0.75
_ATOMIC_ADDITION = 24.0
# To make one entry of a table of turns.
_FOR_EACH_TURN = 100.0
# Of an operand's bytes at each point, where they come from a cache.
_CACHED = 0.25
# Memory is read in pieces of so many bytes.
_SECTOR = 32
# A larger item takes more than one pass.
_SHARED_MEMORY = 1 << 18


def _bytes(node: Node) -> int:
    tensor = tensor_of(node)
    if tensor is None:
        return 0
    steps = list(zip(map(hint, tensor.shape), map(hint, tensor.stride()), strict=True))
    reach = 1 + sum((size - 1) * stride for size, stride in steps)
    gap = min((stride for size, stride in steps if size > 1 and stride), default=1)
    each = min(gap * tensor.itemsize, _SECTOR)
    return int(min(math.prod(size for size, _ in steps) * each, reach * tensor.itemsize))


def _share(read: Read) -> float:
    """How much of its source a read touches."""
    extents = [span.extent for span in read.spans]
    if isinstance(read.source, Stored):
        for axis, stride in enumerate(map(hint, tensor_of(read.source.node).stride())):
            in_a_sector = _SECTOR // max(1, stride * read.source.dtype.itemsize)
            extents[axis] = max(extents[axis], min(read.spans[axis].size, in_a_sector))
    return math.prod(extents) / math.prod(span.size for span in read.spans)


def of_read(read: Read) -> float:
    """With what it takes to make the array."""
    source = read.source
    if isinstance(source, Stored):
        whole, tensor = float(_bytes(source.node)), tensor_of(source.node)
        # PyTorch copies such a view for an operator that does not know of them.
        making = LAUNCH + 2 * whole if tensor.is_conj() or tensor.is_neg() else 0.0
    elif isinstance(source, Derived):
        whole, making = of_read(source.read), 0.0
        if source.is_copy:
            copy = math.prod(span.size for span in read.spans) * _element_bytes(read)
            whole, making = copy, LAUNCH + whole + copy
    elif isinstance(source, Turns):
        return LAUNCH + _FOR_EACH_TURN * read.spans[0].extent
    else:
        return 0.0
    if any(span.wraps() for span in read.spans):
        making += LAUNCH + 2 * whole
    return making + whole * _share(read)


def _element_bytes(read: Read) -> int:
    source = read.source
    if isinstance(source, Derived):
        return _element_bytes(source.read)
    return int(source.dtype.itemsize) if isinstance(source, Stored) else 4


def _of_operand(read: Read, like: str) -> float:
    stored = type_of(read, like)
    if _numbers.read_as(stored, like) == stored:
        return of_read(read)
    return LAUNCH + 3 * of_read(read)


def _of_step(step: Step, steps: tuple[Step, ...]) -> float:
    if step.function in ("name", "number"):
        return _CACHED * (4 if step.is_real else 8) * (step.function == "name" and step.of != "x")
    is_power = step.function == "**" and steps[step.of[1]].of not in (2, 3, 4)
    slow = _SLOW_FUNCTIONS.get("log" if is_power else step.function, _ARITHMETIC)
    return slow * (1 if step.is_real else 2)


def of_kernel(kernel: Kernel) -> float:
    operation = kernel.operation
    written = _numbers.TYPES[operation.output_type]
    width = 2 if written.precision == "f64" else 1
    items, length = math.prod(operation.loop_lengths(kernel.shape)), math.prod(operation.lengths)
    points = length if operation.kind in ("c2c", "conv") else length / 2
    transform = items * points * width * _FOR_EACH_HALVING * math.log2(length)
    if points * width * 8 > _SHARED_MEMORY:
        extents = (operation.input_extents[-1], operation.output_extents[-1])
        share = 1 if len(operation.axes) == 1 else min(1, 2 * min(extents) / operation.lengths[-1])
        transform += max(1, len(operation.axes) - 1) * 2 * items * points * width * 8 * share
    dropped = (*operation.sum, *kernel.frames)
    results = math.prod(n for dim, n in enumerate(kernel.shape) if dim not in dropped)
    stores = results * written.size
    if kernel.summed_axes or not all(span.is_whole() for span in kernel.kept):
        stores = int(LAUNCH + 2 * stores)
    work = sum(
        count * width * _of_step(step, steps)
        for steps, count in kernel.expressions
        for step in steps
    )
    loads = sum(_of_operand(it, operation.output_type) for it in (kernel.x, *kernel.operands))
    return LAUNCH + loads + stores + work + transform * (1 + (operation.kind in CONVOLUTIONS))


def _is_complex(node: Node) -> bool:
    tensors = map(tensor_of, (node, *node.all_input_nodes))
    return any(tensor is not None and tensor.is_complex() for tensor in tensors)


def _copies_frames(root: Node, reads: list[Read]) -> bool:
    """Overlapping frames are a view in PyTorch, but Inductor writes each of them out."""
    tensor = tensor_of(root)
    is_overlapping = _bytes(root) < math.prod(map(hint, tensor.shape)) * tensor.itemsize
    return is_overlapping and any(map(_has_frames, reads))


def _has_frames(read: Read) -> bool:
    source = read.source
    return isinstance(source, Derived) and (source.operator is FRAMES or _has_frames(source.read))


def under_inductor(root: Node, computing: list[Node], reads: list[Read]) -> float:
    """It makes one kernel of the nodes that compute with reals. It has none for complex numbers,
    so each of those nodes is a pass of PyTorch's own."""
    eager = [node for node in computing if _is_complex(node)]
    cost = sum(LAUNCH + sum(map(_bytes, (node, *node.all_input_nodes))) for node in eager)
    if len(eager) < len(computing):
        cost += LAUNCH + _bytes(root) + sum(map(_of_fused_read, reads))
    if _copies_frames(root, reads):
        cost += LAUNCH + 2 * math.prod(map(hint, tensor_of(root).shape)) * tensor_of(root).itemsize
    if root.target is OVERLAP_ADD:
        cost += 2 * LAUNCH + _ATOMIC_ADDITION * math.prod(map(hint, tensor_of(root.args[0]).shape))
    return cost


def suit_inductor(computing: list[Node]) -> bool:
    return not any(_is_complex(node) or node.target is OVERLAP_ADD for node in computing)


def _of_fused_read(read: Read) -> float:
    """Inductor moves elements by their indices, with no copy."""
    if isinstance(read.source, Derived):
        return _of_fused_read(read.source.read)
    return of_read(Read(read.source, tuple(it._replace(start=0) for it in read.spans), read.order))
