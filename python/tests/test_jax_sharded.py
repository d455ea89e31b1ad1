"""JAX's sharded arrays, on four devices of the host."""

import re

import fftune
import numpy as np
import pytest
import scipy.fft
from sharded_cases import CASES, transposed, words
from support import assert_close, noise

jax = pytest.importorskip("jax")
AxisType, NamedSharding, P = jax.sharding.AxisType, jax.sharding.NamedSharding, jax.P
either_axes = pytest.mark.parametrize("axes", ["Auto", "Explicit"])


def mesh_of(sizes, axes):
    types = (getattr(AxisType, axes),) * len(sizes)
    return jax.make_mesh(tuple(sizes.values()), tuple(sizes), types, devices=jax.devices("cpu"))


def sharding(mesh, text):
    return NamedSharding(mesh, P(*(tuple(word) or None for word in words(text))))


def placed(mesh, x, text):
    return jax.device_put(x, sharding(mesh, text))


def count(compiled, collective):
    return len(re.findall(rf" {collective}(-start)?\(", compiled.as_text()))


def with_gradients(function):
    def loss(*arrays):
        result = function(*arrays)
        return (jax.numpy.sin(result.real) + result.imag**2).sum(), result

    return lambda *arrays: jax.grad(loss, range(len(arrays)), has_aux=True)(*arrays)


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_equal_the_unsharded_ones(name):
    case = CASES[name]
    expected, values = case.function(*case.values()), case.values()
    with jax.default_device(jax.devices("cpu")[0]):
        whole_gradients, _ = jax.jit(with_gradients(case.function))(*values)
    for axes in ("Auto", "Explicit"):
        mesh = mesh_of(case.mesh(), axes)
        arrays = [placed(mesh, x, it) for x, (*_, it) in zip(values, case.arrays, strict=True)]
        with jax.set_mesh(mesh):
            compiled = jax.jit(with_gradients(case.function)).lower(*arrays).compile()
            gradients, result = compiled(*arrays)
        assert_close(np.asarray(result), expected, 1e-13)
        for got, wanted in zip(gradients, whole_gradients, strict=True):
            assert_close(np.asarray(got), np.asarray(wanted), 1e-10)
        assert result.sharding.is_equivalent_to(sharding(mesh, case.result), result.ndim)
        # XLA may work out the gradient of the replicated kernel in parts.
        assert count(compiled, "all-gather") <= ((name, axes) == ("convolution", "Auto"))
        if len(arrays) == 1 or not case.all_to_alls:
            assert count(compiled, "all-to-all") == 2 * case.all_to_alls


@either_axes
def test_eager_calls(axes):
    x, mesh = noise((8, 4, 6)), mesh_of({"a": 2, "b": 2}, axes)
    spectrum = transposed(fftune.rfftn)(placed(mesh, x, "a b ."))
    assert spectrum.sharding.is_equivalent_to(sharding(mesh, "b a ."), 3)
    assert_close(np.asarray(spectrum), scipy.fft.rfftn(x))
    # Three bins do not divide over two devices.
    halved = fftune.rfft(placed(mesh, x, "a b ."), axis=1)
    assert halved.addressable_shards[0].data.size == halved.size // 4
    assert_close(np.asarray(halved), scipy.fft.rfft(x, axis=1))
    replicated = fftune.fft(placed(mesh, x, ". . ."))
    assert_close(np.asarray(replicated), scipy.fft.fft(x))


@either_axes
def test_vmap_and_shard_map(axes):
    x, window, mesh = noise((4, 6, 8)), noise((8,)), mesh_of({"a": 2, "b": 2}, axes)

    def windowed(x, window):
        return fftune.transform(x, axes=(-2, -1), load="x * w", operands={"w": window})

    whole_gradients, _ = jax.jit(with_gradients(windowed))(x, window)
    batched = jax.vmap(windowed, (0, None))
    manual = jax.shard_map(windowed, mesh=mesh, in_specs=(P("a"), P()), out_specs=P("a"))
    for function, text in [(batched, "a b ."), (batched, "a . ."), (manual, "a . .")]:
        arrays = placed(mesh, x, text), placed(mesh, window, ".")
        compiled = jax.jit(with_gradients(function)).lower(*arrays).compile()
        gradients, result = compiled(*arrays)
        assert_close(np.asarray(result), scipy.fft.rfft2(x * window))
        for got, wanted in zip(gradients, whole_gradients, strict=True):
            assert_close(np.asarray(got), np.asarray(wanted), 1e-10)
        assert count(compiled, "all-gather") == 0


@either_axes
def test_a_device_holds_a_few_shards(axes):
    mesh, shape = mesh_of({"a": 4}, axes), (64, 64, 64)
    x = jax.ShapeDtypeStruct(shape, "complex64", sharding=sharding(mesh, "a . ."))
    memory = jax.jit(fftune.fftn).lower(x).compile().memory_analysis()
    shard = 8 * np.prod(shape) // 4
    assert memory.output_size_in_bytes == shard
    assert memory.temp_size_in_bytes <= 2.5 * shard


@either_axes
def test_what_needs_gathering_is_refused(axes):
    x = placed(mesh_of({"a": 4}, axes), noise((1, 16)), ". a")
    with pytest.raises(ValueError, match="gathering"):
        fftune.fft(x)
    with pytest.raises(Exception, match="gathering"):
        jax.jit(fftune.fft)(x)
