"""How much of each test is quick, and how much belongs to `make soak`."""

import math
import os

import pytest


def scaled(count):
    """SOAK_SHARE=0.1 runs a tenth of the soak's random rounds."""
    return math.ceil(count * float(os.environ.get("SOAK_SHARE", 1)))


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def seeds(in_soak, quick=1):
    return [*range(quick), *(soak(quick + seed) for seed in range(scaled(in_soak)))]
