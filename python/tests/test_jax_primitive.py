"""Transforms under JAX's own transformations, and in programs that outlive their process."""

import functools
import gc
import importlib.util
import pickle
import subprocess
import sys

import fftune
import numpy as np
import pytest
import scipy.fft
import scipy.signal
from random_expressions import RandomProblem
from support import assert_close, noise

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(params=["cpu", "gpu"], autouse=True)
def platform(request):
    if request.param == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


def like(arrays, seed):
    return [jnp.asarray(noise(it.shape, it.dtype, seed + at)) for at, it in enumerate(arrays)]


def assert_derivatives(function, *arguments):
    """The tangent against differences, and the cotangent against the tangent."""
    steps, step = like(arguments, 1), 1e-6

    @jax.jit
    def both_ways(arguments, steps):
        result, tangent = jax.jvp(function, arguments, steps)
        cotangent = jnp.asarray(noise(result.shape, result.dtype, 2))
        back = jax.vjp(function, *arguments)[1](cotangent)
        products = [(a * b).real.sum() for a, b in zip(back, steps, strict=True)]
        return result, tangent, (tangent * cotangent).real.sum(), sum(products)

    result, tangent, there, back = both_ways(list(arguments), steps)
    moved = [np.asarray(a) + step * np.asarray(b) for a, b in zip(arguments, steps, strict=True)]
    difference = (np.asarray(both_ways(moved, steps)[0]) - np.asarray(result)) / step
    size = 1 + np.linalg.norm(tangent)
    assert np.linalg.norm(difference - tangent) <= 1e-3 * size
    assert abs(float(there) - float(back)) <= 1e-10 * size
    return np.asarray(result)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn", "dctn"])
def test_cut_and_padded_under_jit_with_derivatives(name):
    x = noise((3, 7, 4), float if name in ("rfftn", "ihfftn", "ifftn") else complex)
    options = {"s": (5, 6), "norm": "forward"}
    result = assert_derivatives(functools.partial(getattr(fftune, name), **options), x)
    assert_close(result, getattr(scipy.fft, name)(x, **options))


def test_higher_orders_agree_with_jaxs_own():
    def third_order(module):
        def loss(x):
            return (module.irfft(module.rfft(x) ** 2, 6) ** 2).sum() + module.fft(x)[1].imag ** 3

        return jax.jit(jax.jacrev(jax.hessian(loss)))(noise((6,)))

    assert_close(np.asarray(third_order(fftune)), np.asarray(third_order(jnp.fft)), 1e-13)


def as_function(problem):
    x, options = problem.moved(jnp.asarray)
    operands = options.pop("operands")
    names = [name for name, it in operands.items() if np.asarray(it).dtype.kind in "fc"]

    def function(x, *values):
        given = dict(zip(names, values, strict=True))
        return fftune.transform(x, **options, operands={**operands, **given})

    return function, [x, *(jnp.asarray(np.asarray(operands[name])) for name in names)]


@pytest.mark.parametrize("seed", range(2000, 2008))
def test_derivatives_of_random_problems(seed):
    problem = RandomProblem(seed, is_double=True)
    function, (x, *operands) = as_function(problem)
    # Constants let a weighting stay fused.
    if seed % 2:
        problem.check(assert_derivatives(lambda x: function(x, *operands), x))
    else:
        problem.check(assert_derivatives(function, x, *operands))


@pytest.mark.parametrize("seed", range(3000, 3006))
def test_vmap_over_the_input_or_an_operand(seed):
    function, arguments = as_function(RandomProblem(seed, is_double=True))
    at = seed % len(arguments)

    def of_one(value):
        return function(*arguments[:at], value, *arguments[at + 1 :])

    batch = np.stack([arguments[at], 0.5 * np.asarray(arguments[at])], -1)
    together, in_turn = jax.jit(
        lambda it: (jax.vmap(of_one, -1)(it), jax.lax.map(of_one, jnp.moveaxis(it, -1, 0)))
    )(batch)
    np.testing.assert_allclose(together, in_turn, atol=1e-10)


@pytest.mark.parametrize(("kind", "dtype", "bins"), [("conv", complex, 8), ("rconv", float, 5)])
def test_filters_that_are_taken_in_turn(kind, dtype, bins):
    x, filters = noise((5, 6), dtype), noise((2, 2, bins), complex)
    convolve = functools.partial(fftune.transform, kind=kind, axes=-1, s=8, correlate=True)
    batched = jax.vmap(lambda x, filters: convolve(x, filters=filters), (None, 0))
    expected = np.stack([convolve(x, filters=it) for it in filters])
    assert_close(assert_derivatives(batched, x, filters), expected)


@pytest.mark.parametrize("hop", [3, 11])
def test_frames_with_a_trained_window(hop):
    x, window = noise((2, 40)), noise((8,))
    spectra = functools.partial(fftune.stft, n_fft=8, hop_length=hop, pad_mode="constant")
    expected = spectra(x, window=window)
    assert_close(assert_derivatives(lambda x, w: spectra(x, window=w), x, window), expected)
    assert_close(assert_derivatives(lambda x: spectra(x, window=jnp.asarray(window)), x), expected)


