import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch):
    """Redirect caches and preferences to a temporary directory."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LLR_LABELER_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def data_directory():
    if "LLR_LABELER_DATA" not in os.environ:
        pytest.skip("LLR_LABELER_DATA is not set")
    return Path(os.environ["LLR_LABELER_DATA"]).resolve()
