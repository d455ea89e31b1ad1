from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from fftune._request import Request
from fftune._tuning import Settings

__version__: str

class Planner:
    def __init__(self, backend: str, index: int, files: list[PathLike[str]]) -> None: ...
    def reopened(self, files: list[PathLike[str]]) -> Planner: ...
    def plan(self, request: Request, recipe: str | None) -> Plan: ...

class Plan:
    @property
    def problem(self) -> str: ...
    @property
    def recipe(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def work_bytes(self) -> int: ...
    def run(
        self,
        memory: tuple[int, int, int],
        operands: Sequence[complex],
        stream: int | None,
        threads: int,
        arrays: object,
    ) -> None: ...

class Constant:
    def __init__(self, plan: Plan, bytes: bytes) -> None: ...
    @property
    def address(self) -> int: ...

def steps(
    place: str, text: str, takes_real: bool, operands: Sequence[tuple[str, bool]]
) -> list[tuple[str, Any, bool]]: ...
def take_warnings() -> list[str]: ...
def tune(
    plan: Plan, settings: Settings, on_candidate: Callable[[float | None], None]
) -> dict[str, Any]: ...
