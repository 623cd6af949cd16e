import pytest


@pytest.fixture(autouse=True)
def _one_rival(monkeypatch):
    """The rivals of a linear fit take half of its time, and one is enough for a verdict."""
    monkeypatch.setattr("nlica.search.search.LINEAR_RIVALS", 1)
