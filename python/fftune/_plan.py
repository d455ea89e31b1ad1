"""A transform with every option of the library, planned once and called many times."""

import functools
import math
import numbers
import os
from typing import Any, Literal

from fftune import _call, _filters, _native, _numbers, _options, _planners, _tuning
from fftune._arguments import Integers
from fftune._call import Call
from fftune._layout import Layout
from fftune._libraries import Array, Library, adopt
from fftune._operation import CONVOLUTIONS, Operation, Shape
from fftune._request import has_whole_pairs


@functools.lru_cache(maxsize=_planners.MOST_PLANS)
def _span_bytes(library: Library, signature: Any) -> int | None:
    """How far an array reaches from its address, if a plan can use it where it is."""
    layout: Layout = library.layout(signature)
    is_usable = layout.strides is not None and layout.dtype in _numbers.TYPES
    return layout.span_bytes() if is_usable else None


def _may_overlap(library: Library, first: tuple[Any, int], second: tuple[Any, int]) -> bool:
    """Of two arrays, as `Library.inspect` describes them."""
    first_span, second_span = _span_bytes(library, first[0]), _span_bytes(library, second[0])
    if first_span is None or second_span is None:
        return True
    return -second_span < second[1] - first[1] < first_span


class Plan:
    """Made by `fftune.plan`. Threads may share one."""

    def __init__(self, library: Library, operation: Operation, example: Layout) -> None:
        self._library, self._operation, self._example = library, operation, example
        self._dtype = library.dtype(example.dtype)
        self._output_shape = operation.output_shape(example.shape)
        self._calls: _planners.Cache[Call] = _planners.Cache()
        # What a call uses unless it brings its own.
        self._filters: Array = None
        self._out: Array = None
        # The shape of the filters that `fftune.plan` was told of, and what it is broadcast to.
        self._filter_shape: Shape | None = None
        self._filter_shape_in_turn: Shape = ()
        self._has_filter_count = False
        # The rest of the problem that is tuned and described.
        self._filter_layout: Layout | None = None
        self._result: Layout | None = None
        self._in_place = False

    def __call__(
        self, x: Array, filters: Array = None, *, out: Array = None, workers: int | None = None
    ) -> Array:
        """Transforms an array of the shape and type that it was planned for.

        A convolution takes its `filters` here, unless `fftune.plan` had them. `out` receives the
        result, and may be `x`.
        """
        library, operation, example = self._library, self._operation, self._example
        x = self._own(x, "x")
        # A type's name is slow to get, and matters only if it has another byte order.
        has_type = x.dtype == self._dtype or library.dtype_name(x.dtype) == example.dtype
        if x.shape != example.shape or not has_type:
            raise ValueError(
                f"the plan is for {example.dtype} of shape {example.shape}, "
                f"not for {x.dtype} of shape {tuple(x.shape)}"
            )
        filters = self._filters if filters is None else self._own(filters, "filters")
        if operation.kind in CONVOLUTIONS:
            filters = self._in_turn(filters)
        elif filters is not None:
            raise TypeError(f"{operation.kind} takes no filters; to give an output, say out=")
        out = self._out if out is None else self._own(out, "out")
        if out is None:
            return _call.apply(library, operation, x, filters, workers, self._calls)
        self._check_out(out)
        is_traced = any(each is not None and library.is_traced(each) for each in (x, filters, out))
        writer = None if is_traced else self._writer(x, filters, out)
        if writer is None:
            library.assign(out, _call.apply(library, operation, x, filters, workers, self._calls))
        else:
            writer.run(x, library.address(x), workers, filters, out)
            library.note_written(out)
        return out

    @property
    def problem(self) -> str:
        """The problem in the text form that `tune` takes."""
        return self._native().problem

    @property
    def recipe(self) -> str:
        """How the transform is computed."""
        return self._native().recipe

    @property
    def source(self) -> str:
        """Where the recipe came from: given, measured, nearby, composed, imported or model."""
        return self._native().source

    @property
    def work_bytes(self) -> int:
        """How much memory a call takes from the array library, beside the result."""
        return self._expected_call().work_bytes

    def tune(
        self,
        mode: _tuning.Mode = "normal",
        *,
        budget: float | None = None,
        db: str | os.PathLike[str] | None = None,
        retune: bool = False,
        progress: bool = True,
    ) -> _tuning.Tuning:
        """Times candidates in another process, stores the fastest, and uses it from then on.

        `budget` is in seconds. `db` is the tuning file, by default the one that every later process
        reads. A problem that has a winner keeps it, unless `retune` is set.
        """
        tuning = _tuning.tune(self._native(), mode, budget, db, retune, progress)
        if tuning.status != "unfinished":
            self._operation = self._operation._replace(recipe=None)
        return tuning

    def __repr__(self) -> str:
        if self._expected_call().plan is None:
            return f"<fftune.Plan for an empty array of shape {self._example.shape}>"
        return f"<fftune.Plan {self.problem} on {self._example.device.backend}, {self.source}>"

    def _expected_call(self) -> Call:
        """The call for the arrays that `fftune.plan` was shown."""
        call = self._calls.get(self._operation)
        if call is None:
            layouts = (self._example, self._filter_layout, self._result, self._in_place)
            call = self._calls.add(self._operation, Call(self._library, self._operation, *layouts))
        return call

    def _native(self) -> _native.Plan:
        native = self._expected_call().plan
        if native is None:
            shape = self._example.shape
            raise ValueError(f"an empty array of shape {shape} has no problem to describe or tune")
        return native

    def _own(self, array: Any, name: str) -> Array:
        library, array = adopt(array)
        if library is not self._library:
            theirs, ours = library.xp.__name__, self._library.xp.__name__
            raise TypeError(f"{name} is an array of {theirs}, and the plan is for {ours}")
        return array

    def _in_turn(self, filters: Array) -> Array:
        """A view of a call's filters, which the items can take in turn."""
        if filters is None:
            raise TypeError("a convolution needs its filters: call plan(x, filters)")
        given = tuple(filters.shape)
        is_expected = given == self._filter_shape
        shape = self._filter_shape_in_turn if is_expected else self._shape_in_turn(given)
        return filters if shape == given else self._library.xp.broadcast_to(filters, shape)

    def _shape_in_turn(self, given: Shape) -> Shape:
        operation, expected = self._operation, self._filter_shape
        if expected is not None and math.prod(given) != math.prod(expected):
            raise ValueError(f"the plan is for filters of shape {expected}, not of shape {given}")
        return _filters.shape_in_turn(operation, self._example.shape, given, self._has_filter_count)

    def _expect_filters(self, filters: int | Array, filter_type: str | None) -> None:
        if filter_type not in (None, "complex", "real"):
            raise ValueError(f"filter_type must be 'complex' or 'real', not {filter_type!r}")
        if filters is None or isinstance(filters, numbers.Integral):
            shape = (1 if filters is None else int(filters), *self._operation.filter_shape())
            if shape[0] < 1:
                raise ValueError(f"there must be at least one filter, not {filters}")
            dtype = _call.filter_type(self._operation, filter_type != "real")
            layout = Layout.packed(shape, dtype, self._example.device)
            self._has_filter_count = filters is not None
        else:
            self._filters = self._own(filters, "filters")
            layout = self._library.layout_of(self._filters)
        if filter_type and (filter_type == "complex") != _numbers.is_complex(layout.dtype):
            raise ValueError(f"filter_type is {filter_type!r}, and the filters are {layout.dtype}")
        self._filter_shape_in_turn = shape = self._shape_in_turn(layout.shape)
        self._filter_shape = None if filters is None else layout.shape
        self._filter_layout = Layout.packed(shape, layout.dtype, layout.device)

    def _expect_out(self, x: Array, out: Array) -> None:
        self._out = self._own(out, "out")
        self._check_out(self._out)
        filters = None if self._filters is None else self._in_turn(self._filters)
        arrays = (x, filters, self._out)
        are_concrete = all(it is None or self._library.is_concrete(it) for it in arrays)
        writer = self._writer(*arrays) if are_concrete else None
        if writer is not None:
            self._result, self._in_place = writer.result, writer.in_place

    def _check_out(self, out: Array) -> None:
        library, operation = self._library, self._operation
        if not library.is_writable(out):
            raise ValueError(f"out is read-only, or an array of {library.xp.__name__} that may be")
        shape = self._output_shape
        if tuple(out.shape) != shape or out.dtype != library.dtype(operation.output_type):
            raise ValueError(
                f"out must be {operation.output_type} of shape {shape}, "
                f"not {out.dtype} of shape {tuple(out.shape)}"
            )

    def _writer(self, x: Array, filters: Array, out: Array) -> Call | None:
        """The call that writes straight into `out`, if there can be one."""
        library, operation = self._library, self._operation
        source, result = library.inspect(x), library.inspect(out)
        spectra = None if filters is None else library.inspect(filters)
        in_place = source == result and operation.input_extents == operation.output_extents
        others = [each for each in (None if in_place else source, spectra) if each is not None]
        if _span_bytes(library, result[0]) is None:
            return None
        if any(_may_overlap(library, result, each) for each in others):
            return None
        key = (operation, source[0], spectra and spectra[0], result[0], in_place)
        call = self._calls.get(key)
        if call is None:
            given, wanted = library.layout(source[0]), library.layout(result[0])
            if wanted.device != given.device:
                raise ValueError(f"out is on {wanted.device}, and x on {given.device}")
            if operation.gives_pairs() and not has_whole_pairs(wanted):
                return None
            filter_layout = library.layout(spectra[0]) if spectra else self._filter_layout
            call = Call(library, operation, given, filter_layout, wanted, in_place)
            self._calls.add(key, call)
        return call


