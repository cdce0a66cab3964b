"""Fixtures shared by the end-to-end tests."""

import numpy as np
import pytest
from harness import TESSEL


@pytest.fixture(scope="session", autouse=True)
def built_compiler():
    if not TESSEL.is_file():
        pytest.exit(f"{TESSEL} does not exist: run make, or name the program in the TESSEL environment variable")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["cpu", "n150"])
def target(request):
    """Runs a test once for the CPU and once for a card."""
    return request.param
