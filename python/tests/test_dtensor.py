import subprocess
import sys
from pathlib import Path

import pytest


def test_four_processes_agree_with_one(tmp_path):
    pytest.importorskip("torch.distributed.tensor")
    checks = Path(__file__).with_name("dtensor_checks.py")
    output = subprocess.run([sys.executable, checks, tmp_path], stdout=subprocess.PIPE, text=True)
    assert output.returncode == 0, output.stdout
    assert "the step is off by" in output.stdout