def plan(
    array: Array,
    kind: str | None = None,
    *,
    axes: Integers = None,
    s: Integers = None,
    inverse: bool = False,
    scale: float = 1.0,
    precision: Literal["f32", "f64", "f16", "bf16"] | None = None,
    istorage: _options.Storage = None,
    ostorage: _options.Storage = None,
    iextent: Integers = None,
    oextent: Integers = None,
    ishift: bool = False,
    oshift: bool = False,
    filters: int | Array = None,
    filter_type: Literal["complex", "real"] | None = None,
    correlate: bool = False,
    orthogonalize: bool = False,
    out: Array = None,
    recipe: str | None = None,
) -> Plan:
    """Plans a transform of arrays like this one, whose contents are neither read nor changed.

    kind: c2c, r2c, c2r, conv, rconv, dct1 to dct4, or dst1 to dst4. By default c2c for a complex
        array and r2c for a real one. Only `scale` normalises.
    axes, s: as in `fftn`. An array that is shorter than `s` is padded with zeros.
    inverse: the direction of c2c.
    precision: by default the array's. "f16" and "bf16" are f32 with both sides stored so.
    istorage, ostorage: "f16" or "bf16". Where the library has no such complex type, a complex
        number is a last axis of 2; where it has no bfloat16, uint16 holds the bits.
    iextent, oextent: how many points are read and stored, for each of `axes` in their order.
    ishift, oshift: that side is centred, as by `fftshift`, and is padded or cut around its centre.
    filters: a convolution's spectra, whose leading dimensions broadcast against the axes that are
        not transformed, or just their count if each call brings its own. With a count, or along a
        single such axis, filters that do not broadcast are taken in turn: item `b` takes filter
        `b % count`. With a count, `filter_type` says what they are.
    correlate: uses the filters' conjugates.
    orthogonalize: as in `dct`.
    out: where results go unless a call says otherwise. It may be `array`.
    recipe: computes it this way, instead of the planner's.
    """
    library, array = adopt(array)
    example = library.layout_of(array)
    kind = _options.kind_of(kind, example.dtype)
    storages = _options.Storages(precision, istorage, ostorage)
    types = _options.number_types(library, kind, array, storages)
    operation = _options.shaped(kind, example.shape, types, axes, s, iextent, oextent)
    if inverse and kind not in ("c2c", "c2r"):
        raise ValueError(f"inverse is for c2c: the other kinds, such as {kind}, imply a direction")
    operation = operation._replace(
        inverse=bool(inverse) or kind == "c2r",
        scale=float(scale),
        input_shift=bool(ishift),
        output_shift=bool(oshift),
        orthogonalize=bool(orthogonalize),
        correlate=bool(correlate),
        recipe=recipe,
    )
    made = Plan(library, operation, example)
    if kind in CONVOLUTIONS:
        made._expect_filters(filters, filter_type)
    elif filters is not None or filter_type is not None:
        raise ValueError(f"filters are for conv and rconv, not for {kind}")
    if out is not None:
        made._expect_out(array, out)
    made._expected_call()
    return made
