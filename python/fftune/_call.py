"""An operation that is planned for arrays of one layout, and the short way to it."""

from collections.abc import Callable, Hashable
from typing import Any

from fftune import _numbers, _planners, _workers
from fftune._layout import HOST, Layout
from fftune._libraries import Array, Library, adopt
from fftune._operation import Operation
from fftune._request import fits_library, has_whole_pairs, request


class Call:
    """All that can be worked out from the layouts is, so that a run does little but launch."""

    def __init__(
        self,
        library: Library,
        operation: Operation,
        source: Layout,
        filters: Layout | None = None,
        result: Layout | None = None,
        in_place: bool = False,
    ) -> None:
        self.library, self.operation = library, operation
        self.points, self.last_use = sum(operation.lengths), 0
        device, shape = source.device, operation.output_shape(source.shape)
        self.result = result = result or Layout.packed(shape, operation.output_type, device)
        self.allocate, self.stream = library.allocator(result), library.stream_getter(device)
        self.is_on_host = device == HOST
        # The library's real transforms have one sign each. The other is a conjugate away.
        self.conjugates_input = operation.kind == "c2r" and not operation.inverse
        self.conjugates_output = operation.kind == "r2c" and operation.inverse
        self.copies_input = self.conjugates_input or not is_readable(operation, source, result)
        if self.copies_input:
            source = Layout.packed(source.shape, operation.input_type, device)
        self.input_offset = source.offset_bytes(
            operation.axes, operation.input_starts(source.shape)
        )
        self.in_place = in_place and not self.copies_input
        self.filter_copy_type = None
        if filters is not None:
            if filters.device != device:
                raise ValueError(f"the filters are on {filters.device}, and the data on {device}")
            wanted = filter_type(operation, _numbers.is_complex(filters.dtype))
            if filters.dtype != wanted or not filters.is_packed():
                self.filter_copy_type = wanted
                filters = Layout.packed(filters.shape, wanted, device)
        # Without a plan, the result is empty or all padding.
        self.plan, self.work_bytes = None, 0
        if 0 not in source.shape and 0 not in shape:
            problem = request(operation, source, result, filters, self.in_place)
            self.plan = _planners.make_plan(device, problem, operation.recipe)
            self.work_bytes = self.plan.work_bytes

    def run(
        self,
        x: Array,
        address: int,
        workers: int | None,
        filters: Array = None,
        out: Array = None,
    ) -> Array:
        library, plan = self.library, self.plan
        if workers is not None:
            threads = _workers.counted(workers)
        else:
            threads = library.default_threads() if self.is_on_host else 1
        if out is None:
            out = self.allocate(x)
        if plan is None:
            return library.zeroed(out)
        work, work_address, filter_address = None, 0, 0
        if self.copies_input:
            x = library.copy(x, self.operation.input_type, self.conjugates_input)
            address = library.address(x)
        if filters is not None:
            if self.filter_copy_type:
                filters = library.copy(filters, self.filter_copy_type, False)
            filter_address = library.address(filters)
        if self.work_bytes:
            work = library.scratch(x, self.work_bytes)
            work_address = library.address(work)
        memory = (address + self.input_offset, library.address(out), work_address, filter_address)
        for_graph = (x, filters, work, out) if library.frees_under_graphs else None
        plan.run(memory, self.stream(), threads, for_graph)
        return library.conjugated(out) if self.conjugates_output else out


def is_readable(operation: Operation, source: Layout, result: Layout) -> bool:
    """Whether a plan can read the array where it is."""
    return (
        source.dtype == operation.input_type
        and source.strides is not None
        and (has_whole_pairs(source) or not operation.takes_pairs())
        and fits_library(operation, source, result)
        and not _would_reorder_axes(operation, source, result)
    )


def _would_reorder_axes(operation: Operation, source: Layout, result: Layout) -> bool:
    """The planner orders three or more axes to suit the strides, and each order rounds differently.
    Code that was written for SciPy expects the same result from a transposed array."""
    is_hosts_volume = source.device == HOST and len(operation.axes) > 2
    return is_hosts_volume and source.is_permuted() and not result.is_permuted()


def filter_type(operation: Operation, is_complex: bool) -> str:
    return (_numbers.complex_type if is_complex else _numbers.real_type)(operation.input_type)


Describe = Callable[..., Operation]

_calls: _planners.Cache[Call] = _planners.Cache()


def transform(
    describe: Describe, arguments: tuple[Hashable, ...], x: Any, workers: int | None
) -> Array:
    """Computes `describe(shape, dtype, *arguments)`, which is evaluated only for a new layout."""
    library, x = adopt(x)
    if library.is_traced(x):
        operation = describe(x.shape, library.promoted(x), *arguments)
        return library.trace(operation, x, None) if operation.axes else x
    signature, address = library.inspect(x)
    key = (arguments, signature, library)
    call = _calls.get(key)
    if call is None:
        layout = library.layout(signature)
        operation = describe(layout.shape, library.promoted(x), *arguments)
        if not operation.axes:
            return x
        call = _calls.add(key, Call(library, operation, layout))
    return call.run(x, address, workers)


def compute(
    library: Library,
    operation: Operation,
    x: Array,
    filters: Array = None,
    workers: int | None = None,
    cache: _planners.Cache[Call] = _calls,
) -> Array:
    """Runs an operation on arrays that are not traced."""
    signature, address = library.inspect(x)
    filter_signature = None if filters is None else library.inspect(filters)[0]
    key = (operation, signature, filter_signature, library)
    call = cache.get(key)
    if call is None:
        filter_layout = None if filters is None else library.layout(filter_signature)
        call = cache.add(key, Call(library, operation, library.layout(signature), filter_layout))
    return call.run(x, address, workers, filters)


def apply(
    library: Library,
    operation: Operation,
    x: Array,
    filters: Array = None,
    workers: int | None = None,
    cache: _planners.Cache[Call] = _calls,
) -> Array:
    """Runs an operation, or shows it to whatever traces the arrays."""
    if library.is_traced(x) or (filters is not None and library.is_traced(filters)):
        return library.trace(operation, x, filters)
    return compute(library, operation, x, filters, workers, cache)
