"""Some of PyTorch's own samples. `torch_samples.py` runs them all, and on a GPU."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")


@pytest.mark.parametrize(("way", "every"), [("enabled", 3), ("fused", 149)])
def test_samples_pass(way, every):
    # Importing them changes PyTorch's settings for good.
    runner = Path(__file__).with_name("torch_samples.py")
    subprocess.run([sys.executable, runner, way, "--device=cpu", f"--every={every}"], check=True)
