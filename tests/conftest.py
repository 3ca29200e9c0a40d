import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("PERCEPT_TWIN_DATA")
    if not directory:
        pytest.skip("PERCEPT_TWIN_DATA is not set to the directory of real recordings")
    return Path(directory)


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
