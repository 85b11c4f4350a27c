import os
import shutil

import pytest
from hypothesis import settings

from plugins.module_utils._release.helm import workspace
from plugins.module_utils._values.chart import load
from tests.lab.paths import PROJECT, SOURCE

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    folder = PROJECT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the recordings and cases beside the checkout are not there")
    return folder


@pytest.fixture(scope="session")
def chart():
    """NVIDIA's, if GPU_OPERATOR_CHART names it, or else the lab's."""
    return load(os.environ.get("GPU_OPERATOR_CHART") or str(SOURCE / "chart"))


@pytest.fixture(scope="session")
def helm():
    if not shutil.which("helm"):
        pytest.skip("needs helm, which `make unit` brings")
    with workspace() as found:
        yield found
