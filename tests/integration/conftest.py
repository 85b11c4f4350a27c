import pytest

from tests.lab import sandbox
from tests.lab.kube import Kube


@pytest.fixture(scope="session", autouse=True)
def _inside_the_lab():
    if not sandbox.inside():
        pytest.skip("these tests run inside the lab: make integration")


@pytest.fixture
def kube():
    return Kube()
