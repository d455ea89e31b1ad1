"""One planner for each device, and the caches of what they have planned."""

import contextlib
import itertools
import os
import threading
import warnings
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from fftune import _native
from fftune._layout import HOST, Device

if TYPE_CHECKING:
    from fftune._request import Request

MOST_PLANS = 256
# A plan's tables take up to about 64 bytes for each point of its lengths, so this is 256 MiB.
MOST_POINTS = 1 << 22
# A loop over a few huge transforms must not plan each time round.
FEWEST_PLANS = 4

_planners: dict[Device, _native.Planner] = {}
# Those that `Plan.tune` was told to write, the latest first.
_tuning_files: list[os.PathLike[str]] = []
# A fork waits for this, so that no child inherits a lock that the library holds while it plans.
# GPUs do without: a child cannot use them, and loading code on one can wait for work on another.
_host_planning = threading.RLock()
_inherited: list[_native.Planner] = []


class Cached(Protocol):
    points: int
    last_use: int


Entry = TypeVar("Entry", bound=Cached)
Value = TypeVar("Value")


class Kept(Generic[Value]):
    """An entry that holds any value."""

    def __init__(self, value: Value, points: int = 0) -> None:
        self.value, self.points, self.last_use = value, points, 0


class Cache(Generic[Entry]):
    """Forgets what was used longest ago. Each step is atomic, so a look-up needs no lock."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, Entry] = {}
        self._clock = itertools.count()
        _caches.add(self)

    def get(self, key: Hashable) -> Entry | None:
        entry = self.entries.get(key)
        if entry is not None:
            entry.last_use = next(self._clock)
        return entry

    def add(self, key: Hashable, entry: Entry) -> Entry:
        entry.last_use = next(self._clock)
        self.entries[key] = entry
        entries = self.entries.copy()
        keys, kept = list(entries), list(entries.values())
        uses, points = [each.last_use for each in kept], sum([each.points for each in kept])
        while len(kept) > MOST_PLANS or (len(kept) > FEWEST_PLANS and points > MOST_POINTS):
            oldest = uses.index(min(uses))
            del uses[oldest]
            points -= kept.pop(oldest).points
            self.entries.pop(keys.pop(oldest), None)
        return entry


_caches: "weakref.WeakSet[Cache[Any]]" = weakref.WeakSet()


def _planning(device: Device) -> contextlib.AbstractContextManager[Any]:
    return _host_planning if device == HOST else contextlib.nullcontext()


def planner(device: Device) -> _native.Planner:
    with _planning(device):
        if device not in _planners:
            _planners.setdefault(device, _native.Planner(*device, _tuning_files))
        return _planners[device]


def make_plan(device: Device, request: "Request", recipe: str | None) -> _native.Plan:
    with _planning(device):
        plan = planner(device).plan(request, recipe)
    raise_warnings()
    return plan


def raise_warnings() -> None:
    for text in _native.take_warnings():
        warnings.warn(f"fftune: {text}", RuntimeWarning, stacklevel=2)


def clear_cache() -> None:
    """Drops every plan that is kept, with its tables. A `Plan` plans again at its next call."""
    for cache in list(_caches):
        cache.entries.clear()


def reopen(tuned_file: Path | None) -> None:
    """Makes every later call use what has been tuned, in this file too."""
    with _host_planning:
        if tuned_file is not None:
            _tuning_files[:] = [tuned_file, *(it for it in _tuning_files if it != tuned_file)]
        for device, planner in list(_planners.items()):
            _planners[device] = planner.reopened(_tuning_files)
    clear_cache()


def _start_afresh() -> None:
    """Another thread of the parent may have been using a plan. The planners are kept unused,
    because a child must not even close its parent's SQLite files."""
    global _host_planning
    _host_planning = threading.RLock()
    _inherited.extend(_planners.values())
    _planners.clear()
    clear_cache()


os.register_at_fork(
    before=lambda: _host_planning.acquire(),
    after_in_parent=lambda: _host_planning.release(),
    after_in_child=_start_afresh,
)
