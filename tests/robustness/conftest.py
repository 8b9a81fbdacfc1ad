import sys

import pytest

from tests.robustness.capped import Capped


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("Only Linux caps another process's memory and tells its peak.")
    with Capped(tmp_path_factory.mktemp("capped")) as server:
        yield server
