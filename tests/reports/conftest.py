import pytest

from tests.reports import sample_history


@pytest.fixture
def prod(db, clock):
    clock.now = sample_history.minute(120)
    return sample_history.record_history()
