import pytest

from tests.dashboard.sample_history import record_history
from tests.factories import at


@pytest.fixture
def told(cluster, clock):
    """The cluster of the sample history, five seconds after its last collection."""
    clock.now = at(140)
    return record_history(cluster)
