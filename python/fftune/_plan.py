"""A transform with every option of the library, planned once and called many times."""

import math
import numbers
import os
from collections.abc import Mapping
from typing import Any, Literal

from fftune import _call, _filters, _into, _native, _numbers, _options, _planners, _tuning
from fftune._arguments import Integers
from fftune._call import Call, Operands
from fftune._layout import Layout
from fftune._libraries import Array, Library, adopt, own
from fftune._operation import CONVOLUTIONS, Operation, Shape


class Plan:
    """Made by `fftune.plan`. Threads may share one, and it can be copied and pickled."""

    def __init__(
        self, library: Library, operation: Operation, example: Layout, named: Operands
    ) -> None:
        self._library, self._operation, self._example = library, operation, example
        self._dtype = library.dtype(example.dtype)
        self._points = operation.broadcast_points(example.shape, _call.shapes(named))
        self._output_shape = operation.output_shape(example.shape, _call.shapes(named))
        self._calls: _planners.Cache[Call] = _planners.Cache()
        # What a call uses unless it brings its own.
        self._named = named
        self._filters: Array = None
        self._out: Array = None
        # The shape of the filters that `fftune.plan` was told of, and what it is broadcast to.
        self._filter_shape: Shape | None = None
        self._filter_shape_in_turn: Shape = ()
        self._has_filter_count = False
        # The rest of the problem that is tuned and described.
        self._operand_layouts = _call.layouts(library, named)
        self._result: Layout | None = None
        self._in_place = False

    def __call__(
        self,
        x: Array,
        filters: Array = None,
        *,
        operands: Mapping[str, Any] | None = None,
        out: Array = None,
        workers: int | None = None,
    ) -> Array:
        """Transforms an array of the shape and type that it was planned for.

        A convolution takes its `filters` here, unless `fftune.plan` had them. `operands` take the
        place of those that it had. `out` receives the result, and may be `x`.
        """
        library, operation, example = self._library, self._operation, self._example
        x = own(library, x, "x")
        # A type's name is slow to get, and matters only if it has another byte order.
        has_type = x.dtype == self._dtype or library.dtype_name(x.dtype) == example.dtype
        if x.shape != example.shape or not has_type:
            raise ValueError(
                f"the plan is for {example.dtype} of shape {example.shape}, "
                f"not for {x.dtype} of shape {tuple(x.shape)}"
            )
        values = self._named if operands is None else self._with_operands(operands)
        filters = self._filters if filters is None else own(library, filters, "filters")
        if operation.has_filters():
            values = (self._in_turn(filters), *values)
        elif filters is not None:
            raise TypeError(f"{operation.kind} takes no filters; to give an output, say out=")
        out = self._out if out is None else own(library, out, "out")
        if out is None:
            return _call.apply(library, operation, x, values, workers, self._calls)
        _into.check(library, operation, self._output_shape, out)
        return _into.apply(library, operation, x, values, out, workers, self._calls)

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

    def __getstate__(self) -> dict[str, Any]:
        """Without its calls, which belong to this process and are planned again when needed."""
        return {name: value for name, value in vars(self).items() if name != "_calls"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _calls=_planners.Cache())

    def __repr__(self) -> str:
        if self._expected_call().plan is None:
            return f"<fftune.Plan for an empty array of shape {self._example.shape}>"
        return f"<fftune.Plan {self.problem} on {self._example.device.backend}, {self.source}>"

    def _expected_call(self) -> Call:
        """The call for the arrays that `fftune.plan` was shown."""
        call = self._calls.get(self._operation)
        if call is None:
            layouts = (self._example, self._operand_layouts, self._result, self._in_place)
            call = self._calls.add(self._operation, Call(self._library, self._operation, *layouts))
        return call

    def _native(self) -> _native.Plan:
        native = self._expected_call().plan
        if native is None:
            shape = self._example.shape
            raise ValueError(f"an empty array of shape {shape} has no problem to describe or tune")
        return native

    def _with_operands(self, operands: Mapping[str, Any]) -> Operands:
        library, names, values = self._library, self._operation.names, list(self._named)
        for name, value in zip(*_options.named_operands(library, operands), strict=True):
            if name not in names:
                raise ValueError(f"the plan has no operand {name!r}, only {names}")
            at = names.index(name)
            planned, given = [
                f"{'real' if _options.is_real(library, it) else 'complex'} of shape {shape}"
                for it, shape in zip(
                    (values[at], value), _call.shapes((values[at], value)), strict=True
                )
            ]
            if given != planned:
                raise ValueError(f"the plan is for {name} that is {planned}, not {given}")
            values[at] = value
        return values

    def _in_turn(self, filters: Array) -> Array:
        """A view of a call's filters, which the items can take in turn."""
        if filters is None:
            raise TypeError("a convolution needs its filters: call plan(x, filters)")
        given = tuple(filters.shape)
        is_expected = given == self._filter_shape
        shape = self._filter_shape_in_turn if is_expected else self._shape_in_turn(given)
        return self._library.broadcast(filters, shape)

    def _shape_in_turn(self, given: Shape) -> Shape:
        operation, expected = self._operation, self._filter_shape
        if expected is not None and math.prod(given) != math.prod(expected):
            raise ValueError(f"the plan is for filters of shape {expected}, not of shape {given}")
        return _filters.shape_in_turn(operation, self._points, given, self._has_filter_count)

    def _expect_filters(self, filters: int | Array, filter_type: str | None) -> None:
        if filter_type not in (None, "complex", "real"):
            raise ValueError(f"filter_type must be 'complex' or 'real', not {filter_type!r}")
        if filters is None or isinstance(filters, numbers.Integral):
            shape = (1 if filters is None else int(filters), *self._operation.filter_shape())
            if shape[0] < 1:
                raise ValueError(f"there must be at least one filter, not {filters}")
            dtype = _numbers.in_precision(self._operation.output_type, filter_type != "real")
            layout = Layout.packed(shape, dtype, self._example.device)
            self._has_filter_count = filters is not None
        else:
            self._filters = own(self._library, filters, "filters")
            layout = self._library.layout_of(self._filters)
        if filter_type and (filter_type == "complex") != _numbers.is_complex(layout.dtype):
            raise ValueError(f"filter_type is {filter_type!r}, and the filters are {layout.dtype}")
        self._filter_shape_in_turn = shape = self._shape_in_turn(layout.shape)
        self._filter_shape = None if filters is None else layout.shape
        self._operand_layouts.insert(0, Layout.packed(shape, layout.dtype, layout.device))

    def _expect_out(self, x: Array, out: Array) -> None:
        library, operation = self._library, self._operation
        self._out = own(library, out, "out")
        _into.check(library, operation, self._output_shape, self._out)
        operands = self._named
        if self._filters is not None:
            operands = (self._in_turn(self._filters), *operands)
        arrays = [it for it in (x, self._out, *operands) if type(it) not in _call.NUMBERS]
        if all(library.is_concrete(it) for it in arrays):
            in_place = _into.placement(library, operation, x, operands, self._out)
            if in_place is not None:
                self._result, self._in_place = library.layout_of(self._out), in_place


