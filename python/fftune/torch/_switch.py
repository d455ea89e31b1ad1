"""Puts fftune's kernels in the place of PyTorch's, and takes them out again."""

import functools
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch._C import DispatchKey

from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._libraries.torch_operator import Kernel, hidden_from_dynamo
from fftune._operation import FOURIER
from fftune.torch import _kernels
from fftune.torch._functions import FUNCTIONS, Serve

_DISPATCH_KEYS = {"cuda": "CUDA", "cpu": "CPU"}

_switching = threading.Lock()
_device_types: frozenset[str] = frozenset()
# The kernels are registered for as long as this lives.
_registry = torch.library.Library("aten", "IMPL")


def _composed(operator: Any, *arguments: Any) -> Array:
    """As PyTorch composes it of other operators. Its compilers have their own versions of some."""
    if torch._C._dispatch_tls_is_dispatch_key_included(DispatchKey.PythonDispatcher):
        return operator.decompose(*arguments)
    return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *arguments)


def _with_autograd(operator: Any, serve: Serve) -> Kernel:
    def kernel(x: Array, *arguments: Any) -> Array:
        result = serve(x, *arguments) if LIBRARY.is_concrete(x) else None
        return _composed(operator, x, *arguments) if result is None else result

    return kernel


def _in_inference_mode(operator: Any, serve: Serve) -> Kernel:
    """That mode skips autograd's kernels. A device's own kernel would keep the compilers from
    decomposing the operator, so this one has the place where the device is chosen."""

    def kernel(keys: Any, x: Array, *arguments: Any) -> Array:
        is_ours = x.device.type in _device_types and torch.is_inference_mode_enabled()
        result = serve(x, *arguments) if is_ours and LIBRARY.is_concrete(x) else None
        if result is None:
            return operator.redispatch(keys.remove(DispatchKey.BackendSelect), x, *arguments)
        return result

    return kernel


def _register(operator: Any, kernel: Kernel, key: str, with_keyset: bool = False) -> None:
    _registry.impl(operator, hidden_from_dynamo(kernel), key, with_keyset=with_keyset)


def _replace(operator: Any, key: str, make: Callable[[Kernel], Kernel]) -> None:
    # A build for the host has no kernels for a GPU, and no tensors there either.
    if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key):
        keys = torch._C.DispatchKeySet(getattr(DispatchKey, key))
        old = functools.partial(torch.library.get_kernel(operator, key).call_boxed, keys)
        _register(operator, make(old), key)


def _register_all() -> None:
    keys = [_DISPATCH_KEYS[it] for it in _device_types]
    for kind in FOURIER:
        overloads = getattr(torch.ops.aten, f"_fft_{kind}")
        for key in keys:
            _replace(overloads.default, key, functools.partial(_kernels.functional, kind))
            _replace(overloads.out, key, functools.partial(_kernels.with_out, kind))
    for name, serve in FUNCTIONS.items():
        operator = getattr(torch.ops.aten, name).default
        for key in keys:
            _register(operator, _with_autograd(operator, serve), f"Autograd{key}")
        if keys:
            _register(operator, _in_inference_mode(operator, serve), "BackendSelect", True)
        # The compilers' dispatcher remembers which kernels there were.
        operator._dispatch_cache.clear()


def _switch(change: Callable[[frozenset[str]], frozenset[str]]) -> AbstractContextManager[Any]:
    global _device_types, _registry
    with _switching, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        before, _device_types = _device_types, change(_device_types)
        if _device_types != before:
            _registry._destroy()
            _registry = torch.library.Library("aten", "IMPL")
            _register_all()
    undo = ExitStack()
    undo.callback(_switch, lambda _: before)
    return undo


def _checked(device_type: str) -> str:
    if device_type not in _DISPATCH_KEYS:
        raise ValueError(f"device_type must be 'cuda' or 'cpu', not {device_type!r}")
    return device_type


def enable(device_type: str = "cuda") -> AbstractContextManager[Any]:
    """Runs `torch.fft`, `torch.stft`, `torch.istft` and their gradients on fftune, in all threads.

    It takes effect at once. As a context manager, it is undone at the end of the block.
    """
    added = {_checked(device_type)}
    return _switch(lambda enabled: enabled | added)


def disable() -> AbstractContextManager[Any]:
    """Gives PyTorch its own kernels back, for good or until the end of a `with` block."""
    return _switch(lambda _: frozenset())
