import pytest

from nlica.estimators.mixing import MixingICA
from nlica.search.settings import Settings


@pytest.fixture(autouse=True)
def _one_rival(monkeypatch):
    """The rivals of a linear fit take half of its time, and one is enough for a verdict."""
    monkeypatch.setattr(MixingICA, "_settings", Settings(linear_refits=1))
