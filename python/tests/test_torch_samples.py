"""Some of PyTorch's own samples. `torch_samples.py` runs them all, and on a GPU."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")


def test_samples_pass_when_enabled():
    # Importing them changes PyTorch's settings for good.
    runner = Path(__file__).with_name("torch_samples.py")
    subprocess.run([sys.executable, runner, "enabled", "--device=cpu", "--every=3"], check=True)
