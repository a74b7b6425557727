import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.fixture
def python():
    """Runs a program in a new process, with extra environment variables, and returns what it printed."""

    def run(program, **variables):
        done = subprocess.run(
            [sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
