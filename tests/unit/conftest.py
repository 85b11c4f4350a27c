import pytest
from hypothesis import settings

from tests.lab.paths import PROJECT

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    folder = PROJECT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the recordings and cases beside the checkout are not there")
    return folder
