"""Arithmetic on the points of arrays, as trees. Their leaves are numbers, and reads of arrays.

A size is an `int`, or a `SymInt` where shapes are dynamic. Comparing one of those makes PyTorch
guard the compiled code with the outcome, so the same code is right for both. They have no hash.
"""

import cmath
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fftune._operation import Shape

if TYPE_CHECKING:
    from fftune.torch._compile.lazy import Lazy

# A text repeats what a tree shares, so a larger tree would be past the limit of an expression.
_MOST_NODES = 600
_GIVE_REALS = ("real", "imag", "abs", "<", "<=", ">", ">=", "==", "!=")
_OF_NUMBERS = {"+": operator.add, "-": operator.sub, "*": operator.mul}

# For each dimension of a view, the one that it shows. `None` is a new one, of size 1.
Order = tuple[int | None, ...]


class Unfit(Exception):
    """What was asked for cannot be one problem."""


class Span(NamedTuple):
    """`extent` of the `size` places along a dimension. After the last place comes the first."""

    start: int
    extent: int
    size: int

    @classmethod
    def whole(cls, size: int) -> "Span":
        return cls(0, size, size)

    def is_whole(self) -> bool:
        return bool(self.start == 0 and self.extent == self.size)

    def wraps(self) -> bool:
        return bool(self.start + self.extent > self.size)

    def is_centred(self) -> bool:
        """Whether it is what a problem's shift gives."""
        return bool(self.moved(self.extent // 2).start == 0)

    def moved(self, by: int) -> "Span":
        start = self.start + by
        return self._replace(start=start if 0 <= start < self.size else start % self.size)


@dataclass(frozen=True)
class Stored:
    """The tensor of a node of the graph."""

    node: Any
    dtype: Any


@dataclass(frozen=True)
class Derived:
    """What an operator that only moves elements makes of a read."""

    read: "Read"
    operator: Any
    arguments: tuple[Any, ...]
    is_copy: bool


@dataclass(frozen=True)
class Scalar:
    """A number that no text can hold: a symbol, or one that is not finite."""

    value: Any


@dataclass(frozen=True)
class Steps:
    """A table with one value from `first` up to `end`, and another elsewhere."""

    first: int
    end: int
    inside: float
    outside: float


@dataclass(frozen=True)
class Turns:
    """The table of exp(2 pi i k amount / size). A product with it is a roll on the other side."""

    amount: int


@dataclass(frozen=True)
class Transform:
    input: "Lazy"
    axes: Shape
    lengths: Shape
    is_inverse: bool
    # Whether the result is real, and the input has half of the last axis.
    is_hermitian: bool = False
    normalization: float = 0.0


@dataclass(frozen=True)
class Read:
    source: Stored | Derived | Scalar | Steps | Turns | Transform
    # What is read of each of the source's dimensions.
    spans: tuple[Span, ...]
    order: Order

    @classmethod
    def whole(cls, source: Any, shape: Shape) -> "Read":
        return cls(source, tuple(map(Span.whole, shape)), tuple(range(len(shape))))

    @classmethod
    def along(cls, table: Steps | Turns, span: Span, dim: int, rank: int) -> "Read":
        return cls(table, (span,), tuple(0 if at == dim else None for at in range(rank)))

    @property
    def shape(self) -> Shape:
        """It is 1 wherever the read is broadcast."""
        return tuple(1 if axis is None else self.spans[axis].extent for axis in self.order)

    def arranged(self, order: Order) -> "Read":
        return replace(self, order=tuple(None if it is None else self.order[it] for it in order))

    def derived(self, how: Any, *arguments: Any, shape: Shape, is_copy: bool = False) -> "Read":
        if isinstance(self.source, Transform):
            raise Unfit
        return Read.whole(Derived(self, how, arguments, is_copy), shape)


@dataclass(frozen=True)
class Number:
    value: complex


@dataclass(frozen=True)
class Value:
    """An expression's `x`."""

    is_real: bool


@dataclass(frozen=True)
class Call:
    # As an expression writes it, or "complex", which only changes the type.
    function: str
    arguments: tuple["Term", ...]
    is_real: bool
    nodes: int


Term = Number | Value | Read | Call
ZERO, ONE = Number(0), Number(1)


def number(value: Any, rank: int) -> Term:
    if isinstance(value, int | float | complex) and cmath.isfinite(value):
        return Number(value if isinstance(value, complex) else float(value))
    return Read(Scalar(value), (), (None,) * rank)


def is_real(term: Term) -> bool:
    match term:
        case Number(value) | Read(Scalar(value)):
            return not isinstance(value, complex)
        case Read(Stored(_, dtype)):
            return not dtype.is_complex
        case Read(Derived(read)):
            return is_real(read)
        case Read(Transform() as transform):
            return transform.is_hermitian
        case Read(table):
            return isinstance(table, Steps)
    return term.is_real


def is_table(term: Term) -> bool:
    return isinstance(term, Read) and isinstance(term.source, Steps | Turns)


def call(function: str, *arguments: Term) -> Term:
    """Leaves out what changes nothing."""
    match function, arguments:
        case ("conj" | "real", [only]) if is_real(only):
            return only
        case ("complex", [only]) if not is_real(only):
            return only
        case ("imag", [only]) if is_real(only):
            return ZERO
        case ("conj", [Call("conj", [only])]):
            return only
        case ("real" | "abs", [Call("conj" | "complex", [only])]):
            return call(function, only)
        case ("where", [Number(condition), chosen, other]):
            return chosen if condition else other
        case ("+" | "-" | "*", [Number(left), Number(right)]):
            if cmath.isfinite(result := _OF_NUMBERS[function](left, right)):
                return Number(result)
        case ("+" | "-", [only, Number(0)]) | ("+", [Number(0), only]):
            return only
        case ("*" | "/" | "**", [only, Number(1)]) | ("*", [Number(1), only]):
            return only
        case ("+", [Call("real", [z]), Call("*", [Call("imag", [same]), Number(1j)])]) if z == same:
            return z
        case ("*", [left, right]):
            return _product(left, right)
    return _call(function, *arguments)


def _call(function: str, *arguments: Term) -> Call:
    nodes = 1 + sum(it.nodes if isinstance(it, Call) else 1 for it in arguments)
    if nodes > _MOST_NODES:
        raise Unfit
    typed = arguments[1:] if function == "where" else arguments
    gives_real = function in _GIVE_REALS or (function != "complex" and all(map(is_real, typed)))
    return Call(function, arguments, gives_real, nodes)


def _factors(term: Term) -> tuple[list[Term], list[Read]]:
    """The term without the tables that it is multiplied by last, and those."""
    if isinstance(term, Read) and is_table(term):
        return [], [term]
    if isinstance(term, Call) and term.function == "*" and is_table(term.arguments[1]):
        (rest, tables), (_, last) = map(_factors, term.arguments)
        return rest, tables + last
    return [term], []


def _joined(first: Read, second: Read) -> Term | None:
    """Two tables as one, if they can be."""
    if (first.spans, first.order) != (second.spans, second.order):
        return None
    match first.source, second.source:
        case Steps() as one, Steps() as other if (one.first, one.end) == (other.first, other.end):
            both = Steps(one.first, one.end, one.inside * other.inside, one.outside * other.outside)
            return ONE if both.inside == both.outside == 1 else replace(first, source=both)
        case Turns(amount), Turns(more):
            return ONE if amount + more == 0 else replace(first, source=Turns(amount + more))
    return None


def _product(left: Term, right: Term) -> Term:
    """Tables go last, where they meet: the gradient of c2r doubles the bins that that of r2c
    halves, and a crop turns back what a pad has turned."""
    (rest, tables), (more_rest, more_tables) = _factors(left), _factors(right)
    factors: list[Term] = [*tables]
    for table in more_tables:
        for at, earlier in enumerate(factors):
            if isinstance(earlier, Read) and (both := _joined(earlier, table)) is not None:
                factors[at] = both
                break
        else:
            factors.append(table)
    result, *others = [it for it in (*rest, *more_rest, *factors) if it != ONE] or [ONE]
    for each in others:
        result = _call("*", result, each)
    return result


def with_reads(term: Term, change: Callable[[Read], Term]) -> Term:
    if isinstance(term, Call):
        return call(term.function, *(with_reads(it, change) for it in term.arguments))
    return change(term) if isinstance(term, Read) else term


def substituted(term: Term, old: Term, new: Term) -> Term:
    if term == old:
        return new
    if isinstance(term, Call):
        return call(term.function, *(substituted(it, old, new) for it in term.arguments))
    return term


def reads(*terms: Term) -> list[Read]:
    """Each once, in the order of the text."""
    found: list[Read] = []
    waiting = list(reversed(terms))
    while waiting:
        term = waiting.pop()
        if isinstance(term, Call):
            waiting += reversed(term.arguments)
        elif isinstance(term, Read) and term not in found:
            found.append(term)
    return found


def transforms(term: Term) -> list[Read]:
    return [it for it in reads(term) if isinstance(it.source, Transform)]


def text(term: Term, name: Callable[[Read], str], is_inner: bool = False) -> str:
    """As an expression. An operation within another is in brackets."""
    match term:
        case Value():
            return "x"
        case Read():
            return name(term)
        case Number(value):
            written = repr(value).removesuffix(".0")
            return f"({written})" if written.startswith("-") else written
        case Call("complex", [only]):
            written = f"{text(only, name, True)} + 0j"
        case Call("-", [only]):
            written = f"-{text(only, name, True)}"
        case Call(function, arguments) if function.isalpha():
            return f"{function}({', '.join(text(it, name) for it in arguments)})"
        case Call(function, arguments):
            written = f" {function} ".join(text(it, name, True) for it in arguments)
    return f"({written})" if is_inner else written
