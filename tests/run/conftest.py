from functools import partial

import pytest
from real_runs import PROTECTIONS, Watched, is_permitted


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """`watch({"main.py": text}).faults`, in a folder of the test's own."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return partial(Watched, folder)


@pytest.fixture(params=PROTECTIONS)
def protection(request, monkeypatch):
    """Each level in turn, by force. One is skipped only where the system itself refuses it."""
    if not is_permitted(request.param):
        pytest.skip(f"this system does not permit {request.param}")
    monkeypatch.setenv("GRADMEND_PROTECTION", request.param)
    return request.param
