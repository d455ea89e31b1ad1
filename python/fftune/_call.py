"""An operation that is planned for arrays of one layout, and the short way to it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from fftune import _end_weights, _native, _numbers, _planners, _request, _workers
from fftune._layout import HOST, Layout
from fftune._libraries import Array, Library, adopt
from fftune._operation import Operation, Shape
from fftune._request import OperandLayout

# A call's filters, if it has any, and then an array or a number for each of the operation's names.
Operands = Sequence[Any]
NUMBERS = (float, complex)


class Call:
    """All that can be worked out from the layouts is, so that a run does little but launch."""

    def __init__(
        self,
        library: Library,
        operation: Operation,
        source: Layout,
        operands: Sequence[OperandLayout] = (),
        result: Layout | None = None,
        in_place: bool = False,
    ) -> None:
        self.library, self.operation = library, operation
        self.points, self.last_use = sum(operation.lengths), 0
        device, named = source.device, _request.operand_shapes(operation, operands)
        shape = operation.output_shape(source.shape, named)
        self.result = result = result or Layout.packed(shape, operation.output_type, device)
        if result.device != device:
            raise ValueError(f"out is on {result.device}, and x on {device}")
        self.allocate, self.stream = library.allocator(result), library.stream_getter(device)
        self.is_on_host = device == HOST
        read = [_readable_operand(operation, at, operands, source) for at in range(len(operands))]
        # The places of the operands that a plan cannot read where they are, with their new types.
        self.copied_operands = [
            (at, it.dtype)
            for at, it in enumerate(read)
            if isinstance(it, Layout) and it is not operands[at]
        ]
        self.copies_input = not _is_readable(operation, source, result, read)
        if self.copies_input:
            source = Layout.packed(source.shape, operation.input_type, device)
        self.input_offset = _request.input_offset_bytes(operation, source)
        self.in_place = in_place and not self.copies_input
        # Without a plan, the result is empty, all padding, or a sum of nothing.
        self.plan, self.work_bytes = None, 0
        self.constants: list[_native.Constant] | None = None
        points = operation.broadcast_points(source.shape, named)
        if 0 not in points and 0 not in shape:
            problem = _request.request(operation, source, result, read, self.in_place)
            self.plan = _planners.make_plan(device, problem, operation.recipe)
            self.work_bytes = self.plan.work_bytes
            if marks := _end_weights.marks(operation):
                self.constants = [_native.Constant(self.plan, each.values()) for each in marks]
        elif 0 not in (*shape, *operation.loop_lengths(points)) and operation.has_expressions():
            raise ValueError(f"an array of shape {source.shape} has no points for an expression")
        self.leaves_zeros = self.plan is None or operation.output_hop > operation.output_extents[0]

    def run(
        self,
        x: Array,
        address: int,
        workers: int | None,
        operands: Operands = (),
        out: Array = None,
    ) -> Array:
        library, plan = self.library, self.plan
        if workers is not None:
            threads = _workers.counted(workers)
        else:
            threads = library.default_threads() if self.is_on_host else 1
        if out is None:
            out = self.allocate(x)
        if self.leaves_zeros:
            out = library.filled(out, 0)
        if plan is None:
            return out
        work, work_address, arguments = None, 0, operands
        if self.copies_input:
            x = library.copy(x, _numbers.array_type(self.operation.input_type))
            address = library.address(x)
        if operands:
            operands = list(operands)
            for at, dtype in self.copied_operands:
                operands[at] = library.copy(operands[at], dtype)
            arguments = [it if type(it) in NUMBERS else library.address(it) for it in operands]
        if self.work_bytes:
            work = library.scratch(x, self.work_bytes)
            work_address = library.address(work)
        memory = (address + self.input_offset, library.address(out), work_address)
        for_graph: object = self.constants
        if self.constants is not None:
            arguments = [*arguments, *(each.address for each in self.constants)]
        if library.frees_under_graphs:
            for_graph = (x, operands, work, out, self.constants)
        plan.run(memory, arguments, self.stream(), threads, for_graph)
        return out


def _readable_operand(
    operation: Operation, at: int, operands: Sequence[OperandLayout], source: Layout
) -> OperandLayout:
    """The operand's own layout, or that of the copy that a plan needs."""
    given, are_filters = operands[at], at == 0 and operation.has_filters()
    if not isinstance(given, Layout):
        return given
    if given.device != source.device:
        what = "the filters are" if are_filters else f"{operation.names[at - len(operands)]} is"
        raise ValueError(f"{what} on {given.device}, and the data on {source.device}")
    if are_filters:
        wanted = _numbers.in_precision(operation.output_type, _numbers.is_complex(given.dtype))
    else:
        wanted = _numbers.read_as(given.dtype, operation.output_type)
    is_placed = given.is_packed() if are_filters else given.strides is not None
    return (
        given
        if is_placed and given.dtype == wanted
        else Layout.packed(given.shape, wanted, given.device)
    )