def test_the_inverse_of_frames_is_nan_where_it_would_raise():
    spectra, window = noise((2, 5, 6), complex), 2 + noise((8,)) ** 2

    def signal(spectra, window):
        return fftune.istft(spectra, 8, 4, window=window, length=30)

    assert_close(assert_derivatives(signal, spectra, window), signal(spectra, window))
    assert np.isnan(jax.jit(signal)(spectra, 0 * window)[:, :24]).all()


def test_convolutions_and_exact_integers_under_jit():
    a, b = noise((2, 9)), noise((1, 4))
    result = assert_derivatives(lambda a, b: fftune.fftconvolve(a, b, "same", 1), a, b)
    assert_close(result, scipy.signal.fftconvolve(a, b, "same", 1))
    with jax.enable_x64(False):
        a, b = jnp.array([2**29 + 1, 3, -5]), jnp.array([3, 1])
        correlate = jax.jit(lambda a: fftune.correlate(a, b))
        assert correlate(a).tolist() == [2**29 + 1, 3 * 2**29 + 6, 4, -15]
        with pytest.raises(Exception, match="does not fit int32"):
            correlate(2 * a).block_until_ready()


def test_a_linear_expression_has_a_transpose():
    maps, image, data = (noise(it, complex) for it in [(3, 4, 5), (4, 5), (3, 4, 5)])

    def ours(image):
        operands = {"maps": jnp.asarray(maps)}
        return fftune.transform(image, axes=(0, 1), load="x * maps", operands=operands)

    (got,) = jax.jit(jax.linear_transpose(ours, image))(data)
    assert_close(np.asarray(got), (maps * scipy.fft.fft2(data)).sum(0))


def test_halves_and_weak_types():
    pairs = jnp.asarray(noise((3, 8, 2), np.float16))

    def energy(pairs):
        return (fftune.transform(pairs, "c2c", axes=1, precision="f16").astype(float) ** 2).sum()

    assert_close(np.asarray(jax.jit(jax.grad(energy))(pairs)), 16 * np.asarray(pairs), 1e-2)
    with jax.enable_x64(False):
        for x in (jnp.ones(4, "bfloat16"), jnp.full(4, 1.0), jnp.arange(4)):
            assert jax.typeof(jax.jit(fftune.fft)(x)) == jax.typeof(jnp.fft.fft(x))
        with pytest.raises(TypeError, match="jax_enable_x64"):
            fftune.transform(x, precision="f64")


def test_a_loop_of_many_transforms_runs_no_python():
    """XLA puts such a run of kernels in a command buffer, and updates it for new arrays."""

    @jax.jit
    def shifted(x):
        def step(x, _):
            return fftune.irfft2(fftune.rfft2(jnp.roll(x, 1, 0)), x.shape), None

        return jax.lax.scan(step, x, length=12, unroll=4)[0]

    arrays = [jnp.asarray(noise((67, 1 << 10), np.float32, seed)) for seed in range(3)]
    text = shifted.lower(arrays[0]).as_text()
    assert "fftune_transform" in text and "callback" not in text and "stablehlo.fft" not in text
    for x in arrays * 2:
        assert_close(np.asarray(shifted(x)), np.roll(x, 12, 0), 1e-5)


def test_an_executable_keeps_its_plans():
    x = noise((3, 1009), complex)
    compiled = jax.jit(fftune.fft).lower(x).compile()
    for _ in range(2):
        fftune.clear_cache()
        gc.collect()
        assert_close(np.asarray(compiled(x)), scipy.fft.fft(x))


def test_plans_and_errors_under_jit():
    x = jnp.asarray(noise((2, 12), complex))
    planned = fftune.plan(x, axes=1, iextent=5, ishift=True)
    expected = fftune.transform(np.asarray(x), axes=1, iextent=5, ishift=True)
    assert_close(assert_derivatives(planned, x), expected)
    with jax.disable_jit():
        assert_close(np.asarray(planned(x)), expected)
    assert jax.jit(fftune.rfft)(jnp.zeros((0, 4))).shape == (0, 3)
    with pytest.raises(ValueError, match="NONSENSE"):
        jax.jit(functools.partial(fftune.transform, recipe="NONSENSE"))(x)


LATER = """
import pathlib, pickle, sys, fftune
assert "jax" not in sys.modules
import fftune.jax, jax, numpy
from jax.experimental.serialize_executable import deserialize_and_load
exported, compiled, x, expected = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
device = jax.devices(sys.argv[2])[0]
functions = [deserialize_and_load(*compiled, backend=device.client, execution_devices=[device])]
functions += [jax.export.deserialize(exported).call] if exported else []
for function in functions:
    numpy.testing.assert_allclose(function(jax.device_put(x, device)), expected, atol=1e-9)
"""


def test_programs_run_in_another_process(platform, tmp_path):
    """The persistent compilation cache stores executables in this way too."""
    from jax.experimental.serialize_executable import serialize

    x, function = noise((2, 1009)), jax.jit(fftune.rfft)
    allowed = [jax.export.DisabledSafetyCheck.custom_call("fftune_transform")]
    exported = jax.export.export(function, disabled_checks=allowed)(x)
    assert_close(np.asarray(exported.call(x)), scipy.fft.rfft(x))
    stored = importlib.util.find_spec("flatbuffers") and exported.serialize()
    programs = stored, serialize(function.lower(x).compile())
    (tmp_path / "programs").write_bytes(pickle.dumps((*programs, x, scipy.fft.rfft(x))))
    subprocess.run([sys.executable, "-c", LATER, tmp_path / "programs", platform], check=True)
