import os
import tempfile

import numpy as np
import pytest

# No test may read or write the user's tuning file.
_data = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _data.name
os.environ.pop("FFTUNE_DB", None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


class Place:
    """A library and a device, with the way there from NumPy and back."""

    def __init__(self, there, back):
        self.there, self.back = there, back


def _torch(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return Place(
        lambda x: torch.from_numpy(np.array(x, order="K")).to(device),
        lambda x: x.detach().cpu().resolve_conj().numpy(),
    )


def _cupy():
    cupy = pytest.importorskip("cupy")
    return Place(cupy.asarray, cupy.asnumpy)


def _strict():
    return Place(pytest.importorskip("array_api_strict").asarray, np.from_dlpack)


def _jax(platform):
    jax = pytest.importorskip("jax")
    if platform == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    return Place(lambda x: jax.numpy.asarray(x, device=jax.devices(platform)[0]), np.asarray)


PLACES = {
    "numpy": lambda: Place(np.array, np.asarray),
    "torch": lambda: _torch("cpu"),
    "strict": _strict,
    "jax": lambda: _jax("cpu"),
    "torch_gpu": lambda: _torch("cuda"),
    "cupy_gpu": _cupy,
    "jax_gpu": lambda: _jax("gpu"),
}


@pytest.fixture(params=["cpu", pytest.param("cuda", id="torch_gpu")])
def device(request):
    """One of PyTorch's."""
    _torch(request.param)
    return request.param


@pytest.fixture
def launches(monkeypatch):
    """The calls that run on fftune, as they happen."""
    from fftune._call import Call

    calls, run = [], Call.run

    def recorded(call, *arguments):
        calls.append(call)
        return run(call, *arguments)

    monkeypatch.setattr(Call, "run", recorded)
    return calls


@pytest.fixture(params=PLACES)
def place(request):
    return PLACES[request.param]()


@pytest.fixture(params=["numpy", "torch", "torch_gpu", "cupy_gpu"])
def mutable_place(request):
    return PLACES[request.param]()