def plan(
    array: Array,
    kind: str | None = None,
    *,
    axes: Integers = None,
    s: Integers = None,
    inverse: bool = False,
    scale: float = 1.0,
    precision: _options.Precision = None,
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
    load: str | None = None,
    spectrum: str | None = None,
    store: str | None = None,
    sum: Integers = None,
    operands: Mapping[str, Any] | None = None,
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
    load, spectrum, store: expressions such as "x * w" or "abs2(x)", for each element of the input,
        for a convolution's spectrum in place of its filters, and for each result.
    sum: axes along which the results are added up, and which are dropped.
    operands: the arrays and numbers that the expressions name. They broadcast as in NumPy.
    out: where results go unless a call says otherwise. It may be `array`.
    recipe: computes it this way, instead of the planner's.
    """
    library, array = adopt(array)
    names, named = _options.named_operands(library, operands)
    options = _options.read(
        axes, s, scale, iextent, oextent, sum, kind, inverse, precision, istorage, ostorage, ishift,
        oshift, correlate, orthogonalize, load, spectrum, store, names, recipe,
    )  # fmt: skip
    operation = _options.describe(library, array, named, options)
    made = Plan(library, operation, library.layout_of(array), named)
    if operation.has_filters():
        made._expect_filters(filters, filter_type)
    elif filters is not None or filter_type is not None:
        raise _options.needless_filters(operation)
    if out is not None:
        made._expect_out(array, out)
    made._expected_call()
    return made


def transform(
    x: Array,
    kind: str | None = None,
    *,
    axes: Integers = None,
    s: Integers = None,
    inverse: bool = False,
    scale: float = 1.0,
    precision: _options.Precision = None,
    istorage: _options.Storage = None,
    ostorage: _options.Storage = None,
    iextent: Integers = None,
    oextent: Integers = None,
    ishift: bool = False,
    oshift: bool = False,
    filters: Array = None,
    correlate: bool = False,
    orthogonalize: bool = False,
    load: str | None = None,
    spectrum: str | None = None,
    store: str | None = None,
    sum: Integers = None,
    operands: Mapping[str, Any] | None = None,
    out: Array = None,
    recipe: str | None = None,
    workers: int | None = None,
) -> Array:
    """Transforms an array with the options of `fftune.plan`, and keeps the plan for the next call.

    power = fftune.transform(frames, axes=-1, load="x * w", store="abs2(x)", operands={"w": w})
    """
    library, x = adopt(x)
    names, named = _options.named_operands(library, operands)
    options = _options.read(
        axes, s, scale, iextent, oextent, sum, kind, inverse, precision, istorage, ostorage, ishift,
        oshift, correlate, orthogonalize, load, spectrum, store, names, recipe,
    )  # fmt: skip
    if filters is None and out is None and (spectrum is not None or kind not in CONVOLUTIONS):
        return _call.transform(_options.describe, (options,), x, workers, named)
    operation, values = _call.described(library, _options.describe, (options,), x, named), named
    if operation.has_filters():
        if filters is None:
            raise TypeError(f"{kind} needs filters, or an expression for its spectrum")
        filters = own(library, filters, "filters")
        points = operation.broadcast_points(x.shape, _call.shapes(named))
        shape = _filters.shape_in_turn(operation, points, tuple(filters.shape), has_count=False)
        values = (library.broadcast(filters, shape), *named)
    elif filters is not None:
        raise _options.needless_filters(operation)
    if out is None:
        return _call.apply(library, operation, x, values, workers)
    out = own(library, out, "out")
    _into.check(library, operation, _into.output_shape(operation, x, named), out)
    return _into.apply(library, operation, x, values, out, workers)
