import pytest

import sdrscale as sdr
from tests.support import base_data


@pytest.fixture(params=["SIR", "SAVE", "DR", "Fourier"])
def method(request):
    """Makes an estimator of one direction; each of these reads its input by another route."""
    fixed = {"n_components": 1}
    if request.param == "Fourier":
        fixed |= {"density": "normal", "n_frequencies": None}
    return lambda **parameters: getattr(sdr, request.param)(**fixed | parameters)


@pytest.fixture
def X():
    return base_data()[0]


@pytest.fixture
def y():
    return base_data()[1]