def _is_readable(
    operation: Operation, source: Layout, result: Layout, operands: Sequence[OperandLayout]
) -> bool:
    """Whether a plan can read the array where it is."""
    return (
        source.dtype == _numbers.array_type(operation.input_type)
        and source.strides is not None
        and (_request.has_whole_pairs(source) or not operation.takes_pairs)
        and not (source.is_conjugated and _request.has_two_parts(operation))
        and _request.fits_library(operation, source, result, operands)
        and not _would_reorder_axes(operation, source, result)
    )


def _would_reorder_axes(operation: Operation, source: Layout, result: Layout) -> bool:
    """The planner orders three or more axes to suit the strides, and each order rounds differently.
    Code that was written for SciPy expects the same result from a transposed array."""
    is_hosts_volume = source.device == HOST and len(operation.axes) > 2
    return is_hosts_volume and source.is_permuted() and not result.is_permuted()


def signatures(library: Library, operands: Operands) -> tuple[Any, ...]:
    """As `Library.inspect` gives them. That of a number is its type."""
    return tuple([type(it) if type(it) in NUMBERS else library.inspect(it)[0] for it in operands])


def layouts(library: Library, operands: Operands) -> list[OperandLayout]:
    return [type(it) if type(it) in NUMBERS else library.layout_of(it) for it in operands]


def shapes(operands: Operands) -> list[Shape]:
    return [() if type(it) in NUMBERS else tuple(it.shape) for it in operands]


def any_traced(library: Library, operands: Operands) -> bool:
    for each in operands:
        if type(each) not in NUMBERS and library.is_traced(each):
            return True
    return False


def are_concrete(library: Library, x: Array, operands: Operands) -> bool:
    for each in operands:
        if type(each) not in NUMBERS and not library.is_concrete(each):
            return False
    return library.is_concrete(x)


Describe = Callable[..., Operation]

calls: _planners.Cache[Call] = _planners.Cache()
_operations: _planners.Cache[_planners.Kept[Operation]] = _planners.Cache()


def described(
    library: Library,
    describe: Describe,
    arguments: tuple[Hashable, ...],
    x: Array,
    operands: Operands = (),
) -> Operation:
    if not are_concrete(library, x, operands):
        return describe(library, x, operands, *arguments)
    key = (arguments, library.inspect(x)[0], operands and signatures(library, operands), library)
    kept = _operations.get(key)
    if kept is None:
        kept = _operations.add(key, _planners.Kept(describe(library, x, operands, *arguments)))
    return kept.value


def transform(
    describe: Describe,
    arguments: tuple[Hashable, ...],
    x: Any,
    workers: int | None,
    operands: Operands = (),
) -> Array:
    """Runs `describe(library, x, operands, *arguments)`, evaluated only for new layouts."""
    library, x = adopt(x)
    if library.is_traced(x) or (operands and any_traced(library, operands)):
        operation = described(library, describe, arguments, x, operands)
        return library.trace(operation, x, operands) if operation.axes else x
    signature, address = library.inspect(x)
    key = (arguments, signature, operands and signatures(library, operands), library)
    call = calls.get(key)
    if call is None:
        layout, operation = library.layout(signature), describe(library, x, operands, *arguments)
        if not operation.axes:
            return x
        call = calls.add(key, Call(library, operation, layout, layouts(library, operands)))
    return call.run(x, address, workers, operands)


def compute(
    library: Library,
    operation: Operation,
    x: Array,
    operands: Operands = (),
    workers: int | None = None,
    cache: _planners.Cache[Call] = calls,
) -> Array:
    """Runs an operation on arrays that are not traced."""
    signature, address = library.inspect(x)
    key = (operation, signature, signatures(library, operands) if operands else (), library)
    call = cache.get(key)
    if call is None:
        source = library.layout(signature)
        call = cache.add(key, Call(library, operation, source, layouts(library, operands)))
    return call.run(x, address, workers, operands)


def apply(
    library: Library,
    operation: Operation,
    x: Array,
    operands: Operands = (),
    workers: int | None = None,
    cache: _planners.Cache[Call] = calls,
) -> Array:
    """Runs an operation, or shows it to whatever traces the arrays."""
    if library.is_traced(x) or any_traced(library, operands):
        return library.trace(operation, x, operands)
    return compute(library, operation, x, operands, workers, cache)
