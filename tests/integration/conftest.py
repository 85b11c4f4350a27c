import pytest

from tests.lab import sandbox
from tests.lab.kube import Kube


def pytest_collection_modifyitems(items):
    for item in items:
        if sandbox.simulated() and item.path.parent.name == "integration" and not item.get_closest_marker("simulated"):
            item.add_marker(pytest.mark.skip(reason="needs real nodes, and so root"))


def pytest_terminal_summary(terminalreporter):
    if sandbox.inside():
        terminalreporter.write_line(f"Lab: {sandbox.title()}.")


@pytest.fixture(scope="session", autouse=True)
def _inside_the_lab():
    if not sandbox.inside():
        pytest.skip("these tests run inside the lab: make integration")


@pytest.fixture
def kube():
    return Kube()
